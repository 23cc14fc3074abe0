"""A table's index columns as modes: their labels in order, and which of them each row holds."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

import numpy as np

from gpucorcon import times
from gpucorcon.errors import InputError
from gpucorcon.files.columns import Column, Table, find, keys, names, without
from gpucorcon.files.common import option
from gpucorcon.files.request import Request
from gpucorcon.files.text import check_decoded, is_number

# What reads as a number but would not come back from one: 007, 1E2, or more digits than fit.
CODE = re.compile(r"0\d+|\d+[eE]\d+|-?\d{16,}")
_EXAMPLE = "%d/%m/%y %H:%M"
_UNIX_SECONDS = 1e8, 1e10  # 1973 to 2286, so neither milliseconds nor 20240131


class Mode(NamedTuple):
    name: str
    levels: np.ndarray
    codes: np.ndarray
    unit: str = ""

    @property
    def size(self) -> int:
        return len(self.levels)


def build(table: Table, columns: list[Column], request: Request) -> list[Mode]:
    """A mode for each column. Modes that hold the same labels have them in the same order."""
    timed, period = request.binning
    binned = [find(columns, timed)] if timed else columns if period else []
    shared = [find(columns, name) for name in request.names("shared")]
    modes: dict[Column, Mode] = {}
    for column in columns:
        if column not in modes:
            group = [one for one in columns if one in shared] if column in shared else [column]
            reader = _Reader(table, group, without(columns, *group), request)
            modes |= zip(group, reader.modes(period if column in binned else ""), strict=True)
    if period and not any(modes[column].levels.dtype.kind == "M" for column in binned):
        unix = [column.name for column in columns if _from_unix(column) is not column]
        remedy = f"write them as dates, or give their format, such as {option('dates', _EXAMPLE)}"
        if unix:
            named = option("period", f"{unix[-1]}={period}")
            remedy = f"if {unix[-1]!r} holds seconds since 1970, give {named}"
        raise InputError(f"has no dates in {names(binned)} to bin by the {period}; {remedy}")
    if request.dates and not any(mode.levels.dtype.kind == "M" for mode in modes.values()):
        raise InputError(
            f"has no dates written as {request.dates} in {names(columns)}; correct "
            f"{option('dates')}, or leave it out"
        )
    found: list[Mode] = []
    for column in columns:
        found.append(_aligned(modes[column], found))
    return found


def _aligned(mode: Mode, earlier: list[Mode]) -> Mode:
    for other in earlier:
        if mode.size == other.size and mode.levels.dtype.kind == other.levels.dtype.kind == "U":
            places = {label: n for n, label in enumerate(other.levels.tolist())}
            order = np.array([places.get(label, -1) for label in mode.levels.tolist()])
            if order.min() >= 0:
                return mode._replace(levels=other.levels, codes=order[mode.codes])
    return mode


class _Reader(NamedTuple):
    """Reads one set of labels from one column, or from several that share it."""

    table: Table
    columns: list[Column]
    others: list[Column]
    request: Request

    def modes(self, period: str) -> list[Mode]:
        columns = [_binned(column, period, self.request) for column in self.columns]
        for column in columns:
            self._check_filled(column)
        unit = columns[0].unit
        kinds = {column.cells.dtype.kind for column in columns}
        if kinds == {"M"} or (kinds in ({"f"}, {"i"}) and not self.request.dates):
            labels = np.concatenate([column.levels for column in columns])
            levels, codes = np.unique(labels, return_inverse=True)
        else:
            cells = [cell for column in columns for cell in _tidy(plain(column.levels))]
            levels, codes, unit = self._from_text(cells, period)
        levels = levels if period and levels.dtype.kind == "M" else plain(levels)
        codes = codes.astype(np.min_scalar_type(len(levels)))
        parts = np.split(codes, np.cumsum([len(column.levels) for column in columns[:-1]]))
        return [Mode(c.name, levels, p[c.codes], unit) for c, p in zip(columns, parts, strict=True)]

    def _check_filled(self, column: Column) -> None:
        check_decoded(column.name, "the header")
        blank = column.levels == "" if column.is_text else ~np.isfinite(column.levels)
        if blank.any():
            line = self.table.first_lines(column)[blank.argmax()]
            raise InputError(
                f"line {line} has no {column.name!r}; fill it in or remove the line, or if that "
                f"column is no mode, name those that are with {option('modes')}"
            )

    def _lines(self) -> list[int]:
        return [line for column in self.columns for line in self.table.first_lines(column)]

    def _from_text(self, cells: list[str], period: str) -> tuple[np.ndarray, np.ndarray, str]:
        """Dates and numbers in ascending order, or text in order of appearance."""
        if (dates := self._dates(cells, period)) is not None:
            dates = times.floor(dates, period) if period else dates
            return *np.unique(dates, return_inverse=True), times.zone(cells[0]) or ""
        order: np.ndarray | None
        if all(map(is_number, cells)):
            order = self.table.sheet.numbers(cells, self._lines())
            if not self._are_codes(cells, order):
                return *np.unique(order, return_inverse=True), ""
        else:
            self._check_words(cells)
            order = times.seconds_of_day(cells)
        places = np.arange(len(cells)) if order is None else np.argsort(order, kind="stable")
        merged = Column("", np.array(cells, dtype=object)[places])
        return merged.levels.astype(str), merged.codes[np.argsort(places)], ""

    def _are_codes(self, cells: list[str], numbers: np.ndarray) -> bool:
        """Whether labels that read as numbers must stay as they were typed."""
        if any(map(CODE.fullmatch, cells)):
            return True
        # 1.1 and 1.10 are two labels, unless they never meet, as in two files that were joined.
        fractions = np.flatnonzero(numbers % 1)
        if len({cells[n] for n in fractions}) == len(np.unique(numbers[fractions])):
            return False
        merged = Column("", numbers[: len(self.columns[0].levels)], self.columns[0].codes)
        found = keys([merged, *self.columns[1:], *self.others])
        return self.request.combines or len(np.unique(found)) < len(found)

    def _dates(self, cells: list[str], period: str) -> np.ndarray | None:
        found, name = times.readings(cells, self.request.dates), self.columns[0].name
        if not found:
            return None
        dates = next(iter(found.values()))
        if (bad := np.isnat(dates)).any():
            if 2 * bad.sum() < len(cells) and (period or self.request.modes is None):
                self._refuse_stray(cells, int(bad.argmax()), "dates", keep=not period)
            return None
        found = dict({d.tobytes(): (form, d) for form, d in found.items()}.values())
        if len(found) == 1:
            return dates
        if not period and any((np.diff(d) > np.timedelta64(0)).all() for d in found.values()):
            return None  # as text they are in time order already
        at = int((dates != list(found.values())[1]).argmax())
        raise InputError(
            f"line {self._lines()[at]} has {cells[at]!r} for {name!r}, which may have the day or "
            f"the month first; give {' or '.join(option('dates', form) for form in found)}"
        )

    def _check_words(self, cells: list[str]) -> None:
        if not "".join(cells).isascii():
            for cell, line in zip(cells, self._lines(), strict=True):
                check_decoded(cell, f"line {line}")
        if self.request.modes is None:
            words = [n for n, cell in enumerate(cells) if not is_number(cell)]
            if 2 * len(words) < len(cells):
                self._refuse_stray(cells, words[0], "numbers", keep=True)

    def _refuse_stray(self, cells: list[str], at: int, kind: str, keep: bool) -> None:
        raise InputError(
            f"line {self._lines()[at]} has {cells[at][:40]!r} among the {kind} of "
            f"{self.columns[0].name!r}; correct it"
            + f", or keep it by naming the modes with {option('modes')}"
            * keep
        )


def _binned(column: Column, period: str, request: Request) -> Column:
    """A column of typed times on its own zone's clock, and cut to the start of each period."""
    if period and request.binning[0]:
        column = _from_unix(column)
    if column.cells.dtype.kind != "M":
        return column
    cells, unit = column.cells, "UTC" * (column.zone is not None)
    if column.zone is not None and str(column.zone) != "UTC":
        import pandas as pd

        local = pd.DatetimeIndex(cells, tz="UTC").tz_convert(column.zone).tz_localize(None)
        if period or local.nunique(dropna=False) == column.size:  # autumn repeats an hour
            cells, unit = local.to_numpy(), str(column.zone)
    return Column(column.name, times.floor(cells, period) if period else cells, column.picks, unit)


def _from_unix(column: Column) -> Column:
    """A column of seconds since 1970 as times, and any other as it is."""
    try:
        seconds = column.cells if column.cells.dtype.kind == "M" else column.cells.astype(float)
    except ValueError:
        return column
    low, high = _UNIX_SECONDS
    if seconds.dtype.kind == "M" or ((seconds < low) | (seconds > high)).any():
        return column
    return Column(column.name, seconds.astype("datetime64[s]"), column.picks, zone="UTC")


def _tidy(labels: np.ndarray) -> list[str]:
    """Labels as text, with full-width letters and runs of spaces in their plain forms."""
    cells = list(map(str, labels.tolist()))
    text = "".join(cells)
    if text.isascii() and text.isprintable() and "  " not in text:
        return cells
    return [" ".join(unicodedata.normalize("NFKC", cell).split()) for cell in cells]


def plain(levels: np.ndarray) -> np.ndarray:
    """Labels as they would be typed: 7 and not 7.0, a date with no midnight, a long code whole."""
    if levels.dtype.kind == "M":
        return times.plainest(levels)
    if levels.dtype.kind not in "iuf" or (levels % 1).any():
        return levels
    if abs(levels.astype(float)).max() < 1e15:
        return levels.astype(np.int64)
    return levels if levels.dtype.kind == "f" else levels.astype(str)
