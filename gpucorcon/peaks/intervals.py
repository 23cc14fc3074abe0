"""Cutting the time axis into intervals, at the caller's times or at the valleys of the signal."""

from __future__ import annotations

import itertools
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
_COLUMNS = ("start", "end")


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
    found = []
    for start, end in spans:
        inside = np.flatnonzero((times >= min(start, end)) & (times <= max(start, end)))
        if len(inside) < 2:
            raise InputError(
                f"the interval from {start:g} to {end:g} holds {len(inside)} scans: give times"
                f" from {times.min():g} to {times.max():g}, in the unit of the runs"
            )
        found.append(slice(int(inside[0]), int(inside[-1]) + 1))
    return found


def listed(path: Path) -> list[tuple[float, float]]:
    """The spans in a text table: its columns ``start`` and ``end``, or its only two of numbers."""
    sheet = text.Sheet.read(path, None, None)
    columns, cells, lines = None, [], []
    for row, line in zip(sheet.rows, sheet.lines, strict=True):
        words = [cell.partition(" ")[0].casefold() for cell in row]
        numbers = [n for n, cell in enumerate(row) if text.is_number(cell)]
        if {*_COLUMNS} <= {*words}:
            columns = [words.index(name) for name in _COLUMNS]
        elif numbers:
            wanted = columns or numbers
            if len(wanted) != 2 or not {*wanted} <= {*numbers}:
                raise InputError(
                    f"line {line} of {path} is no interval: give two times on each line, or head"
                    " their columns start and end"
                )
            cells += [row[n] for n in wanted]
            lines.append(line)
    if not lines:
        raise InputError(f"{path} lists no interval: give a start and an end on each line")
    return [(start, end) for start, end in sheet.numbers(cells, lines, 2).reshape(-1, 2).tolist()]
