"""The two contractions through which the PARAFAC solver sees a batch of tensors.

The solver puts one long mode first, the *lead*, and calls the others the *rest*.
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
from .loadings import contract_components, khatri_rao

Equations = tuple[Array, Array | None]
"""One mode's normal equations: right-hand sides (batch, rank, length) and, where entries are
missing, a Gram matrix for each index (batch, rank, rank, length)."""


class Stack(Protocol):
    """A batch of tensors, or one tensor that every fit of the batch shares."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Lead first."""

    @property
    def order(self) -> tuple[int, ...]:
        """Which of the tensors' own modes each of those is."""

    @property
    def squared_norms(self) -> Array: ...

    @property
    def complete(self) -> bool: ...

    def lead_equations(self, rest: Sequence[Array]) -> Equations:
        """The lead mode's normal equations, given the other loadings."""

    def rest_equations(self, lead: Array) -> Callable[[Sequence[Array], int], Equations]:
        """Fix the lead loadings; the result gives the normal equations of ``rest[n]``."""

    def take(self, items: Array) -> Stack:
        """The stack for some of the fits."""


def lead_first(shape: Sequence[int], fixed: Sequence[bool] = ()) -> list[int]:
    """The modes, led by the longest, or by the first if it is half as long, which saves a copy.

    A ``fixed`` mode never leads, because the lead is always solved for.
    """
    free = [0 if fixed and fixed[n] else length for n, length in enumerate(shape)]
    lead = 0 if 2 * free[0] >= max(free) else free.index(max(free))
    return [lead, *(n for n in range(len(shape)) if n != lead)]


@dataclass(frozen=True)
class DenseStack:
    """Tensors in memory, unfolded along the lead. Missing entries are 0 here and in ``observed``.

    Where slices of the lead share a few patterns of gaps, as with scatter, ``observed`` has a row
    for each pattern, and ``members`` (patterns, slices) is 1 where a slice has that pattern.
    """

    unfolded: Array
    shape: tuple[int, ...]
    squared_norms: Array
    observed: Array | None = None
    members: Array | None = None
    order: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, tensors: Array, observed: Array | None = None, fixed: Sequence[bool] = ()
    ) -> DenseStack:
        """Put the lead first, and the other modes as they lie in memory."""
        lead = lead_first(tensors.shape[1:], fixed)[0]
        order = (lead, *(n for n in slowest_first(tensors.strides[1:]) if n != lead))
        axes = (0, *(n + 1 for n in order))
        tensors = tensors.transpose(axes)
        size = (*tensors.shape[:2], -1)
        flat = tensors.reshape(size)
        if len(flat) > 1 or not flat[0].flags.f_contiguous:
            flat = namespace(flat).ascontiguousarray(flat)
        entries = flat if flat.flags.c_contiguous else transpose(flat)
        members = None
        if observed is not None:
            observed, members = _patterns(observed.transpose(axes).reshape(size))
        return cls(flat, tensors.shape[1:], inner(entries, entries), observed, members, order)

    @property
    def complete(self) -> bool:
        return self.observed is None

    def lead_equations(self, rest: Sequence[Array]) -> Equations:
        design = khatri_rao(rest)
        sides = matmul(design, transpose(self.unfolded))
        if self.observed is None:
            return sides, None
        pairs = khatri_rao([_pairs(rows) for rows in rest])
        packed = matmul(pairs, transpose(self.observed))
        if self.members is not None and self.members.shape[1] > 1:
            packed = matmul(packed, self.members)
        return sides, _symmetric(packed, sides.shape[1])

    def rest_equations(self, lead: Array) -> Callable[[Sequence[Array], int], Equations]:
        partial, weights = matmul(lead, self.unfolded), None
        if self.observed is not None:
            pairs = _pairs(lead)
            pairs = pairs if self.members is None else matmul(pairs, transpose(self.members))
            weights = pairs * self.observed if pairs.shape[2] == 1 else matmul(pairs, self.observed)

        def equations(rest: Sequence[Array], mode: int) -> Equations:
            sides = contract_components(partial, rest, mode)
            if weights is None:
                return sides, None
            packed = contract_components(weights, [_pairs(rows) for rows in rest], mode)
            return sides, _symmetric(packed, lead.shape[1])

        return equations

    def on(self, xp: ModuleType) -> DenseStack:
        observed = None if self.observed is None else move(self.observed, xp)
        unfolded, norms = move(self.unfolded, xp), move(self.squared_norms, xp)
        return replace(self, unfolded=unfolded, squared_norms=norms, observed=observed)

    def take(self, items: Array) -> DenseStack:
        if len(self.unfolded) == 1:
            return self
        observed = None if self.observed is None else self.observed[items]
        return replace(
            self,
            unfolded=self.unfolded[items],
            squared_norms=self.squared_norms[items],
            observed=observed,
        )


def _patterns(observed: Array) -> tuple[Array, Array | None]:
    """The fields ``observed`` and ``members`` of a :class:`DenseStack`."""
    xp, seen = namespace(observed), dict[bytes, int]()
    slices = np.packbits(to_host(observed), axis=-1).swapaxes(0, 1)
    kinds = np.array([seen.setdefault(bits.tobytes(), len(seen)) for bits in slices])
    if len(seen) > max(1, min(observed.shape[1:]) // 4):
        return observed.astype(float), None
    firsts, members = np.unique(kinds, return_index=True)[1], np.eye(len(seen))[None, :, kinds]
    return observed.take(move(firsts, xp), axis=1).astype(float), move(members, xp)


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
