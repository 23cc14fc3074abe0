"""Fold a table into a tensor.

A long table has a column for each mode and one for the value. A wide one has, in place of the
last two, a column of values for each index of the last mode.
"""

from __future__ import annotations

import itertools
import math
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpucorcon.errors import InputError, TooLargeError
from gpucorcon.files.columns import Column, Table
from gpucorcon.files.common import check_fits, listing, option
from gpucorcon.files.text import check_decoded, is_number, worded
from gpucorcon.labels import Axis, LabeledTensor, shape_text

_VALUE_NAMES = {"value", "values", "intensity", "signal", "count", "counts"}
_MOST_COLUMNS = 10  # a wider table is not taken for a long one unless its modes are named
_MOST_ENTRIES = 2**27  # 1 GiB; a tensor may be larger only if the rows fill a tenth of it


class _Mode(NamedTuple):
    """An index column as a mode: its labels, and which of them each row holds."""

    name: str
    levels: np.ndarray
    codes: np.ndarray

    @property
    def size(self) -> int:
        return len(self.levels)


def fold(table: Table, variable: str | None, modes: Sequence[str] | str | None) -> LabeledTensor:
    """Fold the table into a dense tensor. Combinations that have no row are NaN."""
    columns, lines = table.columns, table.lines
    names = modes.split(",") if isinstance(modes, str) else modes or ()
    named = [_find(columns, name) for name in names]
    others = _without(columns, *named)
    if len(others) + len(named) != len(columns):
        raise InputError(f"{option('modes')} names a column twice")
    values, last = _spread(table, others, named) if variable is None else ([], [])
    if variable and "," in variable and variable not in [column.name for column in others]:
        values = [_find(others, name) for name in variable.split(",")]
        last = [Axis("column", np.array([column.name for column in values]))]
    if not values:
        if modes is None:
            _check_long(table)
        values = [_guess_value(others, named) if variable is None else _find(others, variable)]

    numbers = [table.numbers(column) for column in values]
    indices = [_index(table, column, not named) for column in named or _without(others, *values)]
    shape = (*(mode.size for mode in indices), *[len(values)] * len(last))
    if math.prod(shape) > max(_MOST_ENTRIES, 10 * len(lines) * len(values)):
        raise TooLargeError(
            f"its {len(lines)} rows would fill a dense {shape_text(shape)} tensor of "
            f"{8e-9 * math.prod(shape):,.1f} GB; save sparse data as .tns, or if some of "
            f"{_names(indices)} are not modes, name those that are with {option('modes')}"
        )
    check_fits(shape)
    _check_rows(indices, values, lines, guessed=not named)
    data, places = np.full(shape, np.nan), _keys(indices)
    for at, column in enumerate(numbers):
        data.reshape(-1, len(numbers))[places, at] = column
    return LabeledTensor(data, (*(Axis(mode.name, mode.levels) for mode in indices), *last))


def _check_long(table: Table) -> None:
    """Refuse a matrix, which has its own label at the start of every row."""
    first, count = table.columns[0], len(table.columns)
    headed = first.name != "column 1" and not _numbers_in(table, table.columns[1:])
    if count > _MOST_COLUMNS or (not headed and first.size >= len(table.lines) - 1):
        raise InputError(
            f"has {count} columns from line {table.lines[0]} on; if it is one sample's matrix, "
            f"give the folder of all samples, or read it alone with {option('axes', 'both')}, and "
            f"if it is a long table, name its index columns with {option('modes')}"
        )


def _numbers_in(table: Table, columns: list[Column]) -> tuple[Sequence[float], str] | None:
    """The numbers that head these columns, bare or all with the same words, and those words."""
    names = tuple(column.name for column in columns)
    if not all(map(is_number, names)):
        return worded(names) if len(names) > 1 and not names[0].startswith("column ") else None
    return table.sheet.numbers(names, [table.lines[0] - 1], len(names)).tolist(), ""


def _spread(
    table: Table, columns: list[Column], named: list[Column]
) -> tuple[list[Column], list[Axis]]:
    """The value columns of a wide table in ascending order, and their axis; else none."""
    if any(column.name.casefold() in _VALUE_NAMES for column in columns):
        return [], []
    # Bare numbers head values wherever they stand, and worded ones at the end of the header.
    spread = [column for column in columns if is_number(column.name)]
    if not spread:
        last = _letters(columns[-1].name) if columns else ""
        spread = list(itertools.takewhile(lambda c: _letters(c.name) == last, columns[::-1]))[::-1]
    if len(spread) < 2 or (not named and len(columns) - len(spread) < 2):
        return [], []
    if not (found := _numbers_in(table, spread)):
        return [], []
    if not named and _is_grid(columns[:-1]) and not _are_distinct(_without(columns, *spread)):
        return [], []  # a long table, whose last columns have names such as x1 and x2
    axis, order = np.unique(found[0], return_index=True)
    if len(axis) < len(found[0]):
        raise InputError("its header has the same number over two columns; correct it")
    words = found[1].replace("_", " ").split()
    unit = "nm" if "nm" in words else ""
    name = " ".join(word for word in words if word != unit).strip(" .=-")
    return [spread[n] for n in order], [Axis("column" if len(name) < 2 else name, axis, unit)]


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name))


def _find(columns: list[Column], name: str) -> Column:
    wanted = name.strip()
    found = [column for column in columns if column.name == wanted]
    found = found or [column for column in columns if column.name.casefold() == wanted.casefold()]
    if len(found) != 1:
        check_decoded("".join(column.name for column in columns), "the header")
        raise InputError(
            f"has {len(found) or 'no'} columns named {wanted!r} among {_names(columns)}"
        )
    return found[0]


def _guess_value(columns: list[Column], modes: list[Column]) -> Column:
    """The column of values, where its name, its place or the grid of the others leaves no doubt."""
    by_name = [column for column in columns if column.name.casefold() in _VALUE_NAMES]
    if len(by_name) == 1:
        return by_name[0]
    numeric = [column for column in columns if column.is_numeric]
    if len(numeric) == 1 and (modes or numeric[0] is columns[-1]):
        return numeric[0]
    if not modes:
        on_grid = [column for column in numeric if _is_grid(_without(columns, column))]
        if len(on_grid) == 1:
            return on_grid[0]
        if numeric and max(reversed(numeric), key=lambda column: column.size) is columns[-1]:
            return columns[-1]
    raise InputError(
        f"name the column of values, one of {_names(columns)}, with {option('variable')}; "
        "several, with commas between them, become the last mode"
    )


def _is_grid(columns: list[Column]) -> bool:
    """Whether these columns tell the rows apart, and the rows fill half of their combinations."""
    size = math.prod(column.size for column in columns)
    return size <= 2 * len(columns[0]) and _are_distinct(columns)


def _index(table: Table, column: Column, guessed: bool) -> _Mode:
    """A column as a mode: numbers in ascending order, or text in order of appearance."""
    check_decoded(column.name, "the header")
    firsts = table.first_lines(column)
    if column.is_text:
        cells = [" ".join(unicodedata.normalize("NFKC", cell).split()) for cell in column.levels]
    else:
        cells = ["" if math.isnan(level) else "0" for level in column.levels.tolist()]
    words = [n for n, cell in enumerate(cells) if not is_number(cell)]
    if not words:
        numbers = table.sheet.numbers(cells, firsts) if column.is_text else column.levels
        levels, codes = np.unique(numbers, return_inverse=True)
        return _Mode(column.name, levels, codes.astype(column.codes.dtype)[column.codes])
    if "" in cells:
        line = firsts[cells.index("")]
        raise InputError(f"line {line} has no {column.name!r}; fill it in or remove the line")
    for at in words:
        check_decoded(cells[at], f"line {firsts[at]}")
    if guessed and 2 * len(words) < len(cells):
        raise InputError(
            f"line {firsts[words[0]]} has {cells[words[0]][:40]!r} among the numbers of "
            f"{column.name!r}; correct it, or keep it by naming the modes "
            f"with {option('modes')}"
        )
    merged = Column.of_text("", cells)
    return _Mode(column.name, merged.levels.astype(str), merged.codes[column.codes])


def _check_rows(indices: list[_Mode], values: list[Column], lines: Any, guessed: bool) -> None:
    """Refuse a table that would fold into something other than the tensor its author meant."""
    if not _are_distinct(indices):
        keys = _keys(indices)
        ordered = np.sort(keys)
        first, second = np.flatnonzero(keys == ordered[(ordered[1:] == ordered[:-1]).argmax()])[:2]
        entry = ", ".join(f"{mode.name} {mode.levels[mode.codes[first]]}" for mode in indices)
        remedy = "add a column that tells them apart"
        if len(values) > 1:
            remedy = f"if only one column has values, name it with {option('variable')}"
        raise InputError(
            f"lines {lines[first]} and {lines[second]} both give {values[0].name!r} for {entry}; "
            f"remove or average the duplicates, or {remedy}"
        )
    for mode in reversed(indices):
        rest = _without(indices, mode)
        if guessed and rest and _are_distinct(rest):
            raise InputError(
                f"the rows are told apart without {mode.name!r}, so it may not be a mode; name "
                f"the index columns, from {_names(indices)}, with {option('modes')}"
            )
        if mode.levels.dtype.kind == "U":
            folded, codes = np.unique(np.strings.lower(mode.levels), return_inverse=True)
            if len(folded) < mode.size and _are_distinct(
                [_Mode("", folded, codes[mode.codes]), *rest]
            ):
                alike = mode.levels[codes == np.bincount(codes).argmax()].tolist()
                raise InputError(
                    f"{mode.name!r} has both {alike[0]!r} and {alike[1]!r}; spell them alike"
                )


def _keys(columns: Sequence[Column | _Mode]) -> np.ndarray:
    """The place of each row in the flattened tensor whose modes are these columns."""
    keys = columns[0].codes.astype(np.int64)
    for column in columns[1:]:
        keys *= column.size
        keys += column.codes
    return keys


def _are_distinct(columns: Sequence[Column | _Mode]) -> bool:
    """Whether no two rows agree in all these columns."""
    size, count = math.prod(column.size for column in columns), len(columns[0].codes)
    if size < count:
        return False
    taken = np.zeros(size, dtype=bool)
    taken[_keys(columns)] = True
    return np.count_nonzero(taken) == count


def _without(columns: list[Any], *left_out: Any) -> list[Any]:
    places = set(map(id, left_out))
    return [column for column in columns if id(column) not in places]


def _names(columns: Sequence[Column | _Mode]) -> str:
    return listing([repr(column.name) for column in columns])
