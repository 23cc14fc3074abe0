"""A rank selection's evidence as rows and as text."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from ..errors import InputError
from ..labels import shape_text
from ..reporting.text import csv, number, share, table
from . import reasons

if TYPE_CHECKING:
    from .result import Evidence, RankSelection

PlotKind = Literal["scores", "core", "loadings", "samples", "halves"]
PLOTS: tuple[PlotKind, ...] = get_args(PlotKind)

CANNOT_FAIL = "* The core has no spare entries, so any converged unconstrained fit scores 100."

COLUMNS = {
    "explained": "Percent of the observed entries' sum of squares.",
    "CORCONDIA": "Core consistency: 100 when a free core adds nothing to the model.",
    "compressed": "Lower to upper quartile of the score, clipped at 0, under random compression.",
    "gain": "What this rank explains beyond the one before, over what fitting noise would.",
    "excess": "What a free core explains beyond the model, over what fitting noise would.",
    "starts": "The share of starts that reached the best fit.",
    "twins": "The highest congruence of two components in one mode, other than the samples.",
    "halves": "The congruence that every component reaches in most split halves; 0.95 passes.",
    "confidence": "The chance that this rank is right, as calibrated on simulated tensors.",
}


def rows(selection: RankSelection) -> list[dict[str, Any]]:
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


def as_csv(selection: RankSelection) -> str:
    ranks = rows(selection)
    return csv(ranks[0], (row.values() for row in ranks))


def line(item: Evidence) -> dict[str, str]:
    """One rank's evidence, formatted for a table."""
    low, high = number(item.spread[0], 0), number(item.spread[2], 0)
    flags = {"degenerate": item.degenerate, "not converged": item.supported and not item.converged}
    unsaid = [word for word, raised in flags.items() if raised and word not in item.verdict]
    return {
        "rank": str(item.rank),
        "explained": number(item.explained, 3),
        "CORCONDIA": number(item.corcondia) + (" " if item.informative else "*"),
        "compressed": low if low == high else f"{low}-{high}",
        "gain": number(item.gain),
        "excess": number(item.excess),
        "starts": share(item.agreement),
        "twins": number(item.twins, 3),
        "halves": number(
            np.floor(100 * item.split_half + 1e-6) / 100, 2
        ),  # 0.949 must not read 0.95
        "confidence": number(item.confidence, 2),
        "verdict": item.verdict + (f" ({', '.join(unsaid)})" if unsaid else ""),
    }


def text(selection: RankSelection) -> str:
    """The table, the answer with its reason, and the cautions."""
    heading = f"PARAFAC models of a {shape_text(selection.shape)} tensor"
    if "seed" in selection.settings:
        heading += f", seed {selection.settings['seed']}"
    lines = [line(item) for item in selection.evidence]
    for entry, item in zip(lines, selection.evidence, strict=True):
        if item.rank == selection.rank:
            entry["rank"] = f"> {item.rank}"
    body = table(lines, left=("verdict",))
    if not all(item.informative for item in selection.evidence):
        body += f"\n{CANNOT_FAIL}"
    answer = reasons.components(selection.rank).lower()
    verdict = f"Answer: {answer}. Confidence: {selection.confidence:.2f}."
    sentences = [f"{verdict} {reasons.runner_up(selection)}", selection.reason]
    sentences += [f"Caution: {caution}" for caution in selection.cautions]
    ending = "\n".join(textwrap.fill(s, 100, subsequent_indent="  ") for s in sentences)
    return f"{heading}\n\n{body}\n\n{ending}"


def plots(selection: RankSelection) -> tuple[PlotKind, ...]:
    """The kinds of plot that this selection has something for."""
    if selection.rank == 0:
        return ("scores",)
    needs = {"samples": selection.residuals, "halves": selection.halves}
    return tuple(kind for kind in PLOTS if needs.get(kind, True) is not None)


def at_rank(selection: RankSelection, rank: int | None = None) -> Evidence:
    """The evidence, with its model, at ``rank`` or else at the recommended rank."""
    if rank is None and selection.rank == 0:
        raise InputError("there is no model, because the tensor shows no trilinear structure")
    for item in selection.evidence:
        if item.rank == (selection.rank if rank is None else rank):
            return item
    raise InputError(
        f"rank {rank!r} was not fitted: choose 1 to {len(selection.evidence)}, or use at()"
    )
