"""A rank selection's evidence as rows and as text."""

from __future__ import annotations

import textwrap
from typing import Any, Literal, get_args

from ..cp.objective import Objective
from ..errors import InputError
from ..labels import shape_text
from ..models import strongest
from ..reporting.text import csv, number, table
from . import reasons
from .record import Evidence, SelectionRecord

PlotKind = Literal["scores", "core", "loadings", "plausible", "samples", "halves"]
PLOTS: tuple[PlotKind, ...] = get_args(PlotKind)

COLUMNS = {
    "explained": "Percent of the observed entries' sum of squares, or of the counts' deviance.",
    "gain": "What this rank explains beyond the one before, over what fitting noise would.",
    "CORCONDIA": "Core consistency: 100 when a free core adds nothing to the model.",
    "twins": "The highest congruence of two components in one mode, other than the samples.",
    "confidence": "The chance that this rank is right.",
}


def objective(selection: SelectionRecord) -> Objective:
    return selection.evidence[0].model.objective


def cannot_fail(selection: SelectionRecord) -> str:
    """The footnote to a CORCONDIA that is no evidence."""
    if objective(selection).shows_extra_components:
        return "* The core has no spare entries, so any converged unconstrained fit scores 100."
    return "* Under this loss a converged fit scores about 100 even with too many components."


def rows(selection: SelectionRecord) -> list[dict[str, Any]]:
    """The rows of :meth:`RankSelection.summary`."""
    return [
        {
            "rank": item.rank,
            "explained": item.explained,
            "corcondia": item.corcondia,
            "cannot_fail": not item.informative,
            **dict(zip(("q1", "median", "q3"), item.spread, strict=True)),
            "gain": item.gain,
            "excess": item.excess,
            "agreement": item.agreement,
            "split_half": item.split_half,
            "converged": item.converged,
            "degenerate": item.degenerate,
            "supported": item.supported,
            "verdict": item.verdict,
            "twins": item.twins,
            "confidence": item.confidence,
        }
        for item in selection.evidence
    ]


def as_csv(selection: SelectionRecord) -> str:
    ranks = rows(selection)
    return csv(ranks[0], (row.values() for row in ranks))


def line(item: Evidence) -> dict[str, str]:
    """One rank's evidence, formatted for a table."""
    unsaid = item.degenerate and "degenerate" not in item.verdict
    return {
        "rank": str(item.rank),
        "explained": number(item.explained, 3),
        "gain": number(item.gain),
        "CORCONDIA": number(item.corcondia) + (" " if item.informative else "*"),
        "twins": number(item.twins, 3),
        "confidence": number(item.confidence, 2),
        "verdict": item.verdict + " (degenerate)" * unsaid,
    }


def text(selection: SelectionRecord) -> str:
    """The table, the answer with its reason, and the cautions."""
    heading = f"{objective(selection).title} models of a {shape_text(selection.shape)} tensor"
    if "seed" in selection.settings:
        heading += f", seed {selection.settings['seed']}"
    lines = [line(item) for item in selection.evidence]
    for entry, item in zip(lines, selection.evidence, strict=True):
        if item.rank == selection.rank:
            entry["rank"] = f"> {item.rank}"
    body = table(lines, left=("verdict",))
    if not all(item.informative for item in selection.evidence):
        body += f"\n{cannot_fail(selection)}"
    answer = reasons.components(selection.rank).lower()
    verdict = f"Answer: {answer}. Confidence: {selection.confidence:.2f}."
    sentences = [f"{verdict} {reasons.choice(selection)}", selection.reason]
    sentences += [f"Caution: {caution}" for caution in selection.cautions]
    ending = "\n".join(textwrap.fill(s, 100, subsequent_indent="  ") for s in sentences)
    return "\n".join([heading, "", body, "", ending, *strongest.lines(selection.model)])


def plots(selection: SelectionRecord) -> tuple[PlotKind, ...]:
    """The kinds of plot that this selection has something for."""
    if selection.rank == 0:
        return ("scores",)
    has = {
        "plausible": len(selection.plausible) > 1,
        "samples": selection.residuals is not None,
        "halves": selection.halves is not None,
    }
    return tuple(kind for kind in PLOTS if has.get(kind, True))


def at_rank(selection: SelectionRecord, rank: int | None = None) -> Evidence:
    """The evidence, with its model, at ``rank`` or else at the recommended rank."""
    if rank is None and selection.rank == 0:
        raise InputError("there is no model, because the tensor shows no trilinear structure")
    for item in selection.evidence:
        if item.rank == (selection.rank if rank is None else rank):
            return item
    raise InputError(
        f"rank {rank!r} was not fitted: choose 1 to {len(selection.evidence)}, or use at()"
    )
