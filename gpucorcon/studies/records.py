"""What a study finds. Every array here is in host memory."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..options import Ratio


@dataclass(frozen=True)
class Baseline:
    """The uncompressed tensor's fit at one rank."""

    rank: int
    score: float
    explained: float
    converged: bool
    degenerate: bool
    informative: bool
    """False where the core has no spare entries, so that any converged fit scores 100."""


@dataclass(frozen=True, eq=False)
class Cell:
    """The samples of one rank, method and ratio: one raw score and two flags for each."""

    rank: int
    method: str
    ratio: Ratio
    shape: tuple[int, ...]
    too_far: bool
    """Compression made a mode shorter than the rank."""
    informative: bool
    scores: np.ndarray = field(repr=False)
    converged: np.ndarray = field(repr=False)
    degenerate: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class StudyRecord:
    """A compression study. ``baseline`` runs from rank 1 to two past the highest rank studied."""

    shape: tuple[int, ...]
    ranks: tuple[int, ...]
    methods: tuple[str, ...]
    ratios: tuple[Ratio, ...]
    denominator: str
    seed: int
    backend: str
    baseline: tuple[Baseline, ...] = field(repr=False)
    cells: tuple[Cell, ...] = field(repr=False)
