"""Families whose signal is exactly trilinear, under many kinds of noise."""

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from . import parts
from .margins import full, strongest, weakest
from .parts import Case, between, constrained, disturbed, model, some_rank, some_shape, white, whole


def with_noise(kind):
    def family(rng):
        shape = some_shape(rng)
        return disturbed(rng, model(rng, shape, some_rank(rng)), kind(rng, shape))

    return family


def noise_alone(rng):
    shape = some_shape(rng, rng.choice([3, 3, 3, 4]), least=4, entries=(300, 30_000))
    return Case(rng.choice([white, white, *parts.NOISES])(rng, shape), [])


def little_noise(rng):
    shape = some_shape(rng, rng.choice([3, 3, 4]), least=5, entries=(500, 10_000))
    return disturbed(rng, model(rng, shape, some_rank(rng)), white(rng, shape), (1e3, 1e8))


def weak_component(rng):
    """One or two components just above the noise, beside others of any strength."""
    shape, rank = some_shape(rng, least=12, entries=(5000, 60_000)), some_rank(rng, 5)
    factors = model(rng, shape, rank, positive=False, span=1, alike=rng.uniform(0, 0.3))
    noise = white(rng, shape)
    gains = between(rng, 10, 1e5) * between(rng, 1, 5, rank)
    weak = min(rank, rng.choice([1, 1, 1, 2]))
    gains[:weak] = between(rng, 1.6, 5, weak)
    factors[0] *= (gains * strongest(noise)) ** 0.5
    return Case(full(factors) + noise, factors)


def wide_weights(rng):
    shape = some_shape(rng)
    factors = model(rng, shape, max(2, some_rank(rng)), span=between(rng, 10, 100))
    return disturbed(rng, factors, rng.choice([white, *parts.NOISES])(rng, shape), (2, 300))


def many_components(low, high):
    def family(rng):
        rank = whole(rng, low, high)
        shape = tuple(rng.integers(max(12, rank), max(30, rank + 10), 3).tolist())
        factors = model(rng, shape, rank, span=between(rng, 1, 3), alike=rng.uniform(0, 0.7) ** 2)
        noise = rng.choice([white, white, white, parts.uneven, parts.autocorrelated])
        return disturbed(rng, factors, noise(rng, shape), (1.8, 500))

    return family


def short_modes(rng):
    shape = [whole(rng, 2, 5), whole(rng, 5, 40), whole(rng, 5, 60)]
    if rng.random() < 0.3:
        shape = rng.integers(5, 9, 3)
    shape = tuple(rng.permutation(shape).tolist())
    return disturbed(rng, model(rng, shape, some_rank(rng, 5)), white(rng, shape), (3, 3000))


def many_modes(rng):
    shape = some_shape(rng, rng.choice([4, 4, 5]), least=4, entries=(2000, 25_000))
    factors = model(rng, shape, some_rank(rng), alike=rng.uniform(0.3, 0.95))
    return disturbed(rng, factors, rng.choice([white, white, parts.uneven])(rng, shape))


def gaps(rng):
    """Up to 80 % of the entries are missing, singly or as whole fibres."""
    shape = some_shape(rng, least=10, entries=(4000, 20_000))
    case = disturbed(rng, model(rng, shape, some_rank(rng, 5)), white(rng, shape), (3, 3000))
    missing = rng.random(shape) < rng.uniform(0.1, 0.8)
    if rng.random() < 0.25:
        missing = rng.random((*shape[:2], 1)) < rng.uniform(0.1, 0.4)
    return case._replace(x=np.where(missing, np.nan, case.x))


def blocks(rng):
    """Components on a few indices each, as in sparse data; often disjoint."""
    rank, modes = whole(rng, 2, 10), rng.choice([3, 3, 3, 4])
    side = whole(rng, 2, max(2, (32 if modes == 3 else 13) // rank))
    shape = (side * rank + rng.integers(0, 4),) * modes
    factors = [rng.uniform(0.3, 1.5, (n, rank)) for n in shape]
    disjoint = rng.random() < 0.6
    for factor in factors:
        owner = np.arange(len(factor))[:, None] // side == np.arange(rank)
        factor *= owner if disjoint else rng.permuted(owner, axis=0)
    factors[0] *= between(rng, 1, 3, rank)
    noise = white(rng, shape) * (rng.random(shape) < rng.choice([1, between(rng, 0.01, 0.2)]))
    noise[(0,) * modes] = 1
    return disturbed(rng, factors, noise, (3, 3000))


def _rates(rng, low, high):
    shape = some_shape(rng, rng.choice([3, 3, 3, 4]), least=8, entries=(6000, 40_000))
    factors = model(rng, shape, some_rank(rng), positive=True, span=between(rng, 1, 3), alike=0)
    factors[0] *= between(rng, low, high) / full(factors).mean()
    return factors


def counts(rng):
    factors = _rates(rng, 0.05, 100)
    return Case(rng.poisson(full(factors)).astype(float), factors, constrained(rng, factors))


def smoothed_counts(rng):
    """Spike counts, smoothed along time."""
    factors, width = _rates(rng, 0.1, 30), rng.uniform(0.7, 3)
    x = gaussian_filter1d(rng.poisson(full(factors)).astype(float), width, axis=1)
    factors[1] = gaussian_filter1d(factors[1], width, axis=0)
    return Case(x, factors, constrained(rng, factors))


def binary(rng):
    factors = _rates(rng, 1, 1.01)
    factors[0] *= rng.uniform(0.6, 1.2) / np.quantile(full(factors), 0.99)
    chances = full(factors)
    return Case(1.0 * (rng.random(chances.shape) < chances), factors, constrained(rng, factors))


def log_normal(rng):
    factors, spread = _rates(rng, 1, 2), between(rng, 0.02, 0.7)
    x = full(factors)
    x *= rng.lognormal(-(spread**2) / 2, spread, x.shape)
    return Case(x, factors, constrained(rng, factors))


def _outliers(rng, wild):
    """White noise, and ``wild(shape)`` at up to the strength of the weakest component."""
    shape = some_shape(rng, least=8)
    case = disturbed(rng, model(rng, shape, some_rank(rng, 5)), white(rng, shape), (10, 10_000))
    values = wild(shape)
    size = weakest(case.factors) / strongest(values) / between(rng, 1.6, 30)
    return case._replace(x=case.x + values * size**0.5)


def outlying_entries(rng):
    def wild(shape):
        values, count = np.zeros(shape), whole(rng, 1, 100)
        sizes = between(rng, 1, 3, count) * rng.choice([1, rng.choice([1, -1])], count)
        values.flat[rng.choice(values.size, count)] = sizes
        return values

    return _outliers(rng, wild)


def outlying_samples(rng):
    def wild(shape):
        values = np.zeros(shape)
        for sample in rng.choice(shape[0], whole(rng, 1, 3)):
            values[sample] = gaussian_filter(white(rng, shape[1:]), rng.choice([0, 1, 2]))
        return values

    return _outliers(rng, wild)


def baseline(rng):
    """An offset, the same everywhere or one for each sample, is one component more."""
    shape = some_shape(rng, least=10)
    factors = model(rng, shape, some_rank(rng))
    level = between(rng, 0.5, 30) * full(factors).std()
    offsets = [np.ones((n, 1)) for n in shape]
    offsets[0] = level * (1 + rng.choice([0, 0.2]) * rng.random((shape[0], 1)))
    factors = [np.hstack(pair) for pair in zip(factors, offsets, strict=True)]
    return disturbed(rng, factors, white(rng, shape), (2, 1000))


FAMILIES = {
    "white noise": with_noise(white),
    "noise alone": noise_alone,
    "little noise": little_noise,
    "weak component": weak_component,
    "weights to 100x": wide_weights,
    "ranks 7 to 14": many_components(7, 14),
    "ranks 15 to 30": many_components(15, 30),
    "short modes": short_modes,
    "four and five modes": many_modes,
    "gaps": gaps,
    "blocks": blocks,
    "counts": counts,
    "smoothed counts": smoothed_counts,
    "binary": binary,
    "log-normal noise": log_normal,
    "heavy tails": with_noise(parts.heavy_tailed),
    "uneven noise": with_noise(parts.uneven),
    "autocorrelated noise": with_noise(parts.autocorrelated),
    "outlying entries": outlying_entries,
    "outlying samples": outlying_samples,
    "baseline": baseline,
}
