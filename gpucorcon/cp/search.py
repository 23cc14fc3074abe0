"""The search for one tensor's best PARAFAC model at any rank.

Rounds of starts are tried on a small proxy, the tensor in its strongest directions, until enough
of them agree. The best few different fits then go on to the tensor itself, and the leader
converges there.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from ..algebra.products import lengths, mttkrp, unfolded, unit
from ..backend.arrays import dot
from ..backend.linalg import EPS
from ..backend.resources import in_batches
from ..data import DenseSource, Source
from ..tuckers import Approximation, Tucker, in_bases, roughly_filled, strongest
from . import components, consistency, solver
from .plan import Plan, Route
from .problem import Problem
from .solver import Fits
from .starts import agree, distinct, feasible, random_starts, run_rounds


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
        self.source = problem.source.facing_host(plan.device_entries)
        """The tensor, taking and giving host arrays wherever it is contracted."""
        self._subspaces: dict[int, Tucker] = {}
        self._trials: dict[tuple[int, int], Fits] = {}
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
            tried, route = self._trial(rank, 0), self.plan.route(self.problem, rank)
            best = self._best_few(tried, 1)
            if route.rough_steps:
                best = self._descend(self.source, best.loadings, self.plan.tol, route.rough_steps)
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
        width = self.plan.route(self.problem, rank).basis_width
        if width not in self._subspaces:
            widths = [width if width < length else None for length in self.source.shape]
            self._subspaces[width] = strongest(self._filled, widths, self.seed).on(np).turned()
        return self._subspaces[width]

    def diagnose(self, fit: Fit, denominator: str) -> consistency.Consistency:
        """A fit's core consistency. That of a rough fit to a large tensor costs no pass."""
        source = self.source if fit.polished else self._approximation(fit.loadings[0].shape[1])
        return consistency.diagnose(source, fit.loadings, denominator)

    @functools.cached_property
    def _filled(self) -> Source:
        large = self.source.entries > self.plan.device_entries
        return roughly_filled(self.problem.source if large else self.source)

    def _fit(self, rank: int, plan: Plan) -> Fit:
        tried = run_rounds(np, lambda _, turn: self._trial(rank, turn), 1, plan).fits
        count = min(len(tried.loss) // plan.starts * plan.finalists, plan.most_finalists)
        return self._result(self._converge(self._best_few(tried, count).loadings), tried)

    def _approximation(self, rank: int) -> Source:
        return Approximation(self.source, self.subspace(rank))

    def _trial(self, rank: int, turn: int) -> Fits:
        """One round: a quick fit from each start."""
        if (rank, turn) not in self._trials:
            route = self.plan.route(self.problem, rank)
            if route.trial_on == "proxy":
                fits = self._on_proxy(rank, self.plan.starts, turn)
            else:
                on = self.source if route.trial_on == "tensor" else self._approximation(rank)
                starts = self._starts(rank, turn)
                fits = self._descend(on, starts, route.trial_tol, route.trial_steps)
            self._trials[rank, turn] = fits
        return self._trials[rank, turn]

    def _on_proxy(self, rank: int, count: int, turn: int) -> Fits:
        """Unconstrained fits to the proxy, as models of the whole tensor."""
        route = self.plan.route(self.problem, rank)
        small = self.subspace(rank).truncated(route.proxy_width)
        proxy = DenseSource(np.ascontiguousarray(small.core[0]), self.source.memory)
        starts = random_starts(np, proxy.shape, rank, count, self.seed, turn)
        if not turn:
            for rows in starts:  # the very first start is near the leading singular vectors
                rows[0] = 0.1 * rows[0] + np.eye(*rows.shape[1:])
        if evened := self._evened(rank, turn, count // 2):
            for rows, new in zip(starts, in_bases(evened, small.bases), strict=True):
                rows[1::2] = new
        fits = self._descend(proxy, starts, route.trial_tol, route.trial_steps, constrained=False)
        outside = self._filled.squared_norm - proxy.squared_norm
        return fits._replace(loadings=small.lifted(fits.loadings), loss=fits.loss + outside)

    def _evened(self, rank: int, turn: int, count: int) -> list[np.ndarray] | None:
        """Starts for a tensor in which some components dwarf the others, as a baseline does.

        From a random start every component heads for the largest, and takes hundreds of steps to
        part from it again. These starts are fits to a proxy whose directions are evened out.
        """
        if not count or rank == 1:
            return None
        small = self.subspace(rank).truncated(rank)
        sizes = [lengths(unfolded(small.core, n))[0] for n in range(len(small.bases))]
        sizes = [np.maximum(size / (size.max() or 1), EPS) for size in sizes]
        if min(map(min, sizes)) * self.plan.uneven > 1:
            return None
        scales = [size ** (1 / len(sizes)) for size in sizes]
        even = DenseSource(small.core[0] / math.prod(np.ix_(*scales)), self.source.memory)
        starts = random_starts(np, even.shape, rank, count, self.seed, turn)
        fits = self._descend(even, starts, self.plan.tol, self.plan.even_steps, constrained=False)
        return small.lifted([rows * s for rows, s in zip(fits.loadings, scales, strict=True)])

    def _starts(self, rank: int, turn: int) -> list[np.ndarray]:
        """Random starts, of which fits to the proxy, if there is one, replace half."""
        plan = self.plan
        starts = random_starts(np, self.source.shape, rank, plan.starts, self.seed, turn)
        if not self.problem.plain:
            starts = [abs(rows) for rows in starts]
        count, found = plan.starts // 2, None
        if count and plan.route(self.problem, rank).proxy_width:
            found = self._on_proxy(rank, count, turn).loadings
        elif math.prod(self.source.shape) <= plan.small_tensor:
            found = self._evened(rank, turn, count)
        if found:
            for rows, new in zip(starts, feasible(found, self.problem.nonnegative), strict=True):
                rows[:count] = new
        return starts

    def _converge(self, starts: Sequence[np.ndarray]) -> Fits:
        """Successive halving on the tensor. The last fit gets all the steps that are left."""
        plan, done = self.plan, 0
        while True:
            count, left = len(starts[0]), plan.max_iter - done
            steps = left if count == 1 else min(left, math.ceil(plan.stage_steps / count))
            fits = self._descend(self.source, starts, plan.tol, steps)
            going = self._best_few(fits._replace(iterations=fits.iterations + done), -(-count // 2))
            if steps == left or going.converged.all():
                return going.take(np.arange(1))
            starts, done = going.loadings, done + int(fits.iterations.max())

    def _descend(
        self,
        source: Source,
        starts: Sequence[np.ndarray],
        tol: float,
        steps: int,
        constrained: bool = True,
    ) -> Fits:
        """Run the solver from as many starts at a time as memory allows."""
        problem = self.problem if constrained else Problem(source)
        each = solver.working_bytes(source.shape, starts[0].shape[1], source.in_memory)
        source.require(each, "one PARAFAC fit", "use a lower rank")
        stack = source.stack(problem.fixed)

        def some(items: slice) -> Fits:
            flags = {"nonnegative": problem.nonnegative, "fixed": problem.fixed}
            return solver.fit_from(stack, [r[items] for r in starts], tol, steps, True, **flags)

        return Fits.join(in_batches(some, len(starts[0]), max(1, source.memory // 2 // each)))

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
