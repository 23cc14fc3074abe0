"""What the caller says about a table."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

from gpucorcon.errors import InputError
from gpucorcon.files.common import option
from gpucorcon.times import PERIODS

COUNT = "count=True (--count)"

Names = Sequence[str] | str


@dataclass(frozen=True)
class Request:
    """The options of :func:`gpucorcon.load` that describe a table."""

    variable: Names | None = None
    modes: Names | None = None
    count: bool = False
    repeats: str | None = None
    absent: str | None = None
    shared: Names | None = None
    period: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("count", self.count, (True, False)),
            ("repeats", self.repeats, ("sum", "mean")),
            ("absent", self.absent, ("zero", "missing")),
            ("period", self.period and self.binning[1], tuple(PERIODS)),
        ):
            if value is not None and value not in choices:
                allowed = " or ".join(map(repr, choices))
                raise InputError(f"{option(name)} must be {allowed}, not {value!r}")
        if self.dates is not None and "%" not in str(self.dates):
            raise InputError(f"give the dates' format, such as {option('dates', '%d/%m/%Y')}")
        if self.count and (self.variable is not None or self.repeats == "mean"):
            raise InputError(
                f"{COUNT} counts rows and reads no values; to add up a column, give "
                f"{option('repeats', 'sum')} in its place"
            )
        if self.shared is not None and len(set(split(self.shared))) < 2:
            raise InputError(f"{option('shared')} needs the names of two or more modes")

    @property
    def given(self) -> list[str]:
        """The names of the options that were given."""
        return [f.name for f in fields(self) if getattr(self, f.name) is not f.default]

    @property
    def combines(self) -> bool:
        """Whether several rows may make one entry."""
        return self.count or self.repeats is not None

    @property
    def binning(self) -> tuple[str, str]:
        """The column that `period` names, and the period. Either may be empty."""
        column, _, period = str(self.period or "").rpartition("=")
        return column.strip(), period.strip().lower()

    def names(self, name: str) -> list[str]:
        return split(getattr(self, name))


OPTIONS = tuple(field.name for field in fields(Request))


def split(names: Names | None) -> list[str]:
    """Names from a list, or from a line of comma-separated text.

    >>> split('site, "depth, m"'), join(["site", "depth, m"])
    (['site', 'depth, m'], 'site,"depth, m"')
    """
    if isinstance(names, str):
        names = next(csv.reader([names], skipinitialspace=True))
    listed = names if isinstance(names, Iterable) else [names] * (names is not None)
    return [str(name).strip() for name in listed]


def join(names: Iterable[str]) -> str:
    return ",".join('"' + name.replace('"', '""') + '"' if "," in name else name for name in names)
