"""Find the rows of numbers in a sample's file, and their headings, among its titles and notes."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import is_count, is_monotonic, listing, option
from gpucorcon.files.text import (
    TOTALS,
    Row,
    Sheet,
    is_missing,
    is_number,
    worded,
)

# Header rows that give a setting of each scan, which may change from scan to scan as an axis does.
_SETTING = re.compile(r"(?i)\b(start|stop|end|step|dwell|slit|repeats|normali[sz]ed)\b")
# Above a row that stands alone, such words may name the rows' axis, so only these count there.
_LIMIT = re.compile(r"(?i)(start|stop|end)( wl| wavelength)?( ?\(nm\))?:?")


class Labels(NamedTuple):
    """Numbers or names along one side, the line of each, and any words around the numbers."""

    values: np.ndarray
    lines: list[int]
    words: str = ""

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
    told: bool  # the caller named the header's line

    def numbers(self, start: int = 0) -> np.ndarray:
        """The values of every column from `start` on."""
        cells: list[str] = []
        for row, line in zip(self.rows, self.lines, strict=True):
            if len(row) < self.width or any(row[self.width :]):
                raise InputError(
                    f"line {line} has {max(_length(row), min(len(row), self.width)) - 1} values "
                    f"after its first cell, not {self.width - 1}; is the file truncated?"
                )
            cells += row[start : self.width]
        return self.sheet.numbers(cells, self.lines, self.width - start).reshape(len(self.rows), -1)


def _holds_numbers(row: Row) -> bool:
    """Whether the first few cells after the first are mostly numbers or marked as missing."""
    lead = 0
    for cell in filter(None, row[1:]):
        lead += 1 if is_number(cell) or is_missing(cell) else -1
        if abs(lead) == 2:
            break
    return lead > 0


def find(sheet: Sheet, below: int | None, bare: bool) -> Block:
    """Find the block. It lies `below` that line, if given; if `bare`, rows have no labels."""
    rows = sheet.rows
    while not any(row[0] for row in rows):
        rows = [row[1:] for row in rows]
    if below is not None and below not in sheet.lines:
        raise InputError(f"{option('header')} names line {below}, which is empty or absent")
    top = 0 if below is None else sheet.lines.index(below) + 1
    filled = {n: len(row) - row.count("") for n, row in enumerate(rows) if _holds_numbers(row)}
    filled = {n: count for n, count in filled.items() if n >= top}
    led = [n for n in filled if is_number(rows[n][0])]
    named = [n for n in filled if not is_number(rows[n][0]) and not is_missing(rows[n][0])]
    if bare and not named:  # a row without a label may start with a gap
        led = led or list(filled)
    if not led and not named:
        raise InputError("has no rows of numbers; if it is no sample, leave it out with a pattern")
    most = max(filled[n] for n in led + named)
    # Rows that start with a word are settings or titles if the numbered rows go on below them.
    last_named = max((n for n in named if 2 * filled[n] > most), default=-1)
    numbered = len(led) > len(named) or sum(n > last_named for n in led) > 1
    labelled = led if numbered or not named else named
    most = max(filled[n] for n in labelled[1:] or labelled)  # the first may be a header
    wide = [n for n in labelled if 2 * filled[n] > most]
    # The first of these rows may be a header without a corner, and the last may be cut short.
    cells = Counter(len(rows[n]) for n in wide[1:] or wide).most_common(1)[0][0]
    width = max(_length(rows[n]) for n in filled if n >= wide[0] and len(rows[n]) == cells)

    def belongs(n: int) -> bool:
        row = rows[n]
        if numbered and is_number(row[0]):
            return True
        if n in filled:
            return is_missing(row[0]) or 2 * filled[n] > most or not numbered
        return not numbered and len(row) == cells and not any(row[1:])

    start = next(n for n in wide if len(rows[n]) >= cells)
    names = tuple(rows[n][0] for n in wide if n >= start)
    if not numbered and len(names) > 2 and worded(names[1:]) and not worded(names):
        start += 1  # the header, with a word in its corner
    # Rows that are mostly missing may come first. A full row with no label is a header.
    gaps = bare or any(is_missing(rows[n][0]) for n in filled if n > start)
    while start > top and len(rows[start - 1]) >= cells and belongs(start - 1):
        row = rows[start - 1]
        if is_missing(row[0]):
            within = gaps or (start - 2 in led and len(rows[start - 2]) >= cells)
            if not numbered or not (within or any(map(is_missing, row[1:width]))):
                break
        elif numbered != is_number(row[0]) or (not numbered and start - 1 in wide):
            break
        elif start - 1 not in filled and (start == 1 or len(rows[start - 2]) < width):
            # A title, padded with empty cells, unless it is a lone value right above the others.
            adjoins = sheet.lines[start - 1] + 1 == sheet.lines[start]
            if not (numbered and adjoins and (bare or not row[0].isdecimal())):
                break
        start -= 1
    width = max(width, *map(_length, rows[start : wide[0]]), 0)
    end = wide[-1] + 1
    while end < len(rows) and belongs(end) and (numbered or end in filled):
        end += 1
    if end - start > 1 and rows[end - 1][0].lower() in TOTALS:
        end -= 1
    kept = [n for n in range(start, end) if n in filled or belongs(n)]
    above = [(rows[n], sheet.lines[n]) for n in (range(start) if below is None else [top - 1])]
    lines = [sheet.lines[n] for n in kept]
    return Block(sheet, [rows[n] for n in kept], lines, width, above, numbered, below is not None)


def labels(sheet: Sheet, cells: Row, lines: list[int]) -> Labels:
    """Read labels as numbers, bare or with words around them, or else as names."""
    if all(map(is_number, cells)):
        return Labels(sheet.numbers(cells, lines), lines)
    if found := worded(cells):
        return Labels(np.array(found[0]), lines, found[1])
    return Labels(np.array(cells), lines)


class Header(NamedTuple):
    """The labels over the columns, and the cell before them: None if the first column has one."""

    labels: Labels
    corner: str | None

    @property
    def line(self) -> int:
        return self.labels.lines[0]

    @property
    def width(self) -> int:
        return len(self.labels.values) + (self.corner is not None)


def header(block: Block) -> Header | None:
    """The row above the numbers that labels their columns, if there is one."""
    found: list[Header] = []
    odd: list[int] = []  # lines whose numbers vary, but are not one for each column
    several = sum(_holds_numbers(row) and _length(row) >= block.width for row, _ in block.above) > 1
    for row, line in block.above:
        cells, corner = _headings(row, block)
        is_setting = _SETTING.search(row[0]) if several else _LIMIT.fullmatch(row[0])
        if is_setting and not block.told:
            continue
        if cells and len(set(cells)) == len(cells):
            found.append(Header(labels(block.sheet, cells, [line] * len(cells)), corner))
        elif (
            _holds_numbers(row) and len(set(row[1:]) - {""}) > 1 and 2 * _length(row) > block.width
        ):
            odd.append(line)

    numeric = [row for row in found if row.labels.values.dtype.kind == "f"]
    # Words that an empty line sets apart from the numbers are a title.
    indented = {line for row, line in block.above if not row[0]}
    filled = {line for _, line in block.above}
    names = [
        row
        for row in found
        if row.labels.values.dtype.kind == "U"
        and (block.told or filled >= set(range(row.line, block.lines[0])))
    ]
    # Scan numbers give way to any other labels of the scans, and names to numbers.
    rivals = [row for row in numeric if not is_count(row.labels.values)]
    if numeric:
        rivals = rivals or [row for row in names if row.line in indented]
        if not rivals and not block.told and _numbers_scans(block):
            return None
        rivals = rivals or numeric[:1]
    elif odd:
        raise InputError(
            f"line {odd[-1]} does not give each column its own number; correct it, or do without "
            f"it with {option('axes', 'rows')}"
        )
    elif not (rivals := names):
        return None
    ordered = next((n for n, row in enumerate(rivals) if is_monotonic(row.labels.values)), 0)
    groups: dict[bytes, list[Header]] = {}
    for rival in rivals[ordered:]:
        groups.setdefault(rival.labels.values[1 - block.width :].tobytes(), []).append(rival)
    agreeing, *others = sorted(groups.values(), key=len, reverse=True)
    # Two rows that agree outweigh single ones. A lone row must be the last with varied numbers.
    doubts = [group[0].line for group in others if len(group) == len(agreeing)]
    doubts += [line for line in odd if line > agreeing[0].line and len(agreeing) == 1]
    if doubts:
        lines = listing([str(line) for line in sorted([agreeing[0].line, *doubts])])
        raise InputError(
            f"lines {lines} could each head the columns; give the line that does with "
            f"{option('header')}, or if one is a row of values, correct its label"
        )
    return max(agreeing, key=lambda row: len(row.labels.words))


def _numbers_scans(block: Block) -> bool:
    """Whether the header says that its running number counts scans."""
    return any(re.match(r"(?i)scan\b", row[0]) or "Z Axis" in row for row, _ in block.above)


def _headings(row: Row, block: Block) -> tuple[Row, str | None]:
    """The cells of a row that would head the columns, if it can be a header, and its corner."""
    cells, room = row[: _length(row)], len(block.rows[0])
    if not all(cells[1:]) or not block.width - 1 <= len(cells) <= room:
        return (), None
    count = sum(map(is_number, cells[1:]))
    numeric = count == len(cells) - 1
    alike = is_number(cells[0]) if numeric else bool(worded(cells))
    # R, and text aligned with spaces, write no cell in the corner.
    if len(cells) < block.width:
        return (cells if cells[0] and (alike or not count) else ()), ""
    if alike and len(row) == room - 1 and (numeric or len(cells) < len(row)):
        return cells, ""
    if numeric or (not alike and worded(cells[1:])):
        return cells[1:], cells[0]
    if 2 * count >= len(cells) - 1:
        return (), None
    return (cells, None) if cells[0] else (cells[1:], "")


def _length(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    length = len(row)
    while not row[length - 1]:
        length -= 1
    return length
