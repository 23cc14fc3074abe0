"""Whether a planted rank can be found at all. Plain ALS, independent of the library."""

import functools

import numpy as np

IDENTIFIABLE = 1.5
"""The least :func:`margin` of a case."""


def khatri_rao(factors):
    return functools.reduce(lambda a, b: (a[:, None] * b).reshape(-1, a.shape[1]), factors)


def full(factors):
    return (factors[0] @ khatri_rao(factors[1:]).T).reshape([len(f) for f in factors])


def unfolded(x, mode):
    return np.moveaxis(x, mode, 0).reshape(x.shape[mode], -1)


def residual(x, factors, sweeps):
    """What is left of ``x`` after sweeps from ``factors``, with zeros in its gaps."""
    factors, gaps = list(factors), np.isnan(x)
    for _ in range(sweeps):
        filled = np.where(gaps, full(factors), x) if gaps.any() else x
        for n in range(x.ndim):
            others = khatri_rao(factors[:n] + factors[n + 1 :])
            gram = others.T @ others
            gram += 1e-12 * np.diag(np.diag(gram)) + 1e-100 * np.eye(len(gram))
            factors[n] = np.linalg.solve(gram, (unfolded(filled, n) @ others).T).T
    return np.where(gaps, 0, x - full(factors))


def strongest(x):
    """The sum of squares of about the best single component of a complete tensor."""
    rng, rows = np.random.default_rng(0), [unfolded(x, n) for n in range(x.ndim)]
    vectors = [r @ (r.T @ rng.standard_normal((len(r), 8))) for r in rows]
    for vector, index in zip(vectors, np.unravel_index(abs(x).argmax(), x.shape), strict=True):
        vector[:, 0] = np.arange(len(vector)) == index
    for _ in range(15):
        for n in range(x.ndim):
            vectors[n] = rows[n] @ khatri_rao(vectors[:n] + vectors[n + 1 :])
            sizes = np.linalg.norm(vectors[n], axis=0)
            vectors[n] /= sizes + 1e-300
    return sizes.max() ** 2


def weakest(factors, observed=None, sweeps=25):
    """The sum of squares that a model with one component fewer cannot describe."""
    if observed is None or observed.all():
        factors = [np.linalg.qr(f)[1] for f in factors]
        x = full(factors)
    else:
        x = np.where(observed, full(factors), np.nan)
    if factors[0].shape[1] == 1:
        return np.nansum(x**2)
    grams = [f.T @ f for f in factors]
    inverses = [np.linalg.pinv(np.prod(grams[:n] + grams[n + 1 :], 0)) for n in range(len(grams))]
    own = np.min([np.diag(g) / np.diag(i) for g, i in zip(grams, inverses, strict=True)], axis=0)
    fewer = ([np.delete(f, r, axis=1) for f in factors] for r in np.argsort(own)[:2])
    return min((residual(x, start, sweeps) ** 2).sum() for start in fewer)


def margin(case):
    """The weakest planted component over the strongest one that noise and model error make."""
    observed = ~np.isnan(case.x)
    disturbance = strongest(residual(case.x, case.factors, 6)) / observed.mean()
    own = weakest(case.factors, sweeps=150)
    if not observed.all():  # gaps can hide much more, but sweeps through them are slow
        own = min(own, weakest(case.factors, observed))
    return own / (disturbance + 1e-300)
