"""The row above a grid that labels its columns. Where two rows could, the user must choose."""

from __future__ import annotations

import re
from typing import NamedTuple

from gpucorcon.errors import InputError
from gpucorcon.files.block import Block, Labels, holds_numbers, length
from gpucorcon.files.common import is_count, listing, option
from gpucorcon.files.text import Row, is_number, worded

# Settings that may change from scan to scan, as an axis does.
_SETTING = re.compile(
    r"(?i)(start|stop|end)( wl| wavelength)?( ?\(nm\))?:?$|(dwell|repeats|normali[sz]ed)\b"
)


class Header(NamedTuple):
    """The labels over the columns, and the cell before them: None if the first column has one."""

    labels: Labels
    corner: str | None


def find(block: Block) -> Header | None:
    """The header, if there is one. Numbers count for more than names, and scan numbers least."""
    above = [(row, line) for row, line in block.above if not _SETTING.match(row[0])]
    found = {line: head for row, line in above if (head := read(block, row, line))}
    numeric = [line for line, head in found.items() if head.labels.values.dtype.kind == "f"]
    # Words that an empty line sets apart from the grid are a title.
    filled = {line for _, line in block.above}
    names = [n for n in found if n not in numeric and filled >= set(range(n, block.lines[0]))]
    faulty = [line for row, line in above if line not in found and _is_faulty(row, block)]
    if faulty and not numeric:
        raise InputError(
            f"line {faulty[-1]} does not give each column its own number; correct it, or do "
            f"without it with {option('axes', 'rows')}"
        )
    rivals = [line for line in numeric if not is_count(found[line].labels.values)]
    indented = {line for row, line in above if not row[0]}
    rivals = rivals or [line for line in names if not numeric or line in indented]
    if not rivals and not any(re.match(r"(?i)scan\b", r[0]) or "Z Axis" in r for r, _ in above):
        rivals = numeric[:1]
    if not rivals:
        return None
    distinct = {found[line].labels.values[1 - block.width :].tobytes() for line in rivals}
    doubts = sorted(rivals + [line for line in faulty if line > rivals[-1]])
    if len(distinct) > 1 or len(doubts) > len(rivals):
        raise InputError(
            f"lines {listing([str(line) for line in doubts])} could each head the columns; give "
            f"the line that does with {option('header')}, or if one is a row of values, correct "
            "its label"
        )
    return max((found[line] for line in rivals), key=lambda head: len(head.labels.words))


def read(block: Block, row: Row, line: int) -> Header | None:
    """A row as a header, if it gives each column a label of its own."""
    cells, room = row[: length(row)], len(block.rows[0])
    if not all(cells[1:]) or not block.width - 1 <= len(cells) <= room:
        return None
    count = sum(map(is_number, cells[1:]))
    numeric = count == len(cells) - 1
    alike = is_number(cells[0]) if numeric else bool(worded(cells))
    corner: str | None = ""
    # R, and text aligned with spaces, write no cell in the corner.
    if len(cells) < block.width or (alike and len(row) == room - 1):
        usable = bool(cells[0]) and (alike or not count)
    elif numeric or not cells[0] or (not alike and worded(cells[1:])):
        corner, cells, usable = cells[0], cells[1:], numeric or 2 * count < len(cells) - 1
    else:
        corner, usable = None, 2 * count < len(cells) - 1
    if not usable or not cells or len(set(cells)) < len(cells):
        return None
    return Header(Labels.read(block.sheet, cells, [line] * len(cells)), corner)


def _is_faulty(row: Row, block: Block) -> bool:
    """Whether a row that is no header has as many different numbers as one with a slip has."""
    return holds_numbers(row) and len(set(row[1:]) - {""}) > 1 and 2 * length(row) > block.width
