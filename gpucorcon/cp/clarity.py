"""One fit that is so clearly the best that further starts could only find it again.

A rival fit would have to trade some of the model for something in the residual. Let g be the R-th
squared singular value of an unfolding, and s the largest of the residual's in any mode. With g
well above s, that mode's R directions are pinned down. Once two modes are, the components follow
from an eigenproblem, and are unique unless two of them are parallel in another mode.

This is a rule, not a proof. On some thousands of real, planted and contrived tensors, no local
minimum but the best came to half the margin.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..algebra.products import reconstruct, unit
from ..algebra.spectra import leading_pairs
from ..backend.arrays import Array, side_by_side, to_host
from ..backend.contraction import contract
from ..backend.linalg import gram, solve
from ..data import DenseSource
from .solver import Fits
from .starts import fit_from, random_starts

MARGIN = 3.0
"""How many times g, times the squared sine of the closest two loadings, must exceed s."""

_PENCIL_RANK = 6  # above it, eigenvalues crowd together and the singular vectors start better


def clear_fit(tensor: DenseSource, rank: int, seed: int, tol: float, max_iter: int) -> Fits | None:
    """An unconstrained fit from one start if it is clear. Often the spectra alone rule that out."""
    pairs = _pairs(tensor.values[None], rank + 1)
    spectra = [[*values[0].tolist(), *[0.0] * rank] for values, _ in pairs]
    limit = sorted(values[rank - 1] for values in spectra)[-2] / MARGIN
    if limit <= max(1e-12 * tensor.squared_norm, *(values[rank] for values in spectra)):
        return None
    start = _start(tensor, [vectors[:, :rank] for _, vectors in pairs], rank, seed)
    if not (fit := fit_from(tensor, start, (), tol, max_iter)).converged[0]:
        return None
    cosines = side_by_side([gram(unit(rows)) for rows in fit.loadings])
    limit *= 1 - float(abs(cosines - tensor.xp.eye(rank)).max()) ** 2
    if abs(float(fit.loss[0])) < limit:  # the loss is at least s, and costs nothing to look at
        return fit
    residual = _pairs(reconstruct(fit.loadings) - tensor.values, 1)
    return fit if all(float(values[0, 0]) < limit for values, _ in residual) else None


def _pairs(tensors: Array, count: int) -> list[tuple[Array, Array]]:
    return [leading_pairs(tensors, n, min(count, side)) for n, side in enumerate(tensors.shape[1:])]


def _start(tensor: DenseSource, vectors: Sequence[Array], rank: int, seed: int) -> list[Array]:
    """From each mode's leading singular vectors: by the eigenproblem, or just near them."""
    if len(vectors) == 3 and 1 < rank <= min(_PENCIL_RANK, *tensor.shape):
        _, second, third = order = tensor.stack()[1]
        small = to_host(contract(tensor.values[None], vectors))[0].transpose(order)
        # Two mixtures of the lead's slices are B D C^T with the same B and C, and diagonal D.
        base, other = small.sum(axis=0), small[0]
        if np.isfinite(ratio := solve(base.T, other.T).T).all():
            mixing = np.linalg.eig(ratio)[1]
            mixing = mixing.real + mixing.imag  # spans the same plane as a complex pair
            start = list(vectors)
            start[second] = tensor.xp.asarray(mixing.T) @ vectors[second]
            start[third] = tensor.xp.asarray(solve(mixing, base)) @ vectors[third]
            return start
    start = random_starts(tensor, rank, 1, seed)
    for rows, leading in zip(start, vectors, strict=True):
        rows *= 0.1 / math.sqrt(rows.shape[2])
        rows[:, : leading.shape[1]] += leading
    return start
