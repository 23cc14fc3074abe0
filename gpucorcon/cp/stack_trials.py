"""Trials on many same-shaped tensors at once. They are small, so they need no proxy."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..algebra.stacks import DenseStack
from ..backend.arrays import Array, namespace
from ..backend.cost import Job
from ..backend.fusion import fits_in_kernel
from . import solver
from .constraints import FREE, Constraints
from .fits import Fits
from .plan import Plan
from .starts import random_starts, upright


class StackTrials:
    """All tensors get the same starts, so none depends on the others."""

    def __init__(
        self, stack: DenseStack, plan: Plan, seed: int, constraints: Constraints = ()
    ) -> None:
        self.stack, self.plan, self.seed = stack, plan, seed
        self.constraints = constraints or (FREE,) * len(stack.shape)
        self.xp, self.count = namespace(stack.unfolded), len(stack.unfolded)

    def draw(self, rank: int, turn: int) -> list[Array]:
        shape = [self.stack.shape[self.stack.order.index(n)] for n in range(len(self.constraints))]
        normal = random_starts(self.xp, shape, rank, self.plan.starts, self.seed, turn)
        return [c.draw(rows) for c, rows in zip(self.constraints, normal, strict=True)]

    def round(self, tensors: Array, rank: int, turn: int) -> Fits:
        starts = self.draw(rank, turn)
        starts = starts if {*self.constraints} == {FREE} else upright(starts, self.constraints)
        return self.attempt(tensors, [self.xp.tile(rows, (len(tensors), 1, 1)) for rows in starts])

    def attempt(self, tensors: Array, starts: Sequence[Array]) -> Fits:
        plan, stack = self.plan, self.stack.take(tensors.repeat(self.plan.starts))
        starts = [c.project(rows) for c, rows in zip(self.constraints, starts, strict=True)]
        return solver.fit(stack, starts, self.constraints, plan.trial_tol, plan.trial_steps)

    def descend(self, tensors: Array | None, starts: Sequence[Array], steps: int) -> Fits:
        stack = self.stack if tensors is None else self.stack.take(tensors)
        return solver.fit(stack, starts, self.constraints, self.plan.tol, steps)

    def handicapped(self, fits: Fits) -> Array:
        return fits.loss


def bytes_each(shape: Sequence[int], rank: int, plan: Plan) -> int:
    """About how much memory one tensor's round takes."""
    return plan.starts * (8 * math.prod(shape) + solver.working_bytes(shape, rank))


def job(shape: Sequence[int], rank: int, fits: float, batches: int, plain: bool = True) -> Job:
    """What that many fits from one start each cost, for ``auto`` to weigh.

    A fit takes about ten steps. Without a kernel, a batch lasts as long as its slowest fit.
    """
    step = 8 * rank * math.prod(shape) + ((len(shape) - 1) * rank**2) ** 3 + 20_000
    fused = plain and fits_in_kernel(shape, rank)
    calls, waits = (200, 3) if fused else (30_000, 400)
    return Job(small=10 * step * fits, calls=calls * batches, waits=waits * batches)
