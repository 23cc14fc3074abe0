"""A study's summary as text and as CSV."""

from __future__ import annotations

from typing import Any

from ..labels import shape_text
from ..options import Ratio
from ..reporting.text import csv, number, ratio_text, share, table
from .compression import SHORT_MODE
from .record import Baseline, StudyRecord
from .summary import SAFE_POINTS, rows, safe_ratio

_NOTES = {
    "too_far": "compression made a mode shorter than the rank, so the score is not comparable.",
    "cannot_fail": "the core has no spare entries, so the score says nothing about the data.",
}
_NOT_COMPRESSED = (
    "No ratio made the tensor smaller, so none is shown to be safe. To compress a mode of"
    f" {SHORT_MODE} or fewer,\ngive each mode its own ratio."
)


def as_csv(study: StudyRecord) -> str:
    """The summary, with ratios and shapes as the command line writes them."""
    cells = rows(study)
    for row in cells:
        row["shape"] = shape_text(row["shape"])
        if isinstance(row["ratio"], tuple):
            row["ratio"] = ":".join(map(str, row["ratio"])).lower()
    return csv(cells[0], (row.values() for row in cells))


def text(study: StudyRecord) -> str:
    """One table for each rank, what the marks in them mean, and how far compression is safe."""
    cells = rows(study)
    blocks = [
        f"CORCONDIA of a {shape_text(study.shape)} tensor under compression\n"
        f"denominator {study.denominator}, backend {study.backend}, seed {study.seed}"
    ]
    for rank in study.ranks:
        lines = [_line(row) for row in cells if row["rank"] == rank]
        heading = _heading(study.uncompressed.at(rank))
        blocks.append(f"{heading}\n{table(lines, left=('method', 'note'))}")
    notes = [
        f"{_mark(key)}: {meaning}"
        for key, meaning in _NOTES.items()
        if any(row[key] for row in cells)
    ]
    legend = (
        "Scores are clipped at 0, and the mean pulls outliers in to the whiskers.\n"
        f"Compression is safe while both quartiles stay within {SAFE_POINTS} points of the"
        " uncompressed score."
    )
    verdicts = [_verdict(study, rank) for rank in study.ranks]
    if all(cell.shape == study.shape for cell in study.cells):
        verdicts = [_NOT_COMPRESSED]
    return "\n\n".join([*blocks, "\n".join([legend, *notes]), "\n".join(verdicts)])


def _heading(fit: Baseline) -> str:
    states = [", degenerate" * fit.degenerate, ", not converged" * (not fit.converged)]
    return (
        f"Rank {fit.rank}: uncompressed score {number(fit.score)},"
        f" {number(fit.explained, 3)}% explained{''.join(states)}"
    )


def _verdict(study: StudyRecord, rank: int) -> str:
    """How far each method can compress at one rank."""
    fit, methods = study.uncompressed.at(rank), dict[Ratio | None, list[str]]()
    if not fit.informative:
        return f"At rank {rank} the score cannot fail, so it shows no ratio to be safe."
    for method in study.methods:
        methods.setdefault(safe_ratio(study, rank, method), []).append(method)
    unsafe = methods.pop(None, [])
    parts = [f"down to {ratio_text(r)} for {_listed(names)}" for r, names in methods.items() if r]
    if unsafe:
        parts.append("at no ratio studied" + f" for {_listed(unsafe)}" * bool(parts))
    verdict = f"At rank {rank}, compression is safe {_listed(parts, ', and ')}."
    if fit.degenerate:
        doubt = "is degenerate, so its score is unstable"
    elif fit.score < 0:
        doubt = "scores below 0, so safe means only that its score stays low"
    else:
        return verdict
    return f"The uncompressed fit of rank {rank} {doubt}.\n{verdict}"


def _listed(items: list[str], last: str = " and ") -> str:
    return last.join(filter(None, [", ".join(items[:-1]), items[-1]]))


def _mark(key: str) -> str:
    return key.replace("_", " ")


def _line(row: dict[str, Any]) -> dict[str, str]:
    return {
        "method": row["method"],
        "kept": ratio_text(row["ratio"]),
        "shape": shape_text(row["shape"]),
        "samples": str(row["samples"]),
        **{name: number(row[name]) for name in ("q1", "median", "q3", "mean")},
        "conv.": share(row["converged"]),
        "degen.": share(row["degenerate"]),
        "note": ", ".join(_mark(key) for key in _NOTES if row[key]),
    }
