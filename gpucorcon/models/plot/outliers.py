"""Leverage and residuals, with their limits and the names of what passes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...labels import Axis
from ...reporting import names
from ...reporting.figures import BLUE, GREY, MANY_POINTS, ORANGE, STYLE, canvas, plain
from ..influence import Influence

RMS = "RMS residual"

_LIMIT: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "linestyle": "--"}
_MOST_NAMED = 20
_ALL_NAMED = 12  # so few samples are all named


@rc_context(STYLE)
def samples(
    axis: Axis,
    rank: int,
    values: tuple[np.ndarray, np.ndarray],
    limits: tuple[float, float],
    measure: str,
) -> Figure:
    """Leverage against some ``measure`` of the residuals."""
    (leverage, residuals), figure = values, canvas(8, 4.2)
    axes = figure.subplots()
    over = (leverage > limits[0]) | (residuals > limits[1])
    _points(axes, leverage, residuals, over)
    for line, limit in zip((axes.axvline, axes.axhline), limits, strict=True):
        if np.isfinite(limit):
            line(limit, **_LIMIT)
    axes.update_datalim([(0, 0)])
    axes.margins(0.09)
    axes.set(xlabel="Leverage", ylabel=measure, xlim=(0, None), ylim=(0, None))
    axes.set_title(f"Leverage and residuals at rank {rank}, by {_noun(axis)}")
    _legend(figure)

    known = np.isfinite(leverage) & np.isfinite(residuals)
    shares = [np.where(known, v, 0) / (np.nanmax(v) or 1) for v in values]
    named = over | (known & (known.sum() <= _ALL_NAMED))
    named[[np.argmax(share) for share in shares]] = True
    order = np.lexsort((-np.maximum(*shares), ~over))
    labels = names.of(axis, len(leverage), 24)
    figure.draw_without_rendering()
    chosen = order[named[order]][:_MOST_NAMED]
    names.annotate(axes, leverage, residuals, {n: labels[n] for n in chosen})
    return figure


def _noun(axis: Axis) -> str:
    return "index of " * axis.name.startswith("mode ") + plain(axis.name)


def every_mode(modes: Sequence[Influence], rank: int, sample_mode: int) -> Figure:
    figure = canvas(10, 2.4 * len(modes) + 0.6)
    figure.suptitle(f"Leverage and residuals at rank {rank}", fontsize=10)
    pending = []
    for n, (row, mode) in enumerate(zip(figure.subplots(len(modes), 2), modes, strict=True)):
        size = len(mode.leverage)
        x, labels = names.positions(mode.axis, size), names.of(mode.axis, size, 24)
        crowded = names.inches(mode.axis, size) > 4.2 or size > names.MOST_TICKS
        numbered = crowded and names.is_named(mode.axis)
        panels = (("Leverage", mode.leverage, mode.leverage_limit), (RMS, mode.rms, mode.rms_limit))
        for axes, (measure, values, limit) in zip(row, panels, strict=True):
            over = values > limit
            _points(axes, x, values, over)
            if np.isfinite(limit):
                axes.axhline(limit, **_LIMIT)
            names.ticks(axes, Axis("") if numbered else mode.axis, size, 4.2)
            axes.update_datalim([(0, 0)], updatex=False)
            axes.margins(0.03, 0.12)
            title = plain(mode.axis.title, 50) + ", in order" * numbered
            axes.set(xlabel=title, ylabel=measure, ylim=(0, None))
            if n != sample_mode and not names.is_named(mode.axis):
                over = _peaks(values, over)
            worst = [i for i in np.argsort(-np.nan_to_num(values)) if over[i]][:_MOST_NAMED]
            pending.append((axes, x, values, {i: labels[i] for i in worst}))
    _legend(figure)
    figure.draw_without_rendering()
    for job in pending:
        names.annotate(*job)
    return figure


def _peaks(values: np.ndarray, over: np.ndarray) -> np.ndarray:
    """Along a scale, neighbours pass a limit together, and one name serves each such stretch."""
    indices, peaks = np.flatnonzero(over), np.zeros_like(over)
    for run in np.split(indices, np.flatnonzero(np.diff(indices) > 1 + len(over) // 50) + 1):
        if len(run):
            peaks[run[np.argmax(values[run])]] = True
    return peaks


def _points(axes: Axes, x: np.ndarray, y: np.ndarray, over: np.ndarray) -> None:
    style: dict[str, Any] = {
        "ms": 4.5 if len(x) <= 100 else 2.5,
        "mew": 0,
        "rasterized": len(x) > MANY_POINTS,
    }
    axes.plot(x[~over], y[~over], "o", color=BLUE, alpha=0.75, **style)
    axes.plot(x[over], y[over], "D", color=ORANGE, **style)


def _legend(figure: Figure) -> None:
    handles = [
        Line2D([], [], label="Limit", **_LIMIT),
        Line2D([], [], label="Above a limit", color=ORANGE, marker="D", mew=0, linestyle="none"),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=2)
