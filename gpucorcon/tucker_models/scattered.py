"""Many Tucker models at once, by products and orthonormalisation alone, which suit a GPU."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ..algebra.loadings import unfolded, unit
from ..backend.arrays import Array, move, transpose
from ..backend.contraction import product
from ..backend.linalg import gram, orthonormalize
from ..data import Source
from .iteration import hooi, partials
from .sketches import random_bases
from .subspace import leading

_SCATTER = 0.1  # the length of the random part of each row of a start
_SWEEPS = 3  # later ones only turn the directions that hold noise
_KEPT = 1e-3
"""The share of its old direction that a row keeps. Rows then stay independent, even if the tensor
has fewer directions than there are rows, or one that dwarfs the others."""


def scattered(
    source: Source, ranks: Sequence[int | None], seed: int, key: tuple[int, ...], count: int
) -> list[Array | None]:
    """Bases from subspace iteration, started at random near the tensor's strongest directions.

    From a wholly random start it can miss a weak component, however many sweeps it takes.
    """
    bases: list[Array] = random_bases(source, ranks, seed, key, count)
    modes = [n for n, rank in enumerate(ranks) if rank]
    if len(modes) < 2:  # one mode has one best basis
        return hooi(source, bases).bases
    source = source.cheapest()
    strongest = leading(source.on(np) if source.quicker_on_host else source, ranks, seed)
    for n in modes:
        bases[n] = move(strongest[n], source.xp) + _SCATTER * bases[n]
    for mode, slim in itertools.islice(partials(source, bases), _SWEEPS * len(modes)):
        bases[mode] = _step(bases[mode], unfolded(slim, mode), source.squared_norm)
    return [b if b is None else orthonormalize(b) for b in bases]  # once more, to full precision


def _step(rows: Array, matrices: Array, total: float) -> Array:
    """Turn the rows towards each matrix's leading left singular vectors."""
    if matrices.shape[1] < matrices.shape[2] and matrices.shape[1] <= 2 * rows.shape[1]:
        images = product(rows, gram(matrices))
    else:
        images = product(product(rows, matrices), transpose(matrices))
    return orthonormalize(unit(images / total) + _KEPT * rows)  # so that no square overflows
