"""A table of many lines, parsed by pandas in the layout that its two ends show."""

from __future__ import annotations

import itertools
from collections import deque
from pathlib import Path

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.columns import Column, Table, body, from_sheet, named
from gpucorcon.files.common import version
from gpucorcon.files.text import SPELLINGS, Row, Sheet, is_missing, is_number, opened, split

ENDS = 2000  # lines at each end of a long file, from which its layout is told
_CHUNK_CELLS = 1 << 20  # parsed at a time
# How pandas parses a column: as measured values, as numbers that recur, as labels among which
# there is a word (it would convert labels that are all numbers), or as any text.
_VALUES, _NUMBERS, _WORDS, _TEXT = "values", "numbers", "category", "object"


def read(path: Path, head: list[str], decimal: str | None, encoding: str | None) -> Table:
    """Read the columns of a file that starts with the lines in `head`.

    What pandas cannot vouch for is read row by row, which names the line of any fault.
    """
    sheet = Sheet.parse(head, decimal)
    count, blocks, signs = 0, deque[str](maxlen=2), set[str]()
    with opened(path, encoding) as file:
        while block := file.read(1 << 20):
            count += block.count("\n")
            blocks.append(block)
            signs |= {sign for sign in '".,' if sign in block}
    quoted = '"' in signs
    if not signs & {".", ","}:  # whole numbers only, for which either mark will do
        sheet.decimal = "."
    tail = "".join(blocks).split("\n")[1:]  # the first of them may be part of a line
    tail = tail[max(0, len(tail) - ENDS, len(head) + len(tail) - count - 1) :]
    sheet.extend(tail, count + 1 - len(tail))

    header, rows, lines, width = body(sheet)
    span = range(lines[0], lines[-1] + 1)
    kinds = [_kind(sheet, [row[place] for row in rows], lines) for place in range(width)]
    # With more cells in its first row than it has names, pandas would make some an index.
    for attempt in [kinds, [_TEXT] * width] if len(rows[0]) == width else []:
        try:
            columns = _parse(path, encoding, sheet, span, attempt, quoted)
        except ValueError:
            continue
        skipped = _equal_to(columns, ("",) * width) | _equal_to(columns, header)
        # pandas pads a short row with missing values, so rows that end in one are counted.
        doubtful = _equal_to(columns[-1:], ("",)) & ~skipped
        if doubtful.any() and _has_short_rows(path, encoding, sheet, span, doubtful, width, quoted):
            break
        if not skipped.any():
            return named(columns, header, span, sheet)
        columns = [Column("", column.by_row(column.cells)[~skipped]) for column in columns]
        return named(columns, header, span.start + np.flatnonzero(~skipped), sheet)
    return from_sheet(Sheet.read(path, decimal, encoding))


def _equal_to(columns: list[Column], row: Row) -> np.ndarray:
    """Which rows hold just these cells."""
    equal = np.full(len(columns[0]), len(row) == len(columns))
    for column, cell in zip(columns[::-1], row[::-1], strict=False):
        if equal.any():
            cells = column.cells
            equal &= column.by_row(
                cells == cell if column.is_text else np.isnan(cells) & (not cell)
            )
    return equal


def _kind(sheet: Sheet, cells: list[str], lines: list[int]) -> str:
    """The quickest way to parse a column with these cells that keeps what it says."""
    distinct = set(cells)
    if any(not is_number(cell) and not is_missing(cell) for cell in distinct):
        return _WORDS
    try:
        sheet.numbers(cells, lines)
    except InputError:
        return _TEXT
    # Unless these rows settle the decimal mark, other rows must.
    if not any(cells) or not (sheet.decimal or sheet.separator == ","):
        return _TEXT
    return _VALUES if 2 * len(distinct) > len(cells) else _NUMBERS


def _parse(
    path: Path, encoding: str | None, sheet: Sheet, span: range, kinds: list[str], quoted: bool
) -> list[Column]:
    """The columns in a span of lines. Raises a ValueError where pandas may have gone wrong."""
    import pandas as pd

    # From 3.1 on, pandas always rounds correctly, and warns of this option.
    exact = {"float_precision": "round_trip"} if version(pd) < (3, 1) else {}
    arrays = [np.empty(len(span), float if kind == _VALUES else np.int32) for kind in kinds]
    labels: list[list[np.ndarray]] = [[] for _ in kinds]
    numeric = [place for place, kind in enumerate(kinds) if kind in (_VALUES, _NUMBERS)]
    done = 0
    with opened(path, encoding) as file:
        deque(itertools.islice(file, span.start - 1), maxlen=0)
        for chunk in pd.read_csv(
            file,
            sep=r"\s+" if sheet.separator == " " else sheet.separator,
            names=range(len(kinds)),
            nrows=len(span),
            chunksize=_CHUNK_CELLS // len(kinds) + 1,
            dtype=dict(enumerate(kinds)) | dict.fromkeys(numeric, float),
            na_values=dict.fromkeys(numeric, SPELLINGS),
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=quoted,  # which is slower, and matters only before a quote
            low_memory=False,
            decimal=sheet.decimal or ".",
            **exact,
        ):
            for place, kind in enumerate(kinds):
                if kind == _VALUES:
                    cells = levels = chunk[place].to_numpy()
                else:
                    cells, found = chunk[place].factorize(use_na_sentinel=False)
                    levels = found.to_numpy(float if place in numeric else object)
                    cells += sum(map(len, labels[place]))
                    labels[place].append(levels if place in numeric else _trimmed(levels))
                if place in numeric and np.isinf(levels).any():
                    raise ValueError("a cell is infinite")
                arrays[place][done : done + len(chunk)] = cells
            done += len(chunk)
    if done != len(span):
        raise ValueError("a row takes several lines")
    return [
        Column("", np.concatenate(found), array) if found else Column("", array)
        for array, found in zip(arrays, labels, strict=True)
    ]


def _trimmed(labels: np.ndarray) -> np.ndarray:
    if not all(isinstance(label, str) and "\n" not in label for label in labels):
        raise ValueError("a label was converted, or takes several lines")
    return np.array([label.strip() for label in labels], dtype=object)


def _has_short_rows(
    path: Path,
    encoding: str | None,
    sheet: Sheet,
    span: range,
    chosen: np.ndarray,
    width: int,
    quoted: bool,
) -> bool:
    with opened(path, encoding) as file:
        lines = itertools.compress(itertools.islice(file, span.start - 1, None), chosen.tobytes())
        if quoted or sheet.separator == " ":
            return any(len(row) < width for _, row in split(lines, sheet.separator))
        return min(map(str.count, lines, itertools.repeat(sheet.separator))) < width - 1
