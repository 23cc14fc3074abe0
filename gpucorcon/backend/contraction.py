"""Batched tensor-times-matrices contractions: planned by opt_einsum, run as ``matmul``.

``einsum`` itself would skip BLAS on NumPy whenever a step has a batch index.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from .arrays import Array, namespace, transpose

_WIDE = 16  # trailing entries from which a middle mode is multiplied in place, without a copy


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
    return stack @ other


def contract(tensors: Array, matrices: Sequence[Array | None]) -> Array:
    """Multiply mode n of each tensor by ``matrices[n]``, a stack of shape (batch, new, old).

    Any operand may be a stack of one, which the whole batch shares. The result may be a
    transposed view: modes are left wherever in memory saves a copy.
    """
    rows = tuple(None if m is None else m.shape[1] for m in matrices)
    # `modes` lists the modes from slowest to fastest in memory.
    modes = sorted(range(len(rows)), key=lambda n: -abs(tensors.strides[n + 1]))
    x = tensors.transpose(0, *(n + 1 for n in modes))
    for mode in plan(tensors.shape[1:], rows).order:
        matrix: Array = matrices[mode]
        at = modes.index(mode)
        before, length, after = x.shape[1 : at + 1], x.shape[at + 1], x.shape[at + 2 :]
        pre, post, new = math.prod(before), math.prod(after), matrix.shape[1]
        if pre > 1 and post >= _WIDE and len(x) >= len(matrix):
            x = matrix[:, None] @ x.reshape(len(x), pre, length, post)
            x = x.reshape(len(x), *before, new, *after)
            continue
        unfolded = transpose(x.reshape(len(x), pre, length * post))
        if pre > 1 and post > 1:
            unfolded = namespace(x).ascontiguousarray(unfolded)
        x = matmul(matrix, unfolded.reshape(len(x), length, post * pre))
        x = x.reshape(len(x), new, *after, *before)
        modes = modes[at:] + modes[:at]
    return x.transpose(0, *(modes.index(n) + 1 for n in range(len(modes))))
