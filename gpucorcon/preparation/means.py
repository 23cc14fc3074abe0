"""The means across a mode that data with gaps would have had without them.

Centring keeps a model trilinear only if every fibre's mean is over the same slices. A mean over
whichever slices happen to be observed adds a false component. So each gap counts at its expected
value, given the rest of its fibre, under a probabilistic PCA of the fibres (Tipping & Bishop 1999).
That needs no rank, since a pattern that the data lacks gets no weight.
"""

from __future__ import annotations

import numpy as np

_PATTERNS = 16  # at most
_FIBRES, _ENTRIES = 1024, 2**19  # at most, to learn the patterns from
_NOISE_EDGE = 1.2  # times the largest singular value of noise: below it there is no pattern
_SETTLED = 0.02  # of a mean's standard error: the change at which to stop
_MOST_STEPS = 200


def patterns_of(fibres: np.ndarray) -> np.ndarray | None:
    """How the slices vary together, (slices, patterns), in units of the noise.

    A wholly missing slice has NaN. The answer is ``None`` if there is no pattern.
    """
    observed = ~np.isnan(fibres)
    if not (slices := observed.any(axis=0)).any():
        return None
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(observed.sum(axis=1) > 1))
    sample = fibres[chosen[: np.clip(_ENTRIES // slices.sum(), 4 * _PATTERNS, _FIBRES)]][:, slices]
    count = min(_PATTERNS, sample.shape[1] - 2, len(sample) // 4)
    if count < 1:
        return None
    seen = ~np.isnan(sample)
    values = np.where(seen, sample - np.nanmean(sample, axis=1, keepdims=True), 0.0)
    _, sizes, directions = np.linalg.svd(values, full_matrices=False)
    if not sizes[0] > _NOISE_EDGE * values.std() * np.sqrt(values.shape).sum():
        return None
    start = directions[:count].T * sizes[:count] / len(values) ** 0.5
    patterns = np.full((len(slices), count), np.nan)
    if seen.all():  # the noise is then what the patterns leave
        noise = (sizes[count:] ** 2).sum() / (len(values) - count) / (values.shape[1] - 1 - count)
        patterns[slices] = start / max(noise, 1e-10 * values.var()) ** 0.5
    else:
        patterns[slices] = _learned(values / values.std(), 1.0 * seen, start / values.std())
    return patterns


def means_of(fibres: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Each fibre's mean, with its gaps at their expected values. It is NaN if nothing is there."""
    slices, means = np.isfinite(patterns).all(axis=1), np.full(len(fibres), np.nan)
    size = max(1, min(4 * _FIBRES, 8 * _ENTRIES // len(patterns)))
    for start in range(0, len(fibres), size):
        block = fibres[start : start + size, slices]
        seen = ~np.isnan(block)
        if len(gappy := np.flatnonzero(seen.any(axis=1) & ~seen.all(axis=1))):
            known = np.nan_to_num(block[gappy])
            design, amounts, _, _ = _expected(known, seen[gappy], patterns[slices], 1.0)
            block[gappy] = np.where(seen[gappy], known, amounts @ design.T)
        means[start : start + size] = block.mean(axis=1)
    return means


def _learned(values: np.ndarray, seen: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Expectation-maximisation, in which each fibre also has an offset of its own."""
    noise, before = 0.01, np.inf
    for _ in range(_MOST_STEPS):
        design, amounts, grams, spread = _expected(values, seen, patterns, noise)
        fitted = amounts @ design.T
        means = (seen * values + (1 - seen) * fitted).mean(axis=1)
        if np.mean((means - before) ** 2) < _SETTLED**2 * noise / len(patterns) / _MOST_STEPS:
            break
        left = (seen * (values - fitted) ** 2).sum() + (grams * spread).sum()
        noise, before = max(left / seen.sum(), 1e-10), means
        moments = spread + amounts[:, :, None] * amounts[:, None]
        sums = np.tensordot(seen.T, moments[:, 1:], 1)
        sides = values.T @ amounts[:, 1:] - sums[..., 0]
        ridge = 1e-12 * np.eye(patterns.shape[1])
        patterns = np.linalg.solve(sums[..., 1:] + ridge, sides[..., None])[..., 0]
        # Taking up the amounts' own covariance saves most of the steps (Liu, Rubin & Wu 1998).
        patterns = patterns @ np.linalg.cholesky(moments[:, 1:, 1:].mean(axis=0) + ridge)
        patterns -= patterns.mean(axis=0)
    return patterns / noise**0.5


def _expected(
    values: np.ndarray, seen: np.ndarray, patterns: np.ndarray, noise: float
) -> tuple[np.ndarray, ...]:
    """The design, and each fibre's offset and amounts, Gram matrix, and their covariance."""
    design = np.column_stack([np.ones(len(patterns)), patterns])
    grams = np.tensordot(seen, design[:, :, None] * design[:, None], 1)
    inverses = np.linalg.inv(grams + noise * np.diag(np.arange(design.shape[1]) > 0))
    amounts = (inverses @ (values @ design)[..., None])[..., 0]
    return design, amounts, grams, noise * inverses
