"""The columns of a table, from a data frame or from any other source."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import listing
from gpucorcon.files.text import Sheet, check_decoded, is_number


class Column:
    """A named column: its cells, text, numbers or times, and which of them each row holds.

    Without `picks`, there is a cell for each row. Otherwise each cell must be picked, and the
    first picks must come in order. Times that have a `zone` are held in UTC.
    """

    def __init__(
        self,
        name: str,
        cells: np.ndarray,
        picks: np.ndarray | None = None,
        unit: str = "",
        zone: Any = None,
    ) -> None:
        self.name, self.cells, self.picks, self.unit, self.zone = name, cells, picks, unit, zone
        self.is_text = cells.dtype == object

    @classmethod
    def of_text(cls, name: str, cells: Sequence[str]) -> Column:
        return cls(name, np.array(cells, dtype=object))

    def __len__(self) -> int:
        return len(self.cells if self.picks is None else self.picks)

    def by_row(self, of_cells: np.ndarray) -> np.ndarray:
        """Spread one value for each cell over the rows."""
        return of_cells if self.picks is None else of_cells[self.picks]

    @functools.cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray]:
        import pandas as pd

        timed = self.cells.dtype.kind == "M"  # pandas would change their unit
        cells = self.cells.view(np.int64) if timed else self.cells
        codes, levels = pd.factorize(cells, use_na_sentinel=False)
        levels = levels.view(self.cells.dtype) if timed else levels
        return self.by_row(codes.astype(np.min_scalar_type(len(levels)))), levels

    @property
    def codes(self) -> np.ndarray:
        """Which of the levels each row holds."""
        return self._factors[0]

    @property
    def levels(self) -> np.ndarray:
        """The distinct cells, in order of appearance."""
        return self._factors[1]

    @functools.cached_property
    def size(self) -> int:
        """How many distinct cells there are. Sorting counts measured values faster than hashing."""
        return len(np.unique(self.cells) if self.cells.dtype.kind == "f" else self.levels)

    @functools.cached_property
    def has_numbers(self) -> bool:
        if self.is_text:
            return any(map(is_number, self.levels))
        return self.cells.dtype.kind != "M" and not np.isnan(self.cells).all()


class Coded(Protocol):
    """A column or a mode."""

    @property
    def name(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def codes(self) -> np.ndarray: ...


@dataclass
class Table:
    """Columns, the line of each row, and the sheet that knows how their numbers are written."""

    columns: list[Column]
    lines: Sequence[int] | np.ndarray
    sheet: Sheet

    def first_lines(self, column: Column) -> list[int]:
        """The line on which each level first appears."""
        seen = np.maximum.accumulate(column.codes)
        return [self.lines[int(row)] for row in np.flatnonzero(np.r_[True, seen[1:] != seen[:-1]])]

    def numbers(self, column: Column) -> np.ndarray:
        """The number in each row. Missing values are NaN."""
        if column.cells.dtype.kind == "M":
            raise InputError(f"{column.name!r} holds dates, which can be a mode but not the values")
        if not column.is_text:
            values = column.by_row(column.cells).astype(float, copy=False)
            if (infinite := np.isinf(values)).any():
                raise InputError(
                    f"line {self.lines[int(infinite.argmax())]} has an infinite {column.name!r}; "
                    "correct it, or write NaN if the value is missing"
                )
            return values
        return self.sheet.numbers(column.levels.tolist(), self.first_lines(column))[column.codes]


def is_frame(source: Any) -> bool:
    """Whether this is a table in memory: pandas' own, or one that converts itself."""
    return hasattr(source, "iloc") or (hasattr(source, "to_pandas") and hasattr(source, "columns"))


def from_frame(frame: Any, decimal: str | None) -> Table:
    """A data frame's columns, after those of its index unless that only names the rows."""
    frame = frame if hasattr(frame, "iloc") else frame.to_pandas()
    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not frame.size:
        raise InputError("has no rows" if len(frame.columns) else "has no columns")
    index, columns = frame.index, []
    names_rows = index.names == [None] and (index.dtype.kind in "iu" or index.is_unique)
    if not names_rows or (index.dtype.kind == "M"):
        for n, name in enumerate(index.names):
            name = f"index {n + 1}" if name is None else name
            columns.append(_from_pandas(name, index.get_level_values(n)))
    kept = {column.name for column in columns}  # set_index(drop=False) leaves a column in both
    columns += [_from_pandas(name, cells) for name, cells in frame.items() if name not in kept]
    return Table(columns, range(1, len(frame) + 1), Sheet([], [], decimal, ","))


def _from_pandas(heading: Any, series: Any) -> Column:
    import pandas as pd

    name = " ".join(map(str, heading) if isinstance(heading, tuple) else [str(heading)]).strip()
    series, picks = pd.Series(series, copy=False), None
    if series.dtype.kind not in "biufMm":
        picks, levels = series.factorize(use_na_sentinel=False)
        if isinstance(levels, pd.CategoricalIndex):
            levels = levels.astype(object)
        series = pd.Series(levels, dtype=levels.dtype).infer_objects()
    if series.dtype.kind == "M":
        index = pd.DatetimeIndex(series)
        cells = (index if index.tz is None else index.tz_convert(None)).to_numpy()
        return Column(name, cells, picks, zone=index.tz)
    if series.dtype.kind == "m":
        return Column(name, series.dt.total_seconds().to_numpy(float), picks, "s")
    if series.dtype.kind in "iu" and not series.hasnans:
        return Column(name, series.to_numpy(f"{series.dtype.kind}8"), picks)
    if series.dtype.kind in "biuf":
        return Column(name, series.to_numpy(float, na_value=np.nan), picks)
    texts = np.where(series.isna(), "", series.astype(str).str.strip().to_numpy(object))
    return Column(name, texts, picks)


def find(columns: list[Column], name: str) -> Column:
    wanted = name.strip()
    found = [column for column in columns if column.name == wanted]
    found = found or [column for column in columns if column.name.casefold() == wanted.casefold()]
    if len(found) != 1:
        check_decoded("".join(column.name for column in columns), "the header")
        raise InputError(
            f"has {len(found) or 'no'} columns named {wanted!r} among {names(columns)}"
            + "; rename one" * bool(found)
        )
    return found[0]


def keys(columns: Sequence[Coded]) -> np.ndarray:
    """Each row's place in the flattened tensor with these modes, or its rank if that overflows."""
    found, size = columns[0].codes.astype(np.int64), columns[0].size
    for column in columns[1:]:
        if size * column.size >= 2**63:
            found, size = np.unique(found, return_inverse=True)[1], len(found)
        found *= column.size
        found += column.codes
        size *= column.size
    return found


def are_distinct(columns: Sequence[Coded]) -> bool:
    """Whether no two rows agree in all these columns."""
    size, count = math.prod(column.size for column in columns), len(columns[0].codes)
    if size < count:
        return False
    if size > 8 * count:
        return bool(np.diff(np.sort(keys(columns))).all())
    taken = np.zeros(size, dtype=bool)
    taken[keys(columns)] = True
    return np.count_nonzero(taken) == count


def without(columns: list[Any], *left_out: Any) -> list[Any]:
    places = set(map(id, left_out))
    return [column for column in columns if id(column) not in places]


def names(columns: Sequence[Coded]) -> str:
    return listing([repr(column.name) for column in columns])
