"""Starts: drawing them, and running rounds of them until the best fit has been found again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ..backend.arrays import Array, dot
from ..backend.random import starting_values
from . import components
from .plan import Plan
from .solver import Fits

_KEY = 101  # of the random streams
_TIE = 1e-7  # share of the loss within which the earlier start wins, so that rounding never chooses


def random_starts(
    xp: ModuleType, shape: Sequence[int], rank: int, count: int, seed: int, turn: int = 0
) -> list[Array]:
    """Standard normal loadings for the round numbered ``turn``."""
    values = starting_values(xp, seed, (_KEY, rank, turn), (count, rank, sum(shape)))
    edges = np.cumsum([0, *shape]).tolist()
    return [values[..., edges[n] : edges[n + 1]] for n in range(len(shape))]


def feasible(loadings: Sequence[np.ndarray], nonnegative: Sequence[bool]) -> list[np.ndarray]:
    """Unconstrained fits as starts, with absolute values in the non-negative modes.

    In the first, a free mode takes over the signs that this drops. The others keep the signs
    they came with, for a column that is not nearly all one sign may do better either way up.
    """
    starts = list(loadings)
    for n in np.flatnonzero(nonnegative).tolist():
        starts[n] = abs(loadings[n])
        if not all(nonnegative):
            signs, free = 1.0 - 2.0 * (dot(starts[n], loadings[n]) < 0), nonnegative.index(False)
            signs[1:] = 1.0
            starts[free] = starts[free] * signs[..., None]
    return starts


def agree(fits: Fits, best: Fits, plan: Plan) -> Array:
    """Whether each fit is the same as its counterpart in ``best``, or as good."""
    alike = components.likeness(fits.loadings, best.loadings) > plan.same_components
    return alike | (fits.loss <= best.loss + plan.same_loss * abs(best.loss))


class Rounds(NamedTuple):
    """The fits from all starts for some tensors, and the index of each tensor's best."""

    fits: Fits
    best: Array


def run_rounds(
    xp: ModuleType, attempt: Callable[[Array, int], Fits], count: int, plan: Plan
) -> Rounds:
    """Give each of ``count`` tensors rounds of starts, until enough agree with its best fit.

    ``attempt(tensors, turn)`` returns ``plan.starts`` fits in a row for each tensor listed.
    """
    pending, best = xp.arange(count), xp.zeros(count, dtype=int)
    tried, parts = xp.zeros((count, 0), dtype=int), []
    for turn in range(plan.rounds):
        parts.append(attempt(pending, turn))
        fits = Fits.join(parts)
        new = xp.arange(len(fits.loss) - len(pending) * plan.starts, len(fits.loss))
        tried = xp.concatenate([tried, new.reshape(-1, plan.starts)], axis=1)
        loss = fits.loss[tried]
        least = loss.min(axis=1, keepdims=True)
        first = (loss <= least + _TIE * abs(least)).argmax(axis=1)
        best[pending] = tried[xp.arange(len(pending)), first]
        if turn + 1 == plan.rounds:
            break
        winners = fits.take(best[pending].repeat(tried.shape[1]))
        found = agree(fits.take(tried.ravel()), winners, plan).reshape(tried.shape).sum(axis=1)
        if not len(doubtful := xp.flatnonzero(found < plan.confirmations)):
            break
        pending, tried = pending[doubtful], tried[doubtful]
    return Rounds(fits, best)


def distinct(fits: Fits, same: float, most: int) -> list[int]:
    """The best fit from each group with the same components, best first."""
    left = np.argsort(fits.loss, kind="stable")
    found: list[int] = []
    while len(left) and len(found) < most:
        found.append(int(left[0]))
        if len(left := left[1:]):
            one = [rows[found[-1:]] for rows in fits.loadings]
            left = left[components.likeness([rows[left] for rows in fits.loadings], one) <= same]
    return found
