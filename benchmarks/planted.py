"""Tensors of known rank."""

import numpy as np

VARIANTS = ("white noise", "uneven noise", "20 % missing", "interferent")


def factors(rng, shape, rank, congruence):
    """Unit columns, every pair of which has the given cosine in each mode."""
    mixing = np.linalg.cholesky(congruence + (1 - congruence) * np.eye(rank)).T
    bases = [np.linalg.qr(rng.standard_normal((max(n, rank), rank)))[0][:n] for n in shape]
    return [basis @ mixing for basis in bases]


def tensor(rng, shape, rank, congruence=0.3, noise=0.1):
    """Components with weights from 1 to 2, plus white noise of ``noise`` times their norm."""
    x = signal(rng, shape, rank, congruence)
    return x + scaled(rng.standard_normal(shape), noise, x)


def signal(rng, shape, rank, congruence):
    operands = [
        item
        for n, f in enumerate(factors(rng, shape, rank, congruence))
        for item in (f, [n + 1, 0])
    ]
    x = np.einsum(
        rng.uniform(1, 2, rank), [0], *operands, list(range(1, len(shape) + 1)), optimize=True
    )
    return np.ascontiguousarray(x)


def scaled(values, share, like):
    return values * (share * np.linalg.norm(like) / np.linalg.norm(values))


def case(seed, variant=VARIANTS[0]):
    """A tensor and its rank: uniform in rank 1-7, sides 12-50, congruence 0-0.8, noise 5-50 %."""
    rng = np.random.default_rng(seed)
    rank, shape = int(rng.integers(1, 8)), tuple(rng.integers(12, 51, 3).tolist())
    x = signal(rng, shape, rank, rng.uniform(0, 0.8))
    share, noise = rng.uniform(0.05, 0.5), rng.standard_normal(shape)
    if variant == "uneven noise":  # each slice of each mode has its own log-normal level
        for levels in np.ix_(*(rng.lognormal(0, 0.5, n) for n in shape)):
            noise = noise * levels
    y = x + scaled(noise, share, x)
    if variant == "20 % missing":
        y[rng.random(shape) < 0.2] = np.nan
    if variant == "interferent":  # a diagonal ridge, like scatter, at 10 % of the signal's norm
        offset = np.linspace(0, 1, shape[1])[:, None] - np.linspace(0, 1, shape[2])
        y += scaled(
            rng.uniform(0.5, 1.5, (shape[0], 1, 1)) * np.exp(-((offset / 0.05) ** 2)), 0.1, x
        )
    return y, rank
