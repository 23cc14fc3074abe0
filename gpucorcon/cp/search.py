"""The search for one tensor's best PARAFAC model at any rank.

Rounds of starts are tried on a small proxy, the tensor in its strongest directions, until enough
of them agree. If that took more than one round, the best fit has its components swapped for new
ones. The best few different fits then go on to the tensor itself, and the leader converges there.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from ..algebra.loadings import mttkrp, unit
from ..backend.arrays import dot
from ..data import Source
from ..tucker_models import Tucker
from . import components, consistency
from .plan import Plan, Route
from .problem import Problem
from .solver import Fits
from .starts import agree, distinct, feasible, random_starts, run_rounds
from .trials import Trials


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
    explained: float
    """Percent of the observed entries' sum of squares."""
    stopped: Stop
    degenerate: bool
    iterations: int
    starts: int
    agreement: float
    """The share of the starts that found the same components."""
    route: Route
    polished: bool
    """Whether it took steps on the tensor itself, and not only on a stand-in."""

    @property
    def converged(self) -> bool:
        return self.stopped in (Stop.CONFIRMED, Stop.FROM_INIT, Stop.UNCONFIRMED)


class Search:
    """Fits are remembered, and a rank's fit does not depend on what else was fitted."""

    def __init__(self, problem: Problem, plan: Plan, seed: int) -> None:
        self.problem, self.plan, self.seed = problem, plan, seed
        self._trials = Trials(problem, plan, seed)
        self.source = self._trials.source
        """The tensor, taking and giving host arrays wherever it is contracted."""
        self._rough: dict[int, Fit] = {}
        self._final: dict[int, Fit] = {}

    def fit(self, rank: int) -> Fit:
        """The best fit, converged."""
        if rank not in self._final:
            fit = self._fit(rank, self.plan)
            if (
                fit.stopped == Stop.UNCONFIRMED
                and 1 < fit.starts < self.plan.rounds * self.plan.starts
            ):
                # The starts seemed to agree, but the best went on to somewhere else.
                again = self._fit(rank, replace(self.plan, quorum=self.plan.rounds))
                fit = again if again.loss < fit.loss else replace(fit, starts=again.starts)
            self._final[rank] = fit
        return self._final[rank]

    def rough(self, rank: int) -> Fit:
        """A cheap fit from one round of starts, good enough to compare ranks by."""
        if rank not in self._rough:
            tried, route = self._trials.round(rank, 0), self.plan.route(self.problem, rank)
            best = self._best_few(tried, 1)
            if route.rough_steps:
                best = self._trials.descend(
                    self.source, best.loadings, self.plan.tol, route.rough_steps
                )
            fit = self._result(best, tried)
            if not (route.rough_steps and fit.converged):
                polished = bool(route.rough_steps) or route.trial_on == "tensor"
                fit = replace(fit, stopped=Stop.ROUGH, polished=polished)
            self._rough[rank] = fit
        return self._rough[rank]

    def refine(self, loadings: Sequence[np.ndarray]) -> Fit:
        """The fit that one given start converges to. Its loadings that are all zero are drawn."""
        drawn = random_starts(np, self.source.shape, loadings[0].shape[1], 1, self.seed)
        pairs = zip(loadings, drawn, strict=True)
        start = [np.where(rows.any(axis=2, keepdims=True), rows, abs(new)) for rows, new in pairs]
        best = self._converge(feasible(start, self.problem.nonnegative))
        fit = self._result(best, best)
        return replace(fit, stopped=Stop.FROM_INIT) if fit.converged else fit

    def subspace(self, rank: int) -> Tucker:
        """The tensor's strongest directions, several more than ``rank``. Ranks share them."""
        return self._trials.subspace(rank)

    def filled(self) -> Source:
        """The tensor, with any gaps roughly filled."""
        return self._trials.filled

    def diagnose(self, fit: Fit, denominator: str) -> consistency.Consistency:
        """A fit's core consistency. That of a rough fit to a large tensor costs no pass."""
        source = (
            self.source if fit.polished else self._trials.approximation(fit.loadings[0].shape[1])
        )
        return consistency.diagnose(source, fit.loadings, denominator)

    def _fit(self, rank: int, plan: Plan) -> Fit:
        tried = run_rounds(np, lambda _, turn: self._trials.round(rank, turn), 1, plan).fits
        rounds, pool = len(tried.loss) // plan.starts, tried
        for turn in range(rounds - 1):
            pool = Fits.join([pool, self._trials.swaps(self._best_few(pool, 1).loadings, turn)])
        finalists = self._best_few(pool, min(rounds * plan.finalists, plan.most_finalists))
        return self._result(self._converge(finalists.loadings), tried)

    def _converge(self, starts: Sequence[np.ndarray]) -> Fits:
        """Successive halving on the tensor. The last fit gets all the steps that are left."""
        plan, done = self.plan, 0
        while True:
            count, left = len(starts[0]), plan.max_iter - done
            steps = left if count == 1 else min(left, math.ceil(plan.stage_steps / count))
            fits = self._trials.descend(self.source, starts, plan.tol, steps)
            going = self._best_few(fits._replace(iterations=fits.iterations + done), -(-count // 2))
            if steps == left or going.converged.all():
                return going.take(np.arange(1))
            starts, done = going.loadings, done + int(fits.iterations.max())

    def _best_few(self, fits: Fits, most: int) -> Fits:
        """The best fits that differ from each other and could still win, best first."""
        plan = self.plan
        loss = fits.loss * (1 + plan.runaway_handicap * self._runaway(fits))
        first, *others = distinct(fits._replace(loss=loss), plan.same_components, most)
        limit = loss[first] + plan.finalist_margin * abs(loss[first])
        return fits.take(np.array([first, *(index for index in others if loss[index] <= limit)]))

    def _runaway(self, fits: Fits) -> np.ndarray:
        """Whether a component lies almost wholly in the gaps, where it can grow at no cost."""
        source = self.source
        if source.observed is None:
            return np.zeros(len(fits.loss), dtype=bool)
        squares = [unit(rows) ** 2 for rows in fits.loadings]
        seen = dot(mttkrp(source.observed.astype(float), squares, 0), squares[0])
        return seen.min(axis=1) < self.plan.least_seen * source.observations / source.entries

    def _result(self, best: Fits, tried: Fits) -> Fit:
        loss = max(float(best.loss[0]), 0.0)
        degenerate = bool((self._runaway(best) | components.degenerate(best.loadings))[0])
        alike = components.likeness(tried.loadings, best.loadings) > self.plan.same_components
        if best.converged[0]:
            repeated = agree(tried, best, self.plan).sum() > 1
            stopped = Stop.CONFIRMED if repeated else Stop.UNCONFIRMED
        else:
            stopped = Stop.DIVERGING if degenerate else Stop.STEP_LIMIT
        return Fit(
            loadings=best.loadings,
            loss=loss,
            explained=100 * (1 - loss / (self.source.squared_norm or 1)),
            stopped=stopped,
            degenerate=degenerate,
            iterations=int(best.iterations[0]),
            starts=len(alike),
            agreement=max(1, int(alike.sum())) / len(alike),
            route=self.plan.route(self.problem, best.loadings[0].shape[1]),
            polished=True,
        )
