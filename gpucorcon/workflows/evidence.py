"""Measurements of each rank, for the rule that selects one."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..algebra.products import unit
from ..algebra.sources import DenseSource
from ..backend.arrays import Array, to_host, transpose
from ..models import components, consistency
from ..models.compression import SHORT_MODE, Scheme
from ..models.parafac import LARGE, Best, Fitter
from .sampling import Batch, Sampler

EXACT = 1e-13
"""The share of the sum of squares below which a residual is rounding error."""

_SPREAD_SAMPLES = 20
_SPREAD_SIDE = 32
_WHOLE_MODE = 64
_SPLIT = 104  # key of the random stream


@dataclass
class Scan:
    """Fits ranks on demand and remembers them."""

    fitter: Fitter
    denominator: str
    sample_mode: int
    _fits: dict[int, Best] = field(default_factory=dict)
    _cores: dict[int, consistency.Consistency] = field(default_factory=dict)
    _residuals: dict[int, list[np.ndarray]] = field(default_factory=dict)

    def fit(self, rank: int) -> Best:
        if rank not in self._fits:
            self._fits[rank] = self.fitter.fit(rank)
            if rank > 1 and self._fits[rank].loss > self.fit(rank - 1).loss:  # all starts got stuck
                pairs = zip(self.fit(rank - 1).loadings, self._fits[rank].loadings, strict=True)
                grown = [self.fitter.source.xp.concatenate([a, b[:, :1]], axis=1) for a, b in pairs]
                self._fits[rank] = self.fitter.fit(rank, also=grown)
        return self._fits[rank]

    def consistency(self, rank: int) -> consistency.Consistency:
        if rank not in self._cores:
            self._cores[rank] = self.fitter.diagnose(self.fit(rank), self.denominator)
        return self._cores[rank]

    def spare(self, rank: int) -> int:
        return consistency.spare_entries(self.fitter.source.shape, rank)

    def loss(self, rank: int) -> float:
        total = self.fitter.source.squared_norm
        return max(self.fit(rank).loss, EXACT * total) if rank else total

    def exact(self, rank: int) -> bool:
        return self.loss(rank) <= EXACT * self.fitter.source.squared_norm

    def freedom(self, rank: int) -> int:
        """Observations beyond the model's parameters."""
        source = self.fitter.source
        return source.observations - rank * (sum(source.shape) - len(source.shape) + 1)

    def variance(self, rank: int) -> float:
        """The noise variance, if the residuals at this rank are noise."""
        return self.loss(rank) / max(1, self.freedom(rank))

    def gain(self, rank: int) -> float:
        """The last component's gain over that of one fitted to white noise, σ²(Σ√(Iₙ - 1))²."""
        chance = sum(math.sqrt(length - 1) for length in self.fitter.source.shape) ** 2
        return (self.loss(rank - 1) - self.loss(rank)) / (self.variance(rank) * chance)

    def excess(self, rank: int) -> float:
        """The free core's gain for each of its spare entries, over the noise variance."""
        if not self.spare(rank):
            return math.nan
        return self.consistency(rank).excess / self.spare(rank) / self.variance(rank)

    def newest(self, rank: int) -> list[Array]:
        """The unit loadings of the component that is least like any at the rank before."""
        loadings, index = self.fit(rank).loadings, 0
        if rank > 1:
            index = int(
                abs(components.congruence(loadings, self.fit(rank - 1).loadings))[0]
                .max(axis=1)
                .argmin()
            )
        return [unit(rows[:, index : index + 1]) for rows in loadings]

    def reach(self, rank: int) -> float:
        """The effective number of entries that the newest component describes."""
        return math.prod(1 / max(float((rows**4).sum()), 1e-30) for rows in self.newest(rank))

    def residuals(self, rank: int) -> list[np.ndarray]:
        """Each slice's squared residuals: summed, and weighted by the newest component. One pass."""
        if rank not in self._residuals:
            source = self.fitter.source
            weights = [
                source.xp.concatenate([source.xp.ones_like(rows), rows**2], axis=1)
                for rows in self.newest(rank)
            ]
            sums = source.squared_residuals(self.fit(rank).loadings, weights)
            self._residuals[rank] = [to_host(values)[0] for values in sums]
        return self._residuals[rank]

    def unevenness(self, rank: int) -> float:
        """How much noisier than average the data is where the newest component lies; at least 1."""
        source, sums = self.fitter.source, self.residuals(rank)
        local = sum(math.sqrt(values[1].sum()) for values in sums) ** 2
        even = self.loss(rank) / math.prod(source.shape) * sum(map(math.sqrt, source.shape)) ** 2
        return max(1.0, local / even)

    @functools.cached_property
    def _small(self) -> tuple[DenseSource, list[Array | None]]:
        """The tensor to resample, with its long modes, samples apart, in the core's bases."""
        source = self.fitter.source
        if isinstance(source, DenseSource) and not self.fitter.plain:
            return source, [None] * len(source.shape)
        longest = _WHOLE_MODE if math.prod(source.shape) <= LARGE else 0
        bases = [
            None if n == self.sample_mode or length <= longest else basis
            for n, (length, basis) in enumerate(
                zip(source.shape, self.fitter.core(1).bases, strict=True)
            )
        ]
        return DenseSource(
            source.xp.ascontiguousarray(source.project(bases)[0]), source.memory
        ), bases

    def _small_loadings(self, rank: int) -> list[Array]:
        pairs = zip(self.fit(rank).loadings, self._small[1], strict=True)
        return [rows if basis is None else rows @ transpose(basis) for rows, basis in pairs]

    def spread(self, rank: int) -> tuple[float, float, float]:
        """Quartiles of the clipped score when the long modes are compressed by half or more."""
        small = self._small[0]
        rows = tuple(
            None if n <= SHORT_MODE else min(n, max(min(n // 2, _SPREAD_SIDE), rank + 1))
            for n in small.shape
        )
        if not any(rows) or not self.spare(rank):
            return (math.nan,) * 3
        scheme = Scheme(small.shape, rows, "orthonormal", self.fitter.seed, "numpy")
        sampler = Sampler.of(small, [self._small_loadings(rank)], self.denominator, restarts=0)
        low, median, high = np.percentile(
            sampler.run(Batch(scheme, 0, _SPREAD_SAMPLES))[0, 0].clip(0), [25, 50, 75]
        )
        return float(low), float(median), float(high)

    @functools.cached_property
    def _halves(self) -> list[tuple[Fitter, Array]]:
        small, bases = self._small
        shuffled = np.random.default_rng([self.fitter.seed, _SPLIT]).permutation(
            small.shape[self.sample_mode]
        )
        constrained = tuple(
            flag and basis is None
            for flag, basis in zip(self.fitter.nonnegative, bases, strict=True)
        )
        halves = []
        for part in (shuffled[::2], shuffled[1::2]):
            indices = small.xp.asarray(np.sort(part))
            half = small.select(self.sample_mode, indices)
            halves.append(
                (
                    replace(
                        self.fitter,
                        source=half,
                        starts=2,
                        nonnegative=constrained,
                        tol=1e-6,
                        max_iter=100,
                        _cores={},
                    ),
                    indices,
                )
            )
        return halves

    def split_half(self, rank: int) -> float:
        """The mean congruence, over the other modes, of the components of two halves' fits."""
        from scipy.optimize import linear_sum_assignment

        if self.fitter.source.shape[self.sample_mode] < 4 or not all(
            half.source.squared_norm for half, _ in self._halves
        ):
            return math.nan
        found = []
        for half, indices in self._halves:
            whole = self._small_loadings(rank)
            whole[self.sample_mode] = whole[self.sample_mode][..., indices]
            loadings = half.fit(rank, also=whole).loadings
            found.append([rows for n, rows in enumerate(loadings) if n != self.sample_mode])
        cosines = np.abs(to_host(components.congruence(*found))[0])
        return float(cosines[linear_sum_assignment(cosines, maximize=True)].mean())


def leverage(loadings: Sequence[Array], mode: int) -> np.ndarray:
    """The diagonal of the projection on one mode's loadings."""
    rows = to_host(unit(loadings[mode]))[0]
    return (np.linalg.pinv(rows) * rows.T).sum(axis=1)
