"""Splitting and merging components, which leads out of a local minimum.

At a poor one, some component covers two groups while another is spent on a detail. Factors here are
(length, rank), and every column adds up to its component's expected count.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...algebra.loadings import hadamard

_FULL = 100  # events an entry, beyond which a component is no likelier to hide two groups
_ONE_MODE = 10  # a pair's difference is at most this many times that outside its most telling mode


def as_counts(factors: Sequence[np.ndarray]) -> list[np.ndarray]:
    sizes = hadamard(factor.sum(axis=0) for factor in factors)
    return [factor * (sizes / factor.sum(axis=0)) for factor in factors]


def as_model(counts: Sequence[np.ndarray]) -> np.ndarray:
    """A batch of one."""
    return np.concatenate([counts[0], *(c / c.sum(axis=0) for c in counts[1:])])[None]


def split(counts: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """A third of the components, the large ones sooner, each dealt at random into two."""
    sizes = counts[0].sum(axis=0)
    entries = hadamard(sizes**2 / (factor**2).sum(axis=0) for factor in counts)
    odds = np.minimum(sizes, _FULL * entries)
    chosen = np.argsort(rng.exponential(size=len(sizes)) / odds)[: math.ceil(len(sizes) / 3)]
    parts = []
    for factor in counts:
        taken = factor[:, chosen] * rng.uniform(0.01, 0.99, (len(factor), len(chosen)))
        parts.append(np.concatenate([factor, taken], axis=1))
        parts[-1][:, chosen] -= taken
    return parts


def merge(counts: Sequence[np.ndarray], rank: int) -> list[np.ndarray]:
    """Pool the two components that are most alike, until ``rank`` are left.

    Two are unlike by how much an event's indices tell about which of them it came from: the mutual
    information, summed over the modes and over the pair's events. Two that differ in one mode alone
    are one component, however much that mode tells.
    """
    from scipy.special import xlogy

    def entropy(columns: np.ndarray) -> np.ndarray:
        return -xlogy(columns, columns).sum(axis=0)

    def costs(one: int) -> np.ndarray:
        def mixing(columns: np.ndarray) -> np.ndarray:
            alone = entropy(columns)
            return alone + alone[one] - entropy(columns + columns[:, one, None])

        sizes = pooled[: len(counts[0])].sum(axis=0, keepdims=True)
        told = mixing(sizes) - np.array([mixing(columns) for columns in np.split(pooled, edges)])
        found = np.minimum(told.sum(axis=0), _ONE_MODE * (told.sum(axis=0) - told.max(axis=0)))
        found[one] = np.inf
        return found

    pooled, edges = np.concatenate(counts), np.cumsum([len(c) for c in counts[:-1]])
    table = np.array([costs(one) for one in range(pooled.shape[1])])
    while len(table) > rank:
        kept, gone = sorted(np.unravel_index(table.argmin(), table.shape))
        pooled[:, kept] += pooled[:, gone]
        pooled = np.delete(pooled, gone, axis=1)
        table = np.delete(np.delete(table, gone, axis=0), gone, axis=1)
        table[kept] = table[:, kept] = costs(int(kept))
    return np.split(pooled, edges)
