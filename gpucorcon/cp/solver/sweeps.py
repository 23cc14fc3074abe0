"""Alternating least squares with Anderson acceleration.

Exact for gaps and non-negativity, and cheap at any rank, where Gauss-Newton steps are neither.
"""

from __future__ import annotations

from typing import NamedTuple

from ...algebra.loadings import hadamard, lengths, without
from ...backend.arrays import Array, dot, namespace, transpose
from ...backend.linalg import add_to_diagonal, diagonal, gram, solve
from .point import Point, Task
from .rows import solve_mode

HISTORY = 8


class Sweeps(NamedTuple):
    """Each fit's latest sweeps: where they ended and how far they moved."""

    ends: Array
    moves: Array
    known: Array
    """Sweeps since the last rejected one, which overwrite the history in turn from its start.
    With none, the next proposal is a plain sweep."""
    quiet: Array
    """Steps in a row with a negligible gain."""

    @classmethod
    def begin(cls, point: Point) -> Sweeps:
        xp = namespace(point.rest)
        shape = len(point.rest), HISTORY, point.rest[0].size
        counts = xp.zeros(shape[0], dtype=int)
        return cls(xp.zeros(shape), xp.zeros(shape), counts, counts)

    def propose(self, task: Task, point: Point) -> tuple[Array, Sweeps]:
        xp = namespace(point.rest)
        batch = len(point.rest)
        valid = (xp.arange(HISTORY) < self.known[:, None])[..., None]
        end = _sweep(task, point).reshape(batch, 1, -1)
        move = end - point.rest.reshape(end.shape)
        changes = move - self.moves
        products = xp.where(valid & transpose(valid), gram(changes), 0.0)
        scale = diagonal(products)
        add_to_diagonal(products, 1e-6 * scale + (scale == 0))
        weights = transpose(solve(products, xp.where(valid, changes @ transpose(move), 0.0)))
        jump = weights @ self.ends - weights.sum(axis=2, keepdims=True) * end
        # Along a curved valley the secant model can point back up it; go the other way then.
        jump *= xp.where(dot(jump + move, move) < 0, -1.0, 1.0)[..., None]
        proposal = (end + jump).reshape(point.rest.shape)
        for rows, nonnegative in zip(task.split(proposal), task.nonnegative[1:], strict=True):
            if nonnegative:
                xp.maximum(rows, 0.0, out=rows)
        slots = xp.arange(batch), self.known % HISTORY
        self.ends[slots], self.moves[slots] = end[:, 0], move[:, 0]
        return proposal, self

    def review(self, gain: Array, accepted: Array, negligible: Array) -> tuple[Array, Sweeps]:
        """Which fits have converged. A rejected proposal clears that fit's history."""
        small = ~(gain > negligible)
        quiet = (self.quiet + (accepted | (self.known == 0))) * small
        return quiet >= 3, Sweeps(self.ends, self.moves, (self.known + 1) * accepted, quiet)


def _sweep(task: Task, point: Point) -> Array:
    """Solve each rest mode in turn. A component that drops to zero keeps its old direction."""
    xp = namespace(point.rest)
    rest = task.split(point.rest)
    current, grams = list(rest), [point.grams[:, n] for n in range(len(rest))]
    h = gram(point.lead)
    equations = task.stack.rest_equations(point.lead)
    for n, nonnegative in enumerate(task.nonnegative[1:]):
        if task.fixed[n + 1]:
            continue
        shared = hadamard([h, *without(grams, n)])
        current[n] = solve_mode(equations(current, n), shared, nonnegative, rest[n])
        grams[n] = gram(current[n])
        size = lengths(current[n])[..., None]
        rest[n] = xp.where(size > 0, current[n] / size, rest[n])
    return xp.concatenate(rest, axis=-1)
