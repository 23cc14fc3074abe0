"""A study as a JSON file, as ``docs/study-format.md`` describes it."""

from __future__ import annotations

from collections import Counter
from itertools import product
from typing import Any

import numpy as np

from ..options import Ratio
from ..reporting import output
from ..reporting.documents import Format, one, real, several
from .result import Baseline, Cell, Study

FORMAT = Format("study", 1, "Study.save")


def text(study: Study) -> str:
    fields = {
        **vars(study),
        "seed": str(study.seed),  # most JSON readers round integers above 2**53
        "baseline": [vars(fit) for fit in study.baseline],
        "cells": [vars(cell) for cell in study.cells],
    }
    return FORMAT.text(fields)


def save(study: Study, path: output.PathLike, overwrite: bool) -> None:
    output.write(path, text(study), overwrite)


def load(path: output.PathLike) -> Study:
    return FORMAT.read(path, _study)


def _study(document: dict[str, Any]) -> Study:
    study = Study(
        shape=several(int, document["shape"]),
        ranks=several(int, document["ranks"]),
        methods=several(str, document["methods"]),
        ratios=tuple(map(_ratio, one(list, document["ratios"]))),
        denominator=one(str, document["denominator"]),
        seed=int(one(str, document["seed"])),
        backend=one(str, document["backend"]),
        baseline=tuple(map(_baseline, several(dict, document["baseline"]))),
        cells=tuple(map(_cell, several(dict, document["cells"]))),
    )
    found = Counter((cell.rank, cell.method, cell.ratio) for cell in study.cells)
    if not found or found != Counter(product(study.ranks, study.methods, study.ratios)):
        raise ValueError("it lacks exactly one cell for each rank, method and ratio")
    return study


def _baseline(entry: dict[str, Any]) -> Baseline:
    return Baseline(
        rank=one(int, entry["rank"]),
        score=real(entry["score"]),
        explained=real(entry["explained"]),
        converged=one(bool, entry["converged"]),
        degenerate=one(bool, entry["degenerate"]),
        informative=one(bool, entry["informative"]),
    )


def _cell(entry: dict[str, Any]) -> Cell:
    cell = Cell(
        rank=one(int, entry["rank"]),
        method=one(str, entry["method"]),
        ratio=_ratio(entry["ratio"]),
        shape=several(int, entry["shape"]),
        too_far=one(bool, entry["too_far"]),
        informative=one(bool, entry["informative"]),
        scores=np.array([real(score) for score in one(list, entry["scores"])]),
        converged=np.array(several(bool, entry["converged"])),
        degenerate=np.array(several(bool, entry["degenerate"])),
    )
    if not 0 < len(cell.scores) == len(cell.converged) == len(cell.degenerate):
        raise ValueError("a cell lacks a score and two flags for each sample")
    return cell


def _ratio(value: Any) -> Ratio:
    if isinstance(value, list):
        return tuple(None if part is None else real(part) for part in value)
    return real(value)
