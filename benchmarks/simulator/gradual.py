"""Families with no sharp rank: the gains fall slowly, and stay above the noise for many ranks."""

import numpy as np

from . import parts
from .margins import full, strongest, weakest
from .parts import Case, bell, between, relative, white, whole


def _over_tail(rng, major, tail):
    """The planted model, whose weakest component is only 1.6 to 5 times the tail's strongest."""
    return full(major) + tail * (weakest(major) / strongest(tail) / between(rng, 1.6, 5)) ** 0.5


def omics(rng):
    """Subject, feature, visit, centred and scaled: a few responses over many lesser ones."""
    shape = (whole(rng, 8, 60), whole(rng, 15, 70), whole(rng, 4, 14))
    rank, minor = int(rng.integers(2, 6)), 60
    kinds = ("signed", "signed", rng.choice(["signed", "even", "bumps"]))
    major, lesser = (
        [parts.loadings(rng, n, r, k, 0.1) for n, k in zip(shape, kinds, strict=True)]
        for r in (rank, minor)
    )
    major[0] = (major[0] - major[0].mean(axis=0)) * np.arange(1, rank + 1) ** -rng.uniform(0.2, 0.8)
    lesser[0] *= np.arange(rank + 1, rank + minor + 1) ** -rng.uniform(0.4, 1)
    tail = full(lesser)
    tail += relative(parts.correlated(rng, shape), between(rng, 0.3, 1.5), tail)
    x = _over_tail(rng, major, tail - tail.mean(axis=0))
    scales = x.std(axis=(0, 2))[:, None]
    major[1] = major[1] / scales
    return Case(x / scales, major)


def organic_matter(rng):
    """Sample, emission, excitation: a few broad fluorophores over a continuum of others."""
    rank, count, samples = int(rng.integers(3, 7)), 60, whole(rng, 15, 60)
    em = np.linspace(290, 560, whole(rng, 24, 36))[:, None]
    ex = np.linspace(240, 440, whole(rng, 12, 18))[:, None]
    peaks = 310 + 210 * np.append((np.arange(rank) + rng.random(rank)) / rank, rng.random(count))
    bands = (peaks - rng.uniform(40, 130, len(peaks))).clip(250)
    emission = bell(em, peaks, (14 + 0.15 * (peaks - 300)) * np.where(em > peaks, 1.3, 0.8))
    excitation = bell(ex, bands, rng.uniform(15, 35, len(peaks)))
    excitation += between(rng, 0.3, 2, len(peaks)) * bell(ex, rng.uniform(230, 270, len(peaks)), 20)
    amounts = rng.lognormal(0, 0.5, (samples, 1))
    amounts = amounts * rng.lognormal(0, between(rng, 0.15, 0.5), (samples, len(peaks)))
    major = [f[:, :rank] for f in (amounts, emission, excitation)]
    varying = (amounts - amounts.mean(axis=1, keepdims=True))[:, rank:]
    tail = full(
        [varying * np.arange(3, count + 3) ** -0.5, emission[:, rank:], excitation[:, rank:]]
    )
    x = _over_tail(rng, major, tail + relative(white(rng, tail.shape), between(rng, 0.1, 1), tail))
    if rng.random() < 0.5:
        x[:, em < ex.T + 8] = np.nan
    return Case(x, major, True)


FAMILIES = {"centred omics tables": omics, "natural organic matter": organic_matter}
