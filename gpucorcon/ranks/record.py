"""What a rank selection holds. Its table, figures and report read these records."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..labels import Axis
from ..models.model import CPModel
from .checks import Checks
from .halves import SplitHalf


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of one rank. NaN marks a figure that does not apply."""

    rank: int
    explained: float
    """Percent of the observed entries' sum of squares."""
    corcondia: float
    informative: bool
    """False where the score is 100 only because the core has no spare entries."""
    gain: float
    """What this rank explains beyond the one before, over what fitting noise would explain."""
    agreement: float
    """The share of starts that reached the best fit, from 0 to 1."""
    twins: float
    """The highest congruence in one mode, but the samples, of two components that do not cancel."""
    confidence: float
    converged: bool
    degenerate: bool
    supported: bool
    verdict: str
    """A few words on why the rule does or does not support this rank."""
    model: CPModel = field(repr=False)
    """Only roughly fitted unless it is the answer: :meth:`RankSelection.at` converges it."""
    core: np.ndarray = field(repr=False)
    """The least-squares core behind ``corcondia``."""
    checks: Checks = field(default_factory=Checks, repr=False)

    @property
    def excess(self) -> float:
        """What a free core explains beyond the model, over what fitting noise would explain."""
        return math.nan if (value := self.checks["excess"]) is None else float(value)

    @property
    def spread(self) -> tuple[float, float, float]:
        """Quartiles of the score, clipped at 0, under random orthonormal compression."""
        return self.checks["spread"] or (math.nan,) * 3

    @property
    def split_half(self) -> float:
        """The congruence that every component reaches in most split halves. They pass from 0.95."""
        return halves.score if (halves := self.checks["halves"]) else math.nan


@dataclass(frozen=True, eq=False)
class SelectionRecord:
    rank: int
    confidence: float
    """The chance that ``rank`` is right, from 0 to 1."""
    plausible: range
    """The ranks that hold 90 % of the confidence. With more than one, the data leaves a choice."""
    candidates: dict[int, float]
    """The confidence in the recommended rank, and then in each other that has 0.01 or more."""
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
    strays: tuple[tuple[int, ...], ...] = field(default=(), repr=False)
    """The index of each stray cell that was left out."""
    reason: str = ""
    cautions: tuple[str, ...] = ()
    """One sentence for each thing that should change what you do next; often there is none."""

    @property
    def model(self) -> CPModel | None:
        """The converged model of that rank."""
        return self.evidence[self.rank - 1].model if self.rank else None

    @property
    def halves(self) -> SplitHalf | None:
        """The model's split halves, which are fitted when they are first read."""
        return self.evidence[self.rank - 1].checks["halves"] if self.rank else None
