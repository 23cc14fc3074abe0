"""Random streams addressed by a seed and a key, so that no result depends on who drew what."""

from __future__ import annotations

import math
from types import ModuleType

import numpy as np

from .arrays import Array


def normal(xp: ModuleType, seed: int, key: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    """Standard normal float64 values from the stream ``(seed, key)``, drawn on the backend."""
    return normal_as_drawn(xp, seed, key, shape).astype(np.float64, copy=False)


def normal_as_drawn(
    xp: ModuleType, seed: int, key: tuple[int, ...], shape: tuple[int, ...]
) -> Array:
    """:func:`normal` in the precision that it is drawn in, for a caller that copies it anyway."""
    stream = np.random.SeedSequence(seed, spawn_key=key)
    if xp is not np:
        state = xp.random.RandomState(int(stream.generate_state(1, np.uint64)[0]), method=_PHILOX)
        return state.standard_normal(shape)
    # Drawing would be a third of a study with Generator.standard_normal. Box-Muller through
    # NumPy's single-precision SIMD functions is 3.5 times faster; its tails end at 6.8 sigma.
    size = math.prod(shape)
    pairs = (size + 1) // 2
    bits = np.random.SFC64(stream).random_raw(pairs).view(np.uint32)
    radius, angle = bits.astype(np.float32).reshape(2, pairs)
    radius += 0.5
    radius *= 2.0**-32
    np.log(radius, out=radius)
    radius *= -2
    np.sqrt(radius, out=radius)
    angle *= 2 * math.pi * 2.0**-32
    values = bits.view(np.float32).reshape(2, pairs)  # memory that is still in the cache
    np.cos(angle, out=values[0])
    np.sin(angle, out=values[1])
    values *= radius
    return values.reshape(-1)[:size].reshape(shape)


def starting_values(
    xp: ModuleType, seed: int, key: tuple[int, ...], shape: tuple[int, ...]
) -> Array:
    """Normal values that are the same on every backend, for starts and sketches."""
    stream = np.random.SeedSequence(seed, spawn_key=key)
    return xp.asarray(np.random.default_rng(stream).standard_normal(shape))


def chi(xp: ModuleType, seed: int, key: tuple[int, ...], freedom: np.ndarray, count: int) -> Array:
    """``count`` rows of chi-distributed values, with these degrees of freedom along each."""
    generator = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
    return xp.asarray(np.sqrt(generator.chisquare(freedom, (count, len(freedom)))))


_PHILOX = 161  # CURAND_RNG_PSEUDO_PHILOX4_32_10: counter-based, so a new stream needs no set-up
