"""The figures of a rank selection: evidence by rank, core elements, loadings and samples."""

from __future__ import annotations

import itertools

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ..algebra.loadings import without
from ..cp.given import host_factors
from ..errors import InputError
from ..models import influence
from ..models.plot import core
from ..models.plot.loadings import curve
from ..models.plot.outliers import samples
from ..reporting import figures, names
from ..reporting.figures import BLUE, COLOURS, GREY, INK, STYLE, canvas, plain
from .pairing import cosines, partners
from .record import SelectionRecord
from .table import PLOTS, at_rank

_COMPARED = 5  # ranks
_FLOOR = 1e-12  # stands in for an exact 0 on a logarithmic axis


@rc_context(STYLE)
def draw(selection: SelectionRecord, kind: str, rank: int | None = None) -> Figure:
    if kind not in PLOTS:
        raise InputError(f"unknown kind of plot {kind!r}; choose one of {', '.join(PLOTS)}")
    whole = {"scores": _scores, "plausible": _plausible, "samples": _samples, "halves": _halves}
    if kind in whole:
        if rank is not None:
            raise InputError(f"rank does not apply to the {kind} plot: leave it out, or use at()")
        return whole[kind](selection)
    item = at_rank(selection, rank)
    if kind == "core":
        return core.draw(item.core, item.corcondia, selection.shape)
    return item.model.plot("loadings", mode=selection.sample_mode)


def _scores(selection: SelectionRecord) -> Figure:
    def column(name: str) -> np.ndarray:
        return np.array([getattr(item, name) for item in selection.evidence])

    figure = canvas(8, 6)
    fit, gain, score, confidence = figure.subplots(2, 2).flat
    ranks, scores = column("rank"), column("corcondia")
    for axes in figure.axes:
        figures.rank_axis(axes, ranks, selection.rank, "Selected" if axes is fit else "")

    fit.plot(ranks, np.maximum(100 - column("explained"), _FLOOR), "o-", color=INK, markersize=4)
    fit.set(title="Fit", ylabel="Unexplained (%)")
    _logarithmic(fit)

    gain.axhline(1, color=GREY, linewidth=0.9, linestyle="--", label="Noise")
    gain.plot(ranks, np.where(column("gain") > 0, column("gain"), np.nan), "o-", color=BLUE, ms=4)
    gain.set(title="Gain from the last component", ylabel="Times what noise would explain")
    _logarithmic(gain)

    figures.score_curve(score, ranks, scores)
    score.set_title("Core consistency")
    if (idle := ~column("informative")).any():
        style = {"markerfacecolor": "white", "color": INK, "zorder": 4}
        score.plot(ranks[idle], np.maximum(scores[idle], 0), "o", label="Cannot fail", **style)

    colours = [BLUE if rank in selection.plausible else GREY for rank in ranks.tolist()]
    confidence.bar(ranks, column("confidence"), 0.6, color=colours)
    confidence.set(title="Confidence, with the plausible ranks in blue", ylim=(0, 1.04))
    for axes in figure.axes:
        if axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2)
    return figure


def _plausible(selection: SelectionRecord) -> Figure:
    """A row for each of the likeliest ranks, and a column for each mode but the samples."""
    rows = [item for item in selection.evidence if item.rank in selection.plausible]
    rows = sorted(rows, key=lambda item: -item.confidence)[:_COMPARED] or [at_rank(selection)]
    modes = without(range(len(selection.shape)), selection.sample_mode)
    rooms = [max(3.2, names.inches(selection.axes[n], selection.shape[n])) for n in modes]
    figure = canvas(sum(rooms) + 0.6 * len(rooms) + 0.4, 1.6 * len(rows) + 0.9)
    grid = figure.subplots(len(rows), len(modes), width_ratios=rooms, squeeze=False, sharex="col")
    before: list[np.ndarray] = []
    for panels, item in zip(grid, sorted(rows, key=lambda item: item.rank), strict=True):
        loadings = [host_factors(item.model)[n].T for n in modes]
        order = (
            partners(cosines(before, [*map(np.nan_to_num, loadings)])).tolist() if before else []
        )
        order += [n for n in range(item.rank) if n not in order]
        before = [np.nan_to_num(values[order]) for values in loadings]
        for axes, mode, values in zip(panels, modes, loadings, strict=True):
            joined = names.is_continuous(selection.axes[mode], values.T)
            for loading, colour in zip(values[order], itertools.cycle(COLOURS)):
                curve(axes, selection.axes[mode], loading, joined, color=colour, marker="o")
        panels[0].set_ylabel(f"Rank {item.rank}\nconfidence {item.confidence:.2f}")
    for axes, mode, room in zip(grid[-1], modes, rooms, strict=True):
        names.ticks(axes, selection.axes[mode], selection.shape[mode], room)
        axes.set_xlabel(plain(selection.axes[mode].title))
    return figure


def _logarithmic(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers, and enough of them over a narrow range."""
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 100 * low:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def _halves(selection: SelectionRecord) -> Figure:
    at_rank(selection)
    if selection.halves is None:
        raise InputError("there are no split halves, which need four samples: check sample_mode")
    return selection.halves.plot()


def _samples(selection: SelectionRecord) -> Figure:
    rank = at_rank(selection).rank
    leverage, residuals = selection.leverage, selection.residuals
    if leverage is None or residuals is None:
        raise InputError("this selection has no leverages or residuals to plot")
    limits = influence.limits(leverage, residuals)
    axis = selection.axes[selection.sample_mode]
    return samples(axis, rank, (leverage, residuals), limits, "Sum of squared residuals")
