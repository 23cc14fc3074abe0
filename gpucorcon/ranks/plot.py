"""The figures of a rank selection: evidence by rank, core elements, loadings and samples."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ..errors import InputError
from ..models import influence
from ..models.plot import core
from ..models.plot.outliers import samples
from ..reporting import figures
from ..reporting.figures import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    STYLE,
    canvas,
)
from .table import PLOTS, at_rank

if TYPE_CHECKING:
    from .result import RankSelection

_FLOOR = 1e-12  # stands in for an exact 0 on a logarithmic axis


@rc_context(STYLE)
def draw(selection: RankSelection, kind: str, rank: int | None = None) -> Figure:
    if kind not in PLOTS:
        raise InputError(f"unknown kind of plot {kind!r}; choose one of {', '.join(PLOTS)}")
    if kind in ("scores", "samples", "halves"):
        if rank is not None:
            raise InputError(f"rank does not apply to the {kind} plot: leave it out, or use at()")
        return {"scores": _scores, "samples": _samples, "halves": _halves}[kind](selection)
    item = at_rank(selection, rank)
    if kind == "core":
        return core.draw(item.core, item.corcondia, selection.shape)
    return item.model.plot("loadings", mode=selection.sample_mode)


def _scores(selection: RankSelection) -> Figure:
    def column(name: str) -> np.ndarray:
        return np.array([getattr(item, name) for item in selection.evidence])

    figure = canvas(8, 6.6)
    score, fit, ratios, stability = figure.subplots(2, 2).flat
    ranks, scores, spread = column("rank"), column("corcondia"), column("spread")
    for axes in figure.axes:
        figures.rank_axis(axes, ranks, selection.rank, "Selected" if axes is fit else "")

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

    stability.bar(ranks, column("confidence"), 0.6, color="#dddddd", label="Confidence")
    if np.isfinite(halves := column("split_half")).any():
        stability.plot(ranks, halves, "o", color=GREEN, zorder=3, label="Split halves")
    stability.plot(ranks, column("twins"), "^-", color=ORANGE, ms=3.5, lw=1, label="Closest twins")
    stability.plot(ranks, column("agreement"), "s-", color=BLUE, ms=3.5, label="Starts that agree")
    stability.set(title="Stability and confidence", ylabel="From 0 to 1", ylim=(-0.04, 1.04))
    for axes in figure.axes:
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)
    return figure


def _logarithmic(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers, and enough of them over a narrow range."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 100 * low:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def _halves(selection: RankSelection) -> Figure:
    at_rank(selection)
    if selection.halves is None:
        raise InputError("there are no split halves, which need four samples: check sample_mode")
    return selection.halves.plot()


def _samples(selection: RankSelection) -> Figure:
    rank = at_rank(selection).rank
    leverage, residuals = selection.leverage, selection.residuals
    if leverage is None or residuals is None:
        raise InputError("this selection has no leverages or residuals to plot")
    limits = influence.leverage_limit(leverage), influence.squares_limit(residuals)
    axis = selection.axes[selection.sample_mode]
    return samples(axis, rank, (leverage, residuals), limits, "Sum of squared residuals")
