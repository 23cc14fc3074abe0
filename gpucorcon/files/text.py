"""Delimited text as spreadsheets and instruments save it: its separator, cells and numbers."""

from __future__ import annotations

import csv
import functools
import gzip
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TextIO

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import is_count, option

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".csv.gz", ".tsv.gz", ".txt.gz", ".dat.gz")
MISSING = {"", "na", "nan", "-nan", "n/a", "#n/a", "null", "none", "-", "--", "?", "."}
# Their usual spellings, for the parsers that compare whole cells.
SPELLINGS = MISSING | {word.upper() for word in MISSING} | {"NaN", "Nan", "None", "Null"}
TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}

Row = tuple[str, ...]

_SEPARATORS = "\t;|, "
_GROUPERS = " '\u2019\u00a0\u202f"  # between thousands, beside the point or comma
_AS_NAN = dict.fromkeys(SPELLINGS, "nan")
_DIGIT = re.compile(r"\d")
_UNDECODED = re.compile("[\udc80-\udcff]")
_DATE = re.compile(r"(?i)\d+[-/:]\d[-/:.+\d TZ]*([ap]m)?")
_IN_WORDS = re.compile(r"((?:(?<!\w)-)?\d+(?:[.,]\d+)?)")


def _grammar(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:[{other}]\d{{3}})+|(?:[{_GROUPERS}]\d{{3}})+))"
    return re.compile(rf"[-+\u2212]?(?:{whole}(?:[{mark}]\d+|\.)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


# For each decimal mark: what a number looks like, and how to respell it for `float`.
_GRAMMAR = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_RESPELL = {
    ".": str.maketrans("\u2212", "-", "," + _GROUPERS),
    ",": str.maketrans("\u2212,", "-.", "." + _GROUPERS),
}


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    if cell.replace(".", "", 1).isdecimal():  # most are, and this is quicker than the grammar
        return True
    return bool(_GRAMMAR["."].fullmatch(cell) or _GRAMMAR[","].fullmatch(cell))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


@functools.lru_cache(maxsize=64)  # the files of a folder repeat their headings
def worded(cells: Row) -> tuple[tuple[float, ...], str] | None:
    """The number that alone tells labels such as ``X250`` or ``s1_EX_250.00`` apart, and the words.

    A running number beside it is passed over. Dates and times are not worded numbers.
    """
    parts = [_IN_WORDS.split(cell.replace("\xa0", " ")) for cell in cells]
    if len({tuple(part[::2]) for part in parts}) != 1 or _DATE.fullmatch(cells[0]):
        return None
    numbers = ([float(text.replace(",", ".")) for text in part[1::2]] for part in parts)
    varying = [slot for slot in zip(*numbers, strict=True) if len(set(slot)) > 1]
    if len(varying) > 1:
        varying = [slot for slot in varying if not is_count(slot)]
    return (varying[0], " ".join(parts[0][::2]).strip()) if len(varying) == 1 else None


def check_decoded(text: str, where: str) -> None:
    """Refuse text that is needed and has bytes that its encoding does not explain."""
    if _UNDECODED.search(text):
        _refuse_encoding(f"{where} has text in another encoding")


def _refuse_encoding(fault: str) -> NoReturn:
    raise InputError(
        f"{fault}; save the file as UTF-8, or name its encoding, such as cp1252, cp932 or utf-16, "
        f"with {option('encoding')}"
    )


@contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """Open a text file, which may be gzipped. See `check_decoded` for bytes that do not decode."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig", errors="surrogateescape") as file:
            yield file
    except UnicodeError:
        _refuse_encoding(f"is not {encoding} text")
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise InputError(f"{option('encoding')} names an {error}") from error


@dataclass
class Sheet:
    """The non-empty rows of a table, as trimmed cells, with their line numbers."""

    rows: list[Row]
    lines: list[int]
    decimal: str | None = None
    separator: str = ""

    @classmethod
    def read(cls, path: Path, decimal: str | None, encoding: str | None) -> Sheet:
        with opened(path, encoding) as file:
            return cls.parse(file.readlines(), decimal)

    @classmethod
    def parse(cls, lines: list[str], decimal: str | None) -> Sheet:
        if any("\0" in line for line in lines[:2]):
            _refuse_encoding("is not UTF-8 text")
        sheet = cls([], [], decimal, _separator(lines))
        sheet.extend(lines, 0)
        if not sheet.rows:
            raise InputError("the file is empty")
        return sheet

    def extend(self, lines: Iterable[str], before: int) -> None:
        """Add the lines that follow line number `before`."""
        for line, row in split(lines, self.separator):
            if any(row):
                self.rows.append(row)
                self.lines.append(before + line)

    def numbers(
        self, cells: Sequence[str], lines: Sequence[int] | np.ndarray, width: int = 1
    ) -> np.ndarray:
        """Convert cells, `width` of them from each of these lines. Missing values become NaN."""
        text = "\n".join(cells)
        mark = self.decimal or self._find_mark(text, cells, lines, width)
        if (values := _plain_numbers(text, cells, mark)) is not None:
            return values
        matches, respell = _GRAMMAR[mark].fullmatch, _RESPELL[mark]

        def convert(at: int, cell: str) -> float:
            if matches(cell) and math.isfinite(value := float(cell.translate(respell))):
                return value
            if is_missing(cell):
                return math.nan
            line = lines[at // width]
            if is_number(cell) and not matches(cell):
                raise InputError(
                    f"line {line} has {cell!r}, but the decimal mark is taken to be {mark!r}; use "
                    f"one mark throughout, and name it with {option('decimal')}"
                )
            check_decoded(cell, f"line {line}")
            raise InputError(
                f"line {line} has {cell[:40]!r} in place of a number; correct it, or write NaN "
                "if the value is missing"
            )

        return np.fromiter(map(convert, range(len(cells)), cells), float, len(cells))

    def _find_mark(
        self, text: str, cells: Sequence[str], lines: Sequence[int] | np.ndarray, width: int
    ) -> str:
        """Settle the file's decimal mark by a number that reads only one way, as 1.234 does not."""
        if "," not in text and "." not in text:
            return "."
        # Points are decimal in comma-separated text, and where they are printed in every value.
        if "," not in text and (self.separator == "," or text.count(".") == len(cells)):
            self.decimal = "."
            return "."
        doubtful = []
        for at, cell in enumerate(cells):
            if "." in cell or "," in cell:
                marks = [mark for mark, grammar in _GRAMMAR.items() if grammar.fullmatch(cell)]
                if len(marks) == 1:
                    self.decimal = marks[0]
                    return marks[0]
                if marks:
                    doubtful.append(at)
        if not doubtful or ("," not in text and len(doubtful) == sum(map(is_number, cells))):
            return "."
        raise InputError(
            f"line {lines[doubtful[0] // width]} has {cells[doubtful[0]]!r}, which may have "
            f"decimals or thousands; name the decimal mark with {option('decimal')}"
        )


def _plain_numbers(text: str, cells: Sequence[str], mark: str) -> np.ndarray | None:
    """Convert at the speed of `float`, unless a cell needs the grammar or is at fault."""
    if "_" in text or (mark == "," and "." in text):
        return None
    spelled = text.replace(",", ".").split("\n") if mark == "," else cells
    if len(spelled) != len(cells):
        return None
    for attempt in (spelled, map(_AS_NAN.get, spelled, spelled)):
        try:
            values = np.fromiter(map(float, attempt), float, len(cells))
        except ValueError:
            continue
        return None if np.isinf(values).any() else values
    return None


def split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    """The number and the cells of each line."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        yield reader.line_num, tuple(map(str.strip, row))


def _separator(lines: list[str]) -> str:
    """The separator that sets the most numbers apart, which a decimal comma never does."""
    with_digits = list(filter(_DIGIT.search, lines))
    # An instrument's log may have many more lines than its data, but they are shorter.
    longest = sorted(with_digits, key=len)[-4:]
    sample = [line[:300] for line in with_digits[:: len(with_digits) // 12 + 1] + longest]
    present = [separator for separator in _SEPARATORS if separator in "".join(sample)] or [","]

    def numbers(separator: str) -> int:
        rows = (
            next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in sample
        )
        return sum(sum(is_number(cell.strip()) for cell in row) for row in rows if len(row) > 1)

    return max(present, key=numbers) if len(present) > 1 else present[0]
