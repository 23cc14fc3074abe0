"""Maps over two modes: each component's contours, and one sample's data, model and residual."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...algebra.loadings import without
from ...backend.arrays import to_host
from ...cp.given import host_factors
from ...labels import Axis, LabeledTensor
from ...preparation.loaded import on_host
from ...preparation.scatter import named_modes
from ...reporting import names
from ...reporting.figures import BLUE, canvas, plain
from .. import profiles
from ..record import ModelRecord

_MOST_SIDE = 1000  # rows or columns that a map shows; a larger one is thinned
_GAP = "#bdbdbd"


def _plane(model: ModelRecord, sample_mode: int) -> tuple[int, int]:
    """The modes that go up and across: emission and excitation, or else the two longest."""
    named = named_modes(model.axes)
    if named and sample_mode not in named:
        return named
    others = sorted(without(range(len(model.shape)), sample_mode), key=lambda n: -model.shape[n])
    return min(others[:2]), max(others[:2])


def _thinned(size: int) -> slice:
    return slice(None, None, math.ceil(size / _MOST_SIDE))


def _shown(axis: Axis, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The places of a thinned mode in rising order, and the order that brings them there."""
    places = names.positions(axis, size)[_thinned(size)]
    order = np.argsort(places, kind="stable")
    return places[order], order


def _colours(values: np.ndarray, signed: bool = False) -> dict[str, Any]:
    """From zero upwards, or to both sides of zero where much is negative."""
    finite = values[np.isfinite(values)]
    top = float(np.abs(finite).max(initial=0)) or 1.0
    if signed or finite.min(initial=0) < -0.2 * top:
        return {"cmap": "RdBu_r", "vmin": -top, "vmax": top}
    return {"cmap": "viridis", "vmin": 0, "vmax": top}


def _frame(axes: Axes, model: ModelRecord, plane: tuple[int, int], room: float) -> None:
    for side, mode in zip("yx", plane, strict=True):
        names.ticks(axes, model.axes[mode], model.shape[mode], room, side)
    axes.grid(False)
    axes.spines[:].set_visible(True)
    axes.set_facecolor(_GAP)


def components(model: ModelRecord, sample_mode: int) -> Figure:
    plane = up, across = _plane(model, sample_mode)
    columns = model.rank if model.rank <= 3 else min(5, math.ceil(math.sqrt(model.rank)))
    rows = math.ceil(model.rank / columns)
    side = 3.0 if columns <= 3 else 2.5
    figure = canvas(side * columns + 0.2, side * rows + 0.1)
    factors = host_factors(model)
    (y, y_order), (x, x_order) = (_shown(model.axes[n], model.shape[n]) for n in plane)
    y_joined, x_joined = (
        model.shape[n] > 1 and names.is_continuous(model.axes[n], factors[n]) for n in plane
    )
    talls = factors[up][_thinned(model.shape[up])][y_order]
    wides = factors[across][_thinned(model.shape[across])][x_order]
    signed = any((np.nanmin(f, axis=0) < -0.2 * np.nanmax(f, axis=0)).any() for f in (talls, wides))
    ratios = {"width_ratios": [1, 0.22] * columns, "height_ratios": [0.22, 1] * rows}
    grid = figure.add_gridspec(2 * rows, 2 * columns, **ratios)
    figure.set_layout_engine("constrained", hspace=0, wspace=0, h_pad=0.025, w_pad=0.025)
    for n, (tall, wide) in enumerate(zip(talls.T, wides.T, strict=True)):
        row, column = 2 * (n // columns), 2 * (n % columns)
        axes = figure.add_subplot(grid[row + 1, column])
        values = np.outer(tall, wide)
        colours = _colours(values, signed)
        if x_joined and y_joined:  # no level lies at 0, where it would trace the noise
            levels = np.linspace(colours["vmin"], colours["vmax"], 12)[1:-1]
            axes.contourf(x, y, values, levels, extend="both", **colours)
        else:
            axes.pcolormesh(x, y, values, shading="nearest", rasterized=True, **colours)
        _frame(axes, model, plane, 0.7 * side)
        top = figure.add_subplot(grid[row, column], xlim=axes.get_xlim())
        right = figure.add_subplot(grid[row + 1, column + 1], ylim=axes.get_ylim())
        if x_joined:
            top.fill_between(x, wide, color=BLUE, alpha=0.15, linewidth=0)
            top.plot(x, wide, color=BLUE, linewidth=1.1)
        else:
            top.vlines(x, 0, wide, color=BLUE, linewidth=np.clip(60 / len(x), 0.5, 4))
        if y_joined:
            right.fill_betweenx(y, tall, color=BLUE, alpha=0.15, linewidth=0)
            right.plot(tall, y, color=BLUE, linewidth=1.1)
        else:
            right.hlines(y, 0, tall, color=BLUE, linewidth=np.clip(60 / len(y), 0.5, 4))
        top.set_axis_off()
        right.set_axis_off()
        top.set_title(f"Component {n + 1}", pad=2)
        if n + columns >= model.rank:
            axes.set_xlabel(plain(model.axes[across].title, 30))
        if column == 0:
            axes.set_ylabel(plain(model.axes[up].title, 30))
    return figure


def residuals(model: ModelRecord, x: LabeledTensor, sample_mode: int, index: int) -> Figure:
    """In any further mode, the slice is the one where the model of this sample is largest."""
    plane = up, across = _plane(model, sample_mode)
    factors, amounts = host_factors(model), to_host(model.weights)
    if model.varying:
        factors[model.varying] = profiles.padded(
            [to_host(model.factors[model.varying][index])], model.shape[model.varying]
        )[0]
    cut: list[int | slice] = [_thinned(size) for size in model.shape]
    words = []
    for mode in (sample_mode, *(n for n in range(x.ndim) if n not in (*plane, sample_mode))):
        sizes = np.nan_to_num(np.abs(factors[mode] * amounts).sum(axis=1))
        cut[mode] = at = index if mode == sample_mode else int(np.argmax(sizes))
        amounts = amounts * factors[mode][at]
        axis = model.axes[mode]
        name = "sample" if mode == sample_mode and axis.name == f"mode {mode}" else axis.name
        name = plain(name) + " at" * (mode != sample_mode)
        words.append(f"{name} {names.of(axis, model.shape[mode], 60)[at]}")
    (y, y_order), (across_at, x_order) = (_shown(model.axes[n], model.shape[n]) for n in plane)
    data = on_host(x[tuple(cut)])
    data = (data if up < across else data.T)[np.ix_(y_order, x_order)]
    fitted = (factors[up][cut[up]][y_order] * amounts) @ factors[across][cut[across]][x_order].T
    left = data - fitted

    figure = canvas(10, 3.5)
    figure.suptitle(", ".join(words), fontsize=10)
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    shared = _colours(np.stack([data, data - left]))
    layers = (
        ("Data", data, shared),
        ("Model", fitted, shared),
        ("Residual", left, _colours(left, True)),
    )
    for axes, (title, values, colours) in zip(panels, layers, strict=True):
        mesh = axes.pcolormesh(across_at, y, values, shading="nearest", rasterized=True, **colours)
        _frame(axes, model, plane, 2.3)
        axes.set(title=title, xlabel=plain(model.axes[across].title, 34))
        if title != "Data":
            figure.colorbar(mesh, ax=axes, pad=0.02)
    panels[0].set_ylabel(plain(model.axes[up].title, 34))
    return figure
