"""PARAFAC of the user's tensor: many starts on a small Tucker core, then the best on the whole."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..algebra.products import mttkrp, unit
from ..backend.arrays import Array, dot, to_host
from ..data import DenseSource, Source
from ..tuckers import in_bases
from . import clarity, components, consistency
from .cores import Cores
from .solver import Fits
from .starts import SAME, fit_from, leaders, random_starts

STARTS = 10
TOL = 1e-9
MAX_ITER = 2000

_CORE_STEPS = 150
_TINY = 4000  # entries up to which a core saves nothing
_HEAT_STEPS, _HEAT_TOL = 40, 1e-4
_FINALISTS, _FIRST_STEPS, _RACE_STEPS = 3, 8, 80
_HANDICAP = 0.02  # on the loss of a fit that has run away into the gaps
_SEEN = 0.02  # of a component's fair share of its energy on observed entries
_IDENTICAL = 0.9999  # likeness above which two starts would take the same steps
_CLEAR_STEPS, _CLEAR_TOL = 60, 1e-4


class Best(NamedTuple):
    """The winning fit, as a batch of one in the tensor's own order of modes."""

    loadings: list[Array]
    loss: float
    converged: bool
    iterations: int
    agreement: float
    """The share of starts that found the same components."""

    @classmethod
    def of(cls, fit: Fits, agreement: float) -> Best:
        loss, converged = max(float(fit.loss[0]), 0.0), bool(fit.converged[0])
        return cls(fit.loadings, loss, converged, int(fit.iterations[0]), agreement)


@dataclass
class Fitter:
    """Fits one tensor at any rank. A rank's result does not depend on what else is fitted.

    With ``scan``, ranks share cores of a few fixed widths; otherwise each has one of its own.
    With ``tally``, every start runs its course so that their agreement can be counted.
    """

    source: Source
    seed: int
    starts: int = STARTS
    nonnegative: tuple[bool, ...] = ()
    tol: float = TOL
    max_iter: int = MAX_ITER
    scan: bool = True
    tally: bool = False

    @functools.cached_property
    def cores(self) -> Cores:
        return Cores(self.source, self.seed, shared=self.scan)

    @property
    def plain(self) -> bool:
        return self.source.complete and not any(self.nonnegative)

    @property
    def stays_on_core(self) -> bool:
        return self.plain and self.scan and self.cores.large

    def fit(
        self,
        rank: int,
        also: Sequence[Array] | None = None,
        worthwhile: Callable[[Best], bool] | None = None,
    ) -> Best:
        """The best fit from all the starts, and from the loadings ``also`` if given.

        The finalists race on the whole tensor and the leader goes on to converge, unless
        ``worthwhile`` turns it down after the first few steps.
        """
        if not (self.tally or self.stays_on_core) and (clear := self._clear_fit(rank)):
            return clear
        xp, heats = self.source.xp, self._heats(rank)
        if self._direct and also is None and (best := self._best(heats, heats)).converged:
            return best
        final = heats.take(xp.asarray(self._finalists(heats)))
        if self.stays_on_core:
            return self._best(final, heats)
        starts, done = final.loadings, 0
        if also is not None:
            starts = [xp.concatenate(pair) for pair in zip(starts, also, strict=True)]
        stages = [_FIRST_STEPS] * bool(worthwhile) + [_RACE_STEPS] * (len(starts[0]) > 1)
        for stage in [*(steps for steps in stages if steps < self.max_iter), self.max_iter]:
            final = fit_from(
                self.source, starts, self.nonnegative, self.tol, stage - done, race=True
            )
            best = self._best(final._replace(iterations=final.iterations + done), heats)
            if best.converged and (stage >= _RACE_STEPS or bool(final.converged.all())):
                break
            if not done and worthwhile and not worthwhile(best):
                break
            starts, done = best.loadings if stage >= _RACE_STEPS else final.loadings, stage
        return best

    @property
    def _direct(self) -> bool:
        return self.plain and self.source.entries <= _TINY

    def _clear_fit(self, rank: int) -> Best | None:
        """The fit from one start, if :mod:`.clarity` finds that no other could do better.

        The test is on the core, with any gaps roughly filled. It carries over to the tensor
        if gaps and constraints leave the components as they are.
        """
        source, steps = self.source, min(self.max_iter, _CLEAR_STEPS)
        if self._direct:
            if not isinstance(source, DenseSource):
                return None
            fit = clarity.clear_fit(source, rank, self.seed, self.tol, steps)
            return fit and Best.of(fit, agreement=1.0)
        small, tol = self.cores.quick(rank), max(self.tol, _CLEAR_TOL)
        if not (fit := clarity.clear_fit(self.cores.tensor(small), rank, self.seed, tol, steps)):
            return None
        start = self._feasible(small.lifted(fit.loadings))
        fit = fit_from(source, start, self.nonnegative, self.tol, steps)
        kept = fit.converged & (components.likeness(fit.loadings, start) > SAME)
        return Best.of(fit, agreement=1.0) if kept[0] else None

    def _heats(self, rank: int) -> Fits:
        """A first, cheap fit from every start."""
        race = not self.tally
        if self._direct:
            starts = random_starts(self.source, rank, self.starts, self.seed)
            return fit_from(self.source, starts, (), self.tol, self._core_steps(rank), race)
        if self.plain:
            return self._on_core(rank, self.starts)
        xp, from_core = self.source.xp, self.starts // 2
        starts = [xp.abs(rows) for rows in random_starts(self.source, rank, self.starts, self.seed)]
        standing_in = np.arange(self.starts)
        if from_core:
            fits = self._on_core(rank, from_core)
            if all(self.nonnegative) or not any(self.nonnegative):  # else signs set them apart
                standing_in[:from_core] = leaders(fits.loadings, to_host(fits.loss), _IDENTICAL)
            for rows, found in zip(starts, self._feasible(fits.loadings), strict=True):
                rows[:from_core] = found
        distinct, copies = map(xp.asarray, np.unique(standing_in, return_inverse=True))
        starts, steps = [rows[distinct] for rows in starts], min(_HEAT_STEPS, self.max_iter)
        return fit_from(self.source, starts, self.nonnegative, _HEAT_TOL, steps, race).take(copies)

    def _finalists(self, heats: Fits) -> list[int]:
        """The best few fits that differ from each other and could still win."""
        loss = to_host(self._merit(heats))
        margin = (0.05 if self.plain else 0.5) * abs(loss.min()) + 1e-12 * self.source.squared_norm
        distinct = sorted(set(leaders(heats.loadings, loss).tolist()), key=loss.__getitem__)
        return [index for index in distinct if not loss[index] > loss.min() + margin][:_FINALISTS]

    def _best(self, fits: Fits, heats: Fits) -> Best:
        best = fits.take(self._merit(fits).argmin()[None])
        agreement = float((components.likeness(heats.loadings, best.loadings) > SAME).mean())
        return Best.of(best, max(agreement, 1 / self.starts))

    def _core_steps(self, rank: int) -> int:
        return min(self.max_iter, _CORE_STEPS * max(1, rank // 4))

    def _on_core(self, rank: int, count: int) -> Fits:
        steps, rough = self._core_steps(rank), not self.stays_on_core
        return self.cores.fits(rank, count, self.tol, steps, rough=rough, race=not self.tally)

    def _feasible(self, loadings: Sequence[Array]) -> list[Array]:
        """Unconstrained fits as starts, with absolute values in the non-negative modes.

        In the first, a free mode takes over the signs that this drops. The others keep the signs
        they came with, for a column that is not nearly all one sign may do better either way up.
        """
        starts, flags = list(loadings), self.nonnegative
        for n in np.flatnonzero(flags).tolist():
            starts[n] = abs(loadings[n])
            if not all(flags):
                signs = 1.0 - 2.0 * (dot(starts[n], loadings[n]) < 0)
                signs[1:] = 1.0
                starts[flags.index(False)] = starts[flags.index(False)] * signs[..., None]
        return starts

    def diagnose(self, best: Best, denominator: str) -> consistency.Consistency:
        """Score a fit. Loadings within the core's bases score the same on the core, at no pass."""
        if not self.stays_on_core:
            return consistency.diagnose(self.source, best.loadings, denominator)
        small = self.cores.wide(best.loadings[0].shape[1])
        loadings = in_bases(best.loadings, small.bases)
        return consistency.diagnose(self.cores.tensor(small), loadings, denominator)

    def degenerate(self, best: Best) -> bool:
        """Whether components cancel, or one has run away."""
        return bool((self._runaway(best.loadings) | components.degenerate(best.loadings))[0])

    def _runaway(self, loadings: Sequence[Array]) -> Array:
        """Whether a component lies almost wholly in the gaps, where it can grow at no cost."""
        source = self.source
        if not isinstance(source, DenseSource) or source.observed is None:
            return source.xp.zeros(len(loadings[0]), dtype=bool)
        squares = [unit(rows) ** 2 for rows in loadings]
        seen = dot(mttkrp(source.observed.astype(float), squares, 0), squares[0])
        return seen.min(axis=1) < _SEEN * source.observations / source.entries

    def _merit(self, fits: Fits) -> Array:
        """The loss, but a runaway must be clearly better than a sound fit to beat it."""
        return fits.loss * (1 + _HANDICAP * self._runaway(fits.loadings))

    def explained(self, best: Best) -> float:
        """Percent of the observed sum of squares."""
        return 100 * (1 - best.loss / self.source.squared_norm)
