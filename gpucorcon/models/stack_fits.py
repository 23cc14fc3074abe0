"""PARAFAC of many same-shaped tensors, each with its own fit."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..algebra.stacks import DenseStack
from ..backend.arrays import Array, namespace
from ..backend.random import starting_values
from . import components, solver
from .solver import Fits

TOL = 1e-8
MAX_ITER = 200
RESTARTS = 2

_KEY = 103
_NEAR_PILOT = float(os.environ.get("NEAR", 0.9))


def lead_first(shape: Sequence[int]) -> list[int]:
    """The modes with the longest first."""
    return sorted(range(len(shape)), key=lambda n: shape[n] < max(shape))


def from_random(
    stack: DenseStack,
    rank: int,
    starts: int,
    seed: int,
    *,
    nonnegative: Sequence[bool] = (),
    tol: float = TOL,
    max_iter: int = MAX_ITER,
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
    return fits.take(xp.arange(count) * starts + fits.loss.reshape(count, starts).argmin(axis=1))


def from_pilot(
    stack: DenseStack, pilot: Sequence[Array], seed: int, restarts: int = RESTARTS
) -> Fits:
    """Fit each tensor from its own ``pilot`` loadings, and the doubtful ones from random too.

    A fit is doubtful when it did not converge, is degenerate, or left the pilot's components.
    """
    fits = solver.fit(stack, pilot[1:], tol=TOL, max_iter=MAX_ITER)
    if restarts:
        near = components.likeness(fits.loadings, pilot) >= _NEAR_PILOT
        sound = fits.converged & near & ~components.degenerate(fits.loadings)
        if len(doubtful := namespace(sound).flatnonzero(~sound)):
            fits.improve(
                doubtful, from_random(stack.take(doubtful), pilot[0].shape[1], restarts, seed)
            )
    return fits
