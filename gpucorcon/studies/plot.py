"""A study drawn as Figure 1 of Tsitsikas & Papalexakis."""

from __future__ import annotations

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..errors import InputError
from ..labels import shape_text
from ..reporting.figures import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    STYLE,
    canvas,
    rank_axis,
    score_axis,
    score_curve,
)
from ..reporting.text import ratio_text
from .record import Cell, StudyRecord
from .summary import box, find

_LAYOUTS = {1: "ab", 2: "abc", 3: "ab;cd", 4: "abc;ade"}
_TITLES = {"randomized": "Randomized Tucker"}
_MOST_SHAPES = 6  # with more ratios than this, their shapes do not fit under a panel
_TICK_INCHES = 0.066  # the width of one character of a tick label


def default_rank(study: StudyRecord) -> int:
    """The rank whose score is on its way from 100 to 0, which is where compression can spoil it."""

    def distance(rank: int) -> tuple[float, bool, int]:
        fit = study.uncompressed.at(rank)
        return round(abs(float(np.fmax(fit.score, 0)) - 50), 6), not fit.informative, rank

    return min(study.ranks, key=distance)


@rc_context(STYLE)
def draw(study: StudyRecord, rank: int | None) -> Figure:
    rank = default_rank(study) if rank is None else rank
    if rank not in study.ranks:
        raise InputError(f"rank {rank!r} was not studied; choose one of {list(study.ranks)}")
    cells = {m: [find(study, rank, m, ratio) for ratio in study.ratios] for m in study.methods}
    ticks = _ticks(cells[study.methods[0]])
    longest = max(len(line) for tick in ticks for line in tick.splitlines())
    width = max(3.6, 0.7 + len(ticks) * _TICK_INCHES * (longest + 1))

    layout = _LAYOUTS[len(study.methods)]
    grid = layout.split(";")
    figure = canvas(width * len(grid[0]), 2.9 * len(grid) + 0.5)
    first, *others = figure.subplot_mosaic(layout).items()
    _curve(first[1], study, rank)
    first[1].set_title(f"(a) Uncompressed, {shape_text(study.shape, '×')}")
    for (letter, axes), (method, row) in zip(others, cells.items(), strict=True):
        _boxes(axes, row, study.uncompressed.at(rank).score)
        axes.set_xticks(range(len(ticks)), ticks)
        axes.tick_params(axis="x", labelsize=8)
        count = len(row[0].scores)
        name = _TITLES.get(method, method.capitalize())
        axes.set_title(f"({letter}) {name}, {count} sample{'s' * (count > 1)}")

    keys: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, names = axes.get_legend_handles_labels()
        keys.update(zip(names, handles, strict=True))
    figure.legend(
        keys.values(), keys.keys(), loc="outside lower center", ncols=len(keys), columnspacing=1.4
    )
    return figure


def _ticks(cells: list[Cell]) -> list[str]:
    if len(cells) > _MOST_SHAPES:
        return [ratio_text(cell.ratio).replace(":", "\n") for cell in cells]
    return [f"{ratio_text(cell.ratio)}\n{shape_text(cell.shape, '×')}" for cell in cells]


def _curve(axes: Axes, study: StudyRecord, rank: int) -> None:
    ranks = np.array([fit.rank for fit in study.baseline])
    score_curve(axes, ranks, np.array([fit.score for fit in study.baseline]))
    tested = study.uncompressed.at(rank)
    note = " (degenerate)" if tested.degenerate else "" if tested.informative else " (cannot fail)"
    rank_axis(axes, ranks, rank, f"Tested rank, {rank}{note}")
    score = np.maximum(tested.score, 0)
    axes.plot(rank, score, "o", color=ORANGE, fillstyle="none", markersize=12, clip_on=False)


def _boxes(axes: Axes, cells: list[Cell], reference: float) -> None:
    boxes = [box(cell.scores) for cell in cells]
    positions = range(len(cells))
    axes.axhline(
        np.maximum(reference, 0), color=GREY, linewidth=0.9, linestyle="--", label="Uncompressed"
    )
    drawn = axes.bxp(
        [
            {"q1": b.q1, "med": b.median, "q3": b.q3, "whislo": b.low, "whishi": b.high}
            | {"fliers": np.unique(b.outliers.round(2))}
            for b in boxes
        ],
        positions,
        widths=0.45,
        patch_artist=True,
        manage_ticks=False,
        boxprops={"facecolor": "#d3e6f3", "edgecolor": BLUE, "linewidth": 0.9},
        medianprops={"color": BLUE, "linewidth": 1.5},
        whiskerprops={"color": BLUE, "linewidth": 0.9},
        capprops={"color": BLUE, "linewidth": 0.9},
        flierprops={
            "marker": "+",
            "markersize": 4,
            "markeredgewidth": 0.6,
            "markeredgecolor": INK,
            "alpha": 0.6,
        },
    )
    if any(b.outliers.size for b in boxes):
        drawn["fliers"][0].set_label("Outlier")
    means = [b.mean for b in boxes]
    axes.plot(positions, means, "o-", color=ORANGE, linewidth=2, markersize=3.5, label="Mean")
    for position, cell in enumerate(cells):
        if cell.too_far:
            label = "Compressed below the rank"
            span = (position - 0.5, position + 0.5)
            axes.axvspan(*span, color="#ededed", linewidth=0, zorder=0, label=label)
    score_axis(axes)
    axes.set(xlabel="Share of each compressed mode kept", xlim=(-0.5, len(cells) - 0.5))
