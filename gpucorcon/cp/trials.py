"""The cheap half of the search: what stands in for the tensor, and the starts tried on it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from ..algebra.loadings import hadamard, lengths, unfolded
from ..backend.linalg import EPS
from ..backend.resources import in_batches
from ..data import DenseSource, Source
from ..tucker_models import Approximation, Tucker, in_bases, roughly_filled, strongest
from . import solver
from .plan import Plan
from .problem import Problem
from .solver import Fits
from .starts import feasible, random_starts


class Trials:
    """Rounds of starts for one problem. They are remembered, and so are the directions found."""

    def __init__(self, problem: Problem, plan: Plan, seed: int) -> None:
        self.problem, self.plan, self.seed = problem, plan, seed
        self.source = problem.source.facing_host(plan.device_entries)
        self._subspaces: dict[int, Tucker] = {}
        self._rounds: dict[tuple[int, int], Fits] = {}

    def round(self, rank: int, turn: int) -> Fits:
        """One round: a quick fit from each start."""
        if (rank, turn) not in self._rounds:
            route = self.plan.route(self.problem, rank)
            if route.trial_on == "proxy":
                fits = self._on_proxy(rank, self.plan.starts, turn)
            else:
                on = self.source if route.trial_on == "tensor" else self.approximation(rank)
                starts = self._starts(rank, turn)
                fits = self.descend(on, starts, route.trial_tol, route.trial_steps)
            self._rounds[rank, turn] = fits
        return self._rounds[rank, turn]

    def swaps(self, best: Sequence[np.ndarray], turn: int) -> Fits:
        """A round of starts that are the best fit so far, each with one component drawn afresh.

        Rival minima mostly differ in one component. Half of the starts swap the smallest, and the
        others take each in turn.
        """
        count, rank = self.plan.starts, best[0].shape[1]
        route, items = self.plan.route(self.problem, rank), np.arange(count)
        by_size = hadamard(lengths(rows[0]) for rows in best).argsort()
        swapped = by_size[items % 2 * ((items + turn * count) // 2 % rank)]
        drawn = random_starts(
            np, self.source.shape, rank, count, self.seed, self.plan.rounds + turn
        )
        starts = [rows.repeat(count, axis=0) for rows in best]
        for rows, new in zip(starts, feasible(drawn, self.problem.nonnegative), strict=True):
            rows[items, swapped] = new[:, 0]
        on = self.source if route.trial_on == "tensor" else self.approximation(rank)
        return self.descend(on, starts, route.trial_tol, route.trial_steps)

    def subspace(self, rank: int) -> Tucker:
        """The tensor's strongest directions, several more than ``rank``. Ranks share them."""
        width = self.plan.route(self.problem, rank).basis_width
        if width not in self._subspaces:
            widths = [width if width < length else None for length in self.source.shape]
            self._subspaces[width] = strongest(self.filled, widths, self.seed).on(np).turned()
        return self._subspaces[width]

    def approximation(self, rank: int) -> Source:
        return Approximation(self.source, self.subspace(rank))

    def descend(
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

    @functools.cached_property
    def filled(self) -> Source:
        """The tensor, with any gaps filled well enough to find starts from."""
        large = self.source.entries > self.plan.device_entries
        return self.problem.filled or roughly_filled(self.problem.source if large else self.source)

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
        fits = self.descend(proxy, starts, route.trial_tol, route.trial_steps, constrained=False)
        outside = self.filled.squared_norm - proxy.squared_norm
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
        fits = self.descend(even, starts, self.plan.tol, self.plan.even_steps, constrained=False)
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
