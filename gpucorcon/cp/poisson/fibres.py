"""The stored counts, grouped by fibre: the entries that differ only in their index in one mode.

The other modes' loadings are multiplied once for each fibre, and what is left is a sparse matrix
of fibres by that mode. Factors here are (length, rank), so that an index's values lie together.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from ...algebra.loadings import hadamard, without
from ...backend.resources import CACHE_BYTES

_BLOCK = 2**16  # entries; no temporary is longer than a block
_FULL = 0.15  # share of stored entries from which a matrix product beats gathering their rows


class Block:
    """Consecutive fibres. ``indices`` has the place of each in the modes that it lies across."""

    def __init__(
        self, coords: Sequence[np.ndarray], values: np.ndarray, shape: Sequence[int], along: int
    ) -> None:
        from scipy.sparse import csc_array, csr_array

        others = without(coords, along)
        first = np.logical_or.reduce([np.diff(c, prepend=-1) != 0 for c in others])
        starts = np.append(np.flatnonzero(first), len(values))
        self.values, self.rows, self.columns = values, first.cumsum() - 1, coords[along]
        self.indices = [c[first] for c in others]
        count, self._starts = len(starts) - 1, starts
        self._matrix = csr_array((values, self.columns, starts), shape=(count, shape[along]))
        self._transposed = self._matrix.T
        ones, each = np.ones(count), np.arange(count + 1)
        self.members = [
            csc_array((ones, index, each), shape=(length, count))
            for index, length in zip(self.indices, without(shape, along), strict=True)
        ]
        """For each of those modes, the matrix that adds up the fibres of each index."""
        full = len(values) >= _FULL * count * shape[along]
        self._flat = self.rows * shape[along] + self.columns if full else None

    def gather(self, factors: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The other modes' factors, with a row for each fibre."""
        return [f.take(index, axis=0) for f, index in zip(factors, self.indices, strict=True)]

    def sampled(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """``left @ right.T`` at the stored entries."""
        from scipy.sparse import bsr_array

        if self._flat is None:  # a row of ``right`` for each entry, as a block at its fibre's place
            blocks = right.take(self.columns, axis=0)[:, None]
            layout = (blocks, self.rows, np.arange(len(blocks) + 1))
            return bsr_array(layout, shape=(len(blocks), left.size)) @ left.ravel()
        found = np.empty(len(self.values))
        step, wide = max(1, CACHE_BYTES // 32 // len(right)), np.ascontiguousarray(right.T)
        for at in range(0, len(left), step):
            part = slice(self._starts[at], self._starts[min(at + step, len(left))])
            found[part] = (left[at : at + step] @ wide).take(self._flat[part] - at * len(right))
        return found

    def spread(
        self, values: np.ndarray, left: np.ndarray, right: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """``S @ right`` and ``S.T @ left``, for the matrix S with these values at the entries."""
        self._matrix.data = self._transposed.data = values
        return self._matrix @ right, self._transposed @ left


class Fibres:
    """Positive counts at coordinates without duplicates."""

    def __init__(
        self, coords: Sequence[np.ndarray], values: np.ndarray, shape: Sequence[int]
    ) -> None:
        self.shape, self.along = tuple(shape), int(np.argmax(shape))
        self.total = float(values.sum())
        edges = [0, *itertools.accumulate(shape)]
        self.parts = [slice(*pair) for pair in itertools.pairwise(edges)]
        """Where each mode lies among all the modes' indices."""
        order = np.lexsort(without(coords, self.along)[::-1])
        size = max(_BLOCK, 2 * sum(shape))  # each block adds to every factor
        parts = (order[at : at + size] for at in range(0, len(order), size))
        self.blocks = [Block([c[p] for c in coords], values[p], shape, self.along) for p in parts]

    def allot(self, factors: Sequence[np.ndarray]) -> tuple[float, list[np.ndarray]]:
        """Σ x log(x / m), and each index's counts, shared among the components as the model is."""
        right, others = factors[self.along], without(factors, self.along)
        misfit, own = 0.0, np.zeros(right.shape)
        shares = [np.zeros(f.shape) for f in others]
        for block in self.blocks:
            left = hadamard(block.gather(others))
            ratios = block.values / block.sampled(left, right)
            misfit += block.values @ np.log(ratios)
            by_fibre, by_index = block.spread(ratios, left, right)
            by_fibre *= left
            own += by_index
            for total, members in zip(shares, block.members, strict=True):
                total += members @ by_fibre
        shares.insert(self.along, own * right)
        return float(misfit), shares

    def by_slice(
        self, factors: Sequence[np.ndarray], term: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> list[np.ndarray]:
        """For each slice of each mode, the sum of ``term(x, m)`` over its stored counts."""
        sums = [np.zeros(length) for length in self.shape]
        for block in self.blocks:
            left = hadamard(block.gather(without(factors, self.along)))
            terms = term(block.values, block.sampled(left, factors[self.along]))
            sums[self.along] += np.bincount(block.columns, terms, self.shape[self.along])
            for total, members in zip(without(sums, self.along), block.members, strict=True):
                total += members @ np.bincount(block.rows, terms)
        return sums
