"""A model's loadings: a panel for each mode, or with many components a row for each."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...cp.given import host_factors
from ...labels import Axis
from ...reporting import names
from ...reporting.figures import BLUE, COLOURS, GREY, MANY_POINTS, canvas, plain
from ..record import ModelRecord
from . import profiles


def draw(model: ModelRecord, sample_mode: int) -> Figure:
    if model.varying:
        return profiles.draw(model)
    figure = (_overlaid if model.rank <= len(COLOURS) else _in_rows)(model, sample_mode)
    figure.suptitle(f"Loadings at rank {model.rank}, each of unit length", fontsize=10)
    return figure


def _overlaid(model: ModelRecord, sample_mode: int) -> Figure:
    room = max(6.3, *map(names.inches, model.axes, model.shape))
    figure = canvas(room + 1.7, 2.1 * len(model.shape) + 0.4 + 0.4 * (room > 6.3))
    panels = zip(figure.subplots(len(model.shape)), model.axes, host_factors(model), strict=True)
    for mode, (axes, axis, factor) in enumerate(panels):
        joined = mode != sample_mode and names.is_continuous(axis, factor)
        for n, loading in enumerate(factor.T):
            label = str(n + 1) if mode == 0 else None
            style = {"color": COLOURS[n], "marker": "os^Dv<>"[n], "label": label}
            curve(axes, axis, loading, joined, **style)
        names.ticks(axes, axis, len(factor), room)
        axes.set(xlabel=plain(axis.title, 80), ylabel="Loading")
        axes.margins(x=0.015)
        axes.grid(names.is_named(axis), axis="x")
    figure.legend(title="Component", loc="outside right upper", markerscale=1.5)
    return figure


def _in_rows(model: ModelRecord, sample_mode: int) -> Figure:
    rooms = [max(2.4, width) for width in map(names.inches, model.axes, model.shape)]
    figure = canvas(sum(rooms) + 0.5 * len(rooms) + 0.3, 0.48 * model.rank + 1.3)
    figure.set_layout_engine("constrained", hspace=0, h_pad=0.02)
    grid = figure.subplots(model.rank, len(rooms), width_ratios=rooms, sharey="col")
    for mode, (axis, factor) in enumerate(zip(model.axes, host_factors(model), strict=True)):
        joined = mode != sample_mode and names.is_continuous(axis, factor)
        for axes, loading in zip(grid[:, mode], factor.T, strict=True):
            axes.axhline(0, color=GREY, linewidth=0.5)
            curve(axes, axis, loading, joined, color=BLUE, marker="o", markersize=2.5)
            axes.grid(False)
            axes.margins(x=0.015)
            axes.locator_params(axis="y", nbins=2)
            axes.tick_params(axis="y", labelsize=7)
        for axes in grid[:-1, mode]:
            axes.set_xticks([])
            axes.spines["bottom"].set_visible(False)
        names.ticks(grid[-1, mode], axis, len(factor), rooms[mode])
        grid[-1, mode].set_xlabel(plain(axis.title))
    for n, axes in enumerate(grid[:, 0], start=1):
        axes.set_ylabel(str(n), rotation=0, ha="right", va="center", fontweight="bold")
    return figure


def curve(axes: Axes, axis: Axis, values: np.ndarray, joined: bool, **style: Any) -> None:
    """One value for each index of a mode: a line along a scale, and else points."""
    x = names.positions(axis, len(values))
    order = np.argsort(x, kind="stable")
    known = np.pad(np.isfinite(values[order]), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]  # a line would not show these
    marked = None if not joined or len(x) <= 20 else alone.tolist()
    defaults: dict[str, Any] = {
        "markersize": 4 if len(x) <= 100 else 2.5,
        "linewidth": 1.3,
        "markevery": marked,
        "rasterized": len(x) > MANY_POINTS,
    }
    axes.plot(
        x[order],
        values[order],
        linestyle="-" if joined else "none",
        **defaults | style,
    )
