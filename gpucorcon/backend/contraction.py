"""Batched tensor-times-matrices contractions: planned by opt_einsum, run as ``matmul``.

``einsum`` itself would skip BLAS on NumPy whenever a step has a batch index.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .arrays import Array, namespace, slowest_first, transpose
from .fusion import fusable
from .resources import repacks_small_products

_WIDE = 8  # trailing entries from which a middle mode is multiplied in place, without a copy
# Where BLAS repacks the matrices of a product, that takes longer than reading one matrix once for
# each of the other's few rows, if it has enough entries to matter and stays in the cache.
_FEW_ROWS, _CACHED = 5, (2**11, 2**16)


@dataclass(frozen=True)
class Plan:
    """The order in which to contract the modes, and what one item of the batch costs."""

    order: tuple[int, ...]
    operations: int
    largest: int
    """Entries of the largest intermediate or result."""


@functools.lru_cache(maxsize=4096)
def plan(shape: tuple[int, ...], rows: tuple[int | None, ...]) -> Plan:
    """Plan shrinking each mode of ``shape`` to ``rows``; ``None`` leaves a mode alone."""
    modes = [n for n, size in enumerate(rows) if size is not None]
    order = modes
    if len(modes) > 1:
        import opt_einsum

        old = [opt_einsum.get_symbol(n) for n in range(len(shape))]
        new = [opt_einsum.get_symbol(len(shape) + n) for n in range(len(shape))]
        terms = ",".join(["".join(old), *(new[n] + old[n] for n in modes)])
        result = "".join(new[n] if n in modes else old[n] for n in range(len(shape)))
        shapes = [shape, *((rows[n], shape[n]) for n in modes)]
        path, _ = opt_einsum.contract_path(f"{terms}->{result}", *shapes, shapes=True)
        operands: list[list[int]] = [[], *([n] for n in modes)]
        for step in path:  # opt_einsum appends each result, so earlier work comes first here
            operands.append([n for i in sorted(step, reverse=True) for n in operands.pop(i)])
        order = operands[0]
    size, operations, largest = math.prod(shape), 0, 0
    for n in order:
        size = size // shape[n] * (rows[n] or 0)
        operations += 2 * size * shape[n]
        largest = max(largest, size)
    return Plan(tuple(order), operations, largest)


def matmul(stack: Array, other: Array) -> Array:
    """``stack @ other``, as one large product where ``other`` is a stack of one."""
    if len(other) == 1 < len(stack):
        flat = stack.reshape(-1, stack.shape[-1]) @ other[0]
        return flat.reshape(*stack.shape[:-1], -1)
    return product(stack, other)


def product(a: Array, b: Array) -> Array:
    """``a @ b``. For stacks, CuPy's own copies every operand that is not in C order."""
    if isinstance(a, np.ndarray):
        few = a.shape[-2] <= _FEW_ROWS and _CACHED[0] <= b.shape[-2] * b.shape[-1] <= _CACHED[1]
        if few and repacks_small_products():
            return (a[..., None, :] @ b[..., None, :, :])[..., 0, :]
        return a @ b
    if a.shape[:-2] == b.shape[:-2] == (1,):
        return (a[0] @ b[0])[None]
    return stacked_product(a, b)


@fusable
def stacked_product(a: Array, b: Array) -> Array:
    """``a @ b``, under a name that a launcher can take over."""
    return a @ b


class _Step(NamedTuple):
    """One product: with the entries before, along and after a mode, and the shape it leaves."""

    mode: int
    in_place: bool
    sides: tuple[int, int, int]
    result: tuple[int, ...]


@functools.lru_cache(maxsize=4096)
def _schedule(
    shape: tuple[int, ...], strides: tuple[int, ...], matrices: tuple[tuple[int, ...] | None, ...]
) -> tuple[list[int], list[_Step], list[int]]:
    """The axes from slowest to fastest in memory, the products, and the axes back to order."""
    batch, sides = shape[0], list(shape[1:])
    modes = slowest_first(strides[1:])
    first, steps = [0, *(n + 1 for n in modes)], []
    for mode in plan(shape[1:], tuple(m and m[1] for m in matrices)).order:
        count, sides[mode], length = matrices[mode] or ()
        at = modes.index(mode)
        pre, post = (math.prod(sides[n] for n in part) for part in (modes[:at], modes[at + 1 :]))
        in_place = pre > 1 and post >= _WIDE and batch >= count
        modes, batch = modes if in_place else modes[at:] + modes[:at], max(batch, count)
        steps.append(
            _Step(mode, in_place, (pre, length, post), (batch, *(sides[n] for n in modes)))
        )
    return first, steps, [0, *(modes.index(n) + 1 for n in range(len(modes)))]


def contract(tensors: Array, matrices: Sequence[Array | None]) -> Array:
    """Multiply mode n of each tensor by ``matrices[n]``, a stack of shape (batch, new, old).

    Any operand may be a stack of one, which the whole batch shares. The result may be a
    transposed view: modes are left wherever in memory saves a copy.
    """
    shapes = tuple([None if m is None else m.shape for m in matrices])
    first, steps, last = _schedule(tensors.shape, tensors.strides, shapes)
    x = tensors.transpose(first)
    for mode, in_place, (pre, length, post), result in steps:
        matrix: Array = matrices[mode]
        if in_place:
            x = matrix[:, None] @ x.reshape(len(x), pre, length, post)
        else:
            unfolded = transpose(x.reshape(len(x), pre, length * post))
            if pre > 1 and post > 1:
                unfolded = namespace(x).ascontiguousarray(unfolded)
            x = matmul(matrix, unfolded.reshape(len(x), length, post * pre))
        x = x.reshape(result)
    return x.transpose(last)


def contract_mode(tensors: Array, matrices: Array, mode: int) -> Array:
    """:func:`contract` in one mode alone."""
    return contract(tensors, [matrices if n == mode else None for n in range(tensors.ndim - 1)])
