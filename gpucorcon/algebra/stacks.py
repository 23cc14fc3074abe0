"""The two contractions through which the PARAFAC solver sees a batch of tensors.

The solver puts one long mode first, the *lead*, and calls the others the *rest*.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from ..backend.arrays import Array, inner, namespace, transpose
from ..backend.contraction import matmul
from .products import contract_components, khatri_rao

Equations = tuple[Array, Array | None]
"""One mode's normal equations: right-hand sides (batch, rank, length) and, where entries are
missing, a Gram matrix for each index (batch, length, rank, rank)."""


class Stack(Protocol):
    """A batch of tensors, or one tensor that every fit of the batch shares."""

    @property
    def shape(self) -> tuple[int, ...]: ...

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


def lead_mode(shape: Sequence[int]) -> int:
    """The longest mode, or the first if it is at least half as long, which saves a copy."""
    return 0 if 2 * shape[0] >= max(shape) else list(shape).index(max(shape))


@dataclass(frozen=True)
class DenseStack:
    """Tensors in memory, unfolded along the lead. Missing entries are 0 here and in ``observed``."""

    unfolded: Array
    shape: tuple[int, ...]
    squared_norms: Array
    observed: Array | None = None

    @classmethod
    def of(cls, tensors: Array, observed: Array | None = None) -> DenseStack:
        """From a stack whose first mode is the lead."""
        size = (*tensors.shape[:2], -1)
        flat = tensors.reshape(size)
        if len(flat) > 1 or not flat[0].flags.f_contiguous:
            flat = namespace(flat).ascontiguousarray(flat)
        entries = flat if flat.flags.c_contiguous else transpose(flat)
        weights = None if observed is None else observed.reshape(size).astype(flat.dtype)
        return cls(flat, tensors.shape[1:], inner(entries, entries), weights)

    @property
    def complete(self) -> bool:
        return self.observed is None

    def lead_equations(self, rest: Sequence[Array]) -> Equations:
        design = khatri_rao(rest)
        sides = matmul(design, transpose(self.unfolded))
        if self.observed is None:
            return sides, None
        pairs = khatri_rao([_pairs(rows) for rows in rest])
        return sides, _symmetric(matmul(pairs, transpose(self.observed)), sides.shape[1])

    def rest_equations(self, lead: Array) -> Callable[[Sequence[Array], int], Equations]:
        partial = matmul(lead, self.unfolded)
        weights = None if self.observed is None else matmul(_pairs(lead), self.observed)

        def equations(rest: Sequence[Array], mode: int) -> Equations:
            sides = contract_components(partial, rest, mode)
            if weights is None:
                return sides, None
            packed = contract_components(weights, [_pairs(rows) for rows in rest], mode)
            return sides, _symmetric(packed, lead.shape[1])

        return equations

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


def _pairs(rows: Array) -> Array:
    """The product of each pair of rows: the lower triangle of the Gram matrices to be."""
    xp = namespace(rows)
    return xp.concatenate(
        [rows[:, : r + 1] * rows[:, r, None] for r in range(rows.shape[1])], axis=1
    )


def _symmetric(packed: Array, rank: int) -> Array:
    """Unpack (batch, pairs, length) to (batch, length, rank, rank)."""
    xp = namespace(packed)
    index = xp.arange(rank)
    row, column = xp.maximum(index[:, None], index), xp.minimum(index[:, None], index)
    return transpose(packed)[:, :, row * (row + 1) // 2 + column]
