"""Several starts for one tensor: drawing them, fitting them, and telling their results apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..backend.arrays import Array, to_host
from ..backend.random import starting_values
from ..backend.resources import in_batches
from ..data import DenseSource, Source
from . import components, solver
from .solver import Fits

SAME = 0.95
"""The likeness above which two fits have the same components."""

_STARTS = 101  # key of the random streams


def random_starts(source: Source, rank: int, count: int, seed: int) -> list[Array]:
    """Standard normal loadings."""
    sides = enumerate(source.shape)
    return [
        starting_values(source.xp, seed, (_STARTS, rank, n), (count, rank, side))
        for n, side in sides
    ]


def fit_from(
    source: Source,
    starts: Sequence[Array],
    nonnegative: Sequence[bool],
    tol: float,
    max_iter: int,
    race: bool = False,
) -> Fits:
    """Fit one tensor from a batch of loadings, given and returned in its own order of modes."""
    stack, order = source.stack()
    constrained = [nonnegative[n] for n in order] if nonnegative else ()

    def some(items: slice) -> Fits:
        rest = [starts[n][items] for n in order[1:]]
        return solver.fit(
            stack, rest, nonnegative=constrained, tol=tol, max_iter=max_iter, race=race
        )

    each = solver.working_bytes(source.shape, starts[0].shape[1], isinstance(source, DenseSource))
    source.require(each, "one PARAFAC fit", "use a lower rank")
    fits = Fits.join(in_batches(some, len(starts[0]), max(1, source.memory // 2 // each)))
    return fits._replace(loadings=[fits.loadings[order.index(n)] for n in range(len(order))])


def leaders(loadings: Sequence[Array], loss: np.ndarray, same: float = SAME) -> np.ndarray:
    """Group fits that have the same components, and give each the index of its group's best."""
    leader = np.full(len(loss), -1)
    for index in np.argsort(loss).tolist():
        if leader[index] < 0:
            leader[index] = index
            if (leader < 0).any():
                one = [rows[index : index + 1] for rows in loadings]
                leader[(leader < 0) & (to_host(components.likeness(loadings, one)) > same)] = index
    return leader
