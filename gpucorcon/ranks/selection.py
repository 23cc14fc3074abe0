"""Rank selection: gather the evidence, apply a rule, and say how sure the answer is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from ..backend.arrays import to_host
from ..cp.model import CPModel
from ..cp.search import Search
from ..data.tensors import Tensor
from ..options import Progress
from . import rule
from .evidence import Scan, leverage
from .records import Evidence, SelectionRecord
from .resampling import Resampler
from .rule import Decision, Verdict

_REPLICATES = 0.8


@dataclass(frozen=True)
class Settings:
    max_rank: int
    rule: str
    threshold: float
    denominator: str
    sample_mode: int


def decide(scan: Scan, settings: Settings) -> Decision:
    decider = rule.by_threshold if settings.rule == "threshold" else rule.by_evidence
    return decider(scan, settings.max_rank, settings.threshold)


def run(
    search: Search, settings: Settings, tensor: Tensor, progress: Progress | None
) -> SelectionRecord:
    scan = Scan(search, settings.denominator, settings.sample_mode)
    resampler = Resampler(scan)
    measured: list[tuple[tuple[float, float, float], float]] = []
    for rank in range(1, settings.max_rank + 1):
        if progress:
            progress(rank - 1, settings.max_rank)
        if not rule.possible(scan, rank):
            break
        measured.append((resampler.spread(rank), resampler.split_half(rank)))
    decision = decide(scan, settings)
    if progress:
        progress(settings.max_rank, settings.max_rank)

    evidence = [
        _evidence(scan, rank, decision, tensor, *values) for rank, values in enumerate(measured, 1)
    ]
    rank = min(decision.rank, settings.max_rank)
    nonnegative = [n for n, flag in enumerate(search.problem.nonnegative) if flag]
    return SelectionRecord(
        rank=rank,
        reason=_reason(decision, evidence, settings),
        cautions=tuple(_cautions(scan, decision, evidence, settings)),
        model=evidence[rank - 1].model if rank else None,
        evidence=tuple(evidence),
        shape=search.source.shape,
        axes=tensor.axes,
        sample_mode=settings.sample_mode,
        leverage=leverage(scan.fit(rank).loadings, settings.sample_mode) if rank else None,
        residuals=scan.residuals(rank)[settings.sample_mode][0] if rank else None,
        settings={
            **asdict(settings),
            "starts": search.plan.starts,
            "nonnegative": nonnegative,
            "seed": search.seed,
            "backend": search.problem.source.xp.__name__,
        },
    )


def _evidence(
    scan: Scan,
    rank: int,
    decision: Decision,
    tensor: Tensor,
    spread: tuple[float, float, float],
    split_half: float,
) -> Evidence:
    best, verdict = scan.fit(rank), decision.verdicts.get(rank, Verdict.BEYOND)
    model = CPModel.of(best, scan.search.problem, tensor)
    return Evidence(
        rank=rank,
        explained=model.explained,
        corcondia=scan.consistency(rank).score,
        informative=scan.spare(rank) > 0,
        spread=spread,
        gain=scan.gain(rank),
        excess=scan.excess(rank),
        agreement=best.agreement,
        split_half=split_half,
        converged=best.converged,
        degenerate=model.degenerate,
        supported=verdict.supports,
        verdict=verdict.value,
        model=model,
        core=to_host(scan.consistency(rank).core[0]),
    )


def _reason(decision: Decision, evidence: Sequence[Evidence], settings: Settings) -> str:
    rank = min(decision.rank, settings.max_rank)
    if not rank:
        return (
            "There is no trilinear structure: no rank is supported (rank 1:"
            f" {evidence[0].verdict})."
        )
    chosen = evidence[rank - 1]
    if settings.rule == "threshold":
        return (
            f"Rank {rank} is the highest with CORCONDIA of at least {settings.threshold:g}"
            f" ({chosen.corcondia:.1f})."
        )
    if decision.rank > rank:
        return (
            f"Rank {rank} is the highest allowed, and the data supports at least {decision.rank}"
            " components."
        )
    core = (
        f"CORCONDIA {chosen.corcondia:.1f}"
        if chosen.informative
        else "too few components for CORCONDIA to test"
    )
    if chosen.corcondia < settings.threshold and chosen.informative:
        core += ", which noise accounts for"
    following = {
        None: "no higher rank was considered"
        if rank == settings.max_rank
        else "no higher rank can add to it",
        Verdict.INCONSISTENT: f"rank {rank + 1} has an inconsistent core",
        Verdict.FLAT: f"component {rank + 1} does not stand out from the next",
    }
    verdict = decision.verdicts.get(rank + 1)
    after = following.get(verdict, f"component {rank + 1} {verdict}")
    return f"Rank {rank} explains {chosen.explained:.4g} % of the data ({core}), and {after}."


def _cautions(
    scan: Scan, decision: Decision, evidence: Sequence[Evidence], settings: Settings
) -> Iterator[str]:
    rank = min(decision.rank, settings.max_rank)
    if not rank:
        return
    chosen, following = evidence[rank - 1], decision.verdicts.get(rank + 1)
    if rank == settings.max_rank and not scan.exact(rank):
        yield "The answer sits at max_rank: raise it to see whether there are more components."
    elif following is Verdict.FLAT:
        yield (
            "Further components explain more than noise, but none stands out: inspect their"
            " loadings."
        )
    elif following is Verdict.INCONSISTENT:
        weak = (
            ""
            if chosen.informative
            else "The evidence is weak: no rank that CORCONDIA can test passes. "
        )
        yield (
            f"{weak}The residuals hold structure that further components do not describe as"
            " trilinear."
        )
    unbounded = not (scan.search.source.complete or any(scan.search.problem.nonnegative))
    if unbounded and any(item.degenerate for item in evidence[rank : rank + 1]):
        yield f"Rank {rank + 1} is degenerate, which gaps can cause: try non-negativity."
    if chosen.gain < rule.CLEAR_GAIN:
        yield f"The evidence is weak: component {rank} explains little more than noise would."
    if chosen.informative and chosen.corcondia < settings.threshold:
        yield (
            f"The evidence is weak: CORCONDIA is {chosen.corcondia:.1f}, so the loadings are"
            " uncertain."
        )
    enough = scan.search.source.shape[settings.sample_mode] >= 4 * rank  # for halves to be stable
    if enough and chosen.split_half < _REPLICATES:
        yield (
            "The evidence is weak: two halves of the samples match only to"
            f" {chosen.split_half:.2f}."
        )
    if chosen.degenerate:
        yield (
            "The model is degenerate, with components that cancel or lie in the gaps: try"
            " non-negativity."
        )
    if not chosen.converged:
        yield "The fit did not converge, so its loadings and score are approximate."
