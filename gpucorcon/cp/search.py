"""The search for one tensor's best model at any rank, and what it says of each fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from ..data import Source
from ..tucker_models import Tucker
from . import components
from .consistency import Consistency
from .fits import Fits
from .plan import Plan
from .pool import agree
from .problem import Problem
from .stages import search
from .starts import feasible
from .trials import TensorTrials


class Stop(StrEnum):
    """Why a search ended."""

    CONFIRMED = "converged, and more than one start found this fit"
    FROM_INIT = "converged from the model given as init"
    UNCONFIRMED = "converged, but only one start found this fit, so a better one may exist"
    DIVERGING = "not converged: components grow without bound, so there may be no best fit"
    STEP_LIMIT = "not converged: max_iter was reached"
    ROUGH = "not converged: a rough fit was enough"


@dataclass(frozen=True, eq=False)
class Fit:
    """The best fit found. Its loadings are a batch of one, in host memory."""

    loadings: list[np.ndarray] = field(repr=False)
    loss: float
    judged_loss: float
    """The same, or what the objective compares ranks by in its place."""
    explained: float
    """Percent of the loss with no component: for least squares, of the sum of squares."""
    stopped: Stop
    degenerate: bool
    iterations: int
    starts: int
    agreement: float
    """The share of the starts that found the same components."""
    polished: bool
    """Whether it took steps on the tensor itself, and not only on a stand-in."""
    needless: bool = False
    """Whether it is exact, and so is the fit with one component fewer."""

    @property
    def converged(self) -> bool:
        return self.stopped in (Stop.CONFIRMED, Stop.FROM_INIT, Stop.UNCONFIRMED)


class Search:
    """Fits are remembered, and a rank's fit does not depend on what else was fitted."""

    def __init__(self, problem: Problem, plan: Plan, seed: int) -> None:
        self.problem, self.plan, self.seed = problem, plan.suited(problem), seed
        self._trials = TensorTrials(problem, self.plan, seed)
        self.source = self._trials.source
        """The tensor, taking and giving host arrays wherever it is contracted."""
        self._rough_trials = self._trials
        if problem.objective.draws_fits:
            few = replace(self.plan, starts=min(plan.starts, plan.fitted_rough_starts))
            self._rough_trials = TensorTrials(replace(problem, source=self.source), few, seed)
        self._rough: dict[int, Fit] = {}
        self._final: dict[int, Fit] = {}

    def fit(self, rank: int) -> Fit:
        """The best fit, converged."""
        if rank not in self._final:
            fit = self._result(*search(self._trials, rank, self.plan))
            if (
                fit.stopped == Stop.UNCONFIRMED
                and 1 < fit.starts < self.plan.rounds * self.plan.starts
            ):
                # The starts seemed to agree, but the best went on to somewhere else.
                every_round = replace(self.plan, quorum=self.plan.rounds)
                again = self._result(*search(self._trials, rank, every_round))
                fit = again if again.loss < fit.loss else replace(fit, starts=again.starts)
            # An exact fit can spread a spare component over the others, where it does not show.
            exact = components.NOTHING * self._trials.problem.total
            if fit.loss <= exact and components.dependent(fit.loadings)[0]:
                fit = replace(fit, needless=self.fit(rank - 1).loss <= exact)
            self._final[rank] = fit
        return self._final[rank]

    def rough(self, rank: int) -> Fit:
        """A cheap fit from one round of starts, good enough to compare ranks by."""
        if rank not in self._rough:
            route = self.plan.route(self.problem, rank)
            steps = route.rough_steps
            trials = self._rough_trials
            plan = replace(trials.plan, rounds=1, finalists=min(steps, 1), max_iter=steps)
            fit = self._result(*search(trials, rank, plan))
            if not (route.rough_steps and fit.converged):
                polished = bool(route.rough_steps) or route.trial_on == "tensor"
                fit = replace(fit, stopped=Stop.ROUGH, polished=polished)
            self._rough[rank] = fit
        return self._rough[rank]

    def refine(self, loadings: Sequence[np.ndarray]) -> Fit:
        """The fit that one given start converges to. Its loadings that are all zero are drawn."""
        rank, start = loadings[0].shape[1], list(loadings)
        if not all(rows.any(axis=2).all() for rows in start):
            pairs = zip(loadings, self._trials.draw(rank, 0), strict=True)
            start = [np.where(r.any(axis=2, keepdims=True), r, abs(new[:1])) for r, new in pairs]
        start, plan = feasible(start, self.problem.constraints), replace(self.plan, rounds=0)
        fit = self._result(*search(self._trials, rank, plan, start))
        return replace(fit, stopped=Stop.FROM_INIT) if fit.converged else fit

    def subspace(self, rank: int) -> Tucker:
        """The tensor's strongest directions, several more than ``rank``. Ranks share them."""
        return self._trials.subspace(rank)

    def filled(self) -> Source:
        """The tensor, with any gaps roughly filled."""
        return self._trials.filled

    def diagnose(self, fit: Fit, denominator: str) -> Consistency:
        """A fit's core consistency. That of a rough fit to a large tensor costs no pass."""
        trials = self._trials
        problem = trials.problem if fit.polished else trials.approximated(fit.loadings[0].shape[1])
        return problem.consistency(fit.loadings, denominator)

    def _result(self, best: Fits, tried: Fits) -> Fit:
        loss = max(float(best.loss[0]), 0.0)
        degenerate = bool((self._trials.runaway(best) | components.degenerate(best.loadings))[0])
        alike = components.likeness(tried.loadings, best.loadings) > self.plan.same_components
        if best.converged[0]:
            repeated = agree(tried, best, self.plan).sum() > 1
            stopped = Stop.CONFIRMED if repeated else Stop.UNCONFIRMED
        else:
            stopped = Stop.DIVERGING if degenerate else Stop.STEP_LIMIT
        return Fit(
            loadings=best.loadings,
            loss=loss,
            judged_loss=self.problem.objective.judged_loss(self.source, best.loadings, loss),
            explained=100 * (1 - loss / (self._trials.problem.total or 1)),
            stopped=stopped,
            degenerate=degenerate,
            iterations=int(best.iterations[0]),
            starts=len(alike),
            agreement=max(1, int(alike.sum())) / len(alike),
            polished=True,
        )
