"""Products of loadings with each other and with tensors."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Sequence

from ..backend.arrays import Array, dot, namespace, transpose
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


def reconstruct(loadings: Sequence[Array]) -> Array:
    """The stack of tensors that PARAFAC loadings describe."""
    flat = transpose(loadings[0]) @ khatri_rao(loadings[1:])
    return flat.reshape(len(flat), *(rows.shape[-1] for rows in loadings))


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
    if mode == 0:
        return matmul(khatri_rao(loadings[1:]), x.reshape(len(x), -1).T[None])
    partial = matmul(khatri_rao(loadings[:mode]), x.reshape(1, math.prod(x.shape[:mode]), -1))
    return contract_components(partial, loadings[mode:], 0)


def unfolded(tensors: Array, mode: int) -> Array:
    """Each tensor as a matrix with ``mode`` down, its columns in whichever order is cheapest."""
    others = without(range(1, tensors.ndim), mode)
    others.sort(key=lambda axis: -abs(tensors.strides[axis]))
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
    share = hadamard(lengths(rows) ** (1 / len(loadings)) for rows in loadings)
    return [unit(rows) * share[..., None] for rows in loadings]
