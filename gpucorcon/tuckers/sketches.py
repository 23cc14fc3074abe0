"""Tucker models from random starts in a few passes, and when the HOSVD serves better."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..algebra.spectra import leading_pairs
from ..backend.arrays import Array
from ..backend.contraction import contract
from ..backend.random import starting_values
from ..data import DenseSource, Source
from .iteration import Tucker, hooi, mode_basis, sequential_hosvd

OVERSAMPLING = 4

_SKETCH_SWEEPS = 2.5  # four passes over a three-way tensor
_GAP = 100  # in squared singular values, between the weakest kept and the weakest spare
_GATHERED = 2**20  # entries up to which a sparse or chunked tensor is made one array
_EIGH_WORK, _SKETCH_WORK = 14, 220  # per side cubed and per entry, in operations of a Gram product


def random_bases(
    source: Source, ranks: Sequence[int | None], seed: int, key: tuple[int, ...], count: int = 1
) -> list[Array | None]:
    """Gaussian starts for :func:`hooi`, unless its partial products would not fit in memory."""
    sides = [rank or length for rank, length in zip(ranks, source.shape, strict=True)]
    partials = (math.prod(sides) // r * n for r, n in zip(ranks, source.shape, strict=True) if r)
    remedy = "use smaller ranks or ratios or a smaller slice"
    source.require(24 * count * max(partials, default=math.prod(sides)), "the Tucker model", remedy)
    return [
        None
        if rank is None
        else starting_values(source.xp, seed, (*key, n), (count, rank, length)) / math.sqrt(length)
        for n, (rank, length) in enumerate(zip(ranks, source.shape, strict=True))
    ]


def sketch(
    source: Source, ranks: Sequence[int | None], seed: int, key: tuple[int, ...], count: int = 1
) -> Tucker:
    """A randomized range finder with power iterations, in a fixed, small number of passes."""
    return hooi(source, random_bases(source, ranks, seed, key, count), tol=0, sweeps=_SKETCH_SWEEPS)


def randomized(
    source: Source, ranks: Sequence[int | None], seed: int, key: tuple[int, ...], count: int = 1
) -> Tucker:
    """A slightly wider :func:`sketch`, cut down to ``ranks``."""
    return cut_down(sketch(source, widened(source, ranks), seed, key, count), ranks)


def widened(source: Source, ranks: Sequence[int | None]) -> list[int | None]:
    return [r and min(r + OVERSAMPLING, n) for r, n in zip(ranks, source.shape, strict=True)]


def cut_down(wide: Tucker, ranks: Sequence[int | None]) -> Tucker:
    """Truncate a model by the HOSVD of its core."""
    cuts = [r and mode_basis(wide.core, n, r) for n, r in enumerate(ranks)]
    bases = [b if b is None else cut @ b for cut, b in zip(cuts, wide.bases, strict=True)]
    return Tucker(contract(wide.core, cuts), bases)


def leading(source: Source, ranks: Sequence[int | None], seed: int, key: tuple[int, ...]) -> Tucker:
    """A model of the strongest directions: the sequential HOSVD unless a sketch is much cheaper.

    A sketch can settle on any of many equally strong components, or lose one in heavy noise.
    """
    size = left = math.prod(source.shape)
    work = 0.0
    for length, rank in sorted((n, r) for n, r in zip(source.shape, ranks, strict=True) if r):
        side = min(length, left // length)
        work += side * left + _EIGH_WORK * side**3
        left = left // length * rank
    at_hand = isinstance(source, DenseSource) or size <= min(_GATHERED, source.memory // 32)
    if work > 2 * (_SKETCH_WORK * size + 1e8) or not at_hand:
        return sketch(source, ranks, seed, key)
    return sequential_hosvd(
        DenseSource(source.project([None] * len(ranks))[0], source.memory), ranks
    )


def first_bases(source: Source, ranks: Sequence[int | None], seed: int) -> list[Array | None]:
    """The sequential HOSVD or, for small ranks, one far cheaper sweep of a wider sketch.

    That is trusted if its spare directions are much weaker than those kept, for then it had room
    for every strong one.
    """
    wider = widened(source, ranks)
    if not isinstance(source, DenseSource):
        return cut_down(leading(source, wider, seed, ()), ranks).bases
    if all(r and 20 * r <= length for r, length in zip(ranks, source.shape, strict=True)):
        wide = hooi(source, random_bases(source, wider, seed, ()), tol=0, sweeps=1)
        spectra = (
            leading_pairs(wide.core, n, side)[0][0] for n, side in enumerate(wide.core.shape[1:])
        )
        if all(bool(values[-1 - OVERSAMPLING] > _GAP * values[-1]) for values in spectra):
            return cut_down(wide, ranks).bases
    return sequential_hosvd(source, ranks).bases
