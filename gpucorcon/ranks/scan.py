"""The fit at each rank from 1 up, and what is measured on it."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..algebra.loadings import reconstruct, unit
from ..algebra.spectra import gain_of_noise
from ..backend.arrays import squared_norm
from ..cp import components, consistency
from ..cp.search import Fit, Search, Stop
from ..options import HIGHEST_RANK, largest_rank

EXACT = 1e-13
"""The share of the sum of squares below which a residual is rounding error."""
_NEARLY_EXACT = 1e-6  # below this share, a rough fit's loss may be mostly its own roughness
_FEW_AGREE, _GROWING_STEPS = 0.25, 30  # a fit that few starts found may be a local minimum
_SHORT = 4  # in a mode up to this long, loadings can be alike by chance


class Measures(NamedTuple):
    """What the rule knows of one rank. Sums of squares are shares of the tensor's."""

    gained: float
    """The drop in loss from the rank before."""
    left: float
    """The loss."""
    chance: float
    """What a component would gain from white noise of the residuals' size: σ²(Σ√(Iₙ - 1))²."""
    unevenness: float
    """How much noisier than average the data is where the newest component lies; at least 1."""
    colour: float
    """How much stronger than white noise the residuals are along that component's loadings, as
    correlated noise makes them. It is a product over the modes, each at least 1."""
    top_colour: float
    """The same in the one mode where it is greatest."""
    reach: float
    """The effective number of entries that the newest component describes."""
    kept: float
    """How well every component of the rank before is still there, as a congruence."""
    twins: float
    """The highest congruence of two components in one mode, other than the samples."""
    misfit: float
    """100 minus CORCONDIA, with the rank as its denominator."""
    excess: float
    """What a free core gains for each of its spare entries, over σ². NaN if it has none."""
    agreement: float
    degenerate: bool

    @property
    def gain(self) -> float:
        return self.gained / self.chance

    @property
    def exact(self) -> bool:
        return self.left <= EXACT


class Examined(NamedTuple):
    """A fit, with all that takes a look at the tensor."""

    fit: Fit
    core: consistency.Consistency
    freed: float
    """The sum of squares that the free core explains and the model does not."""
    newest: list[np.ndarray]
    """The unit loadings of the component that is least like any at the rank before."""
    residuals: list[np.ndarray] | None
    """Each slice's squared residuals, plain and weighted by the newest component. A fit that never
    touched a large tensor has none, for they would cost a pass."""
    colour: list[float]


class Scan:
    """``ranks[r - 1]`` is rank r, roughly fitted until it is told to converge."""

    def __init__(self, search: Search, denominator: str, sample_mode: int) -> None:
        self.search, self.denominator, self.sample_mode = search, denominator, sample_mode
        self.ranks: list[Examined] = []
        self.refined: set[int] = set()
        self.final: set[int] = set()
        self._cheapest = search.source.cheapest()

    @property
    def finished(self) -> bool:
        """Whether no further rank can be judged: the last is exact, or nothing would be left."""
        shape, rank = self.search.source.shape, len(self.ranks) + 1
        if rank == 1:
            return False
        allowed = rank <= min(largest_rank(shape), HIGHEST_RANK) and self._freedom(rank) > 0
        return self._left(self.ranks[-1].fit) <= EXACT or not allowed

    @property
    def extensible(self) -> bool:
        modes = len(self.search.source.shape)
        return not self.finished and consistency.scorable(modes, len(self.ranks) + 1)

    def copy(self) -> Scan:
        other = copy.copy(self)
        other.ranks, other.refined, other.final = [*self.ranks], {*self.refined}, {*self.final}
        return other

    def extend(self) -> None:
        """Add a rough fit of the next rank."""
        fit = self.search.rough(len(self.ranks) + 1)
        before = self._left(self.ranks[-1].fit) if self.ranks else 1.0
        if self.ranks and fit.polished and self._stalled(fit, before):
            fit = min(fit, self._grown(fit), key=lambda one: one.loss)
        self.ranks.append(self._examine(fit))
        if self._left(fit) < min(_NEARLY_EXACT, 0.1 * before):
            self.refine(len(self.ranks))

    def _stalled(self, fit: Fit, before: float) -> bool:
        """Whether a fit gains too little to be trusted as the far side of a cliff."""
        earlier = self._left(self.ranks[-2].fit) if len(self.ranks) > 1 else 1.0
        return fit.agreement < _FEW_AGREE and before - self._left(fit) < (earlier - before) / 2

    def _grown(self, fit: Fit) -> Fit:
        """A rough fit from the rank before, with the most different component of ``fit`` added."""
        index, search = self._newest(fit), self.search
        pairs = zip(self.ranks[-1].fit.loadings, fit.loadings, strict=True)
        start = [np.concatenate([old, new[:, [index]]], axis=1) for old, new in pairs]
        plan = replace(search.plan, max_iter=_GROWING_STEPS, tol=search.plan.trial_tol)
        grown = Search(replace(search.problem, source=search.source), plan, search.seed).refine(
            start
        )
        return replace(grown, stopped=Stop.ROUGH, agreement=fit.agreement, starts=fit.starts)

    def refine(self, rank: int) -> None:
        """Let a rough fit converge."""
        fit = self.ranks[rank - 1].fit
        if rank not in self.refined and not fit.converged:
            self.ranks[rank - 1] = self._examine(self.search.refine(fit.loadings))
        self.refined.add(rank)

    def converge(self, rank: int) -> None:
        """Replace a fit by the model that ``parafac`` gives, which may take more starts."""
        if rank not in self.final:
            self.ranks[rank - 1] = self._examine(self.search.fit(rank))
        self.final.add(rank)
        self.refined.add(rank)

    def measures(self) -> list[Measures]:
        source, found, before = self.search.source, [], 1.0
        chance = gain_of_noise(source.shape)
        for rank, (fit, core, freed, newest, residuals, colour) in enumerate(self.ranks, start=1):
            left = min(before, self._left(fit))
            variance = left / max(1, self._freedom(rank))
            found.append(
                Measures(
                    gained=before - left,
                    left=left,
                    chance=chance * variance,
                    unevenness=_unevenness(residuals, source.shape) if residuals else 1.0,
                    colour=math.prod(colour),
                    top_colour=max(colour),
                    reach=math.prod(1 / (float((rows**4).sum()) or 1.0) for rows in newest),
                    kept=float(self._overlaps(fit).max(axis=0).min()) if rank > 1 else 1.0,
                    twins=self._twins(fit),
                    misfit=100
                    * squared_norm(core.core - core.target)
                    / (squared_norm(core.target) or 1),
                    excess=freed
                    / (self.spare(rank) or math.nan)
                    / (variance * source.squared_norm),
                    agreement=self.search.rough(rank).agreement,
                    degenerate=fit.degenerate,
                )
            )
            before = left
        return found

    def spare(self, rank: int) -> int:
        """The core's freedom beyond the model's. Constraints leave it some even at rank 2."""
        spare = consistency.spare_entries(self.search.source.shape, rank)
        return max(spare, (rank - 1) * rank * sum(self.search.problem.nonnegative))

    def _examine(self, fit: Fit) -> Examined:
        index = self._newest(fit)
        newest, residuals = [unit(rows[:, index : index + 1]) for rows in fit.loadings], None
        if fit.polished:
            weights = [np.concatenate([np.ones_like(rows), rows**2], axis=1) for rows in newest]
            residuals = [s[0] for s in self.search.source.squared_residuals(fit.loadings, weights)]
        core = self.search.diagnose(fit, self.denominator)
        freed = core.excess(self.search.source)
        return Examined(fit, core, freed, newest, residuals, self._colour(fit, newest))

    def _colour(self, fit: Fit, newest: Sequence[np.ndarray]) -> list[float]:
        """For each mode, the residuals' variance along a loading over their mean variance.

        It is taken as 1 for a large tensor that is not in memory.
        """
        source = self._cheapest
        if not source.in_memory or self._left(fit) <= EXACT:
            return [1.0]
        if not source.complete:
            source = source.whole().filled(reconstruct(fit.loadings)[0])
        found = []
        for mode, along in enumerate(newest):
            data = source.project([along if n == mode else None for n in range(len(newest))])
            model = [r @ along[0].T if n == mode else r for n, r in enumerate(fit.loadings)]
            found.append(max(1.0, squared_norm(data - reconstruct(model)) * along.size / fit.loss))
        return found

    def _newest(self, fit: Fit) -> int:
        return int(self._overlaps(fit).max(axis=1).argmin()) if fit.loadings[0].shape[1] > 1 else 0

    def _overlaps(self, fit: Fit) -> np.ndarray:
        """The congruence of each component with each at the rank before."""
        before = self.ranks[fit.loadings[0].shape[1] - 2].fit
        return abs(components.congruence(fit.loadings, before.loadings))[0]

    def _twins(self, fit: Fit) -> float:
        modes = enumerate(fit.loadings)
        units = [unit(r[0]) for n, r in modes if n != self.sample_mode and r.shape[2] > _SHORT]
        return max((float(abs(np.triu(rows @ rows.T, 1)).max()) for rows in units), default=0.0)

    def _left(self, fit: Fit) -> float:
        return max(fit.loss / self.search.source.squared_norm, EXACT)

    def _freedom(self, rank: int) -> int:
        """Observations beyond the model's parameters."""
        source = self.search.source
        return source.observations - rank * (sum(source.shape) - len(source.shape) + 1)


def _unevenness(residuals: Sequence[np.ndarray], shape: Sequence[int]) -> float:
    local = sum(math.sqrt(sums[1].sum()) for sums in residuals) ** 2
    even = residuals[0][0].sum() / math.prod(shape) * sum(map(math.sqrt, shape)) ** 2
    return max(1.0, float(local / even)) if even else 1.0
