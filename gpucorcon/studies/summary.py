"""What a study's scores come to: each cell's quartiles, and how far compression is safe."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..options import Ratio
from .record import Cell, StudyRecord

SAFE_POINTS = 10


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
    span = 1.5 * (q3 - q1)
    inside = (clipped >= q1 - span) & (clipped <= q3 + span)
    low, high = float(clipped[inside].min(initial=q1)), float(clipped[inside].max(initial=q3))
    return Box(q1, median, q3, low, high, float(clipped.clip(low, high).mean()), clipped[~inside])


def find(study: StudyRecord, rank: int, method: str, ratio: Ratio) -> Cell:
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


def safe_ratio(study: StudyRecord, rank: int, method: str) -> Ratio | None:
    """Of the ratios that shorten a mode, from the mildest on, the last before one is not safe."""
    found = (find(study, rank, method, ratio) for ratio in study.ratios)
    cells = [cell for cell in found if cell.shape != study.shape]
    target = np.maximum(study.uncompressed.at(rank).score, 0.0)

    def kept(cell: Cell) -> tuple[int, float]:  # two ratios may round to one shape
        return math.prod(cell.shape), float(np.nanprod(np.array(cell.ratio, dtype=float)))

    def safe(cell: Cell) -> bool:
        spread = box(cell.scores)
        near = all(abs(quartile - target) <= SAFE_POINTS for quartile in (spread.q1, spread.q3))
        return near and cell.informative and not cell.too_far

    passed = list(itertools.takewhile(safe, sorted(cells, key=kept, reverse=True)))
    return passed[-1].ratio if passed else None


def rows(study: StudyRecord) -> list[dict[str, Any]]:
    """The rows of :meth:`Study.summary`."""
    return [_row(study, cell) for cell in study.cells]


def _row(study: StudyRecord, cell: Cell) -> dict[str, Any]:
    summary, whole = box(cell.scores), study.uncompressed.at(cell.rank)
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
        "uncompressed": whole.score,
        "converged": float(cell.converged.mean()),
        "degenerate": float(cell.degenerate.mean()),
        "too_far": cell.too_far,
        "cannot_fail": not cell.informative,
        "uncompressed_degenerate": whole.degenerate,
    }
