"""Products of loadings with each other and with tensors."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Sequence

from ..backend.arrays import Array, dot, namespace, slowest_first, transpose
from ..backend.contraction import matmul


def hadamard(arrays: Iterable[Array]) -> Array:
    """The entrywise product."""
    return functools.reduce(operator.mul, arrays)


def without(items: Sequence[Array], index: int) -> list[Array]:
    """All items but one."""
    return [item for n, item in enumerate(items) if n != index]


def khatri_rao(loadings: Sequence[Array]) -> Array:
    """Each component's outer product over the given modes, flattened with the last mode fastest."""
    product = loadings[0]
    for rows in loadings[1:]:
        product = product[..., None] * rows[..., None, :]
        product = product.reshape(*product.shape[:2], -1)
    return product


def _split(shape: Sequence[int]) -> int:
    """Where to cut the modes in two so that both Khatri-Rao products are small."""
    return min(range(1, len(shape)), key=lambda n: math.prod(shape[:n]) + math.prod(shape[n:]))


def reconstruct(loadings: Sequence[Array]) -> Array:
    """The stack of tensors that PARAFAC loadings describe."""
    shape = [rows.shape[-1] for rows in loadings]
    cut = _split(shape)
    return (transpose(khatri_rao(loadings[:cut])) @ khatri_rao(loadings[cut:])).reshape(-1, *shape)


def contract_components(partial: Array, loadings: Sequence[Array], mode: int) -> Array:
    """Contract one tensor per component with that component's loadings, in all modes but one.

    ``partial`` has shape (batch, rank, entries), and the result (batch, rank, length of mode).
    """
    batch = partial.shape[:2]
    if mode > 0:
        before = khatri_rao(loadings[:mode])
        partial = before[..., None, :] @ partial.reshape(*batch, before.shape[-1], -1)
    if mode < len(loadings) - 1:
        after = khatri_rao(loadings[mode + 1 :])
        partial = partial.reshape(*batch, -1, after.shape[-1]) @ after[..., None]
    return partial.reshape(*batch, -1)


def mttkrp(x: Array, loadings: Sequence[Array], mode: int) -> Array:
    """The unfolding of the single tensor ``x`` times the Khatri-Rao product of the other modes."""
    if x.flags.f_contiguous and not x.flags.c_contiguous:
        return mttkrp(x.T, loadings[::-1], x.ndim - 1 - mode)
    cut = _split(x.shape)
    matrix = x.reshape(1, math.prod(x.shape[:cut]), -1)
    if mode < cut:
        partial = matmul(khatri_rao(loadings[cut:]), transpose(matrix))
        return contract_components(partial, loadings[:cut], mode)
    partial = matmul(khatri_rao(loadings[:cut]), matrix)
    return contract_components(partial, loadings[cut:], mode - cut)


def unfolded(tensors: Array, mode: int) -> Array:
    """Each tensor as a matrix with ``mode`` down, its columns in whichever order is cheapest."""
    others = [n + 1 for n in slowest_first(tensors.strides[1:]) if n != mode]
    return tensors.transpose(0, mode + 1, *others).reshape(
        len(tensors), tensors.shape[mode + 1], -1
    )


def lengths(rows: Array) -> Array:
    """The Euclidean length of each row."""
    return namespace(rows).sqrt(dot(rows, rows))


def unit(rows: Array) -> Array:
    """Rows scaled to length one; a row of zeros stays as it is."""
    size = lengths(rows)[..., None]
    return rows / (size + (size == 0))


def balanced(loadings: Sequence[Array]) -> list[Array]:
    """The same model with each component's magnitude shared equally among the modes."""
    xp = namespace(loadings[0])
    sizes = xp.sqrt(xp.stack([dot(rows, rows) for rows in loadings]))[..., None]
    scales = (sizes ** (1 / len(loadings))).prod(axis=0) / (sizes + (sizes == 0))
    return [rows * scales[n] for n, rows in enumerate(loadings)]
