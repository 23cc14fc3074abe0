"""A model's weights and loadings as CSV files."""

from __future__ import annotations

import re
from pathlib import Path

from ..backend.arrays import to_host
from ..present import output
from ..present.text import csv
from .records import SelectionRecord
from .table import at_rank, labels


def paths(folder: output.PathLike, modes: int) -> list[Path]:
    """The files that :func:`export` writes."""
    return [Path(folder, "weights.csv"), *(Path(folder, f"mode_{n}.csv") for n in range(modes))]


def export(selection: SelectionRecord, folder: output.PathLike, overwrite: bool) -> list[Path]:
    weights, factors = at_rank(selection).model
    components = [f"component {n + 1}" for n in range(len(weights))]
    tables = [csv(["component", "weight"], enumerate(to_host(weights).tolist(), start=1))]
    for axis, factor in zip(selection.axes, map(to_host, factors), strict=True):
        names = labels(axis, len(factor))
        if axis.values is not None and axis.values.dtype.kind not in "iuf":
            names = [_inert(name) for name in names]
        rows = ([name, *row] for name, row in zip(names, factor.tolist(), strict=True))
        tables.append(csv([_inert(axis.title), *components], rows))
    files = [output.check(path, overwrite) for path in paths(folder, len(factors))]
    return [output.write(*pair, overwrite) for pair in zip(files, tables, strict=True)]


def _inert(label: str) -> str:
    """A label that a spreadsheet will not run as a formula, whichever separator it splits at.

    >>> _inert("=1+1"), _inert("lake; -2 m"), _inert("lake-2")
    ("'=1+1", "lake;' -2 m", 'lake-2')
    """
    return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""", r"\1'", label)
