"""The figures of a rank selection: evidence by rank, core elements, loadings and samples."""

from __future__ import annotations

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ..cp import influence
from ..cp.plot import core
from ..cp.plot.outliers import samples
from ..errors import InputError
from ..present import figures
from ..present.figures import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    STYLE,
    canvas,
)
from .records import SelectionRecord
from .table import PLOTS, at_rank

_FLOOR = 1e-12  # stands in for an exact 0 on a logarithmic axis


@rc_context(STYLE)
def draw(selection: SelectionRecord, kind: str, rank: int | None = None) -> Figure:
    if kind not in PLOTS:
        raise InputError(f"unknown kind of plot {kind!r}; choose one of {', '.join(PLOTS)}")
    if kind in ("scores", "samples"):
        if rank is not None:
            raise InputError(f"rank does not apply to the {kind} plot; leave it out")
        return _scores(selection) if kind == "scores" else _samples(selection)
    item = at_rank(selection, rank)
    if kind == "core":
        return core.draw(item.core, item.corcondia, selection.shape)
    return item.model.plot("loadings", mode=selection.sample_mode)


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


def _samples(selection: SelectionRecord) -> Figure:
    rank = at_rank(selection).rank
    leverage, residuals = selection.leverage, selection.residuals
    if leverage is None or residuals is None:
        raise InputError("this selection has no leverages or residuals to plot")
    limits = influence.leverage_limit(leverage), influence.squares_limit(residuals)
    axis = selection.axes[selection.sample_mode]
    return samples(axis, rank, (leverage, residuals), limits, "Sum of squared residuals")
