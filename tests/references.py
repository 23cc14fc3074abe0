"""Planted tensors, and slow, literal versions of the definitions to test against."""

import functools

import numpy as np

from gpucorcon.backend.arrays import to_host


def full(factors, weights=None):
    rank = factors[0].shape[1]
    terms = [functools.reduce(np.multiply.outer, [f[:, r] for f in factors]) for r in range(rank)]
    return sum(
        w * term
        for w, term in zip(np.ones(rank) if weights is None else weights, terms, strict=True)
    )


def planted(shape, rank, noise=0.0, seed=0, positive=False):
    """A tensor and its factors; ``noise`` is relative to the signal's norm."""
    rng = np.random.default_rng(seed)
    factors = [
        rng.random((n, rank)) ** 2 if positive else rng.standard_normal((n, rank)) for n in shape
    ]
    x, errors = full(factors), rng.standard_normal(shape)
    return x + noise * np.linalg.norm(x) / np.linalg.norm(errors) * errors, factors


def with_gaps(x, share, seed=0):
    return np.where(np.random.default_rng(seed).random(x.shape) < share, np.nan, x)


def on_host(model):
    first, factors = model
    return to_host(first), [to_host(factor) for factor in factors]


def explained(x, model):
    weights, factors = on_host(model)
    return 100 * (1 - np.nansum((x - full(factors, weights)) ** 2) / np.nansum(x**2))


def corcondia(x, weights, factors, denominator="rank"):
    """The core as one least-squares problem in the Kronecker product of the balanced factors."""
    rank, norms = len(weights), [np.linalg.norm(f, axis=0) for f in factors]
    share = np.abs(weights * np.prod(norms, axis=0)) ** (1 / len(factors))
    factors = [f / n * share for f, n in zip(factors, norms, strict=True)]
    factors[0] = factors[0] * np.sign(weights)
    seen = ~np.isnan(x.ravel())
    core = np.linalg.lstsq(functools.reduce(np.kron, factors)[seen], x.ravel()[seen])[0]
    target = full(
        [np.linalg.pinv(f) @ f if len(f) < rank else np.eye(rank) for f in factors]
    ).ravel()
    return 100 * (
        1 - np.sum((core - target) ** 2) / np.sum((core if denominator == "core" else target) ** 2)
    )
