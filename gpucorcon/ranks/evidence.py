"""Measurements of each rank, for the rule that selects one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..algebra.products import unit
from ..backend.arrays import Array, to_host
from ..cp import components, consistency
from ..cp.search import Fit, Search

EXACT = 1e-13
"""The share of the sum of squares below which a residual is rounding error."""


@dataclass
class Scan:
    """Fits ranks on demand and remembers them."""

    search: Search
    denominator: str
    sample_mode: int = 0
    _cores: dict[int, consistency.Consistency] = field(default_factory=dict)
    _residuals: dict[int, list[np.ndarray]] = field(default_factory=dict)

    def fit(self, rank: int) -> Fit:
        return self.search.fit(rank)

    def consistency(self, rank: int) -> consistency.Consistency:
        if rank not in self._cores:
            self._cores[rank] = self.search.diagnose(self.fit(rank), self.denominator)
        return self._cores[rank]

    def spare(self, rank: int) -> int:
        """The core's freedom beyond the model's. Constraints leave it some even at rank 2."""
        spare = consistency.spare_entries(self.search.source.shape, rank)
        return max(spare, (rank - 1) * rank * sum(self.search.problem.nonnegative))

    def loss(self, rank: int) -> float:
        total = self.search.source.squared_norm
        return max(self.fit(rank).loss, EXACT * total) if rank else total

    def exact(self, rank: int) -> bool:
        return self.loss(rank) <= EXACT * self.search.source.squared_norm

    def freedom(self, rank: int) -> int:
        """Observations beyond the model's parameters."""
        source = self.search.source
        return source.observations - rank * (sum(source.shape) - len(source.shape) + 1)

    def variance(self, rank: int) -> float:
        """The noise variance, if the residuals at this rank are noise."""
        return self.loss(rank) / max(1, self.freedom(rank))

    def gain(self, rank: int) -> float:
        """The last component's gain over that of one fitted to white noise, σ²(Σ√(Iₙ - 1))²."""
        chance = sum(math.sqrt(length - 1) for length in self.search.source.shape) ** 2
        return (self.loss(rank - 1) - self.loss(rank)) / (self.variance(rank) * chance)

    def excess(self, rank: int) -> float:
        """The free core's gain for each of its spare entries, over the noise variance."""
        if not self.spare(rank):
            return math.nan
        return (
            self.consistency(rank).excess(self.search.source)
            / self.spare(rank)
            / self.variance(rank)
        )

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
        """Each slice's squared residuals, plain and weighted by the newest component."""
        if rank not in self._residuals:
            source = self.search.source
            weights = [
                source.xp.concatenate([source.xp.ones_like(rows), rows**2], axis=1)
                for rows in self.newest(rank)
            ]
            sums = source.squared_residuals(self.fit(rank).loadings, weights)
            self._residuals[rank] = [to_host(values)[0] for values in sums]
        return self._residuals[rank]

    def unevenness(self, rank: int) -> float:
        """How much noisier than average the data is where the newest component lies; at least 1."""
        source, sums = self.search.source, self.residuals(rank)
        local = sum(math.sqrt(values[1].sum()) for values in sums) ** 2
        even = self.loss(rank) / math.prod(source.shape) * sum(map(math.sqrt, source.shape)) ** 2
        return max(1.0, local / even)


def leverage(loadings: Sequence[Array], mode: int) -> np.ndarray:
    """The diagonal of the projection on one mode's loadings."""
    rows = to_host(unit(loadings[mode]))[0]
    return (np.linalg.pinv(rows) * rows.T).sum(axis=1)
