"""Which array library an array belongs to, and the only moves between host and device."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy or CuPy array."""

_DLPACK_GPU = (2, 13)  # kDLCUDA, kDLCUDAManaged
_PINNED_BYTES = 2**24  # up to which an upload may pin its buffer, and so need no wait
_TEMPORARY_ENTRIES = 2**24  # of a product that a GPU sums


def namespace(array: Any) -> ModuleType:
    """``cupy`` for a CuPy array, otherwise ``numpy``."""
    if type(array) is np.ndarray:
        return np
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else np


def on_gpu(x: Any) -> bool:
    """Whether ``x`` is a CuPy array or another library's tensor in GPU memory."""
    if isinstance(x, np.ndarray):
        return False
    return hasattr(x, "__dlpack_device__") and x.__dlpack_device__()[0] in _DLPACK_GPU


def to_host(array: Any) -> np.ndarray:
    """``array`` as a NumPy array."""
    if on_gpu(array):
        import cupy

        return cupy.asnumpy(move(array, cupy))
    return np.asarray(array)


def move(array: Any, xp: ModuleType, dtype: Any = None) -> Array:
    """``array`` in the namespace ``xp``; not copied if it is already there with that type."""
    if xp is np:
        return np.asarray(to_host(array), dtype=dtype)
    if on_gpu(array) and namespace(array) is np:
        array = xp.from_dlpack(array)
    elif isinstance(array, np.ndarray) and array.nbytes > _PINNED_BYTES:
        # cupy.asarray would pin the next power of two of host memory, and never give it back.
        native = np.dtype(dtype or array.dtype).newbyteorder("=")
        order = "F" if array.flags.fnc else "C"
        sent = xp.empty(array.shape, native, order)
        sent.set(np.asarray(array, native))
        return sent
    return xp.asarray(array, dtype=dtype)


def transpose(stack: Array) -> Array:
    """Each matrix of a stack transposed, as a view."""
    return stack.swapaxes(-1, -2)


def side_by_side(stacks: Sequence[Array]) -> Array:
    """Stacks joined along a new second axis, at a third of the cost of ``numpy.stack``."""
    return namespace(stacks[0]).concatenate([stack[:, None] for stack in stacks], axis=1)


def slowest_first(strides: Sequence[int]) -> list[int]:
    """The axes of an array with these strides, from slowest to fastest in memory."""
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def dot(a: Array, b: Array) -> Array:
    """Inner products along the last axis, without a large temporary."""
    if isinstance(a, np.ndarray):
        return np.vecdot(a, b)
    if max(a.size, b.size) <= _TEMPORARY_ENTRIES or a.shape[-1] == 1:
        return (a * b).sum(axis=-1)  # which is also how CuPy multiplies two vectors
    if len(a) == len(b) > 1 < a.ndim == b.ndim:
        half = len(a) // 2
        return namespace(a).concatenate([dot(a[:half], b[:half]), dot(a[half:], b[half:])])
    half = a.shape[-1] // 2
    return dot(a[..., :half], b[..., :half]) + dot(a[..., half:], b[..., half:])


def inner(a: Array, b: Array) -> Array:
    """The inner product of each pair of items of two stacks."""
    return dot(a.reshape(len(a), -1), b.reshape(len(b), -1))


def squared_norm(x: Array) -> float:
    """The sum of squares of a whole array, without a temporary of its size."""
    flat = x.T.reshape(-1) if x.flags.f_contiguous else x.reshape(-1)
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        return float(dot(flat, flat))


def per_item(values: Array, like: Array) -> Array:
    """One value for each item of the stack ``like``, shaped to broadcast against it."""
    return values.reshape(-1, *(1,) * (like.ndim - 1))
