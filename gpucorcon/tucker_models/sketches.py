"""Tucker models from random starts in a few passes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..algebra.spectra import leading_pairs, mode_basis
from ..backend.arrays import Array, squared_norm
from ..backend.contraction import contract
from ..backend.linalg import EPS
from ..backend.random import starting_values
from ..data import Source
from .iteration import Tucker, hooi

OVERSAMPLING = 4

_SKETCH_SWEEPS = 2.5  # four passes over a three-way tensor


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


def proven_sketch(source: Source, ranks: Sequence[int | None], seed: int) -> Tucker | None:
    """One sweep from a random start, if that provably found the strongest directions.

    It did if each of those kept holds more than everything that the sweep left out, rounding
    included.
    """
    wide = hooi(source, random_bases(source, widened(source, ranks), seed, ()), tol=0, sweeps=1)
    left_out = (1 + 1e3 * EPS) * source.squared_norm - squared_norm(wide.core)
    weakest = (leading_pairs(wide.core, n, r)[0][0, -1] for n, r in enumerate(ranks) if r)
    return cut_down(wide, ranks) if all(float(value) > left_out for value in weakest) else None
