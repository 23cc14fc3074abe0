"""A table among rows of text: its header, and the rows that are not titles, units or totals."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any

from gpucorcon import times
from gpucorcon.errors import InputError
from gpucorcon.files.columns import Column, Table
from gpucorcon.files.request import COUNT, Request
from gpucorcon.files.text import TOTALS, Row, Sheet, is_missing, is_number, split


def parse(lines: list[str], decimal: str | None, request: Request) -> Sheet:
    """The rows of these lines. A log may hold no number, so its separator is the steadiest."""
    sheet = Sheet.parse(lines, decimal)

    def steady(separator: str) -> int:
        widths = Counter(len(row) for _, row in split(lines[:200], separator) if len(row) > 1)
        return max(widths.values(), default=0)

    best = max("\t;|,", key=steady) if request.combines else sheet.separator
    if best != sheet.separator and 2 * steady(best) > steady(" "):
        sheet = Sheet([], [], decimal, best)
        sheet.extend(lines, 0)
    return sheet


def from_sheet(sheet: Sheet, request: Request) -> Table:
    header, rows, lines, width = body(sheet, request)
    cells = itertools.islice(zip(*rows, strict=False), width)
    columns = [Column.of_text("", column) for column in cells]
    return named(columns, header, lines, sheet)


def named(columns: list[Column], header: Row, lines: Any, sheet: Sheet) -> Table:
    """Name the columns, and leave out empty ones and row numbers."""

    def is_empty(column: Column) -> bool:
        return column.is_text and not any(column.levels)

    kept = []
    for place, column in enumerate(columns):
        name = header[place].lstrip("# ") if place < len(header) else ""
        if name or not (is_empty(column) or (header and place == 0 and column.size == len(lines))):
            column.name = name or f"column {place + 1}"
            kept.append(column)
    return Table(kept, lines, sheet)


def body(sheet: Sheet, request: Request) -> tuple[Row, list[Row], list[int], int]:
    """The header, the rows of data with their lines, and how many cells each has."""
    header, kept = _find_rows(sheet.rows, request)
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
    return header, rows, lines, width


def _find_rows(rows: list[Row], request: Request) -> tuple[Row, list[int]]:
    """The header, if there is one, and which rows are not titles, units, totals or footnotes."""
    filled = [len(row) - row.count("") for row in rows]
    wanted = {name.casefold() for name in request.names("modes")}
    heads = (n for n, row in enumerate(rows) if wanted <= set(map(folded, row)))
    if wanted and (at := next(heads, None)) is not None:
        header, start = _under(rows, at)
    elif request.count:
        header, start = _head_of_log(rows, filled)
    else:
        header, start = _head_of_table(rows, filled)

    last = len(rows) - 1
    while last > start and filled[last] == 1 and not is_number(rows[last][0]):
        last -= 1
    label, *sums = rows[last]
    is_event = request.count and not all(is_number(cell) or is_missing(cell) for cell in sums)
    if last > start and label.lower() in TOTALS and not is_event:
        last -= sum(row[0] == label for row in rows) == 1
    kept = [n for n in range(start, last + 1) if rows[n] != header]
    if not kept:
        raise InputError("has no rows under its header")
    return header, kept


def folded(heading: str) -> str:
    return heading.lstrip("# ").casefold()


def _is_word(cell: str) -> bool:
    return not is_number(cell) and not times.formats(cell, None)


def _recurs(row: Row, below: list[Row]) -> bool:
    """Whether any cell of a row is found again in its column."""
    pairs = (zip(row, other, strict=False) for other in below if other != row)
    return any(ours and ours == theirs for pair in pairs for ours, theirs in pair)


def _under(rows: list[Row], at: int) -> tuple[Row, int]:
    """The header in this row, and where the data starts: next, or after a row of units."""
    first, below = rows[min(at + 1, len(rows) - 1)], rows[at + 2 :]
    units = (
        _is_units(first)
        and all(map(_is_word, first))
        and not all(_is_word(cell) for row in below[:3] for cell in row)
        and not _recurs(first, below)
    )
    return rows[at], at + 1 + units


def _head_of_log(rows: list[Row], filled: list[int]) -> tuple[Row, int]:
    """A log may hold no number, so its header is told by words that no row below repeats."""
    usual = Counter(filled).most_common(1)[0][0]
    at = next(n for n, count in enumerate(filled) if count + (not rows[n][0]) >= usual)
    is_header = all(map(_is_word, rows[at])) and not _recurs(rows[at], rows[at + 1 :])
    return _under(rows, at) if is_header else ((), at)


def _head_of_table(rows: list[Row], filled: list[int]) -> tuple[Row, int]:
    usual = Counter(filled).most_common(1)[0][0]
    full = (n for n, count in enumerate(filled) if count >= max(3, usual))
    start = next((n for n in full if any(map(is_number, rows[n]))), None)
    if start is None:
        raise InputError(
            "is not a long table: no row has two or more indices and a number; if each row is "
            f"one event, give {COUNT}"
        )
    above = [n for n in range(start) if filled[n] >= max(3, usual - 1)]
    worded = [n for n in above if not any(map(is_number, rows[n]))]
    tops = [n for n in (start - 1, start) if n >= 0 and _heads_wide_table(rows[n], rows[n + 1 :])]
    if tops:
        return rows[tops[0]], tops[0] + 1 + _is_units(rows[tops[0] + 1])
    if not worded:
        return (), start
    at = max(worded, key=filled.__getitem__)
    # Rows with a missing value may come before the first full one.
    return rows[at], next(n for n in range(at + 1, start + 1) if not _is_units(rows[n]))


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
