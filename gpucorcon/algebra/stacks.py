"""The two contractions through which the PARAFAC solver sees a batch of tensors.

The solver puts one long mode first, and solves it at every step: the *solved* mode. The others
are the *rest*.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Protocol

import numpy as np

from ..backend.arrays import Array, inner, move, namespace, slowest_first, to_host, transpose
from ..backend.contraction import matmul
from .loadings import contract_components, khatri_rao, reconstruct

NEARLY_EXACT = 1e-8
"""The share of the data's sum of squares below which a difference of norms keeps too few digits of
a loss, so that it is summed from the residuals."""

_RESIDUALS = 2**18  # that are held at a time, unless one tensor has more

Equations = tuple[Array, Array | None]
"""One mode's normal equations: right-hand sides (batch, rank, length) and, where entries have
weights, a Gram matrix for each index (batch, rank, rank, length)."""


class Stack(Protocol):
    """A batch of tensors, or one tensor that every fit of the batch shares."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The solved mode first."""

    @property
    def order(self) -> tuple[int, ...]:
        """Which of the tensors' own modes each of those is."""

    @property
    def squared_norms(self) -> Array: ...

    @property
    def complete(self) -> bool: ...

    def solved_equations(self, rest: Sequence[Array]) -> Equations:
        """The solved mode's normal equations, given the other loadings."""

    def rest_equations(self, solved: Array) -> Callable[[Sequence[Array], int], Equations]:
        """Fix the solved loadings; the result gives the normal equations of ``rest[n]``."""

    def losses(self, loadings: Sequence[Array]) -> Array:
        """Each fit's sum of squared residuals, from the residuals themselves."""

    def take(self, items: Array) -> Stack:
        """The stack for some of the fits."""


def solved_first(shape: Sequence[int], avoid: Sequence[bool] = ()) -> list[int]:
    """The modes, led by the longest, or by the first if it is half as long, which saves a copy.

    A mode to ``avoid`` is never first.
    """
    free = [0 if avoid and avoid[n] else length for n, length in enumerate(shape)]
    solved = 0 if 2 * free[0] >= max(free) else free.index(max(free))
    return [solved, *(n for n in range(len(shape)) if n != solved)]


@dataclass(frozen=True)
class DenseStack:
    """Tensors in memory, unfolded along the solved mode, with each entry times any weight.

    Where slices of the solved mode share a few patterns of weights, as with scatter, ``weights``
    has a row for each pattern, and ``members`` (patterns, slices) is 1 where a slice has it.
    """

    unfolded: Array
    shape: tuple[int, ...]
    squared_norms: Array
    weights: Array | None = None
    members: Array | None = None
    order: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, tensors: Array, weights: Array | None = None, avoid: Sequence[bool] = ()
    ) -> DenseStack:
        """Put the solved mode first, and the other modes as they lie in memory."""
        solved = solved_first(tensors.shape[1:], avoid)[0]
        order = (solved, *(n for n in slowest_first(tensors.strides[1:]) if n != solved))
        axes = (0, *(n + 1 for n in order))
        tensors = tensors.transpose(axes)
        size = (*tensors.shape[:2], -1)
        flat = tensors.reshape(size)
        if len(flat) > 1 or not flat[0].flags.f_contiguous:
            flat = namespace(flat).ascontiguousarray(flat)
        entries = flat if flat.flags.c_contiguous else transpose(flat)
        if weights is None:
            return cls(flat, tensors.shape[1:], inner(entries, entries), order=order)
        weights = weights.transpose(axes).reshape(size)
        weighted = flat if weights.dtype == bool else flat * weights
        return cls(weighted, tensors.shape[1:], inner(flat, weighted), *_patterns(weights), order)

    @property
    def complete(self) -> bool:
        return self.weights is None

    def solved_equations(self, rest: Sequence[Array]) -> Equations:
        design = khatri_rao(rest)
        sides = matmul(design, transpose(self.unfolded))
        if self.weights is None:
            return sides, None
        pairs = khatri_rao([_pairs(rows) for rows in rest])
        packed = matmul(pairs, transpose(self.weights))
        if self.members is not None and self.members.shape[1] > 1:
            packed = matmul(packed, self.members)
        return sides, _symmetric(packed, sides.shape[1])

    def rest_equations(self, solved: Array) -> Callable[[Sequence[Array], int], Equations]:
        partial, weighted = matmul(solved, self.unfolded), None
        if self.weights is not None:
            pairs = _pairs(solved)
            pairs = pairs if self.members is None else matmul(pairs, transpose(self.members))
            weighted = pairs * self.weights if pairs.shape[2] == 1 else matmul(pairs, self.weights)

        def equations(rest: Sequence[Array], mode: int) -> Equations:
            sides = contract_components(partial, rest, mode)
            if weighted is None:
                return sides, None
            packed = contract_components(weighted, [_pairs(rows) for rows in rest], mode)
            return sides, _symmetric(packed, solved.shape[1])

        return equations

    def losses(self, loadings: Sequence[Array]) -> Array:
        xp, weights, values = namespace(self.unfolded), self.weights, self.unfolded
        if weights is not None:
            weights = weights if self.members is None else transpose(self.members) @ weights
            values = values / xp.where(weights > 0, weights, 1.0)
        step, found = max(1, _RESIDUALS // values[0].size), []
        for some in (slice(at, at + step) for at in range(0, len(loadings[0]), step)):
            own = some if len(values) > 1 else slice(None)
            errors = reconstruct([rows[some] for rows in loadings]).reshape(-1, *values.shape[1:])
            errors -= values[own]
            found.append(inner(errors, errors if weights is None else errors * weights[own]))
        return xp.concatenate(found)

    def on(self, xp: ModuleType) -> DenseStack:
        weights = None if self.weights is None else move(self.weights, xp)
        unfolded, norms = move(self.unfolded, xp), move(self.squared_norms, xp)
        return replace(self, unfolded=unfolded, squared_norms=norms, weights=weights)

    def take(self, items: Array) -> DenseStack:
        if len(self.unfolded) == 1:
            return self
        weights = None if self.weights is None else self.weights[items]
        return replace(
            self,
            unfolded=self.unfolded[items],
            squared_norms=self.squared_norms[items],
            weights=weights,
        )


def _patterns(weights: Array) -> tuple[Array, Array | None]:
    """The fields ``weights`` and ``members`` of a :class:`DenseStack`."""
    xp, seen, slices = namespace(weights), dict[bytes, int](), to_host(weights).swapaxes(0, 1)
    slices = np.packbits(slices, axis=-1) if slices.dtype == bool else slices
    kinds = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in slices])
    if len(seen) > max(1, min(weights.shape[1:]) // 4):
        return weights.astype(float, copy=False), None
    firsts, members = np.unique(kinds, return_index=True)[1], np.eye(len(seen))[None, :, kinds]
    return weights.take(move(firsts, xp), axis=1).astype(float), move(members, xp)


def _pairs(rows: Array) -> Array:
    """The product of each pair of rows: the upper triangle of the Gram matrices to be."""
    first, second, _ = _triangle(namespace(rows), rows.__dlpack_device__(), rows.shape[1])
    return rows.take(first, axis=1) * rows.take(second, axis=1)


def _symmetric(packed: Array, rank: int) -> Array:
    """Unpack (batch, pairs, length) to (batch, rank, rank, length)."""
    return packed.take(_triangle(namespace(packed), packed.__dlpack_device__(), rank)[2], axis=1)


@functools.cache
def _triangle(xp: ModuleType, device: tuple[int, int], rank: int) -> tuple[Array, Array, Array]:
    """The row and column of each pair, and the pair at each row and column, on ``device``."""
    first, second = np.triu_indices(rank)
    pair = np.empty((rank, rank), dtype=np.intp)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    return xp.asarray(first), xp.asarray(second), xp.asarray(pair)
