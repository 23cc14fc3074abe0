"""A whole chromatogram as one HTML file, with the doubtful intervals first."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..labels import shape_text
from ..models.plot import profiles
from ..reporting import pages
from ..reporting.figures import COLOURS, GREY, INK, ORANGE, STYLE, Chart, canvas, plain
from .survey import SURE, Interval, Survey

_WHOLE = "The mean signal, on a square-root scale, with the intervals. Doubtful ones are shaded."


def page(survey: Survey, settings: Mapping[str, Any]) -> str:
    ordered = sorted(survey.intervals, key=lambda one: min(one.confidence, SURE))
    drawn = {one.number: one for one in ordered if one.compounds}
    captions = {n: f"Interval {n}: the profiles in every run, and the spectra." for n in drawn}
    return pages.page(
        "gpucorcon.peaks",
        "survey.html",
        lambda number: _interval(drawn[number]) if number else _whole(survey),
        {0: _WHOLE} | captions,
        title=heading(survey),
        settings=settings,
        shape=shape_text(survey.x.shape, " × "),
        axes=survey.x.axes,
        intervals=ordered,
        lines=[line(one) for one in ordered],
        places={number: place for place, number in enumerate(drawn, start=1)},
        sure=SURE,
    )


def heading(survey: Survey) -> str:
    peaks, count = sum(one.row()["peaks"] or 0 for one in survey.intervals), len(survey.intervals)
    doubtful = sum(one.confidence < SURE for one in survey.intervals)
    return (
        f"{peaks} peak{'s' * (peaks != 1)} in {count} interval{'s' * (count != 1)},"
        f" {doubtful or 'none'} of them doubtful"
    )


def line(interval: Interval) -> dict[str, str]:
    """One interval's row of the table, as text."""
    row, found = interval.row(), interval.found
    ends = dict.fromkeys(str(row[f"{end} plausible"]) for end in ("lowest", "highest"))
    return {
        "interval": str(interval.number),
        "start": f"{interval.start:.5g}",
        "end": f"{interval.end:.5g}",
        "rank": str(found.rank) if found else "failed",
        "confidence": f"{found.confidence:.2f}" if found else "-",
        "plausible": "-".join(ends) if found else "-",
        "peaks": str(row["peaks"]) if found else "-",
        "explained": "-" if row["explained"] is None else f"{row['explained']:.2f}%",
    }


@rc_context(STYLE)
def _whole(survey: Survey) -> Figure:
    figure = canvas(9, 2.8)
    axes = figure.subplots()
    axes.plot(survey.times, survey.total, color=INK, linewidth=0.9)
    axes.set_yscale(
        "function", functions=(lambda y: np.sign(y) * abs(y) ** 0.5, lambda y: y * abs(y))
    )
    for one in survey.intervals:
        colour = (ORANGE, 0.15) if one.confidence < SURE else "none"
        axes.axvspan(one.start, one.end, facecolor=colour, edgecolor=GREY, linewidth=0.4)
    named = survey.intervals[:: -(-len(survey.intervals) // 40)]
    top = axes.secondary_xaxis("top")
    top.set_xticks([(one.start + one.end) / 2 for one in named], [str(i.number) for i in named])
    top.tick_params(length=0, labelsize=7)
    axes.set(xlabel=plain(survey.x.axes[survey.varying].title), ylabel="Signal")
    axes.margins(x=0, y=0.03)
    axes.set_ylim(bottom=min(0, survey.total.min()))
    axes.grid(False)
    return figure


@rc_context(STYLE)
def _interval(interval: Interval) -> Figure:
    """With fixed margins, for finding them would take longer than all the drawing."""
    figure, model = Chart(figsize=(9, 2.4)), interval.found and interval.found.model
    assert model
    margins = {"left": 0.08, "right": 0.79, "bottom": 0.19, "top": 0.92, "wspace": 0.2}
    left, right = figure.subplots(1, 2, gridspec_kw=margins)
    keys = []
    for place, one in enumerate(interval.compounds):
        colour = COLOURS[place % len(COLOURS)] if np.isfinite(one.time) else GREY
        profiles.profiles(left, model, one.component, colour)
        profiles.spectrum(right, model, one.component, colour, place / len(interval.compounds))
        keys.append(Line2D([], [], color=colour, label=plain(one.label, 28)))
    profiles.label(left, right, model)
    for axes in (left, right):
        axes.locator_params(axis="y", nbins=4)
    figure.legend(handles=keys, loc="upper left", bbox_to_anchor=(0.79, 0.98), handlelength=1)
    return figure
