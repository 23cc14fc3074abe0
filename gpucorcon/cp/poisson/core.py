"""The Tucker core under which the counts are most likely, for a model's loadings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ...algebra.loadings import khatri_rao, without
from ...backend.resources import CACHE_BYTES
from .fibres import Fibres

_SPREAD = 0.05  # share of the counts that start off the superdiagonal, where none could return to
_TOL = 1e-7  # of the number of counts: the least gain in log-likelihood that a step must make
_STEPS = 300


def likeliest(
    fibres: Fibres, loadings: Sequence[np.ndarray], target: np.ndarray, exposure: np.ndarray
) -> np.ndarray:
    """The non-negative core. ``exposure`` has the counts expected of each of its entries at 1.

    The problem is convex. The unknowns are the square roots of the entries' expected counts, which
    need no bounds and all have about the same curvature.
    """
    from scipy.optimize import minimize

    rank, factors = len(target), [np.ascontiguousarray(rows.T) for rows in loadings]
    right, others = factors[fibres.along], without(factors, fibres.along)
    total = fibres.total
    target, exposure = (np.moveaxis(a, fibres.along, -1) for a in (target, exposure))
    worth = np.divide(total, exposure, out=np.zeros(exposure.shape), where=exposure > 0)
    worth = worth.reshape(-1, rank)

    def misfit(roots: np.ndarray) -> tuple[float, np.ndarray]:
        core = worth * roots.reshape(worth.shape) ** 2
        loss, pull = roots @ roots, np.zeros(core.shape)
        for block in fibres.blocks:
            gathered = block.gather(others)
            left = np.concatenate([products.T @ core for _, products in _products(gathered)])
            ratios = block.values / np.maximum(block.sampled(left, right), 1e-300)
            loss += block.values @ np.log(ratios) / total
            by_fibre = block.spread(ratios, left, right)[0]
            for part, products in _products(gathered):
                pull += products @ by_fibre[part]
        return loss, 2 * roots * (1 - (worth * pull).ravel() / total)

    start = (1 - _SPREAD) * target * exposure / total + _SPREAD / target.size
    options = {"ftol": _TOL, "gtol": 0, "maxiter": _STEPS}
    roots = minimize(misfit, start.ravel() ** 0.5, jac=True, method="L-BFGS-B", options=options).x
    return np.moveaxis((worth.ravel() * roots**2).reshape(target.shape), -1, fibres.along)


def _products(gathered: Sequence[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """For a few fibres at a time, the product of every choice of one component in each mode."""
    count, rank = gathered[0].shape
    step = max(64, CACHE_BYTES // 32 // rank ** len(gathered))
    for at in range(0, count, step):
        part = slice(at, at + step)
        yield part, khatri_rao([rows[None, part] for rows in gathered])[0].T
