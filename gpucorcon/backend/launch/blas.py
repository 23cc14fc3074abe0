"""The product of two stacks through cuBLAS itself, which reads a transposed operand in place."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..arrays import Array, namespace
from .loading import Launch, all_float64

_ONE, _ZERO = np.ones(1), np.zeros(1)


class _Layout(NamedTuple):
    """How a stack lies in memory, in entries."""

    transposed: bool
    lead: int
    stride: int


def stacked_product(a: Array, b: Array) -> Launch | None:
    """Takes stacks that CuPy would copy, whose matrices have contiguous rows or columns."""
    if not (a.ndim == b.ndim == 3 and all_float64(a, b)) or a.shape[2] != b.shape[1]:
        return None
    xp, count, left, right = namespace(a), max(len(a), len(b)), _layout(a), _layout(b)
    if not (left and right) or (a.flags.c_contiguous and b.flags.c_contiguous):
        return None
    if {len(a), len(b)} - {1, count} or max(*a.shape, *b.shape, left.lead, right.lead) >= 2**31:
        return None
    (rows, inner), columns = a.shape[1:], b.shape[2]

    def start() -> Array:
        cublas, c = xp.cuda.cublas, xp.empty((count, rows, columns))
        operations = (cublas.CUBLAS_OP_N, cublas.CUBLAS_OP_T)
        # cuBLAS sees the transpose of every row-major matrix, so it is asked for c^T = b^T a^T.
        cublas.dgemmStridedBatched(
            xp.cuda.get_cublas_handle(),
            *(operations[right.transposed], operations[left.transposed]),
            *(columns, rows, inner, _ONE.ctypes.data),
            *(b.data.ptr, right.lead, right.stride),
            *(a.data.ptr, left.lead, left.stride),
            *(_ZERO.ctypes.data, c.data.ptr, columns, rows * columns, count),
        )
        return c

    return Launch({}, start)


def _layout(stack: Array) -> _Layout | None:
    count, rows, columns = stack.shape
    stride, down, across = (step // 8 for step in stack.strides)
    stride = stride if count > 1 else 0
    if stride >= 0 and across == 1 and down >= columns:
        return _Layout(False, down, stride)
    if stride >= 0 and down == 1 and across >= rows:
        return _Layout(True, across, stride)
    return None
