"""The search for many same-shaped tensors at once. They are small, so they need no proxy."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..algebra.stacks import DenseStack
from ..backend.arrays import Array, namespace
from ..backend.cost import Job
from ..backend.fusion import fits_in_kernel
from . import solver
from .plan import Plan
from .solver import Fits
from .starts import random_starts, run_rounds


def best_of_starts(
    stack: DenseStack, rank: int, plan: Plan, seed: int, nonnegative: Sequence[bool] = ()
) -> Fits:
    """The best fit of each tensor. All get the same starts, so none depends on the others."""
    xp = namespace(stack.unfolded)
    shape = solver.in_own_order(stack, stack.shape)

    def attempt(items: Array, turn: int) -> Fits:
        starts = random_starts(xp, shape, rank, plan.starts, seed, turn)
        starts = [xp.tile(abs(r) if any(nonnegative) else r, (len(items), 1, 1)) for r in starts]
        repeated = stack.take(items.repeat(plan.starts))
        return solver.fit_from(repeated, starts, plan.tol, plan.max_iter, nonnegative=nonnegative)

    fits, best = run_rounds(xp, attempt, len(stack.unfolded), plan)
    return fits.take(best)


def fit_each(
    tensors: Array,
    rank: int,
    plan: Plan,
    seed: int,
    *,
    nonnegative: Sequence[bool] = (),
    observed: Array | None = None,
) -> Fits:
    """:func:`best_of_starts` of a stack, which is zero wherever ``observed`` is false."""
    return best_of_starts(DenseStack.of(tensors, observed), rank, plan, seed, nonnegative)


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
