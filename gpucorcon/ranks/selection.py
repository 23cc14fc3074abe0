"""Rank selection: fit the ranks, measure them, and decide."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from .. import options
from ..algebra.loadings import without
from ..backend.arrays import move
from ..cp.consistency import spare_entries
from ..cp.constraints import FREE, ORTHOGONAL
from ..cp.plan import Plan
from ..cp.problem import Problem
from ..cp.search import Search
from ..cp.specification import constrained_modes
from ..data import DenseSource
from ..data.snapshot import fingerprint, snapshot, unchanged
from ..data.tensors import Tensor
from ..errors import InputError
from ..models import influence
from ..models.model import CPModel
from ..options import Progress
from ..preparation import scatter
from . import cautions, reasons, residuals, rule, shifts
from .checks import Checks, Work
from .record import Evidence, SelectionRecord
from .rule import Measures
from .scan import Scan

THRESHOLD_RANKS = 8
"""How far the threshold rule looks, unless it is told. It has no evidence of where to stop."""

_LOOK_AHEAD = 3  # ranks past max_rank that may be fitted to judge it
_LISTED = 0.01  # the confidence from which a rank is a candidate
_MOST_STRAYS, _MOST_SCANS = 0.01, 4  # as a share of the cells; each removal takes a new scan


@dataclass(frozen=True)
class Settings:
    max_rank: int | None
    rule: str
    threshold: float
    denominator: str
    sample_mode: int


class Selector:
    """The work on one tensor. A selection keeps it, to go on to the rank that the user picks."""

    def __init__(
        self, tensor: Tensor, problem: Problem, plan: Plan, seed: int, settings: Settings
    ) -> None:
        own = snapshot(problem.source)
        self._marks = None if own else fingerprint(problem.source)
        self.tensor, self.settings = replace(tensor, source=own or tensor.source), settings
        search = Search(replace(problem, source=own or problem.source), plan, seed)
        self.scan = Scan(search, settings.denominator, settings.sample_mode)
        self.chances = np.ones(1)
        """The confidence in each rank from 0 up. What they lack of 1 lies beyond the scan."""
        self.left_out = self.left_in = np.zeros((0, len(tensor.shape)), dtype=int)
        """Stray cells, a row for each."""
        self.drift: shifts.Drift | None = None
        self._scans = 1

    def select(self, progress: Progress | None) -> SelectionRecord:
        """Add rough ranks while they could change the answer, and converge the winner."""
        asked = self.settings.max_rank
        last = asked + _LOOK_AHEAD if asked else math.inf
        least = int(max(asked or 0, min(rule.FEWEST_RANKS, last)))
        while True:
            scan, done = self.scan, len(self.scan.ranks)
            if done >= least or not scan.extensible:
                measures = scan.measures()
                self.chances, goes_on = rule.chances(measures, scan.signal(measures), scan.finished)
                if self._drops_strays(measures):
                    continue
                if goes_on and self._only_scatter_follows():
                    self.chances, goes_on = self.chances / self.chances.sum(), False
                if not (goes_on and scan.extensible and done < last):
                    if self._improves():
                        continue
                    break
            if progress:
                progress(done, max(least, done + 1))
            scan.extend()
            if self.settings.rule == "threshold" and done < (asked or 0):
                scan.refine(done + 1)
        self._doubts_drift(measures)
        if progress:
            progress(done, done)
        return self._record(scan, self._best(), by_user=False)

    def _doubts_drift(self, measures: list[Measures]) -> None:
        """Lower the confidence for peaks that move in a way that the model does not follow."""
        scan, rank = self.scan, self._best()
        if not rank:
            return
        fit = scan.ranks[rank - 1].fit
        # Orthogonal loadings of peaks that overlap leave the same residuals as drift does.
        if scan.at_hand and not scan.sample_mode and ORTHOGONAL not in scan.problem.constraints:
            self.drift = shifts.find(scan.problem.source, fit)
        missed = (
            self.drift.share if self.drift else (fit.loss - fit.judged_loss) / scan.problem.total
        )
        if missed > 0:
            self.chances = shifts.doubted(self.chances, rank, missed / measures[rank - 1].counted)

    def at(self, rank: int) -> SelectionRecord:
        scan, rank = self.scan.copy(), options.rank(rank, self.tensor.source.shape)
        self._verify()
        while len(scan.ranks) < rank:
            if not scan.extensible:
                raise InputError(
                    f"no rank above {len(scan.ranks)} can be judged on this tensor: choose a lower"
                    " one, or fit it with parafac"
                )
            scan.extend()
        scan.converge(rank)
        return self._record(scan, rank, by_user=True)

    def _verify(self) -> None:
        if self._marks is not None and not unchanged(self._marks, fingerprint(self.tensor.source)):
            raise InputError(
                "the tensor has changed since its rank was selected, and was too large to keep a"
                " copy of: select the rank again"
            )

    def _only_scatter_follows(self) -> bool:
        """Scatter left in fluorescence data would take a component for each wavelength."""
        scan, rank = self.scan, rule.best(self.chances)
        axes = self.tensor.axes
        spectra = scatter.named_modes(axes) or all(
            map(scatter.in_nm, without(axes, scan.sample_mode))
        )
        if not (rank and scan.at_hand and spectra):
            return False
        return residuals.has_ridge(scan.problem.source, scan.ranks[rank - 1].fit, scan.sample_mode)

    def _improves(self) -> bool:
        """Converge the winner, if that is still to do, and say whether to weigh the ranks again.

        What a rough fit leaves undone passes for another component, so the rank below goes first.
        """
        scan, best = self.scan, self._best()
        rough = (
            best > 1 and best - 1 not in scan.refined and scan.hangs_on(scan.ranks[best - 2].fit)
        )
        if rough and self._chance(best - 1) >= _LISTED:
            scan.refine(best - 1)
        elif best and best not in scan.final:
            scan.converge(best)
            return scan.hangs_on(scan.ranks[best - 1].fit)  # if not, the gains are as they were
        else:
            return False
        return True

    def _strays(self, measures: list[Measures]) -> np.ndarray:
        """The cells that dwarf all others, or else those that the winner or the next rank fits."""
        scan, none = self.scan, self.left_out[:0]
        source, last = scan.problem.source.cheapest(), scan.ranks[-1].fit
        if scan.can_look_at(source) and scan.roomy:
            cells = residuals.wild_cells(residuals.weighted(source))
            # No non-negative component can take a negative cell, so it stays in the residuals.
            if not len(cells) and all(scan.problem.nonnegative) and not measures[-1].exact:
                cells = residuals.wild_cells(residuals.weighted(source, last.loadings).clip(max=0))
            if len(cells):
                return cells
        if not any(item.stray for item in measures[: (self._best() or len(measures)) + 1]):
            return none
        cells = residuals.stray_cells(source, last)
        return cells if self._are_few(cells) else none

    def _are_few(self, cells: np.ndarray) -> bool:
        return (
            len(self.left_out) + len(cells) <= _MOST_STRAYS * self.scan.problem.source.observations
        )

    def _drops_strays(self, measures: list[Measures]) -> bool:
        """Start again without the stray cells, if there are any and they can be left out."""
        scan, cells, self.left_in = self.scan, self._strays(measures), self.left_in[:0]
        if not len(cells):
            return False
        source = scan.problem.source.cheapest()
        if not (source.in_memory and self._are_few(cells) and self._scans < _MOST_SCANS):
            self.left_in = cells
            return False
        whole, kept = source.whole(), np.ones(source.shape, dtype=bool)
        cells = residuals.spoiled(whole.values, cells)
        kept[tuple(cells.T)] = False
        if not (values := whole.values * kept).any():
            return False
        xp, weights = self.tensor.source.xp, kept if whole.complete else kept * whole.weights
        source = DenseSource(move(values, xp), whole.memory, move(weights, xp))
        search = Search(
            Problem(source, scan.problem.constraints), scan.search.plan, scan.search.seed
        )
        self.scan = Scan(search, scan.denominator, scan.sample_mode)
        self.tensor, self._marks = replace(self.tensor, source=source), None
        self.left_out, self._scans = np.concatenate([self.left_out, cells]), self._scans + 1
        return True

    @property
    def _allowed(self) -> np.ndarray:
        return self.chances[: (self.settings.max_rank or len(self.chances)) + 1]

    def _favourite(self) -> int:
        """The evidence's answer. That is the highest rank allowed if none of them is plausible."""
        allowed = self._allowed
        return len(allowed) - 1 if allowed.sum() < 1 - rule.PLAUSIBLE else rule.best(allowed)

    def _best(self) -> int:
        if self.settings.rule == "evidence":
            return self._favourite()
        scores = enumerate(
            (item.core.score for item in self.scan.ranks[: self.settings.max_rank]), 1
        )
        return max((rank for rank, score in scores if score >= self.settings.threshold), default=0)

    def _chance(self, rank: int) -> float:
        return float(self.chances[rank]) if rank < len(self.chances) else 0.0

    def _record(self, scan: Scan, rank: int, by_user: bool) -> SelectionRecord:
        measures, mode, allowed = scan.measures(), scan.sample_mode, self._allowed
        shown = range(1, min(max(rank, self.settings.max_rank or len(measures)), len(measures)) + 1)
        others = [r for r in np.argsort(-allowed).tolist() if allowed[r] >= _LISTED]
        plausible = rule.plausible(allowed, self._favourite())
        leverage = sums = None
        weights = self.tensor.source.weights
        if rank:
            fit, source = scan.ranks[rank - 1].fit, scan.problem.source
            leverage = self.tensor.widen(mode, influence.leverage(fit.loadings[mode][0].T))
            if by_slice := scan.ranks[rank - 1].sums:
                sums = self.tensor.widen(mode, by_slice[mode][0])
            else:
                sums = scan.problem.objective.residuals(source, fit.loadings)[mode]
                sums = self.tensor.widen(mode, sums)
        found = SelectionRecord(
            rank=rank,
            confidence=self._chance(rank),
            plausible=plausible,
            candidates={r: self._chance(r) for r in (self._best(), *others)},
            evidence=tuple(
                self._evidence(scan, r, measures[r - 1], rank, plausible) for r in shown
            ),
            shape=self.tensor.shape,
            axes=self.tensor.axes,
            sample_mode=mode,
            leverage=leverage,
            residuals=sums,
            settings={
                "varying": getattr(scan.problem.objective, "varying", None),
                "loss": scan.problem.objective.loss,
                **asdict(self.settings),
                "starts": scan.search.plan.starts,
                **{
                    name: list(modes) if isinstance(modes, tuple) else modes
                    for name, modes in constrained_modes(scan.problem.constraints).items()
                },
                "weighted": weights is not None and weights.dtype != bool,
                "seed": scan.search.seed,
                "backend": self.tensor.source.xp.__name__,
            },
            strays=self._in_callers_terms(self.left_out),
        )
        cut_short = bool(allowed.sum() < 0.5)
        left_in = self._in_callers_terms(self.left_in)
        said = cautions.about(found, scan, cut_short, left_in, by_user, self.drift)
        reason = reasons.reason(found, measures, by_user, cut_short)
        return replace(found, reason=reason, cautions=tuple(said))

    def _in_callers_terms(self, cells: np.ndarray) -> tuple[tuple[int, ...], ...]:
        kept = self.tensor.kept
        indices = [kept[n][index] if n in kept else index for n, index in enumerate(cells.T)]
        return tuple(map(tuple, np.transpose(indices).tolist()))

    def _evidence(
        self, scan: Scan, rank: int, measures: Measures, chosen: int, plausible: range
    ) -> Evidence:
        (fit, core, *_), settings = scan.ranks[rank - 1], self.settings
        model = CPModel.of(fit, scan.search.problem, self.tensor)
        model = replace(model, sample_mode=settings.sample_mode)
        if settings.rule == "threshold":
            supported = core.score >= settings.threshold
            verdict = "consistent core" if supported else "inconsistent core"
        else:
            supported = rank in plausible
            fault = reasons.fault(measures, fit.degenerate, settings.threshold)
            verdict = reasons.verdict(rank, self._best(), supported, fault)
        # Constraints leave the core some freedom beyond the model's, even at rank 2.
        constrained = sum(c is not FREE for c in scan.problem.constraints)
        spare = max(spare_entries(scan.problem.source.shape, rank), (rank - 1) * rank * constrained)
        work = Work(model, scan.search, self.tensor, fit, core, scan.denominator, self._verify)
        jobs: dict[str, Callable[[], Any]] = {}
        if scan.squares:
            jobs["excess"] = functools.partial(work.excess, spare)
        if scan.squares and (rank in plausible or rank == chosen):
            jobs["spread"] = work.spread
        if rank == chosen:
            jobs["halves"] = work.halves
        return Evidence(
            rank=rank,
            explained=model.explained,
            corcondia=core.score,
            informative=(spare > 0 and scan.problem.objective.shows_extra_components)
            or core.score < 99.5,
            gain=measures.gained / measures.chance,
            agreement=fit.agreement,
            twins=measures.twins if rank > 1 else math.nan,
            confidence=self._chance(rank),
            converged=fit.converged,
            degenerate=model.degenerate,
            supported=supported,
            verdict=verdict,
            model=model,
            core=core.core[0],
            checks=Checks(**jobs),
        )
