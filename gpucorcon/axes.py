"""One mode's name and labels: finding a label, and matching the labels of two axes."""

from __future__ import annotations

import difflib
import functools
import itertools
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucorcon import fields, times
from gpucorcon.errors import InputError

_ROUNDING = (1e-3, 1 / 8)  # of the spacing: what any two grids may differ by, and rounded ones


@dataclass(frozen=True, eq=False)
class Axis:
    """One mode: its name, and one number or string for each index where the data has them."""

    name: str
    values: np.ndarray | None = None
    unit: str = ""

    def __post_init__(self) -> None:
        if self.values is not None:
            values = np.array(self.values)  # a copy, since a model keeps its labels
            if values.dtype == object and not isinstance(self.values, np.ndarray):
                values = values.astype(str)  # an index or a column of pandas
            object.__setattr__(self, "values", values)

    @property
    def title(self) -> str:
        """The name with its unit, as a plot would print it."""
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def numbers(self) -> np.ndarray | None:
        """The labels as floats, if they are numbers."""
        values = self.values
        return values.astype(float) if values is not None and values.dtype.kind in "iuf" else None

    def take(self, index: slice | np.ndarray) -> Axis:
        """The axis of a tensor that keeps only `index` of this mode."""
        return self if self.values is None else replace(self, values=self.values[index])

    def labels(self, size: int) -> list[str]:
        """A name for each index: its value, or else the index itself."""
        return [text(value) for value in (range(size) if self.values is None else self.values)]

    def find(self, name: Any, size: int) -> list[int]:
        """The indices that have this label. Without labels, an index is its own."""
        return self.find_all([name], size)

    def find_all(self, names: Iterable[Any], size: int) -> list[int]:
        """The indices that have any of these labels, as they print or by their value."""
        values = np.arange(size) if self.values is None else self.values
        labels, wanted = self.labels(size), dict.fromkeys(map(text, names))
        found = np.array([label in wanted for label in labels], dtype=bool)
        printed, parsed = set(labels), {}
        others = [name for name in wanted if name not in printed]
        for name in others if values.dtype.kind in "iufM" else ():
            with suppress(ValueError):
                parsed[name] = _label_type(values)(name)
        if parsed:
            numbers = np.array([*parsed.values()])
            found |= np.isin(values, numbers)
            printed |= {*itertools.compress(parsed, np.isin(numbers, values))}
        for name in others:
            if name not in printed:
                near = [label for label in labels if label.casefold() == name.casefold()]
                near = near or difflib.get_close_matches(name, labels[:10_000]) or labels[:3]
                raise InputError(
                    f"{self.name} has no {name!r}: use its labels, such as {', '.join(near)}"
                )
        return np.flatnonzero(found).tolist()

    def within(self, ends: Any) -> np.ndarray:
        """The indices whose labels lie between two ends, which are included."""
        values = self.values
        if values is None or values.dtype.kind not in "iufM":
            raise InputError(f"{self.name} has no numbers or dates as labels: slice it by position")
        kind = _label_type(values)
        try:
            pair = [] if isinstance(ends, str) else ends
            low, high = (None if end is None else kind(end) for end in pair)
        except (TypeError, ValueError):
            raise InputError(
                f"give {self.name} its lowest and its highest label to keep, such as"
                f" {values.min()} and {values.max()}, not {ends!r}"
            ) from None
        kept = np.flatnonzero(_up_to(values, high) & _up_to(values, low, -1))
        if not len(kept):
            raise InputError(
                f"{self.name} runs from {values.min()} to {values.max()}, and has nothing in that"
                " range: give one that overlaps it, the lower end first"
            )
        return kept

    def to_plain(self) -> dict[str, Any]:
        entry, values = {"name": self.name, "unit": self.unit}, self.values
        if values is None:
            return entry | {"type": None, "values": None}
        if values.dtype.kind in "biufmM":
            listed = values.astype(np.int64) if values.dtype.kind in "mM" else values
            return entry | {"type": values.dtype.name, "values": listed}
        return entry | {"type": "text", "values": self.labels(len(values))}

    @classmethod
    def from_plain(cls, entry: dict[str, Any]) -> Axis:
        name, unit = (fields.typed(str, entry[key]) for key in ("name", "unit"))
        if entry["values"] is None:
            return cls(name, None, unit)
        dtype = np.dtype(str if entry["type"] == "text" else fields.typed(str, entry["type"]))
        if entry["type"] != "text" and dtype.kind not in "biufmM":
            raise ValueError(f"{name} has labels of type {dtype}")
        listed = {"U": list[str], "f": list[float], "b": list[bool]}.get(dtype.kind, list[int])
        return cls(name, np.array(fields.typed(listed, entry["values"]), dtype), unit)


@functools.cache
def default_axes(ndim: int) -> tuple[Axis, ...]:
    """Axes for a tensor that has no labels."""
    return tuple(Axis(f"mode {n}") for n in range(ndim))


def text(label: Any) -> str:
    return label.decode(errors="replace") if isinstance(label, bytes) else str(label)


def _up_to(values: np.ndarray, end: Any, sign: int = 1) -> np.ndarray:
    """Which labels are not past an upper end or, with a sign of -1, a lower one.

    A day as the end takes in all its times, and a number those past it by rounding alone.
    """
    if end is None:
        return np.asarray(values == values)
    if values.dtype.kind == "M":
        return np.asarray(values.astype(end.dtype) <= end if sign > 0 else values >= end)
    slack = 1e-13 * abs(end) if values.dtype == np.float64 and np.isfinite(end) else 0
    return np.asarray(values <= end + slack if sign > 0 else values >= end - slack)


def _label_type(values: np.ndarray) -> Any:
    """In the labels' own precision, a float32 label equals the number that it prints as."""
    return {"M": np.datetime64, "f": values.dtype.type}.get(values.dtype.kind, float)


def places(ours: Axis, theirs: Axis) -> np.ndarray:
    """The index in ``theirs`` of each label of ``ours``, or -1. Both must have labels.

    Numbers match if one is the other, rounded. Labels that repeat match only where they stand.
    """
    a, b, slack = _comparable(ours, theirs)

    def equal(others: np.ndarray) -> np.ndarray:
        return np.isclose(a, others, 0, slack, equal_nan=True) if slack else a == others

    if len(a) == len(b) and equal(b).all():
        return np.arange(len(a))
    distinct, first, counts = np.unique(b, return_index=True, return_counts=True)
    near = np.searchsorted(distinct, a - slack if slack else a).clip(max=len(distinct) - 1)
    alone = (counts[near] == 1) & (np.bincount(near, equal(distinct[near]))[near] == 1)
    return np.where(equal(distinct[near]) & alone, first[near], -1)


def _comparable(ours: Axis, theirs: Axis) -> tuple[np.ndarray, np.ndarray, float]:
    """Both sets of labels in one type, and how far equal ones may lie apart."""
    a, b = _like(ours, theirs), _like(theirs, ours)
    kinds = {a.dtype.kind, b.dtype.kind}
    if kinds <= set("iu"):
        return a, b, 0
    if kinds in ({"M"}, {"m"}):
        a, b = (v.astype(np.result_type(a, b)).astype(np.int64) for v in (a, b))
        return a, b, 0
    if "f" in kinds and not kinds & set("Mm"):
        with suppress(TypeError, ValueError):  # text may spell numbers
            a, b = a.astype(float), b.astype(float)
            return a, b, _slack(a[np.isfinite(a)], b[np.isfinite(b)])
    return np.array(ours.labels(0)), np.array(theirs.labels(0)), 0


def _like(axis: Axis, other: Axis) -> np.ndarray:
    """The labels, as dates or seconds if they are text that spells the other's."""
    values, known = np.asarray(axis.values), np.asarray(other.values)
    found = None
    if values.dtype.kind == "U" and known.dtype.kind == "M":
        found = times.spelled(values.tolist(), known, other.unit)
    elif values.dtype.kind == "U" and known.dtype.kind in "if" and other.unit == "s":
        found = times.durations(values.tolist())
    return values if found is None else found


def _slack(a: np.ndarray, b: np.ndarray) -> float:
    """Half a unit of the last decimal that either set shows, within a share of the spacing."""
    single = 2.0**-23 * max(np.abs(v).max(initial=1e-30) for v in (a, b))  # float32's rounding
    spacing = min(np.diff(np.unique(v)).min(initial=np.inf) for v in (a, b))
    if spacing == np.inf:
        return float(single)
    shown = (d for d in range(8) for v in (a, b) if (np.abs(v - v.round(d)) <= single).all())
    half = 0.5 * 10.0 ** -next(shown, 8)
    return float(np.clip(half + single, *np.multiply(_ROUNDING, spacing)))
