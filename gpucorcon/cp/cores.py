"""Small Tucker cores that stand in for a tensor while many starts are tried."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field

from .. import tuckers as tucker
from ..backend.arrays import squared_norm
from ..data import DenseSource, Source
from ..tuckers import OVERSAMPLING, Tucker
from .solver import Fits
from .starts import fit_from, random_starts

LARGE = 2**26
"""Stored entries from which passes are rationed, and the workflows leave their fits on the core."""

_KEY = (100,)  # of the random stream
_ROUGH_TOL, _ROUGHEST_TOL = 1e-6, 1e-4


@dataclass
class Cores:
    """One tensor's cores. If ``shared``, they come in a few fixed widths that serve many ranks."""

    source: Source
    seed: int
    shared: bool
    _found: dict[int, Tucker] = field(default_factory=dict)

    @property
    def large(self) -> bool:
        return self.source.entries > LARGE

    def wide(self, rank: int) -> Tucker:
        """A Tucker model at least a few columns wider than ``rank``."""
        width = rank + OVERSAMPLING
        if self.shared:
            first = max(8, 28 - 4 * len(self.source.shape))
            width = first * 2 ** max(0, math.ceil(math.log2(width / first)))
        if width not in self._found:
            ranks = [min(width, length) for length in self.source.shape]
            find = tucker.sketch if self.large else tucker.leading
            self._found[width] = find(self._filled, ranks, self.seed, _KEY)
        return self._found[width]

    def narrow(self, rank: int) -> Tucker:
        """One just a few columns wider."""
        return self.wide(rank).truncated(rank + OVERSAMPLING)

    def quick(self, rank: int) -> Tucker:
        """The same, with less care over any gaps."""
        if isinstance(self.source, DenseSource) and not self.source.complete:
            return tucker.through_gaps(self.source, rank, self.seed, _KEY)
        return self.narrow(rank)

    @functools.cached_property
    def _filled(self) -> Source:
        """The tensor, with any gaps filled well enough to find starts from."""
        if not isinstance(self.source, DenseSource) or self.source.complete:
            return self.source
        rough = tucker.with_gaps(self.source, [min(n, 4) for n in self.source.shape], max_iter=5)
        return self.source.filled(rough.expanded()[0])

    def tensor(self, model: Tucker) -> DenseSource:
        """A model's core as a tensor to fit or score."""
        return DenseSource(self.source.xp.ascontiguousarray(model.core[0]), self.source.memory)

    def fits(
        self, rank: int, count: int, tol: float, max_iter: int, *, rough: bool, race: bool
    ) -> Fits:
        """Fits to the core, as models of the whole tensor, where ``rough`` ones will go on."""
        small = self.narrow(rank)
        core = self.tensor(small)
        outside = self._filled.squared_norm - core.squared_norm
        if rough:  # this tolerance is for the whole loss, of which the core may hold little
            inside = core.squared_norm - squared_norm(small.truncated(rank).core)
            share = max(1, outside / inside) if inside > 0 else 1
            tol = max(tol, min(_ROUGH_TOL * share, _ROUGHEST_TOL))
        starts = random_starts(core, rank, count, self.seed)
        for rows in starts:  # the first start is near the leading singular vectors
            rows[0] = 0.1 * rows[0] + core.xp.eye(*rows.shape[1:])
        fits = fit_from(core, starts, (), tol, max_iter, race)
        return fits._replace(loadings=small.lifted(fits.loadings), loss=fits.loss + outside)
