"""A model's weights, loadings and scores as CSV files."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..backend.arrays import to_host
from ..cp.given import host_factors
from ..labels import Axis
from ..reporting import output
from ..reporting.text import csv, inert
from .record import ModelRecord

_NAME = re.compile(r"weights\.csv|mode_\d+\.csv")
_HEADING = re.compile(rb'(component,weight|(".*"|[^\r\n]*)(,component \d+)+)\r\n', re.DOTALL)


def paths(folder: output.PathLike, modes: int) -> list[Path]:
    """The files of a model with this many modes."""
    return [Path(folder, "weights.csv"), *(Path(folder, f"mode_{n}.csv") for n in range(modes))]


def earlier(folder: output.PathLike) -> list[Path]:
    """The files in a folder that an export wrote, known by their names and their headings."""
    output.recover(Path(folder, "weights.csv"))
    named = (path.name for path in Path(folder).expanduser().glob("*.csv"))
    found = (Path(folder, name) for name in sorted(named) if _NAME.fullmatch(name))
    return [path for path in found if _HEADING.match(output.head(path, 2**16))]


def reserved(folder: output.PathLike | None, modes: int) -> list[Path]:
    """Every file that an export to this folder, if one is named, would write or remove."""
    return [] if folder is None else list(dict.fromkeys(paths(folder, modes) + earlier(folder)))


def loadings(model: ModelRecord | None, folder: output.PathLike) -> output.Files:
    """The files of an export, with ``None`` for those left from another model."""
    files: dict[Path, str | None] = {}
    if model is not None:
        weights = csv(["component", "weight"], enumerate(to_host(model.weights).tolist(), start=1))
        factors = zip(model.axes, map(by_component, host_factors(model)), strict=True)
        tables = [weights, *(labeled(axis, columns) for axis, columns in factors)]
        if model.varying:
            tables[model.varying + 1] = _profiles(model, model.varying)
        files |= zip(paths(folder, len(model.shape)), tables, strict=True)
    return files | {path: None for path in earlier(folder) if path not in files}


def by_component(values: np.ndarray, word: str = "component") -> dict[str, np.ndarray]:
    return {f"{word} {n}": column for n, column in enumerate(values.T, start=1)}


def labeled(axis: Axis, columns: Mapping[str, np.ndarray]) -> str:
    """Columns of numbers beside the labels of their mode."""
    names = _names(axis, len(next(iter(columns.values()))))
    rows = zip(names, *(column.tolist() for column in columns.values()), strict=True)
    return csv([inert(axis.title), *columns], rows)


def _profiles(model: ModelRecord, mode: int) -> str:
    """Every run's profiles, one run after another."""
    runs, scans = (_names(model.axes[n], model.shape[n]) for n in (0, mode))
    labels = [own.tolist() for own in model.own_times] or [scans] * len(runs)
    rows = (
        [run, scan, *values]
        for run, times, own in zip(runs, labels, model.factors[mode], strict=True)
        for scan, values in zip(times, to_host(own).tolist(), strict=False)
    )
    titles = (inert(model.axes[n].title) for n in (0, mode))
    return csv([*titles, *by_component(model.spectra)], rows)


def _names(axis: Axis, size: int) -> list[str]:
    names = axis.labels(size)
    worded = axis.values is not None and axis.values.dtype.kind not in "iuf"
    return [inert(name) for name in names] if worded else names
