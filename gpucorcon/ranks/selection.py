"""Rank selection: fit the ranks, measure them, and decide."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from .. import options
from ..data.tensors import Tensor
from ..errors import InputError
from ..models import influence
from ..models.model import CPModel
from ..options import Progress
from . import cautions, halves, reasons, reduction, rule
from .halves import SplitHalf
from .result import Evidence, RankSelection
from .scan import Measures, Scan

THRESHOLD_RANKS = 8
"""How far the threshold rule looks, unless it is told. It has no evidence of where to stop."""

_LOOK_AHEAD = 3  # ranks past max_rank that may be fitted to judge it
_LISTED = 0.01  # the confidence from which a rank is a candidate


@dataclass(frozen=True)
class Settings:
    max_rank: int | None
    rule: str
    threshold: float
    denominator: str
    sample_mode: int


@dataclass
class Selector:
    """The work on one tensor. A selection keeps it, to go on to the rank that the user picks."""

    scan: Scan
    tensor: Tensor
    settings: Settings
    chances: np.ndarray = field(default_factory=lambda: np.ones(1))
    """The confidence in each rank from 0 up. What they lack of 1 lies beyond the scan."""
    splits: dict[int, SplitHalf] = field(default_factory=dict)
    spreads: dict[int, tuple[float, float, float]] = field(default_factory=dict)

    def select(self, progress: Progress | None) -> RankSelection:
        self._fit(progress)
        leading = self._chance(self._best())
        for rank in self._contenders():
            self._resample(rank, split=rule.halves_could_decide(self._chance(rank), leading))
        scores = {rank: found.score for rank, found in self.splits.items()}
        samples = self.tensor.source.shape[self.settings.sample_mode]
        self.chances = rule.with_halves(self.chances, scores, samples)
        if best := self._best():  # the halves may have put a rival ahead
            self.scan.converge(best)
            self._resample(best, split=True)
        if progress:
            progress(len(self.scan.ranks), len(self.scan.ranks))
        return self._result(self._best(), by_user=False)

    def at(self, rank: int) -> RankSelection:
        scan, rank = self.scan.copy(), options.rank(rank, self.tensor.source.shape)
        while len(scan.ranks) < rank:
            if not scan.extensible:
                raise InputError(
                    f"no rank above {len(scan.ranks)} can be judged on this tensor: choose a lower"
                    " one, or fit it with parafac"
                )
            scan.extend()
        scan.converge(rank)
        other = replace(self, scan=scan, splits=dict(self.splits), spreads=dict(self.spreads))
        other._resample(rank, split=True)
        return other._result(rank, by_user=True)

    def _fit(self, progress: Progress | None) -> None:
        """Add rough ranks while the evidence goes on, and converge those that could win."""
        scan, asked = self.scan, self.settings.max_rank
        while True:
            done = len(scan.ranks)
            if done >= (asked or rule.FEWEST_RANKS) or not scan.extensible:
                self.chances = rule.chances(scan.measures(), scan.finished)
                if not self._goes_on():
                    if self._improve():
                        continue
                    return
            if progress:
                progress(done, max(asked or rule.FEWEST_RANKS, done + 1))
            scan.extend()
            if self.settings.rule == "threshold" and done < (asked or 0):
                scan.refine(done + 1)

    def _improve(self) -> bool:
        """Converge one more rank that could win, if any is left. The best gets the full search.

        What a rough fit leaves undone passes for another component, so a lower rank gets the
        benefit of the doubt.
        """
        scan, best = self.scan, self._best()
        lower = [rank for rank in self._candidates() if 0 < rank < best]
        if rivals := set(self._contenders() + lower) - scan.refined - {best}:
            scan.refine(max(rivals, key=self._chance))
        elif best and best not in scan.final:
            scan.converge(best)
        else:
            return False
        return True

    def _goes_on(self) -> bool:
        done, asked = len(self.scan.ranks), self.settings.max_rank
        allowed = self.scan.extensible and (asked is None or done < asked + _LOOK_AHEAD)
        return allowed and rule.unsettled(self.chances)

    def _best(self) -> int:
        top = min(self.settings.max_rank or len(self.scan.ranks), len(self.scan.ranks))
        if self.settings.rule == "threshold":
            scores = enumerate((item.core.score for item in self.scan.ranks[:top]), start=1)
            return max((r for r, score in scores if score >= self.settings.threshold), default=0)
        return int(np.argmax([*self.chances[:top], 1 - self.chances[:top].sum()]))

    def _chance(self, rank: int) -> float:
        return float(self.chances[rank]) if rank < len(self.chances) else 0.0

    def _candidates(self) -> dict[int, float]:
        """The answer, and then the other ranks up to ``max_rank`` that have a chance."""
        allowed = self.chances[: (self.settings.max_rank or len(self.chances)) + 1]
        others = [r for r in np.argsort(-allowed).tolist() if allowed[r] >= _LISTED]
        return {rank: self._chance(rank) for rank in (self._best(), *others)}

    def _contenders(self) -> list[int]:
        best, *others = candidates = self._candidates()
        rivals = [r for r in others if candidates[r] >= rule.CONTENDS]
        return [rank for rank in (best, *rivals)[: rule.CONTENDERS] if rank]

    def _resample(self, rank: int, split: bool) -> None:
        search, mode = self.scan.search, self.settings.sample_mode
        split &= rank not in self.splits and search.source.shape[mode] >= halves.FEWEST_SAMPLES
        if (rank in self.spreads and not split) or not reduction.has_room(search, rank, mode):
            return
        small = reduction.reduced(search, rank, mode, reduction.is_small(search))
        fit = self.scan.ranks[rank - 1].fit
        self.spreads[rank] = reduction.spread(small, fit, search.seed, self.settings.denominator)
        if split:
            self.splits[rank] = halves.quickly(search, fit, small, self.tensor, mode)

    def _result(self, rank: int, by_user: bool) -> RankSelection:
        scan, search, mode = self.scan, self.scan.search, self.settings.sample_mode
        measures, candidates = scan.measures(), self._candidates()
        shown = max(rank, self.settings.max_rank or len(measures))
        evidence = tuple(self._evidence(r, m) for r, m in enumerate(measures[:shown], start=1))
        model = leverage = residuals = None
        if rank:
            model, sums = evidence[rank - 1].model, scan.ranks[rank - 1].residuals
            leverage = influence.leverage(scan.ranks[rank - 1].fit.loadings[mode][0].T)
            leverage = self.tensor.widen(mode, leverage)
            residuals = None if sums is None else self.tensor.widen(mode, sums[mode][0])
        found = RankSelection(
            rank=rank,
            confidence=self._chance(rank),
            candidates=candidates,
            reason="",
            cautions=(),
            model=model,
            halves=self.splits.get(rank),
            evidence=evidence,
            shape=self.tensor.shape,
            axes=self.tensor.axes,
            sample_mode=mode,
            leverage=leverage,
            residuals=residuals,
            settings={
                **asdict(self.settings),
                "starts": search.plan.starts,
                "nonnegative": np.flatnonzero(search.problem.nonnegative).tolist(),
                "seed": search.seed,
                "backend": search.problem.source.xp.__name__,
            },
            _selector=self,
        )
        above = 1 - float(self.chances[: rank + 1].sum())
        cut_short = not by_user and rank == min(shown, len(measures)) and above > 0.5
        return replace(
            found,
            reason=reasons.reason(found, measures, by_user, cut_short),
            cautions=tuple(cautions.about(found, scan, measures, by_user, cut_short)),
        )

    def _evidence(self, rank: int, measures: Measures) -> Evidence:
        fit, core = self.scan.ranks[rank - 1][:2]
        model = CPModel.of(fit, self.scan.search.problem, self.tensor)
        if self.settings.rule == "threshold":
            supported = core.score >= self.settings.threshold
            verdict = "consistent core" if supported else "inconsistent core"
        else:
            supported = rank in self._contenders()
            verdict = reasons.verdict(
                rank, self._best(), supported, measures, self.settings.threshold
            )
        return Evidence(
            rank=rank,
            explained=model.explained,
            corcondia=core.score,
            informative=self.scan.spare(rank) > 0 or core.score < 99.5,
            spread=self.spreads.get(rank, (math.nan,) * 3),
            gain=measures.gain,
            excess=measures.excess,
            agreement=fit.agreement if rank in self.scan.final else measures.agreement,
            twins=measures.twins if rank > 1 else math.nan,
            split_half=self.splits[rank].score if rank in self.splits else math.nan,
            confidence=self._chance(rank),
            converged=fit.converged,
            degenerate=model.degenerate,
            supported=supported,
            verdict=verdict,
            model=replace(model, sample_mode=self.settings.sample_mode),
            core=core.core[0],
        )
