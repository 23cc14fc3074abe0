"""The evidence in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..reporting.text import number
from .rule import CONTENDS
from .scan import Measures

if TYPE_CHECKING:
    from .result import RankSelection

# These decide only what is said. The rule weighs the same measures without any threshold.
NOISE = 1.3
TWINS = 0.998
_STANDS_OUT = 2.0
_STRAY = 4.0


def is_noise(item: Measures) -> bool:
    return item.gain < NOISE * item.unevenness


def is_inconsistent(item: Measures, threshold: float) -> bool:
    return 100 - item.misfit < threshold


def _fault(item: Measures, threshold: float) -> str | None:
    """What is wrong with a rank, as a phrase that can follow its name."""
    if is_noise(item):
        return "adds no more than noise"
    if item.reach < _STRAY:
        return "adds only a few stray entries"
    if item.degenerate:
        return "is degenerate"
    if item.twins > TWINS:
        return "splits a component into twins"
    return "has an inconsistent core" if is_inconsistent(item, threshold) else None


def verdict(rank: int, best: int, contends: bool, item: Measures, threshold: float) -> str:
    """A few words for one row of the table."""
    if contends:
        return "best supported" if rank == best else "possible"
    return "too few" if rank < best else _fault(item, threshold) or "adds a minor component"


def runner_up(found: RankSelection) -> str:
    """A sentence on the likeliest other rank if it is close, and else nothing."""
    others = [(r, chance) for r, chance in found.candidates.items() if r != found.rank]
    if not others or others[0][1] < CONTENDS:
        return ""
    rank, chance = others[0]
    name = "Runner-up" if chance <= found.confidence else "Likelier"
    return f"{name}: {components(rank).lower()} ({chance:.2f})."


def components(rank: int) -> str:
    return f"{rank} component{'s' * (rank > 1)}" if rank else "No trilinear structure"


def reason(
    found: RankSelection, measures: Sequence[Measures], by_user: bool, cut_short: bool
) -> str:
    rank, threshold = found.rank, found.settings["threshold"]
    if found.settings["rule"] == "threshold" and not by_user:
        if not rank:
            return f"There is no trilinear structure: no CORCONDIA reaches {threshold:g}."
        score = found.evidence[rank - 1].corcondia
        return f"Rank {rank} is the highest with CORCONDIA of at least {threshold:g} ({score:.1f})."
    if not rank:
        first = _fault(measures[0], -float("inf")) or "does not stand out from those after it"
        return f"There is no trilinear structure: the first component {first}."
    opening = f"Rank {rank} explains {found.evidence[rank - 1].explained:.4g} % of the data"
    if cut_short:
        return f"{opening}. It is the highest allowed, and the evidence points higher."
    if by_user:
        opening += ", and was chosen by you"
    points = list(_points(found, measures))
    sides = {
        "For": [words for favours, words in points if favours],
        "Against": [words for favours, words in points if not favours],
    }
    return " ".join([f"{opening}.", *(f"{k}: {'; '.join(v)}." for k, v in sides.items() if v)])


def _points(found: RankSelection, measures: Sequence[Measures]) -> Iterator[tuple[bool, str]]:
    """Each piece of evidence, and whether it speaks for the rank."""
    rank, threshold = found.rank, found.settings["threshold"]
    own, later, row = measures[rank - 1], measures[rank:], found.evidence[rank - 1]
    if own.exact:
        yield True, "the fit is exact"
    elif own.gain < 3 * own.unevenness:
        words = "no more" if is_noise(own) else "little more"
        yield False, f"its last component explains {words} than noise would"
    if later:
        times = own.gained / max(max(item.gained, 0.5 * item.chance) for item in later)
        if times >= _STANDS_OUT:
            figure = number(times, int(times < 10))
            yield True, f"its last component explains {figure} times as much as any later one"
        elif not all(map(is_noise, later)):
            yield False, "a later component explains at least half as much as its last"
        if fault := _fault(later[0], threshold):
            yield True, f"rank {rank + 1} {fault}"
        elif later[0].agreement > 0.5:
            yield False, f"rank {rank + 1} is also a sound model"
    if row.informative:
        yield row.corcondia >= threshold, f"CORCONDIA is {number(row.corcondia)}"
    if own.degenerate:
        yield False, "the model is degenerate"
    elif own.twins > TWINS:
        yield False, "two of its components are twins in one mode"
    if found.halves:
        yield found.halves.passed, found.halves.agreement_text
