"""The leading singular values and vectors of a tensor's unfoldings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend.arrays import Array, namespace, slowest_first, transpose
from ..backend.contraction import product
from ..backend.linalg import gram, svd, top_eigenpairs
from .loadings import unfolded

_SLABS_FROM = 2**22  # entries from which an unfolding is made a slab at a time, and never whole
_SLAB_COLUMNS = 512
_GPU_SLAB = 2**25  # entries, so that the calls cost nothing beside the products
_LANCZOS_TOL, _LANCZOS_SHIFT = 1e-4, 1e-10


def gain_of_noise(shape: Sequence[int]) -> float:
    """About the most that one component explains of white noise of variance 1."""
    return sum(math.sqrt(length - 1) for length in shape) ** 2


def leading_pairs(tensors: Array, mode: int, count: int) -> tuple[Array, Array]:
    """The ``count`` leading squared singular values of one mode, and its vectors as rows.

    The smaller Gram matrix is several times faster than an SVD, but loses singular values below
    1e-8 of the largest, so an SVD takes over the vectors when the last one wanted comes near that.
    """
    xp, height = namespace(tensors), tensors.shape[mode + 1]
    width = tensors[0].size // height
    if height <= width:
        values, vectors = top_eigenpairs(mode_gram(tensors, mode), count)
    else:
        matrices = unfolded(tensors, mode)
        if count > width:  # more vectors than the data determines: any completion will do
            values, vectors = leading_pairs(matrices, 0, width)
            zeros, more = xp.zeros((len(values), count - width)), _completion(vectors, count)
            return xp.concatenate([values, zeros], axis=1), xp.concatenate([vectors, more], axis=1)
        values, vectors = top_eigenpairs(gram(transpose(matrices)), count)
    if count < height and bool((values[:, -1] <= 1e-10 * values[:, 0]).any()):
        return values, xp.ascontiguousarray(transpose(svd(unfolded(tensors, mode))[0])[:, :count])
    if height > width:
        vectors = (vectors / xp.sqrt(values)[..., None]) @ transpose(matrices)
        vectors = 1.5 * vectors - 0.5 * gram(vectors) @ vectors  # Newton step to orthonormal
    return values, vectors


def _completion(vectors: Array, count: int) -> Array:
    """The rows that bring orthonormal ones up to ``count``, by the cosine-sine decomposition."""
    xp, (_, known, length) = namespace(vectors), vectors.shape
    u, cosines, vt = svd(vectors[..., :known])
    sines = product(transpose(u), vectors[..., known:])
    right = xp.concatenate([vt, sines / (1 + cosines[..., None])], axis=2)
    left = transpose(sines[..., : count - known])
    return xp.eye(count - known, length, known) - product(left, right)


def mode_basis(tensors: Array, mode: int, rank: int) -> Array:
    """The leading vectors of a mode, each signed so that its largest entry is positive."""
    return signed(leading_pairs(tensors, mode, rank)[1])


def signed(vectors: Array) -> Array:
    negative = vectors.max(axis=-1) < -vectors.min(axis=-1)
    return vectors * (1.0 - 2.0 * negative)[..., None]


def mode_gram(tensors: Array, mode: int) -> Array:
    """The Gram matrix of the rows of each unfolding."""
    axis, height = 1 + slowest_first(tensors.strides[1:])[0], tensors.shape[mode + 1]
    is_view = axis == mode + 1
    if is_view or tensors.size < _SLABS_FROM:
        return gram(unfolded(tensors, mode))
    parts = tensors[0].size // height // max(_SLAB_COLUMNS, 2 * height, 2**17 // height)
    if (xp := namespace(tensors)) is not np:
        parts = tensors.size // _GPU_SLAB
    total = xp.zeros((len(tensors), height, height))
    for slab in xp.array_split(tensors, max(1, min(parts, tensors.shape[axis])), axis):
        total += gram(unfolded(slab, mode))
    return total


def sparse_leading(matrix: Any, count: int) -> np.ndarray:
    """The leading left singular vectors of a SciPy sparse matrix, as a stack of one.

    Lanczos iteration can miss copies of a repeated value, such as equal blocks have. So it is run
    again, with the vectors found taken out, until what is left is no stronger than they are.
    """
    from scipy.sparse.linalg import LinearOperator, eigsh

    side = matrix.shape[0]
    if side <= 4 * count:
        return top_eigenpairs((matrix @ matrix.T).toarray()[None], count)[1]
    matrix = matrix / np.linalg.norm(matrix.data)
    values, vectors = np.zeros(0), np.zeros((0, side))

    def deflated(v: np.ndarray) -> np.ndarray:  # the shift keeps the tolerance of zeros in reach
        return matrix @ (matrix.T @ v) - (values * (vectors @ v)) @ vectors + _LANCZOS_SHIFT * v

    for turn in range(count + 1):
        operator = LinearOperator((side, side), deflated, dtype=float)
        found, more = eigsh(operator, 1 if turn else count, which="LA", tol=_LANCZOS_TOL, rng=turn)
        if turn and found[0] <= (values[count - 1] + 10 * _LANCZOS_SHIFT) * (1 + 10 * _LANCZOS_TOL):
            break
        values = np.concatenate([values, found - _LANCZOS_SHIFT])
        order = np.argsort(-values)
        values, vectors = values[order], np.concatenate([vectors, more.T])[order]
    return np.linalg.qr(vectors[:count].T)[0].T[None]
