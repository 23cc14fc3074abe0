"""Tucker models.

A basis is a stack of shape (batch, rank, length) with orthonormal rows, or ``None`` for a mode
that is kept whole.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..backend.contraction import contract
from ..data import DenseSource, Source
from .gaps import through_gaps, with_gaps
from .iteration import MAX_ITER, TOL, Tucker, hooi, hosvd, in_bases, mode_basis
from .sketches import OVERSAMPLING, first_bases, leading, random_bases, randomized, sketch

__all__ = [
    "MAX_ITER",
    "OVERSAMPLING",
    "TOL",
    "Tucker",
    "hooi",
    "hosvd",
    "in_bases",
    "leading",
    "least_squares",
    "random_bases",
    "randomized",
    "sketch",
    "through_gaps",
    "with_gaps",
]


def least_squares(
    source: Source, ranks: Sequence[int], seed: int, tol: float, max_iter: int
) -> Tucker:
    """The Tucker model of one tensor. Modes that are kept whole are only rotated, at the end."""
    cut = [r if r < length else None for r, length in zip(ranks, source.shape, strict=True)]
    if isinstance(source, DenseSource):
        if not source.complete:
            return with_gaps(source, ranks, tol, max_iter)
        source = source.with_slowest([n for n, rank in enumerate(cut) if not rank])
    model = hooi(source, first_bases(source, cut, seed), tol, max_iter)
    turns = [None if rank else mode_basis(model.core, n, ranks[n]) for n, rank in enumerate(cut)]
    bases = [b if turn is None else turn for b, turn in zip(model.bases, turns, strict=True)]
    return model._replace(core=contract(model.core, turns), bases=bases)
