"""Unfolding, folding and the mode product."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from . import options
from .algebra.loadings import without
from .backend.arrays import Array, namespace
from .backend.choice import BackendName
from .backend.contraction import contract_mode
from .backend.devices import on_input_device
from .data.tensors import Input
from .errors import InputError


def _as_is(x: Any) -> Array:
    given = Input.of(x, least_modes=1)
    xp, dtype = namespace(given.data), given.data.dtype
    if type(given.data) is xp.ndarray or dtype.kind == "f":
        return given.array(xp, dtype)
    values = given.array(xp)  # whole numbers stay so, unless some turn out to be masked
    return values if xp.isnan(values).any() else values.astype(dtype)


@on_input_device
def unfold(x: Any, mode: options.Mode) -> Array:
    """Lay a tensor out as a matrix whose columns are the fibres of one mode.

    Parameters
    ----------
    x
        The tensor.
    mode
        The mode that runs down the columns.

    Returns
    -------
    array
        The matrix. From one column to the next, the earlier modes vary fastest.

    Examples
    --------
    >>> unfold(np.arange(1, 13).reshape((2, 2, 3), order="F"), 0)
    array([[ 1,  3,  5,  7,  9, 11],
           [ 2,  4,  6,  8, 10, 12]])
    """
    x, mode = _as_is(x), options.mode(mode, Input.of(x, least_modes=1).axes)
    return x.transpose(mode, *without(range(x.ndim), mode)[::-1]).reshape(x.shape[mode], -1)


@on_input_device
def fold(matrix: Any, mode: int, shape: Sequence[int]) -> Array:
    """Undo :func:`unfold`.

    Parameters
    ----------
    matrix
        The unfolding.
    mode
        The mode that runs down its columns.
    shape
        The shape of the tensor.

    Returns
    -------
    array
        The tensor.

    Examples
    --------
    >>> fold(np.ones((3, 8)), 1, (2, 3, 4)).shape
    (2, 3, 4)
    """
    matrix, mode = _as_is(matrix), options.mode(mode, len(shape))
    expected = (shape[mode], math.prod(without(shape, mode)))
    if matrix.shape != expected:
        raise InputError(
            f"folding mode {mode} into {tuple(shape)} takes a matrix of shape {expected}, not"
            f" {matrix.shape}"
        )
    order = [mode, *without(range(len(shape)), mode)[::-1]]
    return matrix.reshape([shape[n] for n in order]).transpose(np.argsort(order).tolist())


@on_input_device
def mode_product(
    x: Any, matrix: Any, mode: options.Mode, *, backend: BackendName = "auto"
) -> Array:
    """Multiply every fibre of one mode by a matrix.

    Parameters
    ----------
    x
        The tensor.
    matrix
        Of shape (new length, old length).
    mode
        The mode to multiply.
    backend
        Where to compute.

    Returns
    -------
    array
        The product. It is float32 if both operands are, and float64 otherwise.

    Examples
    --------
    >>> x = np.arange(1, 13).reshape((2, 2, 3), order="F")
    >>> mode_product(x, [[1, 3], [2, 4]], 0)[:, :, 0]
    array([[ 7., 15.],
           [10., 22.]])
    """
    given = Input.of(x, least_modes=1)
    tensor, factor = operands(given, Input.of(matrix, least_modes=2), backend)
    return multiply(tensor[None], factor[None], options.mode(mode, given.axes))[0]


def operands(first: Input, second: Input, backend: str) -> tuple[Array, Array]:
    """Both on one backend. One product never repays a transfer, so ``auto`` makes none."""
    xp: ModuleType = (first if namespace(first.data) is not np else second).backend(backend, 0)
    dtype = np.float32 if first.data.dtype == second.data.dtype == np.float32 else np.float64
    return first.array(xp, dtype), second.array(xp, dtype)


def multiply(tensors: Array, matrices: Array, mode: int) -> Array:
    """The checked mode product of two stacks."""
    mode = options.mode(mode, tensors.ndim - 1)
    if matrices.ndim != 3 or matrices.shape[2] != tensors.shape[mode + 1]:
        raise InputError(
            f"mode {mode} has length {tensors.shape[mode + 1]}, so the matrix needs that many"
            f" columns, but its shape is {matrices.shape[1:]}: transpose it or check the mode"
        )
    return contract_mode(tensors, matrices, mode)
