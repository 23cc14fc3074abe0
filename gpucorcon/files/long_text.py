"""A table of many lines, parsed by pandas in the layout that its two ends show."""

from __future__ import annotations

import itertools
from collections import Counter, deque
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon import times
from gpucorcon.errors import InputError
from gpucorcon.files import rows
from gpucorcon.files.columns import Column, Table
from gpucorcon.files.common import version
from gpucorcon.files.request import Request
from gpucorcon.files.roles import VALUE_NAMES, letters
from gpucorcon.files.text import SPELLINGS, Row, Sheet, is_missing, is_number, opened, split

ENDS = 2000  # lines at each end of a long file, from which its layout is told
_CHUNK_CELLS = 1 << 20  # parsed at a time
# How pandas parses a column: as measured values, as any text, as just enough to see an empty cell,
# as times in the format that follows the prefix, or as short labels in this many bytes.
_VALUES, _TEXT, _UNUSED, _TIMES, _BYTES = "float", "object", "S1", "@", ("S16", "S32")
_MOST_NAMESAKES = 3  # more headings that differ only in a number, as x1 and x2 do, are over values


def read(
    path: Path, head: list[str], decimal: str | None, encoding: str | None, request: Request
) -> Table:
    """Read the columns of a file that starts with the lines in `head`.

    What pandas cannot vouch for is read row by row, which names the line of any fault.
    """
    sheet = rows.parse(head, decimal, request)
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

    header, ends, lines, width = rows.body(sheet, request)
    span = range(lines[0], lines[-1] + 1)
    samples = [[row[place] for row in ends] for place in range(width)]
    roles = _roles(header + ("",) * width, request)
    kinds = [_kind(sheet, roles[n], cells, lines, request.dates) for n, cells in enumerate(samples)]
    uncut = [_TEXT if kind in _BYTES else kind for kind in kinds]
    attempts = dict.fromkeys(map(tuple, (kinds, uncut, [_TEXT] * width)))
    # With more cells in its first row than it has names, pandas would make some an index.
    for attempt in attempts if len(ends[0]) == width else ():
        try:
            columns = _parse(path, encoding, sheet, span, attempt, quoted)
        except ValueError:
            continue
        skipped = _equal_to(columns, ("",) * width) | _equal_to(columns, header)
        # pandas pads a short row with missing values, so rows that end in one are counted.
        doubtful = _equal_to(columns[-1:], ("",)) & ~skipped
        if doubtful.any() and _has_short_rows(path, encoding, sheet, span, doubtful, width, quoted):
            break
        kept: Any = span
        if skipped.any():
            columns = [Column("", column.by_row(column.cells)[~skipped]) for column in columns]
            kept = span.start + np.flatnonzero(~skipped)
        for column, cells in zip(columns, samples, strict=True):
            column.zone = times.zone(cells[0])
        return rows.named(columns, header, kept, sheet)
    with opened(path, encoding) as file:
        return rows.from_sheet(rows.parse(file.readlines(), decimal, request), request)


def _equal_to(columns: list[Column], row: Row) -> np.ndarray:
    """Which rows hold just these cells. A cell that was not kept as text is only empty or not."""
    equal = np.full(len(columns[0]), len(row) == len(columns))
    if any(row) and not any(column.is_text for column in columns):
        equal[:] = False
    for column, cell in zip(columns[::-1], row[::-1], strict=False):
        if equal.any():
            cells = column.cells
            equal &= column.by_row(
                cells == cell if column.is_text else np.isnan(cells) == (not cell)
            )
    return equal


def _roles(header: Row, request: Request) -> list[str]:
    """What each column is known to be from its heading: "mode", "value", "unused" or nothing."""
    names = [rows.folded(name) for name in header]
    modes, values = ({n.casefold() for n in request.names(key)} for key in ("modes", "variable"))
    values |= {str(request.variable).casefold()} if values else set()
    alike = Counter(map(letters, names) if VALUE_NAMES.isdisjoint(names) and not values else ())

    def role(name: str) -> str:
        if name and name == request.binning[0].casefold():
            return "value"  # if it holds numbers, they are seconds
        if name in modes or (request.count and not modes):
            return "mode"
        if not name:
            return ""
        if modes and (request.count or (values and ":" not in "".join(values))):
            return "value" if name in values else "unused"
        is_wide = is_number(name) or alike[letters(name)] > _MOST_NAMESAKES
        return "value" if modes or is_wide or name in values | VALUE_NAMES else ""

    return list(map(role, names))


def _kind(sheet: Sheet, role: str, cells: list[str], lines: list[int], dates: str | None) -> str:
    """The quickest way to parse a column with these cells that keeps what it says."""
    if role == "unused":
        return _UNUSED
    distinct = set(cells)
    recur, longest = 2 * len(distinct) <= len(cells), max(len(ascii(cell)) for cell in distinct)
    as_labels = _BYTES[0] if longest <= 10 else _BYTES[1] if longest <= 22 else _TEXT
    if any(not is_number(cell) and not is_missing(cell) for cell in distinct):
        found = {} if recur else times.readings(cells, dates)
        if len(found) == 1 and not np.isnat(*found.values()).any():
            return _TIMES + next(iter(found))
        return as_labels
    # A label such as 007 may stand in any line, so numbers that may be labels are kept as text.
    if role == "mode" or (not role and (recur or all(map(str.isalnum, distinct)))):
        return as_labels
    try:
        sheet.numbers(cells, lines)
    except InputError:
        return _TEXT
    # Unless these rows settle the decimal mark, other rows must.
    is_plain = any(cells) and (sheet.decimal or sheet.separator == ",")
    return _VALUES if is_plain and not (dates and times.formats(cells[0], dates)) else _TEXT


def _parse(
    path: Path, encoding: str | None, sheet: Sheet, span: range, kinds: Row, quoted: bool
) -> list[Column]:
    """The columns in a span of lines. Raises a ValueError where pandas may have gone wrong."""
    import pandas as pd

    # From 3.1 on, pandas always rounds correctly, and warns of this option.
    exact = {"float_precision": "round_trip"} if version(pd) < (3, 1) else {}
    arrays: list[np.ndarray] = []
    labels: list[list[np.ndarray]] = [[] for _ in kinds]
    done = 0
    with opened(path, encoding) as file:
        deque(itertools.islice(file, span.start - 1), maxlen=0)
        for chunk in pd.read_csv(
            file,
            sep=r"\s+" if sheet.separator == " " else sheet.separator,
            names=range(len(kinds)),
            nrows=len(span),
            chunksize=_CHUNK_CELLS // len(kinds) + 1,
            dtype={n: _TEXT if k.startswith(_TIMES) else k for n, k in enumerate(kinds)},
            na_values={n: SPELLINGS for n, kind in enumerate(kinds) if kind == _VALUES},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=quoted,  # which is slower, and matters only before a quote
            low_memory=False,
            decimal=sheet.decimal or ".",
            **exact,
        ):
            for place, kind in enumerate(kinds):
                cells = _convert(chunk[place], kind, labels[place])
                if not done:
                    arrays.append(np.empty(len(span), np.int32 if labels[place] else cells.dtype))
                arrays[place][done : done + len(chunk)] = cells
            done += len(chunk)
    if done != len(span):
        raise ValueError("a row takes several lines")
    return [
        _labelled(np.concatenate(found), array) if found else Column("", array)
        for array, found in zip(arrays, labels, strict=True)
    ]


def _convert(series: Any, kind: str, labels: list[np.ndarray]) -> np.ndarray:
    """A chunk of a column as numbers or times, or as places among `labels`, which it extends."""
    if kind == _UNUSED:
        return np.where(np.asarray(series, kind) == b"", np.float16("nan"), np.float16(0))
    if kind == _VALUES:
        if np.isinf(cells := series.to_numpy()).any():
            raise ValueError("a cell is infinite")
        return cells
    if kind.startswith(_TIMES):
        cells = times.parse(series.to_numpy(object), kind.removeprefix(_TIMES))
        if (series[np.isnat(cells)] != "").any():
            raise ValueError("a cell is not a date")
        return cells
    codes, levels = _factorize(np.asarray(series, kind))
    if kind in _BYTES and np.strings.str_len(levels).max() == levels.itemsize:
        raise ValueError("a label may have been cut short")
    labels.append(levels)
    return codes + sum(map(len, labels[:-1]))


def _factorize(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct cells. Bytes are hashed as integers, eight at a time."""
    import pandas as pd

    if cells.dtype == object:
        return pd.factorize(cells, use_na_sentinel=False)
    first, *others = np.ascontiguousarray(cells).view(np.uint64).reshape(len(cells), -1).T
    codes = pd.factorize(first)[0]
    for word in itertools.takewhile(np.any, others):
        codes = pd.factorize(codes * len(cells) + pd.factorize(word)[0])[0]
    places = np.empty(codes.max() + 1, np.intp)
    places[codes] = np.arange(len(cells))
    return codes, cells[places]


def _labelled(labels: np.ndarray, picks: np.ndarray) -> Column:
    """The column whose rows pick from the labels of all the chunks."""
    codes, levels = _factorize(labels)
    texts = (levels if levels.dtype == object else np.strings.decode(levels, "utf-8")).tolist()
    if not all(isinstance(label, str) and "\n" not in label for label in texts):
        raise ValueError("a label was converted, or takes several lines")
    trimmed = np.array([label.strip() for label in texts], dtype=object)
    return Column("", trimmed, codes.astype(np.min_scalar_type(len(texts)))[picks])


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
