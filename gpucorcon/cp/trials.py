"""Trials on one tensor: what stands in for it, and the starts tried on that."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..algebra.loadings import lengths, unfolded
from ..backend.linalg import EPS
from ..data import DenseSource, Source
from ..data.remote import facing_host
from ..tucker_models import Tucker, in_bases, roughly_filled, strongest
from .approximation import Approximation
from .fits import Fits
from .plan import Plan
from .problem import Problem
from .starts import feasible, random_starts, upright

_KEY = 107  # of the random stream


class TensorTrials:
    """The rounds are remembered, and so are the directions found. Loadings are on the host."""

    xp, count = np, 1

    def __init__(self, problem: Problem, plan: Plan, seed: int) -> None:
        self.given, self.plan, self.seed = problem, plan, seed
        self.source = facing_host(problem.source, plan.device_entries)
        self.problem = replace(problem, source=self.source)
        self._subspaces: dict[int, Tucker] = {}
        self._rounds: dict[tuple[int, int], Fits] = {}

    def draw(self, rank: int, turn: int) -> list[np.ndarray]:
        def normal(shape: Sequence[int]) -> list[np.ndarray]:
            return random_starts(np, shape, rank, self.plan.starts, self.seed, turn)

        return self.problem.objective.draw(self.source, self.problem.constraints, normal)

    def round(self, tensors: np.ndarray | None, rank: int, turn: int) -> Fits:
        if (rank, turn) not in self._rounds:
            if self.plan.route(self.problem, rank).trial_on == "proxy":
                self._rounds[rank, turn] = self._on_proxy(rank, self.plan.starts, turn)
            else:
                self._rounds[rank, turn] = self.attempt(tensors, self._starts(rank, turn))
            if self.problem.objective.regroups and rank > 1:
                self._regroup(self._rounds[rank, turn], rank, turn)
        return self._rounds[rank, turn]

    def attempt(self, tensors: np.ndarray | None, starts: Sequence[np.ndarray]) -> Fits:
        problem, rank = self.problem, starts[0].shape[1]
        route = self.plan.route(problem, rank)
        starts = [c.project(rows) for c, rows in zip(problem.constraints, starts, strict=True)]
        problem = problem if route.trial_on == "tensor" else self.approximated(rank)
        return problem.descend(starts, route.trial_tol, route.trial_steps)

    def descend(self, tensors: np.ndarray | None, starts: Sequence[np.ndarray], steps: int) -> Fits:
        return self.problem.descend(starts, self.plan.tol, steps)

    def handicapped(self, fits: Fits) -> np.ndarray:
        return fits.loss * (1 + self.plan.runaway_handicap * self.runaway(fits))

    def runaway(self, fits: Fits) -> np.ndarray:
        """Whether a component lies almost wholly in the gaps, where it can grow at no cost."""
        return self.problem.objective.least_seen(self.source, fits.loadings) < self.plan.least_seen

    def subspace(self, rank: int) -> Tucker:
        """The tensor's strongest directions, several more than ``rank``. Ranks share them."""
        width = self.plan.route(self.problem, rank).basis_width
        if width not in self._subspaces:
            widths = [width if width < length else None for length in self.source.shape]
            self._subspaces[width] = strongest(self.filled, widths, self.seed).on(np).turned()
        return self._subspaces[width]

    def approximated(self, rank: int) -> Problem:
        return replace(self.problem, source=Approximation(self.source, self.subspace(rank)))

    @functools.cached_property
    def filled(self) -> Source:
        """The tensor, with any gaps filled well enough to find starts from."""
        if not self.source.complete and self.source.observations == self.source.entries:
            return DenseSource(self.source.whole().values, self.source.memory)  # only weighted
        large = self.source.entries > self.plan.device_entries
        return self.given.filled or roughly_filled(self.given.source if large else self.source)

    def _regroup(self, fits: Fits, rank: int, turn: int) -> None:
        """Improve a round's best fit in place. Each try begins at the best so far."""
        plan, rng = self.plan, np.random.default_rng([self.seed, _KEY, rank, turn])
        steps = plan.route(self.problem, rank).trial_steps
        leader, failures = self.handicapped(fits).argmin(0, keepdims=True), 0
        for _ in range(tries := math.ceil(plan.regroupings * plan.starts)):
            best = fits.take(leader)
            rival = self.problem.objective.regroup(self.source, best, rng, plan.trial_tol, steps)
            gain = float(1 - self.handicapped(rival)[0] / (self.handicapped(best)[0] or np.nan))
            if gain > 0:
                fits.improve(leader, rival)
            failures = 0 if gain > plan.trial_tol else failures + 1
            if 3 * failures >= tries:
                break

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
        fits = Problem(proxy).descend(starts, route.trial_tol, route.trial_steps)
        outside = max(0.0, self.filled.squared_norm - proxy.squared_norm)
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
        fits = Problem(even).descend(starts, self.plan.tol, self.plan.even_steps)
        return small.lifted([rows * s for rows, s in zip(fits.loadings, scales, strict=True)])

    def _starts(self, rank: int, turn: int) -> list[np.ndarray]:
        """Random starts, of which fits to the proxy, if there is one, replace half."""
        plan, constraints, starts = self.plan, self.problem.constraints, self.draw(rank, turn)
        if not self.problem.objective.has_proxy:
            return starts
        if not self.problem.plain:
            starts = upright(starts, constraints)
        count, found = plan.starts // 2, None
        if count and plan.route(self.problem, rank).proxy_width:
            found = self._on_proxy(rank, count, turn).loadings
        elif math.prod(self.source.shape) <= plan.small_tensor:
            found = self._evened(rank, turn, count)
        if found:
            for rows, new in zip(starts, feasible(found, constraints), strict=True):
                rows[:count] = new
        return starts
