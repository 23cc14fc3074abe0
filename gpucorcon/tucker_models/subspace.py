"""A tensor's strongest directions, found in the same way wherever it is stored.

Iteration from a random start can settle on any of many like components, and loses a weak one in
the noise. So the start is the leading vectors of each mode's unfolding, which miss neither.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..algebra.loadings import unfolded
from ..algebra.spectra import gain_of_noise, mode_gram
from ..backend.arrays import Array, squared_norm, to_host
from ..backend.contraction import product
from ..backend.linalg import EPS
from ..data import DenseSource, Source
from .iteration import Tucker, hooi, sequential_hosvd
from .sketches import random_bases, widened

_MOST_SWEEPS = 20
_SETTLED, _SETTLED_IN_NOISE = 0.05, 0.25
"""A direction has settled when a sweep adds less than the first share to its sum of squares, or
less than the second share of what one component fitted to the noise would explain."""
_BLUR = 1e-3
_ROUNDING = 1e3 * EPS


def _first_model(source: Source, ranks: Sequence[int | None], seed: int) -> Tucker:
    """The sequentially truncated HOSVD, shortest mode first. ``converged`` says if it is just that.

    A mode is truncated only once the result fits in memory. Until then the modes are taken
    independently, so they could pick different ones of several equal components, and a little of
    a random basis joins them up. It stands in wholly for costly vectors of the last two modes:
    with the others known, what is left is like a matrix, where iteration from any start is sound.
    """
    bases: list[Array] = random_bases(source, ranks, seed, ())
    small, applied = source, [not rank for rank in ranks]
    modes = sorted((source.shape[n], -n, n, rank) for n, rank in enumerate(ranks) if rank)
    for index, (*_, mode, rank) in enumerate(modes):
        if (vectors := small.leading(mode, rank, needed=index + 2 < len(modes))) is not None:
            if smaller := small.reduced(mode, vectors):
                bases[mode], small, applied[mode] = vectors, smaller, True
            else:
                bases[mode] = vectors + _BLUR * bases[mode]
    core = small.project([None if done else b for b, done in zip(bases, applied, strict=True)])
    return Tucker(core, bases, converged=all(applied))


def leading(source: Source, ranks: Sequence[int | None], seed: int) -> list[Array | None]:
    """Bases to start :func:`hooi` from, which hold the strongest components."""
    if source.in_memory and (first := _first_model(source, ranks, seed)).converged:
        return first.bases
    wide = strongest(source, widened(source, ranks), seed)
    cuts = sequential_hosvd(DenseSource(wide.core[0], source.memory), ranks).bases
    return [b if b is None else product(cut, b) for cut, b in zip(cuts, wide.bases, strict=True)]


def strongest(source: Source, ranks: Sequence[int | None], seed: int) -> Tucker:
    """A Tucker model, iterated until no direction is still growing."""
    source = source.cheapest()
    model = _first_model(source, ranks, seed)
    if model.converged and sum(map(bool, ranks)) <= 1:
        return model  # with one mode to truncate, the HOSVD is the best model
    total, after = source.squared_norm, _spectra(model)
    noise_share = gain_of_noise(source.shape) / source.entries
    for _ in range(_MOST_SWEEPS):
        model = hooi(source, model.bases, tol=0, sweeps=1)
        before, after = after, _spectra(model)
        noise = noise_share * max(total - squared_norm(model.core) - _ROUNDING * total, 0.0)
        rounding = _ROUNDING * np.sqrt(total) * np.sqrt(after) + _ROUNDING**2 * total
        if (after - before <= _SETTLED * after + _SETTLED_IN_NOISE * noise + rounding).all():
            break
    return model


def _spectra(model: Tucker) -> np.ndarray:
    """The core's squared singular values in every mode that has a basis, end to end."""
    modes = [n for n, basis in enumerate(model.bases) if basis is not None]
    return np.concatenate([[], *(_spectrum(model.core, n) for n in modes)])


def _spectrum(core: Array, mode: int) -> np.ndarray:
    """From the Gram matrix, which is quicker, unless that loses the smallest in rounding."""
    values = np.linalg.eigvalsh(to_host(mode_gram(core, mode))[0])[::-1]
    if values[-1] < 1e-10 * values[0]:
        exact = np.linalg.svd(to_host(unfolded(core, mode))[0], compute_uv=False) ** 2
        values = np.pad(exact, (0, len(values) - len(exact)))
    return values
