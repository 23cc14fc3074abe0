"""Find the grid of numbers in a sample's file, among its titles and notes.

The rows that are more than half full mark the grid, and rows with more gaps may adjoin them. The
grid is strict: between its ends, every row but a short note must be a whole row of numbers.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import option
from gpucorcon.files.text import TOTALS, Row, Sheet, is_missing, is_number, worded


class Labels(NamedTuple):
    """Numbers or names along one side, the line of each, and any words around the numbers."""

    values: np.ndarray
    lines: list[int]
    words: str = ""

    @classmethod
    def read(cls, sheet: Sheet, cells: Row, lines: list[int]) -> Labels:
        if all(map(is_number, cells)):
            return cls(sheet.numbers(cells, lines), lines)
        if found := worded(cells):
            return cls(np.array(found[0]), lines, found[1])
        return cls(np.array(cells), lines)

    def part(self, key: slice) -> Labels:
        return Labels(self.values[key], self.lines[key], self.words)


@dataclass
class Block:
    """The rows of numbers, `width` cells each, and the rows above them with their lines."""

    sheet: Sheet
    rows: list[Row]
    lines: list[int]
    width: int
    above: list[tuple[Row, int]]
    numbered: bool  # the rows start with bare numbers, not with words

    def numbers(self, start: int = 0) -> np.ndarray:
        """The values of every column from `start` on."""
        cells: list[str] = []
        for row, line in zip(self.rows, self.lines, strict=True):
            if len(row) < self.width or any(row[self.width :]):
                raise InputError(
                    f"line {line} has {max(length(row), min(len(row), self.width)) - 1} values "
                    f"after its first cell, not {self.width - 1}; correct or remove it"
                )
            cells += row[start : self.width]
        return self.sheet.numbers(cells, self.lines, self.width - start).reshape(len(self.rows), -1)


def find(sheet: Sheet, below: int | None, bare: bool) -> Block:
    """Find the grid. It lies `below` that line, if given; if `bare`, rows have no labels."""
    rows, lines = sheet.rows, sheet.lines
    while not any(row[0] for row in rows):
        rows = [row[1:] for row in rows]
    if below is not None and below not in lines:
        raise InputError(f"line {below} is empty or absent; {option('header')} counts from 1")
    top = 0 if below is None else lines.index(below) + 1
    numbered, full = _full_rows(rows, top)
    # The first of these rows may be a header without a corner, and the last may be cut short.
    room = Counter(len(rows[n]) for n in full[1:] or full).most_common(1)[0][0]
    full = full[next(at for at, n in enumerate(full) if len(rows[n]) >= room) :]
    if numbered:
        span = _numbered_span(rows, lines, full, top, room, bare)
    else:
        span = _named_span(rows, lines, full, top, room)
    above = [(rows[n], lines[n]) for n in (range(span.start) if below is None else [top - 1])]
    width = max((length(rows[n]) for n in span if len(rows[n]) == room), default=room)
    headings, sure = {row for row, _ in above}, set(full)

    form = "" if numbered else _shared_form([rows[n][0] for n in full[1:] if n in span])

    def is_note(n: int) -> bool:
        row = rows[n]
        is_odd = bool(form) and _shared_form([row[0]]) != form
        if is_odd and holds_numbers(row) and row not in headings:
            raise InputError(
                f"line {lines[n]} may be a note or a row of values; remove it, or write NaN in its "
                "empty cells"
            )
        is_label = is_number(row[0]) if numbered else (len(row), length(row)) == (room, 1)
        is_row = (is_label and not is_odd) or holds_numbers(row) or 2 * _filled(row) > width
        return row in headings or not is_row

    kept = [n for n in span if n in sure or not is_note(n)]
    return Block(sheet, [rows[n] for n in kept], [lines[n] for n in kept], width, above, numbered)


def _full_rows(rows: list[Row], top: int) -> tuple[bool, list[int]]:
    """Whether the grid's rows start with numbers, and those of them that are over half full."""
    sizes = {n: _filled(rows[n]) for n in range(top, len(rows)) if holds_numbers(rows[n])}
    if not sizes:
        raise InputError("has no rows of numbers; if it is no sample, leave it out with a pattern")
    led = {n for n in sizes if is_number(rows[n][0])}
    named = {n for n in sizes.keys() - led if not is_missing(rows[n][0])}
    # Beside numbered rows that follow one another, those with a word are settings or totals.
    half = max(sizes.values()) / 2
    last_named = max((n for n in named if sizes[n] > half), default=-1)
    go_on = any(n - 1 in led and (n > last_named or sizes[n] > half) for n in led)
    numbered = go_on or len(led) > len(named) or not named
    own = sorted((led or sizes) if numbered else named)
    half = max(sizes[n] for n in own[1:] or own) / 2  # the first may be a header
    return numbered, [n for n in own if sizes[n] > half]


def _numbered_span(
    rows: list[Row], lines: list[int], full: list[int], top: int, room: int, bare: bool
) -> range:
    """Take in the adjoining rows that start with a number or with a gap."""
    start, stop = full[0], full[-1] + 1
    half = max(length(rows[n]) for n in full[:3]) / 2
    for n, row in enumerate(rows[stop:], stop):
        is_mistyped = _filled(row) > half and row[0].lower() not in TOTALS
        if is_number(row[0]) or (holds_numbers(row) and (is_missing(row[0]) or is_mistyped)):
            if n > stop and not (len(row) == room and holds_numbers(row)):
                break
            stop = n + 1
        elif n > stop or not _is_remark(row):
            break
    # Where the first column has no gaps, a whole row that starts with one is the header.
    has_gaps = bare or any(is_missing(row[0]) and holds_numbers(row) for row in rows[start:stop])
    for n in range(start - 1, top - 1, -1):
        row, over = rows[n], rows[n - 1] if n else ()
        if _parts_first_row(rows, n, room) and is_number(over[0]):
            continue
        if len(row) < room:
            break
        if is_missing(row[0]):
            is_inside = len(over) >= room and is_number(over[0]) and holds_numbers(over)
            cells = row[1 : length(rows[full[0]])]
            is_holed = any(map(is_missing, cells)) and any(map(is_number, cells))
            belongs = holds_numbers(row) and (has_gaps or is_inside or is_holed)
        elif _filled(over) > 1 or holds_numbers(row) or any(map(is_number, row[1:])):
            belongs = is_number(row[0])
        else:  # a lone value right above the others, or else a padded title such as a year
            is_value = length(row) == 1 and is_number(row[0]) and (bare or not row[0].isdecimal())
            belongs = is_value and lines[n] + 1 == lines[start]
        if not belongs:
            break
        start = n
    return range(start, stop)


def _named_span(rows: list[Row], lines: list[int], full: list[int], top: int, room: int) -> range:
    """Take in the adjoining rows that start with a name, unless an empty line sets them apart."""
    start, stop = full[0], full[-1] + 1
    spacing = int(np.diff(lines[start:stop]).max(initial=1))

    def belongs(n: int, beside: int) -> bool:
        row = rows[n]
        is_named = not is_missing(row[0]) and not is_number(row[0])
        return is_named and holds_numbers(row) and abs(lines[n] - lines[beside]) <= spacing

    names = tuple(takewhile(lambda name: name.lower() not in TOTALS, (rows[n][0] for n in full)))
    if len(names) > 2 and worded(names[1:]) and not worded(names):
        start += 1  # the header, with a word in its corner
    else:
        for n in range(start - 1, top - 1, -1):
            if len(rows[n]) >= room and belongs(n, n + 1):
                start = n
            elif not _parts_first_row(rows, n, room):
                break
    for n in range(stop, len(rows)):
        if belongs(n, n - 1) and (n == stop or len(rows[n]) == room):
            stop = n + 1
        elif n > stop or not _is_remark(rows[n]) or lines[n] - lines[n - 1] > spacing:
            break
    # Below numbered or dated labels, "Mean" starts a summary. Among names, only a last row is one.
    end = next((n for n in range(start + 1, stop) if rows[n][0].lower() in TOTALS), stop)
    if not _shared_form([rows[n][0] for n in full[1:] if n < end]):
        end = stop - (end < stop and rows[stop - 1][0].lower() in TOTALS)
    return range(start, end)


def _shared_form(labels: list[str]) -> str:
    """What labels such as ``X250`` or dates have in common, if only their numbers differ."""
    forms = {re.sub(r"\d+([.,]\d+)?", "0", label) for label in labels}
    return forms.pop() if len(forms) == 1 and "0" in min(forms) else ""


def _is_remark(row: Row) -> bool:
    return length(row) == 1 and not is_number(row[0])


def _parts_first_row(rows: list[Row], n: int, room: int) -> bool:
    """Whether a row is a remark, under a row of values that comes right under a header."""
    if n < 2 or not _is_remark(rows[n]) or len(rows[n - 1]) != room:
        return False
    return (
        holds_numbers(rows[n - 1]) and 2 * _filled(rows[n - 1]) <= room <= _filled(rows[n - 2]) + 1
    )


def holds_numbers(row: Row) -> bool:
    """Whether the first few cells after the first are mostly numbers or marked as missing."""
    lead = 0
    for cell in filter(None, row[1:]):
        lead += 1 if is_number(cell) or is_missing(cell) else -1
        if abs(lead) == 2:
            break
    return lead > 0


def length(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    count = len(row)
    while not row[count - 1]:
        count -= 1
    return count


def _filled(row: Row) -> int:
    return len(row) - row.count("")
