"""Cutting the time axis into intervals, at the caller's times or at the valleys of the signal."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage, signal, stats

from ..errors import InputError
from ..files import text

_CLEAR = 6  # noise deviations by which a peak must stand above its valleys
_DEEP = 0.5  # and the share of its height, for a shallower valley would cut through peaks
_APART = 2  # peak widths: closer peaks share an interval
_BASELINE = 20  # peak widths over which the lowest signal is the baseline
_TALLEST = 5  # peaks whose widths are measured
_HEADINGS = {"start", "from"}, {"end", "stop", "to"}
_SECONDS = {"s": 1, "sec": 1, "seconds": 1, "min": 60, "minutes": 60}


def at_valleys(total: np.ndarray) -> list[slice]:
    """Intervals that cover the summed signal, and meet at the lowest point between two peaks."""
    peaks, found = signal.find_peaks(total, prominence=0, width=0)
    if len(peaks) < 2:
        return [slice(0, len(total))]
    noise = stats.median_abs_deviation(np.diff(total, 2), scale="normal") / np.sqrt(6)
    tallest = np.argsort(-found["prominences"])[:_TALLEST]
    width = np.average(found["widths"][tallest], weights=found["prominences"][tallest])
    smooth = ndimage.gaussian_filter1d(total, width / 6, mode="nearest")
    above = smooth - ndimage.grey_opening(smooth, round(_BASELINE * width), mode="nearest")
    least = np.maximum(_CLEAR * noise, _DEEP * above)
    peaks = signal.find_peaks(above, prominence=least, distance=max(1, _APART * width))[0]
    cuts = [_floor(above[a:b], noise) + a for a, b in itertools.pairwise(peaks.tolist())]
    return [slice(*pair) for pair in itertools.pairwise([0, *cuts, len(total)])]


def _floor(valley: np.ndarray, noise: float) -> int:
    """The middle of a valley's floor, which leaves both peaks the most room to drift."""
    low = np.flatnonzero(valley <= valley.min() + noise)
    return int(low[len(low) // 2])


def at_times(times: np.ndarray, spans: Sequence[tuple[float, float]]) -> list[slice]:
    """The scans from the first time of each span to its second, ends included."""
    found, rounding = [], 1e-3 * np.ptp(times) / len(times)
    for start, end in spans:
        low, high = min(start, end) - rounding, max(start, end) + rounding
        inside = np.flatnonzero((times >= low) & (times <= high))
        if len(inside) < 2:
            raise InputError(
                f"the interval from {start:g} to {end:g} holds {len(inside)} scans: give times"
                f" from {times.min():g} to {times.max():g}, in the unit of the runs"
            )
        found.append(slice(int(inside[0]), int(inside[-1]) + 1))
    return found


def listed(path: Path, unit: str = "", decimal: str | None = None) -> list[tuple[float, float]]:
    """The spans in a text table: its columns ``start`` and ``end``, or its only two of numbers.

    Seconds or minutes, where the headings name them, are converted to ``unit``.
    """
    sheet = text.Sheet.read(path, decimal, None)
    rows = list(zip(sheet.rows, sheet.lines, strict=True))
    columns, cells, lines, factors = None, [], list[int](), [1.0, 1.0]
    for n, (row, _) in enumerate(rows):
        if columns := _columns(row):
            rows, factors = rows[n + 1 :], [_factor(row[column], unit) for column in columns]
            break
    for row, line in rows:
        numbers = [n for n, cell in enumerate(row) if text.is_number(cell)]
        if not (columns or lines or numbers or row[0][:1].isdecimal()):
            continue  # a title, or other headings
        wanted = columns or numbers
        if len(wanted) != 2 or not {*wanted} <= {*numbers}:
            raise InputError(
                f"line {line} of {path} is no interval: give two times on each line, as plain"
                " numbers in two columns, or head their columns start and end"
            )
        cells += [row[n] for n in wanted]
        lines.append(line)
    if not lines:
        raise InputError(f"{path} lists no interval: give a start and an end on each line")
    spans = sheet.numbers(cells, lines, 2).reshape(-1, 2) * factors
    return [(start, end) for start, end in spans.tolist()]


def _columns(row: Sequence[str]) -> list[int] | None:
    """Those of the starts and the ends, if this row is their headings."""
    found = [[n for n, cell in enumerate(row) if names & {*_words(cell)}] for names in _HEADINGS]
    return [found[0][0], found[1][0]] if all(found) and found[0][0] != found[1][0] else None


def _factor(heading: str, unit: str) -> float:
    """What turns a column's times into the unit, or 1 if either is not known."""
    ours, theirs = (
        [_SECONDS[word] for word in _words(name) if word in _SECONDS] for name in (unit, heading)
    )
    return theirs[-1] / ours[-1] if ours and theirs else 1.0


def _words(cell: str) -> list[str]:
    return re.findall(r"[a-z]+", cell.casefold())
