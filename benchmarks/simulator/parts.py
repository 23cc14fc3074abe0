"""What the families are built from: shapes, loadings and noise."""

import math
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from .margins import full, strongest, weakest


class Case(NamedTuple):
    """A tensor with its samples first, the planted factors, and the constraint to fit it with."""

    x: np.ndarray
    factors: list[np.ndarray]
    nonnegative: bool = False

    @property
    def rank(self):
        return self.factors[0].shape[1] if self.factors else 0

    @property
    def usable(self):
        """Whether the model is unique by Kruskal's bound, and every slice has enough data."""
        shape, observed = self.x.shape, ~np.isnan(self.x)
        unique = self.rank < 2 or (
            sum(min(n, self.rank) for n in shape) >= 2 * self.rank + len(shape) - 1
            and all(np.abs(f).max(axis=0).all() for f in self.factors)
        )
        seen = min(
            np.moveaxis(observed, n, 0).reshape(side, -1).sum(1).min()
            for n, side in enumerate(shape)
        )
        return unique and seen > 2 * self.rank + 2 and np.nanmax(abs(self.x)) > 0


def between(rng, low, high, size=None):
    """Log-uniform."""
    return np.exp(rng.uniform(math.log(low), math.log(high), size))


def whole(rng, low, high):
    """Log-uniform among the whole numbers from ``low`` to ``high``."""
    return int(between(rng, low, high + 1))


def some_shape(rng, modes=3, least=6, entries=(1500, 30_000)):
    sides = between(rng, 1, 4 if modes == 3 else 2.5, modes)
    sides *= (between(rng, *entries) / sides.prod()) ** (1 / modes)
    return tuple(max(least, round(side)) for side in sides)


def some_rank(rng, most=7):
    return int(rng.choice([1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7][: {4: 8, 5: 10, 7: 12}[most]]))


def bell(axis, centres, widths):
    return np.exp(-0.5 * ((axis - centres) / widths) ** 2)


def loadings(rng, length, rank, kind, alike):
    """Unit columns. ``alike`` is about the cosine between signed ones."""
    if kind == "signed":
        values = rng.standard_normal((length, rank))
        if length >= rank and rng.random() < 0.3:
            values = np.linalg.qr(values)[0] * length**0.5
        values = (1 - alike) ** 0.5 * values + alike**0.5 * rng.standard_normal((length, 1))
    elif kind == "bumps":
        centres = (rng.permutation(rank) + rng.uniform(0, 1, rank)) / rank
        widths = between(rng, 0.04, 0.16) * between(rng, 0.7, 1.4, rank)
        values = bell(np.linspace(0, 1, length)[:, None], centres, np.maximum(widths, 0.7 / length))
    elif kind == "skewed":
        values = rng.gamma(between(rng, 0.3, 2), size=(length, rank))
    else:
        values = rng.random((length, rank)) + alike**2
    return values / np.linalg.norm(values, axis=0)


def model(rng, shape, rank, positive=None, span=None, alike=None):
    """Factors whose weights, in the first, span a factor of ``span``."""
    positive = rng.random() < 0.5 if positive is None else positive
    alike = rng.choice([0, rng.uniform(0, 0.9)]) if alike is None else alike
    if not positive:
        kinds = ["signed"] * len(shape)
    else:
        kinds = [rng.choice(["even", "skewed"])]
        kinds += [rng.choice(["even", "skewed", "bumps"])] * (len(shape) - 1)
    factors = [loadings(rng, n, rank, k, alike) for n, k in zip(shape, kinds, strict=True)]
    steps = rng.random(rank) if rng.random() < 0.5 else np.arange(rank)
    span = between(rng, 1, 6) if span is None else span
    factors[0] *= span ** ((steps - steps.min()) / (np.ptp(steps) or 1))
    return factors


def constrained(rng, factors):
    """Users ask for non-negativity on about half of the data that allows it."""
    return all((f >= 0).all() for f in factors) and rng.random() < 0.5


def disturbed(rng, factors, noise, margins=(1.6, 3000)):
    """The model plus ``noise``, scaled to leave the weakest component a random margin."""
    low, high = margins
    margin = low * (high / low) ** (rng.random() ** 1.5)
    x = full(factors) + noise * (weakest(factors) / strongest(noise) / margin) ** 0.5
    return Case(x, factors, constrained(rng, factors))


def white(rng, shape):
    return rng.standard_normal(shape)


def heavy_tailed(rng, shape):
    return rng.standard_t(between(rng, 2, 6), shape)


def uneven(rng, shape):
    """Each slice of some modes has its own level."""
    noise, modes = white(rng, shape), rng.permutation(len(shape))[: rng.integers(1, len(shape) + 1)]
    for n, levels in enumerate(np.ix_(*(rng.standard_normal(n) for n in shape))):
        noise *= np.exp(levels * rng.uniform(0.3, 0.9) * (n in modes))
    return noise


def autocorrelated(rng, shape):
    noise = white(rng, shape)
    for mode in rng.permutation(len(shape))[: rng.choice([1, 1, 2])]:
        memory = rng.uniform(0.5, 0.95)
        np.moveaxis(noise, mode, 0)[0] /= (1 - memory**2) ** 0.5
        noise = lfilter([1], [1, -memory], noise, axis=mode)
    return noise


def correlated(rng, shape):
    """The variables of every mode but the samples are correlated, with falling eigenvalues."""
    noise = white(rng, shape)
    for mode, n in list(enumerate(shape))[1:]:
        mixing = np.linalg.qr(white(rng, (n, n)))[0] * np.arange(1, n + 1) ** -rng.uniform(0.1, 0.8)
        noise = np.moveaxis(np.tensordot(mixing, noise, (1, mode)), 0, mode)
    return noise


NOISES = (white, heavy_tailed, uneven, autocorrelated, correlated)


def relative(values, share, like):
    """``values`` scaled to a share of the norm of ``like``."""
    return values * (share * np.linalg.norm(like) / (np.linalg.norm(values) + 1e-300))
