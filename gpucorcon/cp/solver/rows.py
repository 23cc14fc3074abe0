"""The least-squares loadings of one mode, given those of the others.

Gaps and constraints give every index of the mode a small system of its own. The indices run along
the last axis here, so that each array operation works through long contiguous rows.
"""

from __future__ import annotations

from ...algebra.stacks import Equations
from ...backend.arrays import Array, namespace, transpose
from ...backend.linalg import add_to_diagonal, definite_inverse, diagonal, solve_across

RIDGE = 1e-12
"""Added to the diagonal of each Gram matrix, relative to it, so that none is singular."""

_BLOCK = 2**16  # entries of the systems that are eliminated together, within the cache


def solve_mode(equations: Equations, shared: Array, nonnegative: bool, near: Array | None) -> Array:
    """One mode's loadings. ``shared`` is the Gram matrix of complete data.

    ``near`` is a guess at them, whose positive entries spare the non-negative solver some rounds.
    """
    xp, (sides, grams) = namespace(shared), equations
    (batch, rank, length), scale = sides.shape, diagonal(shared)
    grams = (shared[..., None] if grams is None else grams).copy()
    add_to_diagonal(grams, (RIDGE * scale + (scale == 0))[:, None], 1, 2)
    if alike := grams.shape[-1] == 1:
        rows = definite_inverse(grams[..., 0]) @ sides
        if not nonnegative:
            return rows
        todo = xp.flatnonzero((rows < 0).any(axis=1))
        solution = _indices_last(rows)
    else:
        todo, solution = xp.arange(batch * length), xp.empty((rank, batch * length))
    free = _indices_last((sides if near is None else near) > 0)
    grams, sides = _indices_last(grams), _indices_last(sides)
    step = max(256, _BLOCK // rank**2)
    for some in (todo[at : at + step] for at in range(0, len(todo), step)):
        system = grams.take(some // length if alike else some, axis=-1), sides.take(some, axis=-1)
        solution[:, some] = (
            _nonnegative(*system, free.take(some, axis=-1)) if nonnegative else _solve(*system)
        )
    return xp.ascontiguousarray(solution.reshape(rank, batch, length).swapaxes(0, 1))


def left_sides(equations: Equations, shared: Array, rows: Array) -> Array:
    """The left-hand side of the normal equations at ``rows``."""
    grams = shared[..., None] if equations[1] is None else equations[1]
    return grams[..., 0] @ rows if grams.shape[-1] == 1 else (grams * rows[:, None]).sum(axis=2)


def _indices_last(stack: Array) -> Array:
    """(batch, ..., length) as (..., batch * length)."""
    moved = stack.transpose(*range(1, stack.ndim - 1), 0, stack.ndim - 1)
    return moved.reshape(*moved.shape[:-2], -1)


def _solve(grams: Array, sides: Array) -> Array:
    return solve_across(grams, sides[:, None])[:, 0]


def _nonnegative(grams: Array, sides: Array, free: Array) -> Array:
    """Non-negative least squares, from a guess at the positive set.

    Block principal pivoting: swap all variables that break the optimality conditions, and after
    a few rounds only the last of them, which cannot cycle.
    """
    xp, (rank, count) = namespace(sides), sides.shape
    solution, todo = xp.empty(sides.shape), xp.arange(count)
    for attempt in range(5 + 5 * rank):
        kept = free.astype(float)
        system = grams * kept[:, None]
        system *= kept
        add_to_diagonal(system, transpose(1 - kept), 0, 1)
        solution[:, todo] = values = _solve(system, sides * kept)
        pull = sides - (grams * values).sum(axis=1)
        wrong = xp.where(free, values < 0, pull > 1e-12 * xp.abs(sides))
        if not len(again := xp.flatnonzero(wrong.any(axis=0))):
            break
        todo, grams, sides, free, wrong = (
            a.take(again, axis=-1) for a in (todo, grams, sides, free, wrong)
        )
        if attempt >= 5:
            wrong &= wrong.cumsum(axis=0) == wrong.sum(axis=0)
        free = free ^ wrong
    return xp.maximum(solution, 0.0)
