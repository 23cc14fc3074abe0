"""Launchers for fitting, scoring and comparing three-way PARAFAC models, one block to a model."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence

from ..arrays import Array, namespace
from .loading import MAX_WARPS, Launch, all_float64, prepare, shared_capacity

LARGEST_TENSOR = 2**20
"""Entries beyond which one block's pass over a tensor costs more than the launches it saves."""

HIGHEST_FIT_RANK = 8
HIGHEST_SCORE_RANK = 16
"""A thread's registers hold a triangle of a Gram matrix in a fit, and a column in a score."""

_SMALL_TENSOR = 2**12  # entries up to which a few warps do, so that more blocks run at once


def fit_memory(shape: Sequence[int], rank: int) -> int:
    """The float64 values of shared memory that one fit needs; endless if the kernel cannot."""
    if len(shape) != 3 or rank > HIGHEST_FIT_RANK or math.prod(shape) > LARGEST_TENSOR:
        return sys.maxsize
    i, j, k = shape
    unknowns = 2 * rank * (rank - 1)
    system = unknowns * (unknowns + 2)
    return rank * (i + j * k + 3 * (j + k) + 2) + system + 12 * rank**2 + MAX_WARPS


def gauss_newton_fits(
    tensors: Array,
    squared_norms: Array,
    start: Sequence[Array],
    tol: float,
    max_iter: int,
    race: bool = False,
) -> Launch | None:
    """Takes fits whose working set fits in shared memory; the tensor joins it if there is room.

    Blocks do not see each other, so a ``race`` gives up no fit.
    """
    xp = namespace(tensors)
    count, rank = start[0].shape[:2]
    if not _suitable(tensors, start, first_mode=1):
        return None
    if not all_float64(squared_norms) or squared_norms.shape not in ((1,), (count,)):
        return None
    i, j, k = tensors.shape[1:]
    shared = fit_memory((i, j, k), rank)
    if shared > shared_capacity(xp):
        return None
    staged = shared + i * j * k <= shared_capacity(xp)
    solved, rest, loss = xp.empty((count, rank, i)), _end_to_end(start), xp.empty(count)
    converged, iterations = xp.empty(count, dtype=bool), xp.empty(count, dtype="int64")
    inputs = (*_items(tensors), *_items(squared_norms))
    results = (solved, rest, loss, converged, iterations)
    return prepare(
        xp,
        "gauss_newton_fits",
        (*inputs, *results, i, j, k, staged, float(tol), min(max_iter, 2**31 - 1)),
        ([solved, rest[..., :j], rest[..., j:]], loss, converged, iterations),
        blocks=count,
        warps=2 if i * j * k <= _SMALL_TENSOR and rank <= 4 else MAX_WARPS,
        shared=shared + staged * i * j * k,
        RANK=rank,
    )


def scores(
    tensors: Array, loadings: Sequence[Array], projected: Sequence[bool], denominator: str
) -> Launch | None:
    """Takes models that fit in shared memory with their tensor contracted in its first mode."""
    xp = namespace(tensors)
    count, rank = loadings[0].shape[:2]
    if not _suitable(tensors, loadings, first_mode=0) or len(projected) != 3:
        return None
    i, j, k = tensors.shape[1:]
    shared = rank * (3 * (i + j + k) + j * k + 3) + rank**2 * (k + 6) + MAX_WARPS
    if rank > HIGHEST_SCORE_RANK or shared > shared_capacity(xp):
        return None
    results = xp.empty(count)
    mask = sum(1 << n for n, short in enumerate(projected) if short)
    return prepare(
        xp,
        "scores",
        (*_items(tensors), _end_to_end(loadings), results, i, j, k, mask, denominator == "core"),
        results,
        blocks=count,
        warps=3 if i * j * k <= _SMALL_TENSOR else MAX_WARPS,
        shared=shared,
        RANK=rank,
    )


def congruence(first: Sequence[Array], second: Sequence[Array]) -> Launch | None:
    """Takes two stacks of three-way models that have one shape."""
    xp, shapes = namespace(first[0]), [rows.shape for rows in first]
    if len(first) != 3 or shapes != [rows.shape for rows in second]:
        return None
    if len({shape[:-1] for shape in shapes}) > 1 or first[0].ndim != 3:
        return None
    (count, rank), lengths = shapes[0][:2], [shape[2] for shape in shapes]
    if not all_float64(*first, *second) or rank**2 * sum(lengths) > LARGEST_TENSOR:
        return None
    joined, results = _end_to_end(first), xp.empty((count, rank, rank))
    arguments = (joined, joined if second is first else _end_to_end(second), results, rank)
    warps = min(MAX_WARPS, rank**2)
    return prepare(xp, "congruence", (*arguments, *lengths), results, blocks=count, warps=warps)


def _suitable(tensors: Array, loadings: Sequence[Array], first_mode: int) -> bool:
    """Whether these are loadings from ``first_mode`` on, of one three-way tensor each or in all."""
    count, rank = loadings[0].shape[:2]
    shapes = [(count, rank, length) for length in tensors.shape[1 + first_mode :]]
    return (
        tensors.ndim == 4
        and len(tensors) in (1, count)
        and math.prod(tensors.shape[1:]) <= LARGEST_TENSOR
        and [rows.shape for rows in loadings] == shapes
        and all_float64(tensors, *loadings)
    )


def _items(stack: Array) -> tuple[Array, int]:
    """A stack in C order and the entries from one item to the next: 0 if all blocks share one."""
    stride = stack.size // len(stack) if len(stack) > 1 else 0
    return namespace(stack).ascontiguousarray(stack), stride


def _end_to_end(loadings: Sequence[Array]) -> Array:
    """A new array in C order with the modes' loadings side by side."""
    xp = namespace(loadings[0])
    return xp.ascontiguousarray(xp.concatenate(list(loadings), axis=-1))
