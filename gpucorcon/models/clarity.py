"""One fit that is so clearly the best that further starts could only find it again.

Let the fit's loss be L, and g the R-th squared singular value of an unfolding. A better fit would
also lie within √L of the tensor, so with g well above L it spans nearly the same R directions in
that mode. Once two modes are pinned down like that, the components follow from an eigenproblem,
and are unique unless two of them are parallel in another mode.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..algebra.products import unit
from ..algebra.sources import DenseSource
from ..algebra.spectra import leading_pairs
from ..backend.arrays import Array, side_by_side, to_host
from ..backend.contraction import contract
from ..backend.linalg import gram, solve
from .solver import Fits
from .starts import fit_from, random_starts

MARGIN = 3.0
"""How many times g, times the squared sine of the closest two loadings, must exceed L."""

_PENCIL_RANK = 6  # above it, eigenvalues crowd together and the singular vectors start better


def clear_fit(tensor: DenseSource, rank: int, seed: int, tol: float, max_iter: int) -> Fits | None:
    """An unconstrained fit from one start if it is clear. Often the spectra alone rule that out."""
    pairs = [
        leading_pairs(tensor.values[None], n, min(rank, side))
        for n, side in enumerate(tensor.shape)
    ]
    spectra = [values[0].tolist() for values, _ in pairs]
    limit = sorted(s[-1] if len(s) == rank else 0.0 for s in spectra)[-2] / MARGIN
    if limit <= max(1e-12 * tensor.squared_norm, tensor.squared_norm - min(map(sum, spectra))):
        return None
    fit = fit_from(tensor, _start(tensor, [v for _, v in pairs], rank, seed), (), tol, max_iter)
    cosines = side_by_side([gram(unit(rows)) for rows in fit.loadings])
    closest = float(abs(cosines - tensor.xp.eye(rank)).max())
    clear = bool(fit.converged[0]) and abs(float(fit.loss[0])) < limit * (1 - closest**2)
    return fit if clear else None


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
