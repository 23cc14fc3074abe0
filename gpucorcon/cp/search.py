"""The search for one tensor's best PARAFAC model at any rank."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from ..data import Source
from ..tuckers import Tucker
from . import consistency
from .parafac import Best, Fitter
from .plan import Plan
from .problem import Problem


class Stop(StrEnum):
    """Why a search ended."""

    CONFIRMED = "converged, and several starts found this fit"
    UNCONFIRMED = "converged, but too few starts found this fit to rule out a better one"
    DIVERGING = "not converged: components grow without bound, so there may be no best fit"
    STEP_LIMIT = "not converged: max_iter was reached"
    ROUGH = "not converged: a rough fit was enough"


@dataclass(frozen=True, eq=False)
class Fit:
    """The best fit found. Its loadings are a batch of one, in host memory."""

    loadings: list[np.ndarray] = field(repr=False)
    loss: float
    explained: float
    """Percent of the observed entries' sum of squares."""
    stopped: Stop
    degenerate: bool
    iterations: int
    starts: int
    agreement: float
    """The share of the starts that found the same components."""

    @property
    def converged(self) -> bool:
        return self.stopped in (Stop.CONFIRMED, Stop.UNCONFIRMED)


class Search:
    """Fits are remembered, and a rank's fit does not depend on what else was fitted."""

    def __init__(self, problem: Problem, plan: Plan, seed: int) -> None:
        self.problem, self.plan, self.seed = problem, plan, seed
        self.source: Source = problem.source.on(np)
        """The tensor, taking and giving host arrays wherever it is contracted."""
        options = (plan.starts, problem.nonnegative, plan.tol, plan.max_iter)
        self._fitter = Fitter(self.source, seed, *options, tally=True)
        self._fits: dict[tuple[int, bool], Fit] = {}

    def rough(self, rank: int) -> Fit:
        """A cheap fit from one round of starts, good enough to compare ranks by."""
        if (rank, True) not in self._fits:
            self._fits[rank, True] = self._of(self._fitter.fit(rank, worthwhile=lambda _: False))
        return self._fits[rank, True]

    def fit(self, rank: int) -> Fit:
        """The best fit, converged."""
        if (rank, False) not in self._fits:
            self._fits[rank, False] = self._of(self._fitter.fit(rank))
        return self._fits[rank, False]

    def subspace(self, rank: int) -> Tucker:
        """The tensor's strongest directions, several more than ``rank``. Ranks share them."""
        return self._fitter.cores.wide(rank)

    def diagnose(self, fit: Fit, denominator: str) -> consistency.Consistency:
        """A fit's core consistency. That of a rough fit to a large tensor costs no pass."""
        return self._fitter.diagnose(Best(fit.loadings, 0, True, 0, 0), denominator)

    def _of(self, best: Best) -> Fit:
        stopped = Stop.CONFIRMED if best.converged else Stop.STEP_LIMIT
        explained, degenerate = self._fitter.explained(best), self._fitter.degenerate(best)
        effort = (best.iterations, self.plan.starts, best.agreement)
        return Fit(best.loadings, best.loss, explained, stopped, degenerate, *effort)
