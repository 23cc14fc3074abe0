"""The least-squares loadings of one mode, given those of the others.

Gaps and constraints give every index of the mode a small system of its own. The indices run along
the last axis here, so that each array operation works through long contiguous rows.
"""

from __future__ import annotations

from ...algebra.stacks import Equations
from ...backend.arrays import Array, namespace
from ...backend.linalg import add_to_diagonal, definite_inverse, diagonal, solve_across
from .nonnegative import with_own_grams, with_shared_grams

RIDGE = 1e-12
"""Added to the diagonal of each Gram matrix, relative to it, so that none is singular."""

_BLOCK = 2**16  # entries of the systems that are eliminated together, within the cache
_MANY_UNKNOWNS = 8  # from which it pays to cut each system down to its free unknowns


def solve_mode(equations: Equations, shared: Array, nonnegative: bool, near: Array | None) -> Array:
    """One mode's loadings. ``shared`` is the Gram matrix of complete data.

    ``near`` is a guess at them, whose positive entries spare the non-negative solver some rounds.
    """
    xp, (sides, grams) = namespace(shared), equations
    (batch, rank, length), scale = sides.shape, diagonal(shared)
    grams = (shared[..., None] if grams is None else grams).copy()
    add_to_diagonal(grams, (RIDGE * scale + (scale == 0))[:, None], 1, 2)
    free: Array = _indices_last((sides if near is None else near) > 0) if nonnegative else None
    if alike := grams.shape[-1] == 1:
        inverses = definite_inverse(grams[..., 0])
        rows = inverses @ sides
        if free is None or not len(todo := (rows < 0).any(axis=1).ravel().nonzero()[0]):
            return rows
        solution = _indices_last(rows)
    else:
        todo, solution = xp.arange(batch * length), xp.empty((rank, batch * length))
    sides = _indices_last(sides)
    if alike and rank >= _MANY_UNKNOWNS:
        for some in _blocks(todo, _BLOCK // rank):
            given = (a.take(some, axis=-1) for a in (sides, solution, free))
            solution[:, some] = with_shared_grams(grams[..., 0], inverses, some // length, *given)
    else:
        grams = _indices_last(grams)
        for some in _blocks(todo, _BLOCK // rank**2):
            system = grams.take(some // length if alike else some, axis=-1)
            given = sides.take(some, axis=-1)
            solution[:, some] = (
                solve_across(system, given[:, None])[:, 0]
                if free is None
                else with_own_grams(system, given, free.take(some, axis=-1))
            )
    return xp.ascontiguousarray(solution.reshape(rank, batch, length).swapaxes(0, 1))


def _blocks(items: Array, size: int) -> list[Array]:
    size = max(256, size)
    return [items[at : at + size] for at in range(0, len(items), size)]


def left_sides(equations: Equations, shared: Array, rows: Array) -> Array:
    """The left-hand side of the normal equations at ``rows``."""
    grams = shared[..., None] if equations[1] is None else equations[1]
    return grams[..., 0] @ rows if grams.shape[-1] == 1 else (grams * rows[:, None]).sum(axis=2)


def _indices_last(stack: Array) -> Array:
    """(batch, ..., length) as (..., batch * length)."""
    moved = stack.transpose(*range(1, stack.ndim - 1), 0, stack.ndim - 1)
    return moved.reshape(*moved.shape[:-2], -1)
