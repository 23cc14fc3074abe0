"""Unimodal, orthogonal and weighted fits, beside peers that get as many starts as they need."""

import logging
import time

import numpy as np
import tensorly as tl
from tensorly import decomposition
from threadpoolctl import threadpool_limits

import gpucorcon

from .report import duration, times
from .starts import EQUAL, Cost

RANK, SHAPE, PATIENCE = 4, (24, 90, 40), 12.0


def chromatograms():
    """Overlapping peaks, with noise whose level differs from entry to entry, and its weights."""
    rng = np.random.default_rng(0)
    profiles = np.exp(-0.5 * ((np.arange(SHAPE[1])[:, None] - [30, 41, 52, 60]) / 7) ** 2)
    factors = [rng.random((SHAPE[0], RANK)), profiles, rng.random((SHAPE[2], RANK))]
    levels = 0.05 * rng.lognormal(0, 0.5, SHAPE)
    return tl.cp_to_tensor((None, factors)) + levels * rng.standard_normal(SHAPE), levels**-2


def tensorly_unimodal(x, w, seed):
    options = {"init": "random", "random_state": seed, "n_iter_max": 1000, "tol_outer": 1e-8}
    constraints = {"unimodality": {1: True}, "non_negative": {0: True, 2: True}}
    return decomposition.constrained_parafac(x, RANK, **constraints, **options)


def pyttb_weighted(x, w, seed):
    import pyttb
    from pyttb.gcp import handles, optimizers

    logging.disable(logging.WARNING)
    start = pyttb.ktensor([np.random.default_rng([seed, n]).random((n, RANK)) for n in x.shape])
    loss = handles.gaussian, handles.gaussian_grad
    weights = np.asfortranarray(w / w.mean())
    model = optimizers.LBFGSB(maxiter=2000).solve(start, pyttb.tensor(x), *loss, mask=weights)[0]
    return model.weights, model.factor_matrices


def literal_orthogonal(x, w, seed):
    """No Python library keeps one mode orthogonal, so this is the textbook loop."""
    factors = [np.random.default_rng([seed, n]).standard_normal((n, RANK)) for n in x.shape]
    unfolded, before = [tl.unfold(x, n) for n in range(3)], -np.inf
    for _ in range(2000):
        for n in range(3):
            design = tl.tenalg.khatri_rao(factors, skip_matrix=n)
            sides = unfolded[n] @ design
            if n:
                factors[n] = sides / (design**2).sum(axis=0)
            else:
                u, _, vt = np.linalg.svd(sides, full_matrices=False)
                factors[0] = u @ vt
        fitted = (factors[2] * sides).sum()
        if fitted - before < 1e-9 * ((x**2).sum() - fitted):
            break
        before = fitted
    return None, factors


def test_constraints(note):
    x, weights = chromatograms()
    jobs = [
        ("unimodal", {"unimodal": 1, "nonnegative": [0, 2]}, 1, "TensorLy", tensorly_unimodal),
        ("weighted", {"entry_weights": weights}, weights, "pyttb's GCP", pyttb_weighted),
        ("orthogonal", {"orthogonal": 0}, 1, "a NumPy loop", literal_orthogonal),
    ]

    def runs(fit, w):
        seconds, found = [], []
        while len(found) < 8 and sum(seconds) < PATIENCE:
            start = time.perf_counter()
            model = fit(x, w, len(found))
            seconds.append(time.perf_counter() - start)
            left = (w * (x - tl.cp_to_tensor(tuple(model))) ** 2).sum()
            found.append(100 * (1 - left / (w * x**2).sum()))
        return float(np.mean(seconds)), np.array(found)

    def rows():
        gpucorcon.parafac(x[:4], 1, unimodal=1)  # imports
        for name, options, w, peer, fit in jobs:
            with threadpool_limits(1):
                ours, reached = runs(
                    lambda x, w, seed, o=options: gpucorcon.parafac(x, RANK, **o, rng=seed), w
                )
                seconds, found = runs(fit, w)
            cost = Cost(seconds, int((found >= reached.max() - EQUAL).sum()), len(found))
            sure = f"{peer} × {cost.starts}: {duration(cost.reliable_seconds)}"
            yield [
                name,
                duration(ours),
                f"{reached.min():.4f} %",
                f"{duration(seconds)} ({cost.equal}/{cost.runs})",
                f"{found.max():.4f} %",
                sure if cost.equal else "never",
                times(cost.reliable_seconds / ours) if cost.equal else "–",
            ]

    header = [
        "Fit",
        "Our defaults",
        "Our worst",
        "A peer's start",
        "Its best",
        "As reliable",
        "Gain",
    ]
    note("constraints", header, rows)
