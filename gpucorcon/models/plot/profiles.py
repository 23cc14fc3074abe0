"""A PARAFAC2 model: each compound's profiles over the runs, beside its spectrum."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ...reporting import names
from ...reporting.figures import COLOURS, GREY, MANY_POINTS, canvas, plain
from .. import drift
from ..record import ModelRecord


def draw(model: ModelRecord) -> Figure:
    figure = canvas(9, 1.25 * model.rank + 0.7)
    grid = figure.subplots(model.rank, 2, sharex="col", squeeze=False)
    for n, ((left, right), name) in enumerate(zip(grid, drift.names(model), strict=True)):
        colour = GREY if name == "baseline" else COLOURS[n % len(COLOURS)]
        profiles(left, model, n, colour)
        spectrum(right, model, n, colour)
        left.set_title(f"{n + 1}: {plain(name)}")
    label(grid[-1, 0], grid[-1, 1], model)
    grid[0, 1].set_title("Spectrum, of unit length")
    figure.supylabel("Signal in each run, summed over the spectrum", fontsize=9)
    return figure


def profiles(axes: Axes, model: ModelRecord, component: int, colour: str) -> None:
    total, runs = np.nansum(model.spectra[:, component]), model.elutions
    lines = [np.c_[t, total * run[:, component]] for t, run in zip(model.times, runs, strict=True)]
    style = {"linewidths": 0.9, "alpha": float(np.clip(3 / len(lines) ** 0.5, 0.3, 1))}
    many = sum(map(len, lines)) > MANY_POINTS
    axes.add_collection(LineCollection(lines, colors=colour, rasterized=many, **style))
    axes.autoscale_view()
    axes.margins(x=0.01)


def spectrum(axes: Axes, model: ModelRecord, component: int, colour: str, aside: float = 0) -> None:
    """A line along a smooth scale, and else sticks, which may stand ``aside`` of other spectra."""
    axis, spectra = model.axes[3 - (model.varying or 1)], model.spectra
    places = names.positions(axis, len(spectra))
    if places.dtype.kind == "M" or (names.is_continuous(axis, spectra) and axis.unit != "m/z"):
        axes.plot(places, spectra[:, component], color=colour, linewidth=1.3)
    else:
        axes.vlines(places + 0.8 * aside, 0, spectra[:, component], color=colour, linewidth=1.1)
    axes.margins(x=0.01)


def label(left: Axes, right: Axes, model: ModelRecord) -> None:
    scans = model.varying or 1
    left.set_xlabel(plain(model.axes[scans].title))
    right.set_xlabel(plain(model.axes[3 - scans].title))
    names.ticks(right, model.axes[3 - scans], len(model.spectra), 4)
