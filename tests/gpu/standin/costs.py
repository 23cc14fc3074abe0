"""The costs that CuPy 14 hides behind NumPy's names: loops, copies and temporaries."""

import math

import numpy as np

from .state import control

# Results whose size the host must read from the device, and downloads.
_WAITING = {
    *("nonzero", "flatnonzero", "argwhere", "unique", "compress", "bincount"),
    *("item", "tolist", "tobytes"),
}
_PRODUCTS = {"matmul", "dot", "vdot", "inner"}
_BATCHED_SOLVE, _BATCHED_SVD = 256, 32


def charge(name, operands):
    """Count one call of the function ``name`` that computes on these host arrays."""
    shape = getattr(operands[0], "shape", ()) if operands else ()
    control.called[name] += math.prod(shape[:-2]) if _loops(name, shape) else 1
    control.waits += name in _WAITING or (name == "where" and len(operands) == 1)
    if name in _PRODUCTS:
        _product(*operands[:2])
    elif name in ("eigh", "eigvalsh") and len(shape) > 2 and math.prod(shape[:-2]) == 1:
        control.jacobi_side = max(control.jacobi_side, shape[-1])


def _loops(name, shape):
    """Whether CuPy goes through a stack of this shape one matrix at a time."""
    if name == "solve":
        return shape[-1] > _BATCHED_SOLVE
    return name == "qr" or (name in ("svd", "pinv") and max(shape[-2:]) > _BATCHED_SVD)


def _product(a, b):
    if max(a.ndim, b.ndim) <= 2 and a.size == b.size == a.shape[-1] == b.shape[0]:
        control.allocate(a.nbytes)  # a single inner product is (a * b).sum()
        return
    for operand in (a, b):
        as_it_lies = operand.flags.f_contiguous and max(a.ndim, b.ndim) <= 2
        if not (operand.flags.c_contiguous or as_it_lies):
            control.allocate(operand.nbytes)
            control.copied += operand.nbytes


def upload(host, blocking):
    """Count ``cupy.asarray`` of a host array, which goes through a buffer of pinned memory."""
    control.called["upload"] += 1
    control.waits += blocking
    control.pinned = max(control.pinned, 2 ** math.ceil(np.log2(max(host.nbytes, 1))))
