"""The figures of a rank selection: evidence by rank, core elements, loadings and samples."""

from __future__ import annotations

import math

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ..backend.arrays import to_host
from ..errors import InputError
from ..labels import Axis
from ..present import figures
from ..present.figures import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    INK,
    MANY_POINTS,
    ORANGE,
    STYLE,
    canvas,
    plain,
)
from ..present.text import number
from .records import Evidence, SelectionRecord
from .table import PLOTS, at_rank, labels

_MOST_NAMES = 24  # tick labels that fit under one panel
_FLOOR = 1e-12  # stands in for an exact 0 on a logarithmic axis


@rc_context(STYLE)
def draw(selection: SelectionRecord, kind: str, rank: int | None = None) -> Figure:
    if kind not in PLOTS:
        raise InputError(f"unknown kind of plot {kind!r}; choose one of {', '.join(PLOTS)}")
    if kind == "core":
        return _core(at_rank(selection, rank))
    if kind == "loadings":
        return _loadings(selection, at_rank(selection, rank))
    if rank is not None:
        raise InputError(f"rank does not apply to the {kind} plot; leave it out")
    return _scores(selection) if kind == "scores" else _samples(selection)


def _scores(selection: SelectionRecord) -> Figure:
    def column(name: str) -> np.ndarray:
        return np.array([getattr(item, name) for item in selection.evidence])

    figure = canvas(8, 5.8)
    score, fit, ratios, stability = figure.subplots(2, 2).flat
    ranks, scores, spread = column("rank"), column("corcondia"), column("spread")
    for axes in figure.axes:
        figures.rank_axis(axes, ranks, selection.rank, "Recommended" if axes is fit else "")

    figures.score_curve(score, ranks, scores)
    score.set_title("Core consistency")
    if np.isfinite(spread).any():
        label = "Quartiles under compression"
        low, high = spread[:, 0], spread[:, 2]
        score.bar(ranks, high - low, 0.3, low, color="#d3e6f3", edgecolor=BLUE, label=label)
    if (idle := ~column("informative")).any():
        style = {"markerfacecolor": "white", "color": INK, "zorder": 4}
        score.plot(ranks[idle], np.maximum(scores[idle], 0), "o", label="Cannot fail", **style)

    fit.plot(ranks, np.maximum(100 - column("explained"), _FLOOR), "o-", color=INK, markersize=4)
    fit.set(title="Fit", ylabel="Unexplained (%)")
    _logarithmic(fit)

    ratios.axhline(1, color=GREY, linewidth=0.9, linestyle="--", label="Noise")
    for name, label, style_code, colour in (
        ("gain", "Gain from the last component", "o-", BLUE),
        ("excess", "Excess of a free core", "s-", ORANGE),
    ):
        values = np.where(column(name) > 0, column(name), np.nan)
        ratios.plot(ranks, values, style_code, color=colour, markersize=4, label=label)
    ratios.set(title="Against noise", ylabel="Times what noise would explain")
    _logarithmic(ratios)

    stability.plot(ranks, column("split_half"), "o-", color=GREEN, label="Split-half match")
    stability.plot(ranks, column("agreement"), "s-", color=BLUE, ms=3.5, label="Starts that agree")
    stability.set(title="Stability", ylabel="From 0 to 1", ylim=(-0.04, 1.04))
    for axes in figure.axes:
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize=8, frameon=True, edgecolor="none", framealpha=0.9)
    return figure


def _logarithmic(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers, and enough of them over a narrow range."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 100 * low:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def _core(item: Evidence) -> Figure:
    """Bro and Kiers's core consistency plot: the superdiagonal first, then the rest by size."""
    core = item.core
    on = np.zeros(core.shape, dtype=bool)
    on[(np.arange(min(core.shape)),) * core.ndim] = True
    diagonal, rest = core[on], core[~on]
    rest = rest[np.argsort(-np.abs(rest))]
    edge, end = diagonal.size + 0.5, core.size + 0.5

    figure = canvas(8, 3.2)
    axes = figure.subplots()
    # In a mode shorter than the rank the target is projected, and no longer ones and zeros.
    if all(len(factor) >= item.rank for factor in item.model.factors):
        axes.plot([0.5, edge, edge, end], [1, 1, 0, 0], color=GREY, linewidth=1, label="Target")
    axes.plot(1 + np.arange(diagonal.size), diagonal, "o", color=BLUE, label="Superdiagonal")
    if rest.size:
        many = rest.size > MANY_POINTS
        positions = 1 + np.arange(diagonal.size, core.size)
        axes.plot(positions, rest, "x", color=ORANGE, ms=4, label="Others", rasterized=many)
    axes.set(xlabel="Core element, in order of size off the superdiagonal", ylabel="Value")
    axes.set_title(f"Core at rank {item.rank}: CORCONDIA {number(item.corcondia)}")
    figures.whole_ticks(axes)
    figure.legend(loc="outside right center")
    return figure


def _loadings(selection: SelectionRecord, item: Evidence) -> Figure:
    modes = len(item.model.factors)
    figure = canvas(8, 2.1 * modes + 0.4)
    for mode, axes in enumerate(figure.subplots(modes)):
        factor, axis = to_host(item.model.factors[mode]), selection.axes[mode]
        x = _positions(axes, axis, len(factor))
        named = axis.values is not None and not _is_scale(axis.values)
        joined = mode != selection.sample_mode and not named
        order = np.argsort(x, kind="stable")
        for component, loading in enumerate(factor.T):
            cycle, index = divmod(component, len(COLOURS))
            dotted = not joined or len(x) <= 30 or np.isnan(loading).any()
            axes.plot(
                x[order],
                loading[order],
                color=COLOURS[index],
                linestyle=("-", "--", ":")[cycle % 3] if joined else "none",
                marker="osD"[cycle % 3] if dotted else "none",
                markersize=4 if len(x) <= 60 else 2.5,
                label=str(component + 1) if mode == 0 else None,
                rasterized=factor.size > MANY_POINTS and dotted,
            )
        axes.set(xlabel=plain(axis.title, 80), ylabel="Loading")
    figure.axes[0].set_title(f"Loadings at rank {item.rank}, each of unit length")
    figure.legend(title="Component", loc="outside right upper", markerscale=1.5)
    return figure


def _is_scale(values: np.ndarray) -> bool:
    return values.dtype.kind in "iufM"


def _positions(axes: Axes, axis: Axis, size: int) -> np.ndarray:
    """Where each index of a mode lies: at its value, or else in order under its name."""
    if axis.values is None:
        figures.whole_ticks(axes)
    elif _is_scale(axis.values):
        return axis.values
    else:
        step = math.ceil(size / _MOST_NAMES)
        names = [plain(name, 18) for name in labels(axis, size)[::step]]
        slanted = len(names) * max(map(len, names)) > 70
        angle, side = (40, "right") if slanted else (0, "center")
        axes.set_xticks(range(0, size, step), names, parse_math=False, rotation=angle, ha=side)
    return np.arange(size)


def _samples(selection: SelectionRecord) -> Figure:
    rank = at_rank(selection).rank
    leverage, residuals = selection.leverage, selection.residuals
    if leverage is None or residuals is None:
        raise InputError("this selection has no leverages or residuals to plot")
    axis = selection.axes[selection.sample_mode]
    names = labels(axis, len(leverage))

    figure = canvas(8, 3.8)
    axes = figure.subplots()
    many = len(leverage) > MANY_POINTS
    axes.plot(leverage, residuals, "o", color=BLUE, ms=4, alpha=0.6, mew=0, rasterized=many)
    known = np.flatnonzero(np.isfinite(leverage) & np.isfinite(residuals))
    most = len(known) if len(known) <= 12 else 3
    extremes = {n for v in (leverage, residuals) for n in known[np.argsort(-v[known])[:most]]}
    for n in sorted(extremes):
        point = (leverage[n], residuals[n])
        axes.annotate(plain(names[n], 24), point, (4, 3), textcoords="offset points", fontsize=8)
    axes.margins(0.08)
    axes.set(xlabel="Leverage", ylabel="Sum of squared residuals")
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.set_title(f"Influence at rank {rank}: one point for each index of {plain(axis.name)}")
    return figure
