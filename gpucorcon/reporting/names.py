"""Users' labels in a figure: short yet distinct, and never on top of each other."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from ..labels import Axis
from .figures import GREY, INK
from .text import printable

MOST_TICKS = 120
"""Up to this many names are all written along an axis; of more, an evenly spaced few."""
TICK_INCHES = 0.115
"""The room that one upright name needs."""

_FEW_TICKS = 24
_PLACES = [
    (distance * across, distance * up)
    for distance in (3, 12, 22, 34)
    for across, up in ((1, 1), (-1, 1), (1, -1), (-1, -1), (1.3, 0), (-1.3, 0))
]  # in points from the marker, nearest first


def shortened(names: Sequence[str], most: int) -> list[str]:
    """Names of about ``most`` characters. Words that all share go first, and none become alike.

    >>> shortened(["2024_campaign_lake_A_filtered", "2024_campaign_lake_B_filtered"], 12)
    ['…A…', '…B…']
    """
    names = [printable(name) for name in names]
    longest, distinct = max(map(len, names)), len(set(names))
    if longest <= most:
        return names
    words = [re.findall(r"[^\W_]+|[\W_]+", name) for name in names]
    shared = {word for word in set(words[0]).intersection(*words) if word.isalnum()}
    lean = ["".join("…" if word in shared else word for word in parts) for parts in words]
    lean = [re.sub(r"[\W_]*…[\W_]*", "…", name) for name in lean]
    if distinct > 1 and len(set(lean)) == distinct:
        names = lean
    for size in range(most, longest):
        for head in (size // 2, size - 2, 1):
            cut = [n if len(n) <= size else f"{n[:head]}…{n[head + 1 - size :]}" for n in names]
            if len(set(cut)) == distinct:
                return cut
    return names


def of(axis: Axis, size: int, most: int) -> list[str]:
    """A short name for each index of a mode."""
    if axis.values is not None and axis.values.dtype.kind == "f":
        for digits in (4, 6, 9):
            if len(set(names := [f"{value:.{digits}g}" for value in axis.values])) == size:
                return names
    if axis.values is not None and axis.values.dtype.kind == "M":
        return np.datetime_as_string(axis.values, unit="auto").tolist()
    return shortened(axis.labels(size), most)


def is_named(axis: Axis) -> bool:
    """Whether the labels are words, and not places on a scale."""
    return axis.values is not None and axis.values.dtype.kind not in "iufM"


def is_continuous(axis: Axis, loadings: np.ndarray) -> bool:
    """Whether a line may join neighbouring indices: wavelengths or times, but not neurons.

    Where the indices are only numbered, the loadings tell, by being nearer to their neighbours
    than independent values would be.
    """
    if is_named(axis):
        return False
    values = axis.values
    if values is not None and (
        values.dtype.kind == "M" or 2 * (np.diff(values) != 1).sum() > len(values)
    ):
        return True
    known = loadings[np.isfinite(loadings).all(axis=1)]
    return bool((np.diff(known, axis=0) ** 2).sum() <= ((known - known.mean(axis=0)) ** 2).sum())


def positions(axis: Axis, size: int) -> np.ndarray:
    """Where each index of a mode lies: at its value, or else in order."""
    return np.arange(size) if axis.values is None or is_named(axis) else axis.values


def inches(axis: Axis, size: int) -> float:
    """The width of a panel in which the mode's names can all be read."""
    return TICK_INCHES * size if is_named(axis) and size <= MOST_TICKS else 0.0


def ticks(axes: Axes, axis: Axis, size: int, room: float, side: str = "x") -> None:
    """Mark one side of a panel, ``room`` inches long, with a mode's labels."""
    line = axes.xaxis if side == "x" else axes.yaxis
    if is_named(axis):
        fit = max(1, round(room / TICK_INCHES))
        step = math.ceil(size / (fit if size <= MOST_TICKS else min(fit, _FEW_TICKS)))
        names = of(axis, size, 18)[::step]
        upright = side == "x" and len(names) * (max(map(len, names)) + 1) * 0.085 > room
        points = 7 if len(names) * 0.15 > room else 8.5
        style: dict[str, Any] = {"parse_math": False, "rotation": 90 * upright, "fontsize": points}
        line.set_ticks(range(0, size, step), names, **style)
    elif axis.values is not None and axis.values.dtype.kind == "M":
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        line.set_major_locator(dates := AutoDateLocator(minticks=2, maxticks=max(4, int(room))))
        line.set_major_formatter(ConciseDateFormatter(dates))
    else:
        whole = axis.values is None or axis.values.dtype.kind in "iu"
        bins = min(9, max(2, int(3 * room)))
        line.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1))


def annotate(axes: Axes, x: np.ndarray, y: np.ndarray, names: dict[int, str]) -> None:
    """Name some of a panel's points, first come first served, wherever a name covers nothing.

    The figure must have been laid out. A name that finds no free place is left off.
    """
    places = axes.transData.transform(np.column_stack([axes.convert_xunits(x), y]))
    places = np.nan_to_num(places, nan=-1e9)
    point = axes.figure.dpi / 72
    frame = axes.get_window_extent()
    taken = [text.get_window_extent() for text in axes.texts]
    drawn = (line for line in axes.lines if line.get_linestyle() != "None")
    leaders = [line.get_transform().transform_path(line.get_path()) for line in drawn]
    for n, name in names.items():
        text = axes.annotate(name, (x[n], y[n]), (0, 0), textcoords="offset points", fontsize=7.5)
        text.set_in_layout(False)
        size = np.array(text.get_window_extent().size)
        text.remove()
        for clear, offset in itertools.product((True, False), _PLACES):
            corner = (
                places[n] + point * np.array(offset) + size * (np.sign(np.array(offset)) - 1) / 2
            )
            box = Bbox([corner, corner + size]).padded(point)
            inside = frame.contains(*box.min) and frame.contains(*box.max)
            covers = clear and box.padded(4 * point).count_contains(np.delete(places, n, 0)) > 0
            leader = Path([places[n], places[n] + point * np.array(offset)])
            crosses = any(leader.intersects_bbox(other) for other in taken) or any(
                other.intersects_bbox(box, filled=False) for other in leaders
            )
            if inside and not (covers or crosses or box.count_overlaps(taken)):
                taken.append(box)
                leaders.append(leader)
                _write(axes, name, (x[n], y[n]), offset)
                break


def _write(axes: Axes, name: str, at: tuple[float, float], offset: tuple[float, float]) -> None:
    across, up = np.sign(offset).astype(int) + 1
    leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
    axes.annotate(
        name,
        at,
        offset,
        textcoords="offset points",
        ha=("right", "center", "left")[across],
        va=("top", "center", "bottom")[up],
        fontsize=7.5,
        color=INK,
        arrowprops=leader if max(map(abs, offset)) > 5 else None,
        in_layout=False,
    )
