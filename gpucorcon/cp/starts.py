"""Starts: random ones, and fits made into starts."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType

import numpy as np

from ..algebra.loadings import hadamard, lengths
from ..backend.arrays import Array, dot, namespace
from ..backend.random import starting_values
from .constraints import FREE, Constraints

_KEY = 101  # of the random streams


def random_starts(
    xp: ModuleType, shape: Sequence[int], rank: int, count: int, seed: int, turn: int = 0
) -> list[Array]:
    """Standard normal loadings for the round numbered ``turn``."""
    values = starting_values(xp, seed, (_KEY, rank, turn), (count, rank, sum(shape)))
    edges = np.cumsum([0, *shape]).tolist()
    return [values[..., edges[n] : edges[n + 1]] for n in range(len(shape))]


def feasible(loadings: Sequence[Array], constraints: Constraints) -> list[Array]:
    """Unconstrained fits as starts that the constraints allow.

    In the first, a free mode takes over the signs that this drops. The others keep the signs
    they came with, for a column that is not nearly all one sign may do better either way up.
    """
    starts = [c.start(rows) for c, rows in zip(constraints, loadings, strict=True)]
    free = next((n for n, c in enumerate(constraints) if c.either_sign), None)
    for n, constraint in enumerate(constraints):
        if free is not None and not constraint.either_sign:
            signs = 1.0 - 2.0 * (dot(starts[n], loadings[n]) < 0)
            signs[1:] = 1.0
            starts[free] = starts[free] * signs[..., None]
    return starts


def upright(starts: Sequence[Array], constraints: Constraints) -> list[Array]:
    """Random starts made positive in the free modes, which gaps and constraints do better from."""
    return [abs(rows) if c is FREE else rows for c, rows in zip(constraints, starts, strict=True)]


def swapped(best: Sequence[Array], drawn: Sequence[Array], turn: int) -> list[Array]:
    """Each of the ``best`` fits many times over, with one component of each of ``drawn`` in it.

    Rival minima mostly differ in one component. Half of the starts swap the smallest, and the
    others take each in turn, from the largest.
    """
    xp, (tensors, rank), count = namespace(best[0]), best[0].shape[:2], len(drawn[0])
    items = xp.arange(count)
    by_size = hadamard(lengths(rows) for rows in best).argsort(axis=1)
    places = by_size[:, items % 2 * (rank - 1 - (items + turn * count) // 2 % rank)].ravel()
    starts = [rows.repeat(count, axis=0) for rows in best]
    for rows, new in zip(starts, drawn, strict=True):
        rows[xp.arange(len(places)), places] = xp.tile(new[:, 0], (tensors, 1))
    return starts
