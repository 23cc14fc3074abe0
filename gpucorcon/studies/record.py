"""What a study found, as plain values. Every array here is in host memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..fields import Flags
from ..options import Ratio

SETTINGS = ("shape", "ranks", "methods", "ratios", "denominator", "seed", "backend")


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


class Baselines:
    """The uncompressed fits. ``others`` makes those that are lacking, once all are asked for."""

    def __init__(
        self, fits: Iterable[Baseline], others: Callable[[], Iterable[Baseline]] | None = None
    ) -> None:
        self._fits, self._others = {fit.rank: fit for fit in fits}, others

    def at(self, rank: int) -> Baseline:
        """The fit at a rank that was studied."""
        return self._fits[rank]

    def all(self) -> tuple[Baseline, ...]:
        if others := self._others:
            self._fits = self._fits | {fit.rank: fit for fit in others()}
            self._others = None
        return tuple(self._fits[rank] for rank in sorted(self._fits))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle holds every fit, and not the tensor."""
        return Baselines, (self.all(),)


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
    converged: Flags = field(repr=False)
    degenerate: Flags = field(repr=False)


@dataclass(frozen=True, eq=False)
class StudyRecord:
    """The fields of :class:`gpucorcon.Study`."""

    shape: tuple[int, ...]
    ranks: tuple[int, ...]
    methods: tuple[str, ...]
    ratios: tuple[Ratio, ...]
    denominator: str
    seed: int
    backend: str
    uncompressed: Baselines = field(repr=False)
    cells: tuple[Cell, ...] = field(repr=False)

    @property
    def baseline(self) -> tuple[Baseline, ...]:
        """The uncompressed fits, from rank 1 to two past the highest rank studied."""
        return self.uncompressed.all()
