"""The rules that turn the evidence into one rank. ``docs/choosing-a-rank.md`` gives the reasons."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import StrEnum

from ..options import largest_rank
from .evidence import Scan

GAIN = 1.3
"""How many times what noise would explain a component must explain."""
CLEAR_GAIN = 3.0
"""Below this multiple a component is doubtful."""
OVERWHELMING_GAIN = 10.0
"""The multiple that overrules an earlier rank's verdict of noise."""
STANDS_OUT = 2.0
"""How many times the next component's gain a minor or doubtful component must explain."""
MAJOR = 0.01
"""The share of what the model explains from which a component is not minor."""
PATIENCE = 5
"""Unsupported ranks in a row after which no higher rank is considered."""
LEAST_REACH = 4.0


class Verdict(StrEnum):
    NOISE_LIKE_CORE = "core departs from superdiagonal only by noise"
    CONSISTENT = "consistent core"
    UNTESTABLE = "explains more than noise; core cannot fail"
    NOISE = "explains no more than noise"
    SPIKE = "describes a few stray entries"
    INCONSISTENT = "inconsistent core"
    FLAT = "does not stand out from the next component"
    BEYOND = "beyond where the evidence ends"

    @property
    def supports(self) -> bool:
        return self in (Verdict.NOISE_LIKE_CORE, Verdict.CONSISTENT, Verdict.UNTESTABLE)


@dataclass
class Decision:
    """The verdict on each rank looked at. ``rank`` may exceed the caller's ``max_rank``."""

    rank: int = 0
    verdicts: dict[int, Verdict] = field(default_factory=dict)


def possible(scan: Scan, rank: int) -> bool:
    """Whether a rank can be judged: the one before is not exact, and residuals remain."""
    within = rank <= largest_rank(scan.search.source.shape) and scan.freedom(rank) > 0
    return rank == 1 or (within and not scan.exact(rank - 1))


def by_threshold(scan: Scan, max_rank: int, threshold: float) -> Decision:
    """The highest rank whose CORCONDIA reaches the threshold."""
    decision, rank = Decision(), 1
    while rank <= max_rank and possible(scan, rank):
        passed = scan.consistency(rank).score >= threshold
        decision.verdicts[rank] = Verdict.CONSISTENT if passed else Verdict.INCONSISTENT
        decision.rank = rank if passed else decision.rank
        rank += 1
    return decision


def by_evidence(scan: Scan, max_rank: int, threshold: float) -> Decision:
    """The highest supported rank before the evidence ends.

    Where it ends depends on the data alone. The scan looks past ``max_rank`` until that point or
    a supported rank, so that raising ``max_rank`` cannot change an answer that lies below it.
    """
    decision, rank, doubts, needed = Decision(), 1, 0, GAIN
    local = (
        scan.search.source.entries <= 2**26
    )  # on a large tensor each look at the residuals is a pass
    while decision.rank < max_rank and doubts < PATIENCE and possible(scan, rank):
        verdict = decision.verdicts[rank] = judge(scan, rank, threshold, local)
        if verdict in (Verdict.NOISE, Verdict.SPIKE):
            # In a small tensor the components still to come can pass for noise.
            if scan.loss(rank) > 0.9 * scan.loss(rank - 1):
                break
            needed = OVERWHELMING_GAIN
        elif scan.gain(rank) < needed:
            verdict = decision.verdicts[rank] = Verdict.NOISE
        decision.rank, doubts = (rank, 0) if verdict.supports else (decision.rank, doubts + 1)
        rank += 1
    while not local and decision.rank:
        decision.verdicts[decision.rank] = judge(scan, decision.rank, threshold, local=True)
        if decision.verdicts[decision.rank].supports:
            break
        decision.rank = max((r for r, v in decision.verdicts.items() if v.supports), default=0)
    return decision


def judge(scan: Scan, rank: int, threshold: float, local: bool) -> Verdict:
    """One rank's verdict; ``local`` measures the noise where its newest component lies."""
    if scan.gain(rank) < GAIN:
        return Verdict.NOISE
    if scan.exact(rank) and scan.consistency(rank).score >= threshold:
        return Verdict.CONSISTENT
    if scan.reach(rank) < LEAST_REACH and scan.loss(rank - 1) < 2 * scan.loss(rank):
        return Verdict.SPIKE
    unevenness = scan.unevenness(rank) if local else 1.0
    if scan.gain(rank) < GAIN * unevenness:
        return Verdict.NOISE
    consistent = not scan.spare(rank) or scan.consistency(rank).score >= threshold
    if not consistent and scan.excess(rank) > unevenness * excess_limit(scan.spare(rank)):
        return Verdict.INCONSISTENT
    gained = scan.loss(rank - 1) - scan.loss(rank)
    clear = consistent and scan.gain(rank) >= CLEAR_GAIN * unevenness
    major = clear and gained >= MAJOR * (scan.loss(0) - scan.loss(rank))
    if (
        not major
        and possible(scan, rank + 1)
        and gained < STANDS_OUT * (scan.loss(rank) - scan.loss(rank + 1))
    ):
        return Verdict.FLAT
    if not scan.spare(rank):
        return Verdict.UNTESTABLE
    return Verdict.CONSISTENT if consistent else Verdict.NOISE_LIKE_CORE


def excess_limit(spare: int) -> float:
    """Noise alone makes the excess chi-squared over its degrees of freedom: allow well beyond."""
    return 1.5 + 4 * math.sqrt(2 / spare)
