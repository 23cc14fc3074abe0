"""The other libraries, each called the way that serves it best. A fit is ``(weights, factors)``."""

import logging

import numpy as np
import tensorly as tl
from tensorly import decomposition


def tensorly(x, rank, seed, *, tol, max_iter, init="random"):
    mask = None if np.isfinite(x).all() else np.isfinite(x).astype(float)
    x = x if mask is None else np.nan_to_num(x)
    options = {"linesearch": True, "tol": tol, "n_iter_max": max_iter, "random_state": seed}
    return tuple(decomposition.parafac(x, rank, init=init, mask=mask, **options))


def tensorly_nonnegative(x, rank, seed, *, tol, max_iter):
    """HALS for complete data; only the multiplicative updates take a mask."""
    options = {"init": "random", "tol": tol, "n_iter_max": max_iter, "random_state": seed}
    if np.isfinite(x).all():
        return tuple(decomposition.non_negative_parafac_hals(x, rank, **options))
    mask = np.isfinite(x).astype(float)
    return tuple(decomposition.non_negative_parafac(np.nan_to_num(x), rank, mask=mask, **options))


def tensortools(x, rank, seed, *, tol, max_iter):
    """Non-negative HALS, with or without a mask."""
    from tensortools import ncp_hals

    mask = None if np.isfinite(x).all() else np.isfinite(x)
    options = {"tol": tol, "max_iter": max_iter, "random_state": seed, "verbose": False}
    return np.ones(rank), list(ncp_hals(x, rank, mask=mask, **options).factors)


def _toolbox(x):
    import pyttb

    logging.disable(logging.WARNING)
    return pyttb.tensor(x) if isinstance(x, np.ndarray) else x


def pyttb(x, rank, seed, *, tol, max_iter):
    import pyttb

    rng = np.random.default_rng(seed)
    start = pyttb.ktensor([rng.random((n, rank)) for n in x.shape])
    model = pyttb.cp_als(_toolbox(x), rank, stoptol=tol, maxiters=max_iter, init=start, printitn=0)[
        0
    ]
    return model.weights, model.factor_matrices


def pygenten(x, rank, seed, *, tol, max_iter):
    import pygenten

    options = {"rank": rank, "tol": tol, "maxiters": max_iter, "seed": seed + 1, "printitn": 0}
    options["mttkrp_method"] = pygenten.MTTKRP_Method.MttkrpPhan  # its BLAS route for dense tensors
    model = pygenten.cp_als(_toolbox(x), **options)[0]
    return model.weights.copy(), [factor.copy() for factor in model.factor_matrices]


FITTERS = {"TensorLy": tensorly, "pyttb": pyttb, "pygenten": pygenten}


def corcondia(x, model):
    """TLViz's score, for loadings balanced as ours are."""
    from tlviz.model_evaluation import core_consistency

    weights, factors = tl.cp_normalize(model)
    share = weights ** (1 / len(factors))
    return core_consistency((None, [factor * share for factor in factors]), x, normalised=False)


def explained(x, model):
    return 100 * (1 - np.nansum((x - tl.cp_to_tensor(model)) ** 2) / np.nansum(x**2))


def compression(x, shape, method, rng):
    """One compressed tensor with its matrices, as a loop would make them."""
    modes = [n for n, length in enumerate(shape) if length != x.shape[n]]
    matrices = [rng.standard_normal((shape[n], x.shape[n])) for n in modes]
    if method == "orthonormal":
        matrices = [np.linalg.qr(matrix.T)[0].T for matrix in matrices]
    return tl.tenalg.multi_mode_dot(x, matrices, modes), dict(zip(modes, matrices, strict=True))
