"""Fold a table into a tensor.

A long table has a column for each mode and one for the value. A wide one has, in place of the
last two, a column of values for each index of the last mode. A log has a row for each event.
"""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np

from gpucorcon.errors import InputError, TooLargeError
from gpucorcon.files import modes, roles
from gpucorcon.files.columns import Column, Table, are_distinct, keys, names, without
from gpucorcon.files.common import check_fits, option
from gpucorcon.files.modes import Mode
from gpucorcon.files.request import COUNT, Request, join
from gpucorcon.labels import Axis, LabeledTensor, shape_text

_FEW_LABELS = 100
_MOST_ENTRIES = 2**27  # 1 GiB; a dense tensor may be larger only if the rows fill a tenth of it


def fold(table: Table, request: Request) -> LabeledTensor:
    """The table as a tensor: sparse if absent rows are zeros, and dense if there are gaps."""
    columns, values = roles.assign(table, request)
    numbers = [table.numbers(column) for column in values.columns]
    indices = modes.build(table, columns, request)
    if request.combines:
        _check_recurring(indices, request)
        indices, numbers = _combine(indices, numbers, request.repeats)
    elif not are_distinct(indices):
        _refuse_repeats(table, indices, values.columns, request)
    absent = request.absent or ("zero" if request.count or request.repeats == "sum" else None)
    _check_spelling(indices, refuse=absent != "zero")

    axes = [Axis(mode.name, mode.levels, mode.unit) for mode in indices]
    shape = tuple(mode.size for mode in indices)
    if absent is None:
        _check_absent(shape, numbers)
    if values.axis is not None:
        axes, shape = [*axes, values.axis], (*shape, len(numbers))
    if absent == "zero" and not any(np.isnan(column).any() for column in numbers):
        return LabeledTensor(_sparse(indices, numbers, shape), tuple(axes))
    return LabeledTensor(_dense(indices, numbers, shape, absent == "zero"), tuple(axes))


def _check_recurring(indices: list[Mode], request: Request) -> None:
    """Refuse a mode in which most rows of a log have a label of their own, unless it is meant."""
    for mode in indices:
        if mode.size <= max(_FEW_LABELS, len(mode.codes) / 2):
            continue
        fault = f"{mode.name!r} has {mode.size:,} labels in {len(mode.codes):,} rows"
        if mode.levels.dtype.kind == "M" and not request.period:
            raise InputError(
                f"{fault}; bin its times, as with {option('period', 'day')}, or keep them apart "
                f"with {option('period', 'second')}"
            )
        if mode.levels.dtype.kind != "M" and request.modes is None:
            others = join(other.name for other in without(indices, mode))
            raise InputError(f"{fault}; name the modes, as in {option('modes', others)}")


def _combine(
    indices: list[Mode], numbers: list[np.ndarray], repeats: str | None
) -> tuple[list[Mode], list[np.ndarray]]:
    """One row for each combination, with the sum, the mean or the count of those that had it."""
    places = keys(indices)
    order = np.argsort(places)
    places = places[order]
    starts = np.flatnonzero(np.r_[True, places[1:] != places[:-1]])
    firsts = order[starts]

    def combined(column: np.ndarray) -> np.ndarray:
        if repeats == "sum":
            return np.add.reduceat(column, starts)
        seen = np.add.reduceat(~np.isnan(column), starts, dtype=float)
        return np.add.reduceat(np.nan_to_num(column), starts) / np.where(seen, seen, np.nan)

    found = [combined(column[order]) for column in numbers]
    indices = [mode._replace(codes=mode.codes[firsts]) for mode in indices]
    return indices, found or [np.diff(starts, append=len(order)).astype(float)]


def _sparse(indices: list[Mode], numbers: list[np.ndarray], shape: tuple[int, ...]) -> Any:
    from scipy.sparse import coo_array

    order = np.argsort(keys(indices), kind="stable")
    block = np.stack([column[order] for column in numbers], axis=1)
    rows, last = np.nonzero(block)
    coords = [*(mode.codes[order][rows] for mode in indices), last][: len(shape)]
    data = coo_array((block[rows, last], tuple(c.astype(np.int32) for c in coords)), shape=shape)
    data.has_canonical_format = True
    return data


def _dense(
    indices: list[Mode], numbers: list[np.ndarray], shape: tuple[int, ...], zeros: bool
) -> np.ndarray:
    if _is_too_empty(shape, numbers):
        remedy = (
            "a sparse one has no gaps, so fill in or remove the rows that lack a value"
            if zeros
            else f"if absent rows are zeros, keep it sparse with {option('absent', 'zero')}"
        )
        raise TooLargeError(
            f"its {len(numbers[0])} rows would fill a dense {shape_text(shape)} tensor of "
            f"{8e-9 * math.prod(shape):,.1f} GB; {remedy}, or if some of {names(indices)} are "
            f"not modes, name those that are with {option('modes')}"
        )
    check_fits(shape)
    data, places = np.full(shape, 0.0 if zeros else np.nan), keys(indices)
    for at, column in enumerate(numbers):
        data.reshape(-1, len(numbers))[places, at] = column
    return data


def _is_too_empty(shape: tuple[int, ...], numbers: list[np.ndarray]) -> bool:
    return math.prod(shape) > max(_MOST_ENTRIES, 10 * len(numbers[0]) * len(numbers))


def _check_absent(shape: tuple[int, ...], numbers: list[np.ndarray]) -> None:
    """Refuse to take absent rows for gaps where they may well be zeros."""
    rows, size = len(numbers[0]), math.prod(shape)
    if rows == size or _is_too_empty((*shape, len(numbers)), numbers):
        return
    if 2 * rows < size:
        cause = "most are absent"
    elif not any(((column <= 0) | (column % 1 > 0)).any() for column in numbers):
        cause = "its values could be counts, with no 0 among them"
    else:
        return
    raise InputError(
        f"has rows for {rows:,} of the {size:,} combinations of its labels, and {cause}; give "
        f"{option('absent', 'zero')} if the others are zeros, or {option('absent', 'missing')} "
        "if they were not measured"
    )


def _refuse_repeats(
    table: Table, indices: list[Mode], values: list[Column], request: Request
) -> None:
    places = keys(indices)
    ordered = np.sort(places)
    first, second = np.flatnonzero(places == ordered[(ordered[1:] == ordered[:-1]).argmax()])[:2]
    entry = ", ".join(f"{mode.name} {mode.levels[mode.codes[first]]}" for mode in indices)
    remedy = "add a column that tells them apart"
    if len(values) > 1 and request.variable is None:
        remedy = f"if only one column has values, name it with {option('variable')}"
    elif len(indices) + len(values) < len(table.columns):
        remedy = f"name a further column that tells them apart in {option('modes')}"
    if request.variable is None:
        remedy += f"; if each row is one event, give {COUNT}"
    guessed = request.variable is None and request.modes is None and len(values) == 1
    named = f" along with {option('variable', values[0].name)}" * guessed
    raise InputError(
        f"lines {table.lines[first]} and {table.lines[second]} both give {values[0].name!r} for "
        f"{entry}; combine such rows with {option('repeats', 'sum')} or "
        f"{option('repeats', 'mean')}{named}, or {remedy}"
    )


def _check_spelling(indices: list[Mode], refuse: bool) -> None:
    """Labels that differ only in case or a full stop are a slip if each fills the other's gaps."""
    for mode in indices:
        if mode.levels.dtype.kind != "U":
            continue
        folded, codes = np.unique(
            np.strings.rstrip(np.strings.lower(mode.levels), "."), return_inverse=True
        )
        if len(folded) == mode.size:
            continue
        alike = mode.levels[codes == np.bincount(codes).argmax()].tolist()
        fault = f"{mode.name!r} has both {alike[0]!r} and {alike[1]!r}"
        if not refuse:
            warnings.warn(
                f"{fault}, which are kept apart; if they are one, spell them alike", stacklevel=2
            )
        elif are_distinct([Mode("", folded, codes[mode.codes]), *without(indices, mode)]):
            raise InputError(f"{fault}; spell them alike")
