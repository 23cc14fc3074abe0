"""A point of the search: the rest loadings, with the lead mode solved exactly for them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import NamedTuple

from ...algebra.products import hadamard, unit
from ...algebra.stacks import Equations, Stack
from ...backend.arrays import Array, inner, namespace, per_item, side_by_side, transpose
from ...backend.linalg import add_to_diagonal, diagonal, gram, inverse, solve

RIDGE = 1e-12
"""Added to the diagonal of each Gram matrix, relative to it, so that none is singular."""


@dataclass(frozen=True)
class Task:
    """The tensors to fit, and which of their modes, lead first, are non-negative or fixed."""

    stack: Stack
    nonnegative: tuple[bool, ...]
    fixed: tuple[bool, ...] = ()

    def split(self, rest: Array) -> list[Array]:
        """Each mode's loadings, as views of the array that holds them end to end."""
        return [rest[part] for part in _parts(self.stack.shape)]


@functools.lru_cache(maxsize=256)
def _parts(shape: tuple[int, ...]) -> list[tuple[EllipsisType, slice]]:
    edges = [0, *itertools.accumulate(shape[1:])]
    return [(..., slice(*pair)) for pair in itertools.pairwise(edges)]


class Point(NamedTuple):
    """Every field has one item for each fit."""

    rest: Array
    """Unit-length loadings of all modes but the lead, end to end."""
    grams: Array
    """Their Gram matrices: (batch, mode, rank, rank)."""
    lead: Array
    """The best lead loadings, which carry each component's magnitude."""
    loss: Array

    def take(self, items: Array) -> Point:
        return Point(*(field[items] for field in self))

    def where(self, keep: Array, other: Point) -> Point:
        """This point for the fits in ``keep`` and ``other`` for the remainder."""
        xp = namespace(keep)
        return Point(*(xp.where(per_item(keep, a), a, b) for a, b in zip(self, other, strict=True)))


def evaluate(task: Task, rest: Sequence[Array], lead: Array | None = None) -> Point:
    """Solve the lead mode for ``rest`` (variable projection), near ``lead`` if that is given."""
    xp = namespace(rest[0])
    rest = [unit(rows) for rows in rest]
    grams = [gram(rows) for rows in rest]
    equations = task.stack.lead_equations(rest)
    shared = hadamard(grams)
    lead = solve_mode(equations, shared, task.nonnegative[0], lead)
    # Unlike |x|^2 - lead . sides, this form is right to second order in the error of the solve.
    fitted = inner(lead, 2 * equations[0] - _apply_gram(equations, shared, lead))
    loss = task.stack.squared_norms - fitted
    return Point(xp.concatenate(rest, axis=-1), side_by_side(grams), lead, loss)


def _apply_gram(equations: Equations, shared: Array, rows: Array) -> Array:
    """The left-hand side of the normal equations at ``rows``."""
    grams = shared[:, None] if equations[1] is None else equations[1]
    if grams.shape[1] == 1:
        return grams[:, 0] @ rows
    return transpose((grams @ transpose(rows)[..., None])[..., 0])


def solve_mode(equations: Equations, shared: Array, nonnegative: bool, near: Array | None) -> Array:
    """One mode's least-squares loadings. ``shared`` is the Gram matrix of complete data."""
    xp = namespace(shared)
    sides, grams = equations
    scale = diagonal(shared)
    grams = (shared[:, None] if grams is None else grams).copy()
    add_to_diagonal(grams, (RIDGE * scale + (scale == 0))[:, None])
    if grams.shape[1] == 1 and not nonnegative:
        return inverse(grams[:, 0]) @ sides
    if nonnegative:
        rows = _nonnegative_solve(
            grams, transpose(sides), transpose(sides if near is None else near) > 0
        )
    else:
        rows = solve(grams, transpose(sides)[..., None])[..., 0]
    return xp.ascontiguousarray(transpose(rows))


def _nonnegative_solve(grams: Array, sides: Array, free: Array) -> Array:
    """Non-negative least squares for every index at once, from a guess at the positive set.

    Block principal pivoting: swap all variables that break the optimality conditions, and after
    a few rounds only the last of them, which cannot cycle.
    """
    xp = namespace(sides)
    batch, length, rank = sides.shape
    eye = xp.eye(rank)
    grams = xp.broadcast_to(grams, (batch, length, rank, rank)).reshape(-1, rank, rank)
    sides, free = sides.reshape(-1, rank), free.reshape(-1, rank)
    solution = xp.zeros(sides.shape)
    todo = xp.arange(len(sides))
    for attempt in range(5 + 5 * rank):
        system = xp.where(free[:, :, None] & free[:, None, :], grams, eye)
        values = solve(system, (sides * free)[..., None])
        solution[todo] = values[..., 0]
        pull = sides - (grams @ values)[..., 0]
        wrong = xp.where(free, values[..., 0] < 0, pull > 1e-12 * xp.abs(sides))
        again = xp.flatnonzero(wrong.any(axis=1))
        if not len(again):
            break
        todo, grams, sides, free, wrong = (a[again] for a in (todo, grams, sides, free, wrong))
        if attempt >= 5:
            wrong &= wrong.cumsum(axis=1) == wrong.sum(axis=1, keepdims=True)
        free = free ^ wrong
    return xp.maximum(solution, 0.0).reshape(batch, length, rank)
