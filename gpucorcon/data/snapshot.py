"""For results that go back to their tensor later, when the caller may have edited it."""

from __future__ import annotations

import math

import numpy as np

from ..backend.arrays import to_host
from ..backend.contraction import contract
from ..backend.random import starting_values
from .source import DenseSource, Source
from .sparse import SparseSource


def snapshot(source: Source) -> Source | None:
    """The tensor in memory that the caller cannot reach, or ``None`` if it is too large to load.

    A sparse tensor and one with gaps were copied when they were opened.
    """
    if isinstance(source, SparseSource) or not source.complete:
        return source
    if not isinstance(source, DenseSource):
        return None
    return DenseSource(source.values.copy(order="K"), source.memory, norm=source.squared_norm)


def fingerprint(source: Source) -> np.ndarray:
    """Random projections see every entry, and agree to rounding however the data is stored."""
    probes = [
        starting_values(source.xp, 0, (n,), (1, 2, length)) / math.sqrt(length)
        for n, length in enumerate(source.shape)
    ]
    marks = to_host(source.project(probes)).ravel()
    if source.observed is None:
        return marks
    gaps = to_host(contract((~source.observed)[None].astype(float), probes)).ravel()
    return marks + gaps * math.sqrt(source.squared_norm / source.entries)


def unchanged(before: np.ndarray, now: np.ndarray) -> bool:
    """Whether two fingerprints are those of one tensor."""
    return before.shape == now.shape and bool(
        np.linalg.norm(now - before) <= 1e-11 * np.linalg.norm(now)
    )
