"""Delimited text as spreadsheets and instruments save it: its separator, cells and numbers."""

from __future__ import annotations

import csv
import gzip
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import option

MISSING = {"", "na", "nan", "-nan", "n/a", "#n/a", "null", "none", "-", "--", "?", "."}

_SEPARATORS = "\t;|, "
_GROUPERS = " '\u2019\u00a0\u202f"  # between thousands, beside the point or comma


def _grammar(mark: str, other: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GROUPERS}]\d{{3}})+)"
    return re.compile(rf"[-+\u2212]?(?:{whole}(?:[{mark}]\d+|\.)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


# For each decimal mark: what a number looks like, and how to respell it for `float`.
_GRAMMAR = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_RESPELL = {
    ".": str.maketrans("\u2212", "-", "," + _GROUPERS),
    ",": str.maketrans("\u2212,", "-.", "." + _GROUPERS),
}


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return bool(_GRAMMAR["."].fullmatch(cell) or _GRAMMAR[","].fullmatch(cell))


@contextmanager
def opened(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """Open a text file, which may be gzipped."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8-sig") as file:
            yield file
    except UnicodeError as error:
        raise InputError(
            f"is not {encoding or 'UTF-8'} text; save it as UTF-8, or name its encoding, such as "
            f"cp1252 or utf-16, with {option('encoding')}"
        ) from error
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise InputError(f"{option('encoding')} names an {error}") from error


class Sheet:
    """The non-empty rows of a delimited file, as trimmed cells, with their line numbers."""

    def __init__(self, path: Path, decimal: str | None, encoding: str | None) -> None:
        if decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} must be '.' or ',', not {decimal!r}")
        with opened(path, encoding) as file:
            lines = file.readlines()
        if any("\0" in line for line in lines[:2]):
            raise InputError(f"is not UTF-8 text; save it as UTF-8, or give {option('encoding')}")
        self.decimal = decimal
        self.separator = _separator(lines)
        self.rows: list[tuple[str, ...]] = []
        self.lines: list[int] = []
        for line, row in _split(lines, self.separator):
            if any(row):
                self.rows.append(row)
                self.lines.append(line)
        if not self.rows:
            raise InputError("the file is empty")

    def numbers(self, cells: Sequence[str], lines: Sequence[int]) -> np.ndarray:
        """Convert cells, given with their line numbers. Missing values become NaN."""
        mark = self.decimal or self._find_mark(cells, lines)
        matches, respell = _GRAMMAR[mark].fullmatch, _RESPELL[mark]

        def convert(cell: str, line: int) -> float:
            if matches(cell):
                return float(cell.translate(respell))
            if cell.lower() in MISSING:
                return math.nan
            if is_number(cell):
                raise InputError(
                    f"line {line} has {cell!r}, but the decimal mark is taken to be {mark!r}; use "
                    f"one mark throughout, or give {option('decimal')}"
                )
            raise InputError(
                f"line {line} has {cell[:40]!r} in place of a number; correct it, or write NaN "
                "if the value is missing"
            )

        return np.fromiter(map(convert, cells, lines), float, len(cells))

    def _find_mark(self, cells: Sequence[str], lines: Sequence[int]) -> str:
        """Settle the file's decimal mark by a number that reads only one way, as 1.234 does not."""
        doubtful = []
        for cell, line in zip(cells, lines, strict=True):
            if "." in cell or "," in cell:
                marks = [mark for mark, grammar in _GRAMMAR.items() if grammar.fullmatch(cell)]
                if len(marks) == 1:
                    self.decimal = marks[0]
                    return marks[0]
                if marks:
                    doubtful.append((cell, line))
        # Points are decimal in comma-separated text, and where they are printed in every value.
        if all("." in cell for cell, _ in doubtful) and (
            not doubtful or self.separator == "," or len(doubtful) == sum(map(is_number, cells))
        ):
            return "."
        cell, line = doubtful[0]
        raise InputError(
            f"line {line} has {cell!r}, which may have decimals or thousands; name the decimal "
            f"mark with {option('decimal')}"
        )


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for row in reader:
        yield reader.line_num, tuple(map(str.strip, row))


def _separator(lines: list[str]) -> str:
    """The separator that sets the most numbers apart, which a decimal comma never does."""
    with_digits = list(filter(re.compile(r"\d").search, lines))
    sample = with_digits[:: len(with_digits) // 25 + 1]

    def numbers(separator: str) -> int:
        rows = (row for line in sample for _, row in _split([line[:400]], separator))
        return sum(sum(map(is_number, row)) for row in rows if len(row) >= 3)

    return max(_SEPARATORS, key=numbers)
