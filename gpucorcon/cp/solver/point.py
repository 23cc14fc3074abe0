"""A point of the search: the rest loadings, and those of the solved mode that suit them best."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import NamedTuple

from ...algebra.loadings import hadamard, lengths, unit, without
from ...algebra.stacks import NEARLY_EXACT, Equations, Stack
from ...backend.arrays import Array, dot, inner, namespace, side_by_side
from ...backend.linalg import EPS, gram
from ..constraints import FIXED, Constraints
from ..least_squares.rows import RIDGE, left_sides, solve_mode


class Point(NamedTuple):
    """Every field has one item for each fit."""

    rest: Array
    """Unit-length loadings of all modes but the solved mode, end to end."""
    grams: Array
    """Their Gram matrices: (batch, mode, rank, rank)."""
    solved: Array
    """The best solved loadings, which carry each component's magnitude."""
    loss: Array


@dataclass(frozen=True)
class Task:
    """The tensors to fit by least squares, and the constraint of each mode, the solved first."""

    stack: Stack
    constraints: Constraints

    def take(self, items: Array) -> Task:
        return Task(self.stack.take(items), self.constraints)

    def split(self, rest: Array) -> list[Array]:
        """Each mode's loadings, as views of the array that holds them end to end."""
        return [rest[part] for part in _parts(self.stack.shape)]

    def at(self, rest: Sequence[Array], solved: Array | None = None) -> Point:
        """Solve the first mode for ``rest`` (variable projection), from a guess at it if given."""
        xp, norms = namespace(rest[0]), self.stack.squared_norms
        rest = [unit(rows) for rows in rest]
        grams = [gram(rows) for rows in rest]
        equations, shared = self.stack.solved_equations(rest), hadamard(grams)
        if not self.constraints[0].exact:
            solved = _resized(solved, equations, shared)
        solved = self.constraints[0].solve(equations, shared, solved)
        # Unlike |x|^2 - solved . sides, this form is right to second order in the solve's error.
        loss = norms - inner(solved, 2 * equations[0] - left_sides(equations, shared, solved))
        if len(close := (loss < NEARLY_EXACT * norms).nonzero()[0]):
            loss[close] = self.stack.take(close).losses([rows[close] for rows in (solved, *rest)])
        return Point(xp.concatenate(rest, axis=-1), side_by_side(grams), solved, loss)

    def evaluate(self, proposal: Array, near: Point) -> Point:
        return self.at(self.split(proposal), near.solved)

    def rounding(self, loss: Array) -> Array:
        """The error in a loss. From the residuals, it is mostly that of the ridge."""
        xp, norms = namespace(loss), self.stack.squared_norms
        if not (close := loss < NEARLY_EXACT * norms).any():
            return 16 * EPS * norms
        small = 16 * EPS * xp.sqrt(abs(loss)) * xp.sqrt(norms) + 100 * RIDGE**2 * norms
        return xp.where(close, small, 16 * EPS * norms)

    def sweep(self, point: Point) -> Array:
        """Solve each rest mode in turn. A component that drops to zero keeps its old direction."""
        xp = namespace(point.rest)
        rest = self.split(point.rest)
        current, grams = list(rest), [point.grams[:, n] for n in range(len(rest))]
        h = gram(point.solved)
        equations = self.stack.rest_equations(point.solved)
        for n, constraint in enumerate(self.constraints[1:]):
            if constraint is FIXED:
                continue
            shared = hadamard([h, *without(grams, n)])
            current[n] = constraint.solve(equations(current, n), shared, rest[n])
            grams[n] = gram(current[n])
            size = lengths(current[n])[..., None]
            rest[n] = xp.where(size > 0, current[n] / size, rest[n])
        return xp.concatenate(rest, axis=-1)

    def project(self, proposal: Array) -> Array:
        """The nearest rest loadings that are allowed, in place."""
        for rows, constraint in zip(self.split(proposal), self.constraints[1:], strict=True):
            if (allowed := constraint.project(rows)) is not rows:
                rows[...] = allowed
        return proposal


@functools.lru_cache(maxsize=256)
def _parts(shape: tuple[int, ...]) -> list[tuple[EllipsisType, slice]]:
    edges = [0, *itertools.accumulate(shape[1:])]
    return [(..., slice(*pair)) for pair in itertools.pairwise(edges)]


def _resized(solved: Array, equations: Equations, shared: Array) -> Array:
    """The solved loadings at their best sizes, so that a step from them is never a step back."""
    sides, grams = equations
    solved = unit(solved)
    if grams is None:
        products = shared * gram(solved)
    else:
        products = (grams * solved[:, :, None] * solved[:, None]).sum(axis=-1)
    return solved * solve_mode((dot(solved, sides)[..., None], None), products, True, None)
