"""Which of a table's columns are modes, and which hold values. Where that is in doubt, it asks."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.columns import Column, Table, are_distinct, find, names, without
from gpucorcon.files.common import is_count, option
from gpucorcon.files.request import COUNT, Request, join
from gpucorcon.files.text import is_number, worded
from gpucorcon.labels import Axis

VALUE_NAMES = {"value", "values", "intensity", "signal", "count", "counts"}
_MOST_COLUMNS = 10  # a wider table is not taken for a long one unless its modes are named


class Values(NamedTuple):
    """The columns of values. Several are the last mode, and have its axis."""

    columns: list[Column]
    axis: Axis | None = None


def assign(table: Table, request: Request) -> tuple[list[Column], Values]:
    """The index columns and the values. Rows that are counted have no values."""
    named = [find(table.columns, name) for name in request.names("modes")]
    others = without(table.columns, *named)
    if len(others) + len(named) != len(table.columns):
        raise InputError(f"{option('modes')} names a column twice")
    if request.count:
        if not named and (held := [c for c in others if c.name.casefold() in VALUE_NAMES]):
            raise InputError(
                f"has values in {names(held)}; add them up with {option('repeats', 'sum')} in "
                f"place of {COUNT}, or to count the rows, name the columns with {option('modes')}"
            )
        return named or _unnumbered(table, others), Values([])
    if request.variable is not None:
        values = _listed(table, others, request)
    elif named:
        values = _remaining(table, _unnumbered(table, others))
    else:
        values = _wide(table) or _long(table, request)
    if named:
        return named, values
    indices = _unnumbered(table, without(others, *values.columns))
    if not indices:
        raise InputError(f"has no index columns beside {names(values.columns)}; add them")
    if not request.combines:
        _check_needed(indices)
    return indices, values


def _unnumbered(table: Table, columns: list[Column]) -> list[Column]:
    """The columns, less a first one that only numbers the rows."""
    first = table.columns[0]
    if len(columns) < 2 or first is not columns[0] or first.name.casefold() in VALUE_NAMES:
        return columns
    if first.size < len(first) or (first.is_text and not all(map(str.isdecimal, first.levels))):
        return columns
    return columns[1:] if first.has_numbers and is_count(table.numbers(first)) else columns


def _listed(table: Table, columns: list[Column], request: Request) -> Values:
    """The columns that `variable` names: one, a list, or ranges written first:last."""
    headings = {column.name.casefold() for column in columns}
    whole = str(request.variable).strip()
    found, ranged = [], False
    for name in [whole] if whole.casefold() in headings else request.names("variable"):
        if name.casefold() in headings or name.count(":") != 1:
            found.append(find(columns, name))
        else:
            first, last = sorted(columns.index(find(columns, end)) for end in name.split(":"))
            found += columns[first : last + 1]
            ranged = True
    if not found or len(set(found)) < len(found):
        raise InputError(f"{option('variable')} must name each column of values once")
    if len(found) == 1:
        return Values(found)
    numbered = ranged or all(is_number(column.name) for column in found)
    by_name = Values(found, Axis("column", np.array([column.name for column in found])))
    return (numbered and _numbered(table, found)) or by_name


def _remaining(table: Table, columns: list[Column]) -> Values:
    """With the modes named, the values are all the other columns of numbers, or the caller says."""
    words = {letters(column.name) for column in columns if column.has_numbers}
    numeric = [c for c in columns if is_number(c.name) or letters(c.name) in words]
    if not numeric:
        _refuse_words(columns)
    if len(numeric) == 1:
        return Values(numeric)
    if found := _numbered(table, numeric):
        return found
    called = [column for column in numeric if column.name.casefold() in ("value", "values")]
    if len(called) != 1:
        _ask(numeric)
    warnings.warn(
        f"{called[0].name!r} is read, and the numbers in {names(without(numeric, *called))} are "
        f"left out; choose with {option('variable')}",
        stacklevel=2,
    )
    return Values(called)


def _refuse_words(columns: list[Column]) -> NoReturn:
    example = "".join(f" ({c.name!r} has {str(c.levels[0])[:40]!r})" for c in columns[-1:])
    raise InputError(
        f"has no column of numbers for the values{example}; write them as bare numbers, or if "
        f"each row is one event, give {COUNT}"
    )


def _ask(numeric: list[Column]) -> NoReturn:
    few = len(numeric) <= _MOST_COLUMNS
    every = [c.name for c in numeric] if few else [f"{numeric[0].name}:{numeric[-1].name}"]
    raise InputError(
        f"name the column of values, one of {names(numeric)}, with {option('variable')}"
        + f"; several become the last mode, as in {option('variable', join(every))}"
        * (len(numeric) > 1)
        + f"; or if each row is one event, give {COUNT}"
    )


def _wide(table: Table) -> Values | None:
    """Columns headed by bare numbers wherever they stand, or by worded ones at the end."""
    columns = table.columns
    if any(column.name.casefold() in VALUE_NAMES for column in columns):
        return None
    spread = [column for column in columns if is_number(column.name)]
    if not spread:
        last = letters(columns[-1].name)
        spread = list(itertools.takewhile(lambda c: letters(c.name) == last, columns[::-1]))[::-1]
    rest = without(columns, *spread)
    if len(spread) < 2 or len(rest) < 2:
        return None
    if not are_distinct(rest) and _is_grid(columns[:-1]):
        return None  # a long table, whose last columns have names such as x1 and x2
    return _numbered(table, spread)


def _long(table: Table, request: Request) -> Values:
    """The one column of values. All the others become modes, so a wrong choice is refused later."""
    _check_long(table)
    columns = _unnumbered(table, table.columns)
    by_name = [column for column in columns if column.name.casefold() in VALUE_NAMES]
    if len(by_name) == 1:
        return Values(by_name)
    numeric = [column for column in columns if column.has_numbers]
    if not numeric:
        _refuse_words(columns[-1:])
    if numeric == columns[-1:]:
        return Values(numeric)
    if not request.combines:
        on_grid = [column for column in numeric if _is_grid(without(columns, column))]
        if len(on_grid) == 1:
            return Values(on_grid)
        if max(reversed(numeric), key=lambda column: column.size) is columns[-1]:
            return Values(columns[-1:])
    _ask(numeric)


def _check_long(table: Table) -> None:
    """Refuse a matrix, which has its own label at the start of every row."""
    first, count = table.columns[0], len(table.columns)
    headed = first.name != "column 1" and not _numbers_in(table, table.columns[1:])
    if count > _MOST_COLUMNS or (not headed and first.size >= len(table.lines) - 1):
        matrix = (
            "if it is one sample's matrix, give the folder of all samples, or read it alone with "
            + option("axes", "both")
            if table.sheet.rows
            else "if it is a matrix or an unfolded tensor, save it as an array of its true shape"
        )
        raise InputError(
            f"has {count} columns from line {table.lines[0]} on; {matrix}, and if it is a long "
            f"table, name its index columns with {option('modes')}"
        )


def _check_needed(indices: list[Column]) -> None:
    """Refuse columns that the rows do not need, such as a sample's site or a second measurement."""
    kept = indices
    for column in sorted(indices, key=lambda column: column.size)[::-1]:
        if len(kept) > 1 and are_distinct(without(kept, column)):
            kept = without(kept, column)
    if spare := without(indices, *kept):
        raise InputError(
            f"the rows are told apart without {names(spare)}, which may hold values or notes; "
            f"name the index columns, as in {option('modes', join(c.name for c in kept))}"
        )


def _numbers_in(table: Table, columns: list[Column]) -> tuple[Sequence[float], str] | None:
    """The numbers that head these columns, bare or all with the same words, and those words."""
    headings = tuple(column.name for column in columns)
    if not all(map(is_number, headings)):
        made_up = len(headings) < 2 or headings[0].startswith("column ")
        return None if made_up else worded(headings)
    return table.sheet.numbers(headings, [table.lines[0] - 1], len(headings)).tolist(), ""


def _numbered(table: Table, columns: list[Column]) -> Values | None:
    """These columns in the order of the numbers that head them, if numbers do."""
    if not (found := _numbers_in(table, columns)):
        return None
    axis, order = np.unique(found[0], return_index=True)
    if len(axis) < len(found[0]):
        raise InputError("its header has the same number over two columns; correct it")
    words = found[1].replace("_", " ").split()
    unit = "nm" if "nm" in words else ""
    name = " ".join(word for word in words if word != unit).strip(" .=-")
    return Values([columns[n] for n in order], Axis(name if name[1:] else "column", axis, unit))


def letters(name: str) -> str:
    return "".join(filter(str.isalpha, name))


def _is_grid(columns: list[Column]) -> bool:
    """Whether these columns tell the rows apart, and the rows fill half of their combinations."""
    size = math.prod(column.size for column in columns)
    return bool(columns) and size <= 2 * len(columns[0]) and are_distinct(columns)
