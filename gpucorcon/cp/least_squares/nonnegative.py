"""Many small non-negative least-squares problems at once, each a column of ``sides``.

Block principal pivoting guesses which unknowns are positive, or *free*, and solves for those. It
then swaps all that break the optimality conditions. That can cycle, so after a few rounds it goes
on as Lawson and Hanson do, from one feasible point to a better one.
"""

from __future__ import annotations

from collections.abc import Callable

from ...backend.arrays import Array, namespace, transpose
from ...backend.linalg import add_to_diagonal, diagonal, solve_across

_INVERTIBLE = 1e5  # the condition up to which a Gram matrix's inverse can stand in for it
_FEW = 4000  # unknowns in all, below which sorting the systems by size does not pay
_SWAPS = 5  # rounds in which all the wrong unknowns are swapped

_Solver = Callable[[Array, Array, Array], tuple[Array, Array]]
"""From some problems' numbers, sides and free unknowns to their values and descent directions."""


def with_own_grams(grams: Array, sides: Array, free: Array) -> Array:
    """The solutions, where ``grams`` (rank, rank, count) holds a matrix for each problem."""

    def solve(items: Array, sides: Array, free: Array) -> tuple[Array, Array]:
        some = grams if len(items) == grams.shape[-1] else grams.take(items, axis=-1)
        kept = free.astype(float)
        system = some * kept[:, None]
        system *= kept
        add_to_diagonal(system, transpose(1 - kept), 0, 1)
        values = solve_across(system, (sides * kept)[:, None])[:, 0]
        return values, sides - (some * values).sum(axis=1)

    return _pivoted(solve, sides, free)[0]


def with_shared_grams(
    grams: Array, inverses: Array, owners: Array, sides: Array, plain: Array, free: Array
) -> Array:
    """The solutions, where ``owners`` says which of a few ``grams`` each problem has.

    Each system holds only the free unknowns. If most are free, the dual problem is smaller: it has
    the inverse for its matrix, minus the unconstrained solution ``plain`` for its sides, and the
    zeros for its free unknowns.
    """
    xp, condition = namespace(sides), (diagonal(grams) * diagonal(inverses)).max()
    if not (2 * free.sum() > free.size) & (condition < _INVERTIBLE):
        return _pivoted(_gathering(grams, owners), sides, free)[0]
    held, pull = _pivoted(_gathering(inverses, owners), -plain, ~free)
    return xp.maximum(-pull, 0.0) * (held == 0)


def _pivoted(solve: _Solver, sides: Array, free: Array) -> tuple[Array, Array]:
    """The solutions and their descent directions, from a guess at the free unknowns."""
    xp, (rank, count) = namespace(sides), sides.shape
    todo, point = xp.arange(count), None
    solution, pulls = values, pull = solve(todo, sides, free)
    for attempt in range(_SWAPS + 5 * rank):
        wrong = (values < 0) | ((pull > 1e-12 * xp.abs(sides)) & ~free)
        if not len(again := wrong.any(axis=0).nonzero()[0]):
            break
        todo, sides, free, wrong = (a.take(again, axis=-1) for a in (todo, sides, free, wrong))
        if attempt >= _SWAPS:
            values = values.take(again, axis=-1)
            point = xp.maximum(values, 0.0) if point is None else point.take(again, axis=-1)
            point, blocked = _towards(point, values)
            wrong = xp.where(blocked.any(axis=0), blocked, wrong)
        free = free ^ wrong
        solution[:, todo], pulls[:, todo] = values, pull = solve(todo, sides, free)
    return xp.maximum(solution, 0.0), pulls


def _towards(point: Array, values: Array) -> tuple[Array, Array]:
    """The feasible point nearest to ``values`` on the way there, and the unknowns that stop it."""
    xp, negative = namespace(point), values < 0
    reach = xp.where(negative, point / xp.where(negative, point - values, 1.0), 1.0)
    step = reach.min(axis=0)
    blocked = negative & (reach == step)
    return xp.maximum(point + step * (values - point), 0.0) * ~blocked, blocked


def _gathering(grams: Array, owners: Array) -> _Solver:
    """Solve systems of like size together, padded from an identity matrix beside each Gram."""
    xp, (batch, rank, _) = namespace(grams), grams.shape
    padded = xp.tile(xp.eye(2 * rank), (batch, 1, 1))
    padded[:, :rank, :rank] = grams
    lines = padded[..., :rank].reshape(-1, rank)
    numbers = xp.arange(rank, dtype=xp.int32)

    def solve(items: Array, sides: Array, free: Array) -> tuple[Array, Array]:
        count, sizes = len(items), free.sum(axis=0)
        order = xp.ascontiguousarray(xp.where(free.T, numbers, numbers + rank))
        order.sort(axis=1)
        given = xp.concatenate([sides, xp.zeros(sides.shape)])
        values, left = xp.zeros(given.shape), xp.zeros((count, 1, rank))
        size = int(sizes.max())
        while size:
            smaller = 2 * size // 3 if free.size > _FEW and size > 2 else 0
            some = ((sizes <= size) & (sizes > smaller)).nonzero()[0]
            chosen = xp.ascontiguousarray(order[some, :size].T, dtype=int)
            rows, spots = chosen + 2 * rank * owners[items[some]], chosen * count + some
            system = padded.take(2 * rank * rows[:, None] + chosen)
            found = solve_across(system, given.take(spots)[:, None])
            values.reshape(-1)[spots] = found[:, 0]
            left[some] = found.transpose(2, 1, 0) @ lines.take(rows.T, axis=0)
            size = smaller
        return values[:rank], sides - left[:, 0].T

    return solve
