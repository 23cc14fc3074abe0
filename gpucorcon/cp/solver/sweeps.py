"""Alternating least squares with Anderson acceleration.

Exact for weights and constraints, and cheap at any rank, where Gauss-Newton steps are neither.
"""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from ...backend.arrays import Array, dot, namespace, transpose
from ...backend.linalg import add_to_diagonal, diagonal, gram, solve

HISTORY = 8


class Sweepable(Protocol):
    """A task whose points hold the unknowns as ``rest``."""

    def sweep(self, point: Any) -> Array:
        """The unknowns after one round of updates, none of which raises the loss."""

    def project(self, proposal: Array) -> Array:
        """The nearest unknowns that are allowed. It may overwrite ``proposal``."""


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
    def begin(cls, point: Any) -> Sweeps:
        xp = namespace(point.rest)
        shape = len(point.rest), HISTORY, point.rest[0].size
        counts = xp.zeros(shape[0], dtype=int)
        return cls(xp.zeros(shape), xp.zeros(shape), counts, counts)

    def propose(self, task: Sweepable, point: Any) -> tuple[Array, Sweeps]:
        xp = namespace(point.rest)
        batch = len(point.rest)
        valid = (xp.arange(HISTORY) < self.known[:, None])[..., None]
        end = task.sweep(point).reshape(batch, 1, -1)
        move = end - point.rest.reshape(end.shape)
        changes = move - self.moves
        products = xp.where(valid & transpose(valid), gram(changes), 0.0)
        scale = diagonal(products)
        add_to_diagonal(products, 1e-6 * scale + (scale == 0))
        weights = transpose(solve(products, xp.where(valid, changes @ transpose(move), 0.0)))
        jump = weights @ self.ends - weights.sum(axis=2, keepdims=True) * end
        # Along a curved valley the secant model can point back up it; go the other way then.
        jump *= xp.where(dot(jump + move, move) < 0, -1.0, 1.0)[..., None]
        proposal = task.project((end + jump).reshape(point.rest.shape))
        slots = xp.arange(batch), self.known % HISTORY
        self.ends[slots], self.moves[slots] = end[:, 0], move[:, 0]
        return proposal, self

    def review(self, gain: Array, accepted: Array, negligible: Array) -> tuple[Array, Sweeps]:
        """Which fits have converged. A rejected proposal clears that fit's history."""
        small = ~(gain > negligible)
        quiet = (self.quiet + (accepted | (self.known == 0))) * small
        return quiet >= 3, Sweeps(self.ends, self.moves, (self.known + 1) * accepted, quiet)
