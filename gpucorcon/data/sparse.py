"""A sparse tensor. Its contractions are SciPy sparse products on the host; it is never dense."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..algebra.loadings import hadamard, khatri_rao, without
from ..algebra.spectra import signed, sparse_leading
from ..algebra.stacks import NEARLY_EXACT
from ..backend.arrays import Array, move, squared_norm, to_host, transpose
from ..backend.contraction import contract
from ..backend.resources import CACHE_BYTES
from .source import Source

_SPIKES = 4  # as many as a basis has spare directions
_GROUP = 256  # entries from which a longer matrix product runs no faster


class _Unfolding(NamedTuple):
    """The entries sorted by some modes, as the rows of a CSR matrix."""

    starts: np.ndarray
    coords: list[np.ndarray]
    values: np.ndarray
    order: np.ndarray

    def times(
        self, values: np.ndarray, scales: dict[int, np.ndarray], mode: int, operand: np.ndarray
    ) -> np.ndarray:
        """Scale the entries by a vector in each of some modes, then multiply along ``mode``."""
        from scipy.sparse import csr_array

        for n, vector in scales.items():
            scaled = vector.astype(values.dtype, copy=False).take(self.coords[n])
            values = np.multiply(scaled, values, out=scaled)
        shape = (len(self.starts) - 1, len(operand))
        return csr_array((values, self.coords[mode], self.starts), shape=shape) @ operand

    def outer_sums(self, columns: dict[int, np.ndarray]) -> np.ndarray:
        """Each row's sum of its entries times the outer product of their rows of ``columns``.

        Each row's entries are dealt into groups of one size, padded with zeros, so that the sum
        over a group is one of a stack of matrix products.
        """
        counts, modes = np.diff(self.starts), list(columns)
        size = int(np.clip(len(self.values) // np.count_nonzero(counts) // 2, 1, _GROUP))
        groups = -(-counts // size)
        rows = np.repeat(np.arange(len(counts)), groups)
        firsts = self.starts[rows] + size * (
            np.arange(len(rows)) - (groups.cumsum() - groups)[rows]
        )
        halves = modes[: len(modes) // 2], modes[len(modes) // 2 :]
        left, right = (math.prod(columns[n].shape[1] for n in half) for half in halves)
        sums = np.zeros((len(counts), left, right))
        step = max(1, CACHE_BYTES // 8 // (size * (left + right) + left * right))
        for at in range(0, len(rows), step):
            owners, entries = rows[at : at + step], firsts[at : at + step, None] + np.arange(size)
            values = self.values.take(entries, mode="clip") * (
                entries < self.starts[owners + 1, None]
            )
            first, second = (
                [columns[n].take(self.coords[n].take(entries, mode="clip"), axis=0) for n in half]
                for half in halves
            )
            products = transpose(khatri_rao([values[..., None], *first])) @ khatri_rao(second)
            if owners[0] == owners[-1]:
                sums[owners[0]] += products[0] if len(owners) == 1 else products.sum(axis=0)
            else:
                edges = np.flatnonzero(np.diff(owners, prepend=-1))
                sums[owners[edges]] += np.add.reduceat(products, edges)
        return sums


class SparseSource(Source):
    """From coordinates without duplicates and their float64 values."""

    def __init__(
        self,
        coords: Sequence[np.ndarray],
        values: np.ndarray,
        shape: Sequence[int],
        xp: ModuleType,
        memory: int,
    ) -> None:
        super().__init__(shape, xp, memory)
        self.coords, self.values = [np.asarray(c, dtype=np.intp) for c in coords], values
        self._unfoldings: dict[tuple[int, ...], _Unfolding] = {}

    @property
    def entries(self) -> int:
        return len(self.values)

    @property
    def squared_norm(self) -> float:
        return squared_norm(self.values)

    def _unfolding(self, modes: tuple[int, ...]) -> _Unfolding:
        if modes not in self._unfoldings:
            sides = [self.shape[n] for n in modes]
            rows = np.ravel_multi_index([self.coords[n] for n in modes], sides)
            order = np.argsort(rows, kind="stable")
            starts = np.concatenate([[0], np.bincount(rows, minlength=math.prod(sides)).cumsum()])
            self._unfoldings[modes] = _Unfolding(
                starts, [c[order] for c in self.coords], self.values[order], order
            )
        return self._unfoldings[modes]

    def project(self, matrices: Sequence[Array | None]) -> Array:
        host: list[Any] = [m if m is None else to_host(m) for m in matrices]
        if all(m is None for m in host):
            whole = np.zeros(self.shape)
            whole[tuple(self.coords)] = self.values
            return move(whole[None], self.xp)
        modes = sorted(
            (n for n, m in enumerate(host) if m is not None), key=lambda n: host[n].shape[1]
        )
        kept = tuple(n for n, m in enumerate(host) if m is None)
        kept = kept or (
            modes.pop(int(np.argmin([self.shape[n] / host[n].shape[1] for n in modes]))),
        )
        results = []
        for item in range(len(host[modes[0]])):
            columns = {n: np.ascontiguousarray(host[n][item].T) for n in modes}
            partial = self._unfolding(kept).outer_sums(columns)
            sides = [*(self.shape[n] for n in kept), *(host[n].shape[1] for n in modes)]
            partial = partial.reshape(sides).transpose(np.argsort([*kept, *modes]))[None]
            remaining = [
                m[item, None] if n in kept and m is not None else None for n, m in enumerate(host)
            ]
            results.append(contract(partial, remaining))
        return move(results[0] if len(results) == 1 else np.concatenate(results), self.xp)

    def leading(self, mode: int, count: int, needed: bool) -> Array:
        from scipy.sparse import csr_array

        unfolding, fibres = self._unfolding((mode,)), np.zeros(self.entries, dtype=np.intp)
        for n in without(range(len(self.shape)), mode):  # number only the fibres that hold entries
            fibres = np.unique(fibres * self.shape[n] + unfolding.coords[n], return_inverse=True)[1]
        matrix = csr_array((unfolding.values, fibres, unfolding.starts))
        # Where entries are scattered, each mode's leading vectors are its fullest slices, which may
        # share no entry with those of the next. So the last few vectors are the largest entries.
        spikes = np.zeros((min(_SPIKES, count - 1, self.entries), self.shape[mode]))
        largest = np.argsort(-abs(self.values), kind="stable")[: len(spikes)]
        spikes[np.arange(len(spikes)), self.coords[mode][largest]] = 1
        vectors = np.concatenate([sparse_leading(matrix, count - len(spikes))[0], spikes])
        return move(signed(np.linalg.qr(vectors.T)[0].T[None]), self.xp)

    def mttkrp(self, loadings: Sequence[Array], mode: int) -> Array:
        host = [to_host(rows) for rows in loadings]
        return move(self._mttkrp(self._unfolding((mode,)).values, host, mode), self.xp)

    def _mttkrp(self, values: np.ndarray, loadings: Sequence[np.ndarray], mode: int) -> np.ndarray:
        unfolding = self._unfolding((mode,))
        *looped, last = without(range(len(loadings)), mode)
        result = np.empty(loadings[mode].shape, values.dtype)
        for index in np.ndindex(result.shape[:2]):
            result[index] = unfolding.times(
                values, {n: loadings[n][index] for n in looped}, last, loadings[last][index]
            )
        return result

    def squared_residuals(self, loadings: Sequence[Array], weights: Sequence[Array]) -> list[Array]:
        model, host = [to_host(rows)[0] for rows in loadings], [to_host(w) for w in weights]
        stored, grams = self._residual_terms(model, host, np.float64)
        if stored.sum() + hadamard(r @ r.T for r in model).sum() < NEARLY_EXACT * self.squared_norm:
            stored, grams = self._residual_terms(model, host, np.longdouble)
        sums = []
        for n, rows in enumerate(model):
            smooth = ((hadamard(without(grams, n)) @ rows) * rows).sum(axis=1)
            total = smooth + self._mttkrp(stored[self._unfolding((n,)).order], host, n)
            sums.append(move(np.maximum(total, 0.0).astype(np.float64), self.xp))
        return sums

    def _residual_terms(
        self, model: Sequence[np.ndarray], weights: Sequence[np.ndarray], dtype: type
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """(x - m)² is x(x - 2m), which is sparse, plus m², which Gram matrices sum.

        The two cancel in a nearly exact fit, and only a dense tensor could avoid that. So such a
        fit is given the widest type that the processor has.
        """
        model = [rows.astype(dtype, copy=False) for rows in model]
        fitted = sum(
            hadamard(row.take(c) for row, c in zip(component, self.coords, strict=True))
            for component in zip(*model, strict=True)
        )
        grams = [(rows * w[0][:, None]) @ rows.T for rows, w in zip(model, weights, strict=True)]
        return self.values * (self.values - 2 * fitted), grams
