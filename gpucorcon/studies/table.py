"""A study's cells: finding one, summarising its scores, and the table of them all."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..labels import shape_text
from ..options import Ratio
from ..reporting.text import csv, number, ratio_text, share, table

if TYPE_CHECKING:
    from .result import Cell, Study

TOO_FAR = "too far"
CANNOT_FAIL = "cannot fail"
_NOTES = {
    TOO_FAR: "compression made a mode shorter than the rank, so the score is not comparable.",
    CANNOT_FAIL: "the core has no spare entries, so the score says nothing about the data.",
}


@dataclass(frozen=True, eq=False)
class Box:
    """Tukey's box plot of scores clipped at 0. ``low`` and ``high`` are the whiskers' ends."""

    q1: float
    median: float
    q3: float
    low: float
    high: float
    mean: float
    """The mean once outliers are pulled in to the whiskers."""
    outliers: np.ndarray


def box(scores: np.ndarray) -> Box:
    """Summarise scores, leaving out any that are NaN.

    >>> box(np.array([-300.0, 90, 91, 92, 93])).mean
    91.2
    """
    clipped = np.maximum(scores[~np.isnan(scores)], 0.0)
    if clipped.size == 0:
        return Box(math.nan, math.nan, math.nan, math.nan, math.nan, math.nan, clipped)
    q1, median, q3 = np.percentile(clipped, (25, 50, 75)).tolist()
    reach = 1.5 * (q3 - q1)
    inside = (clipped >= q1 - reach) & (clipped <= q3 + reach)
    low, high = float(clipped[inside].min(initial=q1)), float(clipped[inside].max(initial=q3))
    return Box(q1, median, q3, low, high, float(clipped.clip(low, high).mean()), clipped[~inside])


def find(study: Study, rank: int, method: str, ratio: Ratio) -> Cell:
    """The cell with these settings. A ratio may differ from the study's by rounding."""
    for cell in study.cells:
        if cell.rank == rank and cell.method == method and _same(cell.ratio, ratio):
            return cell
    raise InputError(
        f"the study has no cell with rank {rank!r}, method {method!r} and ratio {ratio!r}; it has "
        f"ranks {list(study.ranks)}, methods {list(study.methods)} and ratios {list(study.ratios)}"
    )


def _same(ours: Ratio, theirs: Any) -> bool:
    try:
        a, b = np.array(ours, dtype=float), np.array(theirs, dtype=float)  # None becomes NaN
    except (TypeError, ValueError):
        return False
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-7, atol=0, equal_nan=True)


def uncompressed(study: Study, rank: int) -> float:
    """The whole tensor's score at one rank."""
    return next((fit.score for fit in study.baseline if fit.rank == rank), math.nan)


def rows(study: Study) -> list[dict[str, Any]]:
    """The rows of :meth:`Study.summary`."""
    return [_row(study, cell) for cell in study.cells]


def _row(study: Study, cell: Cell) -> dict[str, Any]:
    summary = box(cell.scores)
    return {
        "rank": cell.rank,
        "method": cell.method,
        "ratio": cell.ratio,
        "shape": cell.shape,
        "samples": len(cell.scores),
        "q1": summary.q1,
        "median": summary.median,
        "q3": summary.q3,
        "mean": summary.mean,
        "uncompressed": uncompressed(study, cell.rank),
        "converged": float(cell.converged.mean()),
        "degenerate": float(cell.degenerate.mean()),
        "too_far": cell.too_far,
        "cannot_fail": not cell.informative,
    }


def as_csv(study: Study) -> str:
    """The summary, with ratios and shapes as the command line writes them."""
    cells = rows(study)
    for row in cells:
        row["shape"] = shape_text(row["shape"])
        if isinstance(row["ratio"], tuple):
            row["ratio"] = ":".join(map(str, row["ratio"])).lower()
    return csv(cells[0], (row.values() for row in cells))


def text(study: Study) -> str:
    """One table for each rank, then what the marks in them mean."""
    cells = rows(study)
    blocks = [
        f"CORCONDIA of a {shape_text(study.shape)} tensor under compression\n"
        f"denominator {study.denominator}, backend {study.backend}, seed {study.seed}"
    ]
    for rank in study.ranks:
        lines = [_line(row) for row in cells if row["rank"] == rank]
        blocks.append(f"{_heading(study, rank)}\n{table(lines, left=('method', 'note'))}")
    used = {mark for row in cells for mark in _marks(row)}
    notes = [f"{mark}: {meaning}" for mark, meaning in _NOTES.items() if mark in used]
    legend = "Scores are clipped at 0, and the mean pulls outliers in to the whiskers."
    return "\n\n".join([*blocks, "\n".join([legend, *notes])])


def _heading(study: Study, rank: int) -> str:
    heading = f"Rank {rank}"
    for fit in study.baseline:
        if fit.rank == rank:
            heading += f": uncompressed score {number(fit.score)}, "
            heading += f"{number(fit.explained, 3)}% explained"
            heading += ", degenerate" * bool(fit.degenerate) + ", not converged" * (
                not fit.converged
            )
    return heading


def _marks(row: dict[str, Any]) -> list[str]:
    return [mark for mark, key in ((TOO_FAR, "too_far"), (CANNOT_FAIL, "cannot_fail")) if row[key]]


def _line(row: dict[str, Any]) -> dict[str, str]:
    return {
        "method": row["method"],
        "kept": ratio_text(row["ratio"]),
        "shape": shape_text(row["shape"]),
        "samples": str(row["samples"]),
        **{name: number(row[name]) for name in ("q1", "median", "q3", "mean")},
        "conv.": share(row["converged"]),
        "degen.": share(row["degenerate"]),
        "note": ", ".join(_marks(row)),
    }
