"""The columns of a table, from rows of text or a data frame."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.text import (
    TOTALS,
    Row,
    Sheet,
    is_missing,
    is_number,
)


class Column:
    """A named column: its cells, text or numbers, and which of them each row holds.

    Without `picks`, there is a cell for each row. Otherwise each cell must be picked, and the
    first picks must come in order.
    """

    def __init__(self, name: str, cells: np.ndarray, picks: np.ndarray | None = None) -> None:
        self.name, self.cells, self.picks = name, cells, picks
        self.is_text = cells.dtype == object

    @classmethod
    def of_text(cls, name: str, cells: Sequence[str]) -> Column:
        return cls(name, np.array(cells, dtype=object))

    def __len__(self) -> int:
        return len(self.cells if self.picks is None else self.picks)

    def by_row(self, of_cells: np.ndarray) -> np.ndarray:
        """Spread one value for each cell over the rows."""
        return of_cells if self.picks is None else of_cells[self.picks]

    @functools.cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        import pandas as pd

        codes, levels = pd.factorize(self.cells, use_na_sentinel=False)
        return self.by_row(codes.astype(np.min_scalar_type(len(levels)))), levels

    @property
    def codes(self) -> np.ndarray:
        """Which of the levels each row holds."""
        return self._factors[0]

    @property
    def levels(self) -> np.ndarray:
        """The distinct cells, in order of appearance."""
        return self._factors[1]

    @functools.cached_property
    def size(self) -> int:
        """How many distinct cells there are. Sorting counts measured values faster than hashing."""
        return len(self.levels if self.is_text else np.unique(self.cells))

    @property
    def is_numeric(self) -> bool:
        return not self.is_text or 2 * sum(map(is_number, self.levels[:99])) >= min(99, self.size)


@dataclass
class Table:
    """Columns, the line of each row, and the sheet that knows how their numbers are written."""

    columns: list[Column]
    lines: Sequence[int] | np.ndarray
    sheet: Sheet

    def first_lines(self, column: Column) -> list[int]:
        """The line on which each level first appears."""
        seen = np.maximum.accumulate(column.codes)
        return [self.lines[int(row)] for row in np.flatnonzero(np.r_[True, seen[1:] != seen[:-1]])]

    def numbers(self, column: Column) -> np.ndarray:
        """The number in each row. Missing values are NaN."""
        if not column.is_text:
            return column.by_row(column.cells)
        return self.sheet.numbers(column.levels.tolist(), self.first_lines(column))[column.codes]


def from_frame(frame: Any) -> Table:
    """A pandas frame's columns, with those of its index that have names."""
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    if not len(frame):
        raise InputError("has no rows")
    columns = []
    for name, series in frame.items():
        if series.dtype.kind in "biuf":
            columns.append(Column(str(name), series.to_numpy(float, na_value=np.nan)))
        else:
            picks, levels = series.factorize(use_na_sentinel=False)
            texts = np.where(levels.isna(), "", levels.astype(str).to_numpy(object))
            columns.append(Column(str(name), texts, picks))
    return Table(columns, range(1, len(frame) + 1), Sheet([], [], "."))


def from_sheet(sheet: Sheet) -> Table:
    header, rows, lines, width = body(sheet)
    cells = itertools.islice(zip(*rows, strict=False), width)
    columns = [Column.of_text("", column) for column in cells]
    return named(columns, header, lines, sheet)


def named(columns: list[Column], header: Row, lines: Any, sheet: Sheet) -> Table:
    """Name the columns, and leave out empty ones and row numbers."""

    def is_empty(column: Column) -> bool:
        return column.is_text and not any(column.levels)

    if len(header) == len(columns) - 1 and not is_empty(columns[-1]):
        header = ("", *header)  # R writes no heading over its row names
    kept = []
    for place, column in enumerate(columns):
        name = header[place].lstrip("# ") if place < len(header) else ""
        if name or not (is_empty(column) or (header and place == 0 and column.size == len(lines))):
            column.name = name or f"column {place + 1}"
            kept.append(column)
    return Table(kept, lines, sheet)


def body(sheet: Sheet) -> tuple[Row, list[Row], list[int], int]:
    """The header, the rows of data with their lines, and how many cells each has."""
    header, kept = _find_rows(sheet.rows)
    rows, lines = [sheet.rows[n] for n in kept], [sheet.lines[n] for n in kept]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    for row, line in zip(rows, lines, strict=True):
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"line {line} has {len(row)} cells where the others have {width}; "
                "correct or remove it"
            )
    return header, rows, lines, width


def _find_rows(rows: list[Row]) -> tuple[Row, list[int]]:
    """The header, if there is one, and which rows are not titles, units, totals or footnotes."""
    filled = [len(row) - row.count("") for row in rows]
    usual = Counter(filled).most_common(1)[0][0]
    full = (n for n, count in enumerate(filled) if count >= max(3, usual))
    start = next((n for n in full if any(map(is_number, rows[n]))), None)
    if start is None:
        raise InputError("is not a long table: no row has two or more indices and a number")

    header: Row = ()
    above = [n for n in range(start) if filled[n] >= max(3, usual - 1)]
    worded = [n for n in above if not any(map(is_number, rows[n]))]
    tops = [n for n in (start - 1, start) if n >= 0 and _heads_wide_table(rows[n], rows[n + 1 :])]
    if tops:
        header, start = rows[tops[0]], tops[0] + 1
        start += _is_units(rows[start])
    elif worded:
        at = max(worded, key=filled.__getitem__)
        header = rows[at]
        # Rows with a missing value may come before the first full one.
        start = next(n for n in range(at + 1, start + 1) if not _is_units(rows[n]))

    last = len(rows) - 1
    while filled[last] == 1 and not is_number(rows[last][0]):
        last -= 1
    label = rows[last][0]
    if last > start and label.lower() in TOTALS and sum(row[0] == label for row in rows) == 1:
        last -= 1
    return header, [n for n in range(start, last + 1) if rows[n] != header]


def _heads_wide_table(row: Row, below: list[Row]) -> bool:
    """Whether a row is two or more names, which no row below repeats, and then an axis."""
    count = len(list(itertools.takewhile(lambda cell: not is_number(cell), row)))
    if count < 2 or len(list(itertools.takewhile(is_number, row[count:]))) < 2:
        return False
    below = [other for other in below if other != row and len(other) >= len(row) > 0]
    named = [(row[place], [other[place] for other in below]) for place in range(count)]
    columns = [column for _, column in named if any(column)]
    if min(len(columns), len(below)) < 2 or any(
        name in cells for name, cells in named if any(cells)
    ):
        return False
    if any(2 * sum(map(is_number, column)) > len(column) for column in columns):
        return not any(name and is_missing(name) for name, _ in named) and (
            all(row[count - 2 : count]) or not any(row[:count])
        )
    # Every index is text: its labels must recur, and together tell the rows apart.
    recur = all(2 * len(set(column)) <= len(column) + 2 for column in columns)
    return recur and len(set(zip(*columns, strict=True))) == len(below)


def _is_units(row: Row) -> bool:
    """Whether a row under the header holds units, and not labels with one missing value."""
    return not any(map(is_number, row)) and sum(map(is_missing, row)) != 1
