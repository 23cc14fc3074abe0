"""A point of the search: the rest loadings, with the lead mode solved exactly for them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import NamedTuple

from ...algebra.loadings import hadamard, unit
from ...algebra.stacks import Stack
from ...backend.arrays import Array, inner, namespace, per_item, side_by_side
from ...backend.linalg import gram
from .rows import left_sides, solve_mode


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
    fitted = inner(lead, 2 * equations[0] - left_sides(equations, shared, lead))
    loss = task.stack.squared_norms - fitted
    return Point(xp.concatenate(rest, axis=-1), side_by_side(grams), lead, loss)
