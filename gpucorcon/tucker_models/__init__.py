"""Tucker models.

A basis is a stack of shape (batch, rank, length) with orthonormal rows, or ``None`` for a mode
that is kept whole.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..backend.arrays import Array
from ..data import Source
from .gaps import roughly_filled, with_gaps
from .iteration import MAX_ITER, TOL, Tucker, hooi, hosvd, in_bases
from .scattered import scattered
from .sketches import proven_sketch, random_bases, randomized
from .subspace import leading, strongest

__all__ = [
    "MAX_ITER",
    "TOL",
    "Tucker",
    "hooi",
    "hosvd",
    "in_bases",
    "leading",
    "least_squares",
    "random_bases",
    "randomized",
    "roughly_filled",
    "scattered",
    "strongest",
]


def least_squares(
    source: Source, ranks: Sequence[int], seed: int, tol: float, max_iter: int
) -> Tucker:
    """The Tucker model of one tensor. Modes that are kept whole are only rotated, at the end."""
    if source.quicker_on_host:
        return least_squares(source.on(np), ranks, seed, tol, max_iter).on(source.xp)
    cut = [r if r < length else None for r, length in zip(ranks, source.shape, strict=True)]
    if source.observed is not None:
        return with_gaps(source.whole(), ranks, tol, max_iter)
    if (source := source.cheapest()).in_memory:
        source = source.whole()
        if not cut[source.layout[-1]]:  # every projection would copy it
            source = source.with_slowest([n for n in source.layout if not cut[n]])
    return hooi(source, _start(source, cut, seed), tol, max_iter).turned()


def _start(source: Source, ranks: Sequence[int | None], seed: int) -> list[Array | None]:
    """A sketch is tried first where it costs far less than the HOSVD."""
    small = all(r and 20 * r <= length for r, length in zip(ranks, source.shape, strict=True))
    if small and (proven := proven_sketch(source, ranks, seed)):
        return proven.bases
    return leading(source, ranks, seed)
