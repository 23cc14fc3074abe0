"""PARAFAC of many same-shaped tensors, each with its own fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..algebra.stacks import DenseStack
from ..backend.arrays import Array, namespace
from ..backend.random import starting_values
from . import components, solver
from .solver import Fits


class Effort(NamedTuple):
    """When a fit stops, and how many random starts a doubtful one gets."""

    tol: float
    max_iter: int
    restarts: int


THOROUGH = Effort(tol=1e-8, max_iter=200, restarts=2)
QUICK = Effort(tol=1e-6, max_iter=40, restarts=0)

_KEY = 103
_NEAR_PILOT = 0.97
_TRIAL_STEPS, _TRIAL_TOL = 40, 1e-5  # a restart goes on only if it is ahead by then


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


def from_pilot(stack: DenseStack, pilot: Sequence[Array], seed: int, effort: Effort) -> Fits:
    """Fit each tensor from its own ``pilot`` loadings, and the doubtful ones from random too.

    A fit is doubtful when it did not converge, is degenerate, or left the pilot's components.
    """
    (tol, max_iter, restarts), xp = effort, namespace(stack.unfolded)
    fits = solver.fit(stack, pilot[1:], tol=tol, max_iter=max_iter)
    if restarts:
        near = components.likeness(fits.loadings, pilot) >= _NEAR_PILOT
        sound = fits.converged & near & ~components.degenerate(fits.loadings)
        if len(doubtful := xp.flatnonzero(~sound)):
            some, rank = stack.take(doubtful), pilot[0].shape[1]
            rivals = from_random(some, rank, restarts, seed, tol=_TRIAL_TOL, max_iter=_TRIAL_STEPS)
            ahead = rivals.loss < fits.loss[doubtful]
            if len(going := xp.flatnonzero(ahead)):
                start = [rows[going] for rows in rivals.loadings[1:]]
                finished = solver.fit(some.take(going), start, tol=tol, max_iter=max_iter)
                fits.improve(doubtful[going], finished)
    return fits
