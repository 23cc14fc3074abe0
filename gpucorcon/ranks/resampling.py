"""How a rank's model holds up when the data is compressed at random or split in two."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..algebra.products import without
from ..backend.arrays import Array, to_host
from ..cp import components, consistency
from ..cp.solver import fit_from
from ..cp.starts import random_starts
from ..data import DenseSource
from ..studies.compression import SHORT_MODE
from ..studies.fitting import QUICK
from ..studies.sampling import quick_scores
from ..tuckers import in_bases
from .evidence import Scan

_SAMPLES = 20
_LONGEST_SIDE = 32
_HALF_STARTS = 2
_SPLIT = 104  # key of the random stream


class _Small(NamedTuple):
    source: DenseSource
    bases: list[Array | None]


@dataclass
class Resampler:
    """Resamples the tensor with all modes but the samples in the bases of the scan's core.

    That costs one pass for all ranks. Gaps and constraints have no meaning in those bases, so a
    tensor in memory that has either is resampled whole.
    """

    scan: Scan
    _cache: dict[tuple[int, ...], _Small] = field(default_factory=dict)

    def _small(self, rank: int) -> tuple[_Small, list[Array]]:
        """The tensor to resample, and the rank's loadings for it."""
        search, loadings = self.scan.search, self.scan.fit(rank).loadings
        source, core = search.source, search.subspace(rank)
        if isinstance(source, DenseSource) and not search.problem.plain:
            return _Small(source, [None] * len(loadings)), loadings
        if core.core.shape not in self._cache:
            bases = [None if n == self.scan.sample_mode else b for n, b in enumerate(core.bases)]
            values = source.xp.ascontiguousarray(source.project(bases)[0])
            self._cache[core.core.shape] = _Small(DenseSource(values, source.memory), bases)
        small = self._cache[core.core.shape]
        return small, in_bases(loadings, small.bases)

    def spread(self, rank: int) -> tuple[float, float, float]:
        """Quartiles of the clipped score when each long mode keeps half its length, at most 32."""
        (small, _), loadings = self._small(rank)
        rows = tuple(
            None if n <= SHORT_MODE else min(n, max(min(n // 2, _LONGEST_SIDE), rank + 1))
            for n in small.shape
        )
        if not any(rows) or not consistency.spare_entries(small.shape, rank):
            return (math.nan,) * 3
        scores = quick_scores(
            small, loadings, rows, self.scan.search.seed, self.scan.denominator, _SAMPLES
        )
        low, median, high = np.percentile(scores.clip(0), [25, 50, 75]).tolist()
        return low, median, high

    def split_half(self, rank: int) -> float:
        """The mean congruence, over the other modes, of the components of two random halves.

        Each half keeps the best of a start from the whole tensor's model and two random ones.
        """
        from scipy.optimize import linear_sum_assignment

        (small, bases), loadings = self._small(rank)
        search, mode, xp = self.scan.search, self.scan.sample_mode, small.xp
        if small.shape[mode] < 4:
            return math.nan
        constrained = [
            flag and basis is None
            for flag, basis in zip(search.problem.nonnegative, bases, strict=False)
        ]
        shuffled = np.random.default_rng([search.seed, _SPLIT]).permutation(small.shape[mode])
        found = []
        for part in (shuffled[::2], shuffled[1::2]):
            indices = xp.asarray(np.sort(part))
            half = small.select(mode, indices)
            whole = [rows[..., indices] if n == mode else rows for n, rows in enumerate(loadings)]
            fresh = random_starts(xp, half.shape, rank, _HALF_STARTS, search.seed)
            starts = [
                xp.concatenate([a, abs(b) if any(constrained) else b])
                for a, b in zip(whole, fresh, strict=True)
            ]
            steps = QUICK.max_iter * (1 if search.problem.plain else 3)
            fits = fit_from(half.stack(), starts, QUICK.tol, steps, nonnegative=constrained)
            found.append(without(fits.take(fits.loss.argmin()[None]).loadings, mode))
        cosines = np.abs(to_host(components.congruence(*found))[0])
        return float(cosines[linear_sum_assignment(cosines, maximize=True)].mean())
