"""Launchers for the linear algebra on stacks of matrices."""

from __future__ import annotations

import math

from ..arrays import Array, namespace
from .loading import MAX_WARPS, WARP, Launch, all_float64, prepare, shared_capacity

ROWS = 4
"""The rows that one warp of ``orthonormalize`` keeps in its registers."""

LONGEST_ROW = 512
"""Longer rows overflow the registers, and give cuBLAS products large enough to run at speed."""


def pinv(a: Array, rtol: float) -> Launch | None:
    """Takes matrices with a side of at most 32 that fit in shared memory."""
    xp = namespace(a)
    rows, columns = a.shape[-2:]
    shared = min(rows, columns) * (rows + columns)
    if not all_float64(a) or min(rows, columns) > WARP or shared > shared_capacity(xp):
        return None
    inverses = xp.empty((*a.shape[:-2], columns, rows))
    arguments = (xp.ascontiguousarray(a), inverses, rows, columns, float(rtol))
    blocks = math.prod(a.shape[:-2])
    return prepare(xp, "pinv", arguments, inverses, blocks=blocks, warps=1, shared=shared)


def orthonormalize(rows: Array) -> Launch | None:
    """Takes any number of rows up to their length, which is at most ``LONGEST_ROW``."""
    xp = namespace(rows)
    count, length = rows.shape[-2:]
    if not all_float64(rows) or not count <= length <= LONGEST_ROW:
        return None
    # Modified Gram-Schmidt loses orthogonality with the condition number itself, not its square,
    # so a Gaussian matrix needs the second pass only when it is very nearly square.
    passes = 2 if 1.1 * count + 6 > length else 1
    q = xp.empty(rows.shape)
    return prepare(
        xp,
        "orthonormalize",
        (xp.ascontiguousarray(rows), q, count, length, passes),
        q,
        blocks=math.prod(rows.shape[:-2]),
        warps=min(MAX_WARPS, math.ceil(count / ROWS)),
        ROWS=ROWS,
        CHUNKS=math.ceil(length / WARP),
    )
