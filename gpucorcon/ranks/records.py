"""What a rank selection finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..cp.model import CPModel
from ..labels import Axis


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of one rank. NaN marks a figure that was not computed."""

    rank: int
    explained: float
    """Percent of the observed entries' sum of squares."""
    corcondia: float
    informative: bool
    """False where the core has no spare entries, so that any converged fit scores 100."""
    spread: tuple[float, float, float]
    """Quartiles of the score, clipped at 0, under random orthonormal compression."""
    gain: float
    """What this rank explains beyond the one before, over what fitting noise would explain."""
    excess: float
    """What a free core explains beyond the model, over what fitting noise would explain."""
    agreement: float
    """The share of starts that reached the best fit, from 0 to 1."""
    split_half: float
    """Factor match score between fits to two halves of the samples, from 0 to 1."""
    converged: bool
    degenerate: bool
    supported: bool
    verdict: str
    """A few words on why the rule does or does not support this rank."""
    model: CPModel = field(repr=False)
    core: np.ndarray = field(repr=False)
    """The least-squares core behind ``corcondia``."""


@dataclass(frozen=True, eq=False)
class SelectionRecord:
    """A recommended rank with its evidence. Rank 0 means no trilinear structure, and no model."""

    rank: int
    reason: str
    cautions: tuple[str, ...]
    """One sentence for each thing that weakens the answer; empty when the evidence is clear."""
    model: CPModel | None = field(repr=False)
    evidence: tuple[Evidence, ...] = field(repr=False)
    """One for each rank from 1 up."""
    shape: tuple[int, ...] = field(repr=False)
    axes: tuple[Axis, ...] = field(repr=False)
    sample_mode: int = field(repr=False)
    leverage: np.ndarray | None = field(repr=False)
    """Each sample's leverage in the model; NaN for a sample that is wholly missing."""
    residuals: np.ndarray | None = field(repr=False)
    """Each sample's sum of squared residuals."""
    settings: dict[str, Any] = field(repr=False)
    """The options of the call, with the seed and the backend that it used."""
