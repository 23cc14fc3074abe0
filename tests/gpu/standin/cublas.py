"""The one cuBLAS routine that is called directly, on raw addresses and in column-major order."""

import ctypes

import numpy as np

from .state import control

CUBLAS_OP_N, CUBLAS_OP_T = 0, 1


def _stack(address, rows, columns, lead, stride, count, operation=CUBLAS_OP_N):
    """The matrices at ``address``, which have ``rows`` and ``columns`` after ``operation``."""
    stored = (columns, rows) if operation == CUBLAS_OP_T else (rows, columns)
    if not max(1, stored[0]) <= lead < 2**31:
        raise RuntimeError("CUBLAS_STATUS_INVALID_VALUE")
    first = np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_double)), (1,))
    stack = np.lib.stride_tricks.as_strided(first, (count, *stored), (8 * stride, 8, 8 * lead))
    return stack.mT if operation == CUBLAS_OP_T else stack


def dgemmStridedBatched(
    handle, transa, transb, m, n, k, alpha, A, lda, strideA, B, ldb, strideB, beta, C, ldc,
    strideC, batchCount,
):  # fmt: skip
    if handle != control.device:
        raise RuntimeError("the cuBLAS handle belongs to another device")
    control.called["dgemmStridedBatched"] += 1
    alpha, beta = (ctypes.c_double.from_address(address).value for address in (alpha, beta))
    a = _stack(A, m, k, lda, strideA, batchCount, transa)
    b = _stack(B, k, n, ldb, strideB, batchCount, transb)
    c = _stack(C, m, n, ldc, strideC, batchCount)
    with np.errstate(all="ignore"):
        c.mT[...] = alpha * (b.mT @ a.mT) + (beta and beta * c.mT)
