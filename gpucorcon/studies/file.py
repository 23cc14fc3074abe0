"""A study as a JSON file, as ``docs/study-format.md`` describes it."""

from __future__ import annotations

import json
import math
from collections import Counter
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..errors import InputError
from ..options import Ratio
from ..present import output
from .result import Baseline, Cell, Study

FORMAT = "gpucorcon-study"
VERSION = 1

T = TypeVar("T")

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def save(study: Study, path: output.PathLike, overwrite: bool) -> None:
    document = {
        "format": FORMAT,
        "version": VERSION,
        **vars(study),
        "seed": str(study.seed),  # most JSON readers round integers above 2**53
        "baseline": [vars(fit) for fit in study.baseline],
        "cells": [vars(cell) for cell in study.cells],
    }
    output.write(path, json.dumps(_encode(document), allow_nan=False) + "\n", overwrite)


def load(path: output.PathLike) -> Study:
    file = Path(path).expanduser()
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not a saved study, or was cut short: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{file} is not a saved study; give a file that Study.save wrote")
    if (version := document.get("version")) != VERSION:
        raise InputError(
            f"{file} is in version {version!r} of the study format, and this gpucorcon reads "
            f"version {VERSION}; upgrade gpucorcon"
        )
    try:
        return _study(document)
    except KeyError as error:
        raise InputError(f"{file} is damaged: {error} is missing") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{file} is damaged: {error}") from error


def _encode(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _study(document: dict[str, Any]) -> Study:
    study = Study(
        shape=_several(int, document["shape"]),
        ranks=_several(int, document["ranks"]),
        methods=_several(str, document["methods"]),
        ratios=tuple(map(_ratio, _one(list, document["ratios"]))),
        denominator=_one(str, document["denominator"]),
        seed=int(_one(str, document["seed"])),
        backend=_one(str, document["backend"]),
        baseline=tuple(map(_baseline, _several(dict, document["baseline"]))),
        cells=tuple(map(_cell, _several(dict, document["cells"]))),
    )
    found = Counter((cell.rank, cell.method, cell.ratio) for cell in study.cells)
    if not found or found != Counter(product(study.ranks, study.methods, study.ratios)):
        raise ValueError("it lacks exactly one cell for each rank, method and ratio")
    return study


def _baseline(entry: dict[str, Any]) -> Baseline:
    return Baseline(
        rank=_one(int, entry["rank"]),
        score=_float(entry["score"]),
        explained=_float(entry["explained"]),
        converged=_one(bool, entry["converged"]),
        degenerate=_one(bool, entry["degenerate"]),
        informative=_one(bool, entry["informative"]),
    )


def _cell(entry: dict[str, Any]) -> Cell:
    cell = Cell(
        rank=_one(int, entry["rank"]),
        method=_one(str, entry["method"]),
        ratio=_ratio(entry["ratio"]),
        shape=_several(int, entry["shape"]),
        too_far=_one(bool, entry["too_far"]),
        informative=_one(bool, entry["informative"]),
        scores=np.array([_float(score) for score in _one(list, entry["scores"])]),
        converged=np.array(_several(bool, entry["converged"])),
        degenerate=np.array(_several(bool, entry["degenerate"])),
    )
    if not 0 < len(cell.scores) == len(cell.converged) == len(cell.degenerate):
        raise ValueError("a cell lacks a score and two flags for each sample")
    return cell


def _ratio(value: Any) -> Ratio:
    if isinstance(value, list):
        return tuple(None if part is None else _float(part) for part in value)
    return _float(value)


def _float(value: Any) -> float:
    return float(value if type(value) is int or value in _NOT_FINITE else _one(float, value))


def _one(kind: type[T], value: Any) -> T:
    if type(value) is not kind:
        raise TypeError(f"found {value!r:.40} in place of a value of type {kind.__name__}")
    return value


def _several(kind: type[T], values: Any) -> tuple[T, ...]:
    return tuple(_one(kind, value) for value in _one(list, values))
