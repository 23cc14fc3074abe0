"""The evidence in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..reporting.text import number
from . import rule
from .record import SelectionRecord
from .rule import Measures

# These decide only what is said. The rule weighs the same measures without any threshold.
TWINS = 0.998
_NOISE, _STANDS_OUT = 1.3, 2.0


def fault(item: Measures, degenerate: bool, threshold: float) -> str | None:
    """What is wrong with a rank, as a phrase that can follow its name."""
    faults = {
        "adds only a stray cell": item.stray,
        "adds no more than noise": item.signal < _NOISE,
        "is degenerate": degenerate,
        "splits a component into twins": item.twins > TWINS,
        "has an inconsistent core": 100 - item.misfit < threshold,
    }
    return next((words for words, applies in faults.items() if applies), None)


def verdict(rank: int, best: int, plausible: bool, fault: str | None) -> str:
    """A few words for one row of the table."""
    if plausible:
        return "best supported" if rank == best else "plausible"
    return "too few" if rank < best else fault or "adds a minor component"


def components(rank: int) -> str:
    return f"{rank} component{'s' * (rank > 1)}" if rank else "No trilinear structure"


def choice(found: SelectionRecord) -> str:
    """Whether the data has a clear rank, and which ranks are plausible."""
    low, high = found.plausible[0], found.plausible[-1]
    if low == high:
        return f"Plausible: only {low}." + " The data has a clear rank." * (found.confidence > 0.5)
    return f"Plausible: {low} {'or' if high == low + 1 else 'to'} {high}. The data leaves a choice."


def reason(
    found: SelectionRecord, measures: Sequence[Measures], by_user: bool, cut_short: bool
) -> str:
    rank, threshold = found.rank, found.settings["threshold"]
    if found.settings["rule"] == "threshold" and not by_user:
        if not rank:
            return f"There is no trilinear structure: no CORCONDIA reaches {threshold:g}."
        score = found.evidence[rank - 1].corcondia
        return f"Rank {rank} is the highest with CORCONDIA of at least {threshold:g} ({score:.1f})."
    if not rank:
        return "There is no trilinear structure: no component stands above the noise."
    opening = f"Rank {rank} explains {found.evidence[rank - 1].explained:.4g} % of the data"
    if by_user:
        opening += ", and was chosen by you"
    elif cut_short:
        return f"{opening}. The evidence points above the highest rank allowed."
    points = list(_points(found, measures))
    sides = {
        "For": [words for favours, words in points if favours],
        "Against": [words for favours, words in points if not favours],
    }
    sentences = [f"{opening}.", *(f"{k}: {'; '.join(v)}." for k, v in sides.items() if v)]
    if len(found.plausible) > 1 and rank < len(measures):
        following = measures[rank]
        sentences.append(
            f"Rank {rank + 1} adds {100 * following.gained:.2g} %, which is"
            f" {_times(following.gained / following.chance)} what noise would."
        )
    return " ".join(sentences)


def _times(ratio: float) -> str:
    return f"{number(ratio, int(ratio < 10))} times"


def _points(found: SelectionRecord, measures: Sequence[Measures]) -> Iterator[tuple[bool, str]]:
    """Each piece of evidence, and whether it speaks for the rank."""
    rank, threshold = found.rank, found.settings["threshold"]
    own, later, row = measures[rank - 1], measures[rank:], found.evidence[rank - 1]
    if own.exact:
        yield True, "the fit is exact"
    elif own.signal < 3:
        words = "no more" if own.signal < _NOISE else "little more"
        yield False, f"its last component explains {words} than noise would"
    if later:
        if (drop := rule.drops(measures)[rank - 1]) >= _STANDS_OUT:
            yield True, f"its last component explains {_times(drop)} as much as any later one"
        elif max(item.signal for item in later) >= _NOISE:
            yield False, "a later component explains at least half as much as its last"
        degenerate = any(item.degenerate for item in found.evidence[rank : rank + 1])
        if wrong := fault(later[0], degenerate, threshold):
            yield True, f"rank {rank + 1} {wrong}"
    if row.informative:
        yield row.corcondia >= threshold, f"CORCONDIA is {number(row.corcondia)}"
    if row.degenerate:
        yield False, "the model is degenerate"
    elif own.twins > TWINS:
        yield False, "two of its components are twins in one mode"
