"""The one search, for one tensor or a stack of them.

1. A start that is given, such as the user's own or the uncompressed model, is fitted first. The
   search ends there for each tensor whose fit is sound. The others get one round in place of steps
   2 and 3, of which the first start is random and the rest are swaps.
2. Rounds of random starts get quick trials, until enough of them agree.
3. If that took more than one round, the best fit has its components swapped for new ones.
4. The best few different fits go on, and the worse half is dropped until the last converges.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple, Protocol

from ..backend.arrays import Array
from . import components
from .fits import Fits
from .plan import Plan
from .pool import Pool
from .starts import swapped


class Trials(Protocol):
    """How starts are fitted. ``tensors`` numbers those that they are for."""

    @property
    def xp(self) -> ModuleType: ...

    @property
    def count(self) -> int:
        """Of the tensors."""

    def draw(self, rank: int, turn: int) -> list[Array]:
        """One round's random starts."""

    def round(self, tensors: Array, rank: int, turn: int) -> Fits:
        """A round of quick fits for each tensor."""

    def attempt(self, tensors: Array, starts: Sequence[Array]) -> Fits:
        """A quick fit from each start, projected on the constraints. Each tensor has a round."""

    def descend(self, tensors: Array | None, starts: Sequence[Array], steps: int) -> Fits:
        """A fit from each start to its own tensor. With ``None``, they are all in order."""

    def handicapped(self, fits: Fits) -> Array:
        """The losses by which to choose among fits."""


class Found(NamedTuple):
    best: Fits
    """One for each tensor."""
    tried: Fits
    """The fits from all random starts, or else the best."""


def search(trials: Trials, rank: int, plan: Plan, given: Sequence[Array] | None = None) -> Found:
    """The best fit of each tensor. ``given`` has a start for each, which its constraints allow."""
    xp = trials.xp
    if given is not None:
        return _from_given(trials, given, plan)
    tensors = xp.arange(trials.count)
    pool = tried = _rounds(trials, tensors, rank, plan)
    rounds = tried.slots.shape[1] // plan.starts
    for turn in range(rounds - 1 if plan.swaps else 0):
        rows = xp.flatnonzero(tried.slots[:, (turn + 1) * plan.starts] >= 0)
        leaders = _best_few(trials, pool.only(rows), 1, plan).first()
        starts = swapped(leaders.loadings, trials.draw(rank, plan.rounds + turn), turn)
        pool = pool.plus(rows, trials.attempt(tensors[rows], starts))
    pool = _best_few(trials, pool, min(rounds * plan.finalists, plan.most_finalists) or 1, plan)
    return Found(_converge(trials, tensors, pool, plan), tried.fits)


def _from_given(trials: Trials, given: Sequence[Array], plan: Plan) -> Found:
    xp, best = trials.xp, trials.descend(None, given, plan.max_iter)
    if plan.rounds and len(tensors := xp.flatnonzero(~_sound(best, given, plan))):
        drawn = trials.draw(given[0].shape[1], 0)
        starts = swapped(best.take(tensors).loadings, drawn, 0)
        for rows, new in zip(starts, drawn, strict=True):
            rows[:: plan.starts] = new[0]  # a swap alone misses minima that share no component
        pool = _best_few(trials, Pool.of(trials.attempt(tensors, starts), len(tensors)), 1, plan)
        if len(ahead := xp.flatnonzero(pool.fits.loss[pool.slots[:, 0]] < best.loss[tensors])):
            best.improve(tensors[ahead], _converge(trials, tensors[ahead], pool.only(ahead), plan))
    return Found(best, best)


def _sound(fits: Fits, given: Sequence[Array], plan: Plan) -> Array:
    near = components.likeness(fits.loadings, given) >= plan.near_given
    return fits.converged & near & ~components.degenerate(fits.loadings)


def _rounds(trials: Trials, tensors: Array, rank: int, plan: Plan) -> Pool:
    pool, rows = (
        Pool.of(trials.round(tensors, rank, 0), len(tensors)),
        trials.xp.arange(len(tensors)),
    )
    for turn in range(1, plan.rounds):
        if not len(rows := rows[pool.only(rows).confirmations(plan) < plan.confirmations]):
            break
        pool = pool.plus(rows, trials.round(tensors[rows], rank, turn))
    return pool


def _best_few(trials: Trials, pool: Pool, most: int, plan: Plan) -> Pool:
    return pool.best_few(trials.handicapped(pool.fits), most, plan)


def _converge(trials: Trials, tensors: Array, pool: Pool, plan: Plan) -> Fits:
    """Successive halving. Each tensor's last fit gets all the steps that are left."""
    if not plan.finalists:
        return pool.first()
    done = 0
    while (count := pool.slots.shape[1]) > 1:
        steps = min(plan.max_iter - done, math.ceil(plan.stage_steps / count))
        taken, slots = (pool.slots >= 0).nonzero(), pool.slots.copy()
        fits = trials.descend(tensors[taken[0]], pool.fits.take(slots[taken]).loadings, steps)
        slots[taken] = trials.xp.arange(len(fits.loss))
        fits = fits._replace(iterations=fits.iterations + done)
        pool, done = (
            _best_few(trials, Pool(fits, slots), -(-count // 2), plan),
            int(fits.iterations.max()),
        )
        if done >= plan.max_iter or bool((fits.converged[pool.slots] | (pool.slots < 0)).all()):
            return pool.first()
    fits = trials.descend(tensors, pool.first().loadings, plan.max_iter - done)
    return fits._replace(iterations=fits.iterations + done) if done else fits
