"""A study as a JSON file, as ``docs/study-format.md`` describes it."""

from __future__ import annotations

import typing
from collections import Counter
from itertools import product
from typing import Any

from ..fields import entries, typed
from ..reporting import output
from ..reporting.documents import Format
from .record import SETTINGS, Baseline, Baselines, Cell, StudyRecord

FORMAT = Format("study", 1, "Study.save")


def head(study: StudyRecord) -> dict[str, Any]:
    """Everything but the cells."""
    return {name: getattr(study, name) for name in SETTINGS} | {
        "seed": str(study.seed),  # most JSON readers round integers above 2**53
        "baseline": [entries(fit) for fit in study.baseline],
    }


def text(study: StudyRecord) -> str:
    return FORMAT.text(head(study) | {"cells": study.cells})


def load(path: output.PathLike) -> StudyRecord:
    return FORMAT.read(path, _study)


def _study(document: dict[str, Any]) -> StudyRecord:
    kinds = typing.get_type_hints(StudyRecord) | {"seed": str}
    settings = {name: typed(kinds[name], document[name]) for name in SETTINGS}
    settings["seed"] = int(settings["seed"])
    fits = typed(list[Baseline], document["baseline"])
    study = StudyRecord(
        **settings,
        uncompressed=Baselines(fits),
        cells=typed(tuple[Cell, ...], document["cells"]),
    )
    for cell in study.cells:
        if not cell.scores.shape == cell.converged.shape == cell.degenerate.shape != (0,):
            raise ValueError("a cell lacks a score and two flags for each sample")
    found = Counter((cell.rank, cell.method, cell.ratio) for cell in study.cells)
    if not found or found != Counter(product(study.ranks, study.methods, study.ratios)):
        raise ValueError("it lacks exactly one cell for each rank, method and ratio")
    if set(study.ranks) - {fit.rank for fit in fits}:
        raise ValueError("it lacks the uncompressed fit of a rank that was studied")
    return study
