"""A long table: one row for each entry, with a column for each mode and one for the value."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpucorcon.errors import InputError, TooLargeError
from gpucorcon.files.common import listing, option
from gpucorcon.files.text import MISSING, Sheet, is_number
from gpucorcon.labels import Axis, LabeledTensor, shape_text

_VALUE_NAMES = {"value", "values", "intensity", "signal", "count", "counts"}
_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}
_MOST_COLUMNS = 10  # a wider table is not taken for a long one unless its modes are named
_MOST_ENTRIES = 2**27  # 1 GiB; a tensor may be larger only if the rows fill a tenth of it


class _Column(NamedTuple):
    """Distinct cells in order of appearance, and which of them each row holds."""

    name: str
    levels: np.ndarray
    codes: np.ndarray


def read(
    path: Path,
    variable: str | None = None,
    modes: Sequence[str] | str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> LabeledTensor:
    """Fold the table into a dense tensor. Combinations that have no row are NaN."""
    sheet = Sheet(path, decimal, encoding)
    columns, lines = _columns(sheet)
    # A matrix has no header of words, and its own label at the start of every row.
    like_matrix = columns[0].name == "column 1" and len(columns[0].levels) == len(lines)
    if modes is None and (like_matrix or len(columns) > _MOST_COLUMNS):
        raise InputError(
            f"has {len(columns)} columns; if it is one sample's matrix, give the folder of all "
            f"samples, and if it is a long table, name its index columns with {option('modes')}"
        )
    names = modes.split(",") if isinstance(modes, str) else modes or ()
    named = [_find(columns, name) for name in names]
    others = [column for column in columns if not any(column is c for c in named)]
    if len(others) + len(named) != len(columns):
        raise InputError(f"{option('modes')} names a column twice")
    value = _guess_value(others, named) if variable is None else _find(others, variable)
    values = sheet.numbers(value.levels[value.codes].tolist(), lines)

    indices = [
        _index(sheet, column, lines, not named) for column in named or _without(others, value)
    ]
    shape = tuple(len(column.levels) for column in indices)
    if math.prod(shape) > max(_MOST_ENTRIES, 10 * len(lines)):
        raise TooLargeError(
            f"its {len(lines)} rows would fill a dense {shape_text(shape)} tensor of "
            f"{8e-9 * math.prod(shape):,.1f} GB; save sparse data as .tns, or if some of "
            f"{_names(indices)} are not modes, name those that are with {option('modes')}"
        )
    _check_rows(indices, value, lines, guessed=not named)
    data = np.full(shape, np.nan)
    data[tuple(column.codes for column in indices)] = values
    return LabeledTensor(data, tuple(Axis(column.name, column.levels) for column in indices))


def _columns(sheet: Sheet) -> tuple[list[_Column], list[int]]:
    """The columns, without empty ones and row numbers, and the line of each row."""
    import pandas as pd

    header, kept = _find_rows(sheet.rows)
    rows, lines = [sheet.rows[n] for n in kept], [sheet.lines[n] for n in kept]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    for row, line in zip(rows, lines, strict=True):
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"line {line} has {len(row)} cells where the others have {width}; "
                "correct or remove it"
            )
    if len(header) == width - 1 and any(row[width - 1] for row in rows):
        header = ("", *header)  # R writes no heading over its row names
    columns = []
    for place in range(width):
        codes, levels = pd.factorize(np.array([row[place] for row in rows], dtype=object))
        name = header[place].lstrip("# ") if place < len(header) else ""
        row_names = bool(header) and place == 0 and len(levels) == len(rows)
        if name or (any(levels) and not row_names):
            columns.append(_Column(name or f"column {place + 1}", levels, codes))
    return columns, lines


def _find_rows(rows: list[tuple[str, ...]]) -> tuple[tuple[str, ...], list[int]]:
    """The header, if there is one, and which rows are not titles, units, totals or footnotes."""
    filled = [len(row) - row.count("") for row in rows]
    usual = Counter(filled).most_common(1)[0][0]
    full = (n for n, count in enumerate(filled) if count >= max(3, usual))
    start = next((n for n in full if any(map(is_number, rows[n]))), None)
    if start is None:
        raise InputError("is not a long table: no row has two or more indices and a number")

    header: tuple[str, ...] = ()
    above = [n for n in range(start) if filled[n] >= max(3, usual - 1)]
    if worded := [n for n in above if not any(map(is_number, rows[n]))]:
        at = max(worded, key=filled.__getitem__)
        header = rows[at]
        # Rows with a missing value may come before the first full one.
        start = next(n for n in range(at + 1, start + 1) if not _is_units(rows[n]))

    last = len(rows) - 1
    while filled[last] == 1 and not is_number(rows[last][0]):
        last -= 1
    label = rows[last][0]
    if last > start and label.lower() in _TOTALS and sum(row[0] == label for row in rows) == 1:
        last -= 1
    return header, [n for n in range(start, last + 1) if rows[n] != header]


def _is_units(row: tuple[str, ...]) -> bool:
    """Whether a row under the header holds units, and not labels with one missing value."""
    return not any(map(is_number, row)) and sum(cell.lower() in MISSING for cell in row) != 1


def _find(columns: list[_Column], name: str) -> _Column:
    wanted = name.strip()
    found = [column for column in columns if column.name == wanted]
    found = found or [column for column in columns if column.name.casefold() == wanted.casefold()]
    if len(found) != 1:
        raise InputError(
            f"has {len(found) or 'no'} columns named {wanted!r} among {_names(columns)}"
        )
    return found[0]


def _guess_value(columns: list[_Column], modes: list[_Column]) -> _Column:
    """The column of values, where its name, its place or the grid of the others leaves no doubt."""
    numeric = [c for c in columns if 2 * sum(map(is_number, c.levels[:99])) >= len(c.levels[:99])]
    by_name = [column for column in columns if column.name.casefold() in _VALUE_NAMES]
    if len(by_name) == 1:
        return by_name[0]
    if len(numeric) == 1 and (modes or numeric[0] is columns[-1]):
        return numeric[0]
    if not modes:
        on_grid = [column for column in numeric if _is_grid(_without(columns, column))]
        if len(on_grid) == 1:
            return on_grid[0]
        if numeric and max(reversed(numeric), key=lambda c: len(c.levels)) is columns[-1]:
            return columns[-1]
    raise InputError(
        f"name the column of values, one of {_names(columns)}, with {option('variable')}"
    )


def _is_grid(columns: list[_Column]) -> bool:
    """Whether these columns tell the rows apart, and the rows fill half of their combinations."""
    size = math.prod(len(column.levels) for column in columns)
    return size <= 2 * len(columns[0].codes) and _repeat(columns) is None


def _index(sheet: Sheet, column: _Column, lines: list[int], guessed: bool) -> _Column:
    """A column as a mode: numbers in ascending order, or text in order of appearance."""
    import pandas as pd

    cells = [" ".join(unicodedata.normalize("NFKC", cell).split()) for cell in column.levels]
    firsts = [lines[row] for row in np.unique(column.codes, return_index=True)[1]]
    words = [n for n, cell in enumerate(cells) if not is_number(cell)]
    if not words:
        levels, codes = np.unique(sheet.numbers(cells, firsts), return_inverse=True)
        return _Column(column.name, levels, codes[column.codes])
    if "" in cells:
        line = firsts[cells.index("")]
        raise InputError(f"line {line} has no {column.name!r}; fill it in or remove the line")
    if guessed and 2 * len(words) < len(cells):
        raise InputError(
            f"line {firsts[words[0]]} has {cells[words[0]][:40]!r} among the numbers of "
            f"{column.name!r}; correct it, or keep it by naming the modes "
            f"with {option('modes')}"
        )
    codes, levels = pd.factorize(np.array(cells, dtype=object))
    return _Column(column.name, levels.astype(str), codes[column.codes])


def _check_rows(indices: list[_Column], value: _Column, lines: list[int], guessed: bool) -> None:
    """Refuse a table that would fold into something other than the tensor its author meant."""
    if repeat := _repeat(indices):
        entry = ", ".join(f"{c.name} {c.levels[c.codes[repeat[0]]]}" for c in indices)
        raise InputError(
            f"lines {lines[repeat[0]]} and {lines[repeat[1]]} both give {value.name!r} for "
            f"{entry}; remove or average the duplicates, or add a column that tells them apart"
        )
    for column in reversed(indices):
        rest = _without(indices, column)
        if guessed and rest and _repeat(rest) is None:
            raise InputError(
                f"the rows are told apart without {column.name!r}, so it may not be a mode; name "
                f"the index columns, from {_names(indices)}, with {option('modes')}"
            )
        if column.levels.dtype.kind == "U":
            folded, codes = np.unique(np.strings.lower(column.levels), return_inverse=True)
            merged = _Column(column.name, folded, codes[column.codes])
            if len(folded) < len(column.levels) and _repeat([merged, *rest]) is None:
                alike = column.levels[codes == np.bincount(codes).argmax()].tolist()
                raise InputError(
                    f"{column.name!r} has both {alike[0]!r} and {alike[1]!r}; spell them alike"
                )


def _repeat(columns: list[_Column]) -> tuple[int, int] | None:
    """Two rows that agree in all these columns, if there are any."""
    keys = np.ravel_multi_index([c.codes for c in columns], [len(c.levels) for c in columns])
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not repeated.size:
        return None
    first, second = np.flatnonzero(keys == repeated[0])[:2]
    return int(first), int(second)


def _without(columns: list[_Column], column: _Column) -> list[_Column]:
    return [other for other in columns if other is not column]


def _names(columns: list[_Column]) -> str:
    return listing([repr(column.name) for column in columns])
