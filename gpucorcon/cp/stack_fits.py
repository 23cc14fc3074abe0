"""PARAFAC of many same-shaped tensors, each with its own fit."""

from __future__ import annotations

from collections.abc import Sequence

from ..algebra.stacks import DenseStack
from ..backend.arrays import namespace
from ..backend.random import starting_values
from . import solver
from .solver import Fits

_KEY = 103


def from_random(
    stack: DenseStack,
    rank: int,
    starts: int,
    seed: int,
    *,
    nonnegative: Sequence[bool] = (),
    tol: float,
    max_iter: int,
) -> Fits:
    """The best of ``starts`` fits for each tensor. All tensors get the same starts."""
    xp, count = namespace(stack.unfolded), len(stack.unfolded)
    rest = [
        xp.tile(starting_values(xp, seed, (_KEY, rank, n), (starts, rank, side)), (count, 1, 1))
        for n, side in enumerate(stack.shape[1:])
    ]
    if any(nonnegative):
        rest = [xp.abs(rows) for rows in rest]
    repeated = stack.take(xp.arange(count * starts) // starts)
    fits = solver.fit(repeated, rest, nonnegative=nonnegative, tol=tol, max_iter=max_iter)
    # The first of the starts that tie, so that rounding does not choose between them.
    loss = fits.loss.reshape(count, starts)
    least = loss.min(axis=1, keepdims=True)
    return fits.take(xp.arange(count) * starts + (loss <= least + 1e-7 * abs(least)).argmax(axis=1))
