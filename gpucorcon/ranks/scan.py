"""The fit at each rank from 1 up, and what is measured on it.

A fit is read through the search and the problem's objective. What holds only for least squares is
in :mod:`.residuals`, and is left out for any other objective.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..algebra.loadings import hadamard, unit
from ..backend.arrays import squared_norm
from ..backend.linalg import gram
from ..cp import components, consistency
from ..cp.objective import SQUARES
from ..cp.search import Fit, Search, Stop
from ..data import Source
from ..options import HIGHEST_RANK
from . import residuals
from .rule import NOISE, Measures

_EXACT, _EXACT_SQUARES = 1e-13, 1e-21  # shares of the total below which a loss is rounding error
_NEARLY_EXACT = 1e-6  # below this share, a rough fit's loss may be mostly its own roughness
_FEW_AGREE, _GROWING_STEPS = 0.25, 30  # a fit that few starts found may be a local minimum
_LOOKED_AT = 2**24  # entries up to which a tensor in memory is searched for causes
_SHORT = 4  # in a mode up to this long, loadings can be alike by chance


class Examined(NamedTuple):
    """A fit, with all that takes a look at the tensor."""

    fit: Fit
    core: consistency.Consistency
    newest: list[np.ndarray]
    """The unit loadings of the component that is least like any at the rank before."""
    sums: list[np.ndarray] | None
    """Each slice's squared residuals. A fit that never touched a large tensor has none, for they
    would cost a pass."""
    chance: float
    """What one more component would gain from noise, as a share of the total."""
    stray: bool
    """Whether the newest component is only a stray cell."""


class Scan:
    """``ranks[r - 1]`` is rank r, roughly fitted until it is told to converge."""

    def __init__(self, search: Search, denominator: str, sample_mode: int) -> None:
        self.search, self.denominator, self.sample_mode = search, denominator, sample_mode
        self.problem = replace(search.problem, source=search.source)
        self.squares = self.problem.objective is SQUARES
        self.ranks: list[Examined] = []
        self.refined: set[int] = set()
        self.final: set[int] = set()
        self._smoothness: dict[int, float] = {}
        self._exact = _EXACT_SQUARES if self.squares else _EXACT
        if negligible := self.problem.objective.negligible:
            self._exact = max(self._exact, negligible / self.problem.total)

    @property
    def finished(self) -> bool:
        """Whether no further rank can be judged: the last is exact, or nothing would be left."""
        rank = len(self.ranks) + 1
        allowed = rank <= min(self.problem.largest_rank, HIGHEST_RANK) and self._freedom(rank) > 0
        return rank > 1 and (self._left(self.ranks[-1].fit) <= self._exact or not allowed)

    @property
    def extensible(self) -> bool:
        modes = len(self.problem.source.shape)
        return not self.finished and consistency.scorable(modes, len(self.ranks) + 1)

    @property
    def at_hand(self) -> bool:
        return self.can_look_at(self.problem.source)

    def can_look_at(self, source: Source) -> bool:
        """Whether the residuals are those of least squares, and cheap to look through."""
        return self.squares and source.in_memory and math.prod(source.shape) <= _LOOKED_AT

    def copy(self) -> Scan:
        other = copy.copy(self)
        other.ranks, other.refined, other.final = [*self.ranks], {*self.refined}, {*self.final}
        return other

    def extend(self) -> None:
        """Add a rough fit of the next rank."""
        fit = self.search.rough(len(self.ranks) + 1)
        before = self._left(self.ranks[-1].fit) if self.ranks else 1.0
        if self.ranks and fit.polished and self.hangs_on(fit) and self._stalled(fit, before):
            fit = min(fit, self._grown(fit), key=lambda one: one.loss)
        self.ranks.append(self._examine(fit))
        self._repair(len(self.ranks))
        if self._left(fit) < min(_NEARLY_EXACT, 0.1 * before):
            self.refine(len(self.ranks))

    def hangs_on(self, fit: Fit) -> bool:
        """Whether a better fit than this would change the gain of its rank."""
        return fit.judged_loss == fit.loss or not self.problem.source.complete

    def _stalled(self, fit: Fit, before: float) -> bool:
        """Whether a fit gains too little to be trusted as the far side of a drop."""
        earlier = self._left(self.ranks[-2].fit) if len(self.ranks) > 1 else 1.0
        return fit.agreement < _FEW_AGREE and before - self._left(fit) < (earlier - before) / 2

    def _grown(self, fit: Fit) -> Fit:
        """A rough fit from the rank before, with the most different component of ``fit`` added."""
        index = self._newest(fit)
        pairs = zip(self.ranks[-1].fit.loadings, fit.loadings, strict=True)
        start = [np.concatenate([old, new[:, [index]]], axis=1) for old, new in pairs]
        return self._from(start, fit)

    def _repair(self, rank: int) -> None:
        """A fit can hold a component that the ranks below it missed, so hand it down."""
        for lower in range(rank - 1, 1, -1):
            old, above = self.ranks[lower - 1].fit, self.ranks[lower].fit
            start = self.problem.objective.merged(self.problem.source, above.loadings)
            if start is None or lower in self.refined:
                return
            new = self._from(start, old)
            if new.loss > (1 - self.search.plan.trial_tol) * old.loss:
                return
            self.ranks[lower - 1] = self._examine(new)

    def _from(self, start: list[np.ndarray], fit: Fit) -> Fit:
        """A rough fit from this start, to stand in for ``fit``."""
        search = self.search
        plan = replace(search.plan, max_iter=_GROWING_STEPS, tol=search.plan.trial_tol)
        grown = Search(self.problem, plan, search.seed).refine(start)
        return replace(grown, stopped=Stop.ROUGH, agreement=fit.agreement, starts=fit.starts)

    def refine(self, rank: int) -> None:
        """Let a rough fit converge."""
        fit = self.ranks[rank - 1].fit
        if rank not in self.refined and not fit.converged:
            refined = replace(self.search.refine(fit.loadings), agreement=fit.agreement)
            self.ranks[rank - 1] = self._examine(refined)
        self.refined.add(rank)

    def converge(self, rank: int) -> None:
        """Replace a fit by the model that ``parafac`` gives, which may take more starts."""
        if rank not in self.final:
            self.ranks[rank - 1] = self._examine(self.search.fit(rank))
        self.final.add(rank)
        self.refined.add(rank)

    def measures(self) -> list[Measures]:
        found, before = [], 1.0
        for rank, (fit, core, _, sums, chance, stray) in enumerate(self.ranks, start=1):
            left = min(before, self._left(fit))
            doubt = math.exp(math.sqrt(2 / max(1, self._freedom(rank))))  # one standard error
            misfit = squared_norm(core.core - core.target) / (squared_norm(core.target) or 1)
            found.append(
                Measures(
                    gained=before - left,
                    chance=chance,
                    noise=chance * doubt * (residuals.unevenness(sums) if sums else 1),
                    stray=stray,
                    kept=float(self._overlaps(fit).max(axis=0).min()) if rank > 1 else 1.0,
                    twins=self._twins(fit),
                    misfit=100 * misfit,
                    exact=left <= self._exact,
                )
            )
            before = left
        return found

    def signal(self, measures: list[Measures]) -> float:
        """The strongest gain over that of noise, even of noise that neighbours share."""
        source, best = self.problem.source, 0.0
        for index in np.argsort([-item.signal for item in measures]).tolist():
            item, (fit, _, newest, *_) = measures[index], self.ranks[index]
            if item.signal <= best or best >= NOISE[1]:
                break
            # Smoothness takes passes, and can hardly explain more than the longest mode's length.
            if not self.squares or not NOISE[0] < item.signal < NOISE[1] * max(source.shape):
                return item.signal
            if index not in self._smoothness:
                self._smoothness[index] = residuals.smoothness(source, fit, newest)
            best = max(best, min(item.signal, item.counted / item.chance / self._smoothness[index]))
        return best

    @property
    def roomy(self) -> bool:
        """Whether the tensor is large enough for a loading not to be one index by chance."""
        return self.problem.source.observations >= 100

    def _examine(self, fit: Fit) -> Examined:
        index = self._newest(fit)
        newest, sums = [unit(rows[:, index : index + 1]) for rows in fit.loadings], None
        if self.squares and fit.polished:
            sums = residuals.by_slice(self.problem.source, fit, newest)
        source, total = self.problem.source, self.problem.total
        loss = max(fit.loss, self._left(fit) * total)  # all that the model misses counts as noise
        chance = self.problem.objective.noise_gain(source, fit.loadings, loss)
        core = self.search.diagnose(fit, self.denominator)
        stray = self.squares and self.roomy and bool(residuals.are_stray(source, fit)[index])
        return Examined(fit, core, newest, sums, chance / total, stray)

    def _newest(self, fit: Fit) -> int:
        return int(self._overlaps(fit).max(axis=1).argmin()) if fit.loadings[0].shape[1] > 1 else 0

    def _overlaps(self, fit: Fit) -> np.ndarray:
        """The congruence of each component with each at the rank before."""
        before = self.ranks[fit.loadings[0].shape[1] - 2].fit
        known_by = self.problem.objective.identities
        return abs(components.congruence(known_by(fit.loadings), known_by(before.loadings)))[0]

    def _twins(self, fit: Fit) -> float:
        if not self.problem.objective.shows_extra_components:
            return math.nan
        cosines = [gram(unit(rows))[0] for rows in fit.loadings]
        pairs = np.triu(hadamard(cosines) > components.DEGENERATE, 1)
        # The length of a mode that varies is not its own, and compounds may well elute together.
        sizes = zip(self.problem.source.shape, fit.loadings, strict=True)
        modes = [n for n, (size, rows) in enumerate(sizes) if _SHORT < size == rows.shape[2]]
        alike = (abs(cosines[n] * pairs).max() for n in modes if n != self.sample_mode)
        return float(max(alike, default=0.0))

    def _left(self, fit: Fit) -> float:
        return max(fit.judged_loss / self.problem.total, self._exact)

    def _freedom(self, rank: int) -> int:
        return self.problem.objective.freedom(self.problem.source, rank)
