"""The loadings of split halves, overlaid."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ..labels import Axis
from ..models.plot.loadings import curve
from ..reporting import names
from ..reporting.figures import BLUE, GREY, INK, MANY_POINTS, ORANGE, STYLE, canvas, plain

_MOST_SPLITS = 12
_FEW = 100  # indices, which a line helps to compare even if they have no order


@rc_context(STYLE)
def draw(
    factors: Sequence[np.ndarray],
    congruence: np.ndarray,
    scales: Sequence[Axis],
    modes: Sequence[int],
    title: str,
) -> Figure:
    rank = congruence.shape[2]
    lengths = [factor.shape[2] for factor in factors]
    rooms = [max(3.2, names.inches(scales[n], lengths[n])) for n in modes]
    figure = canvas(sum(rooms) + 0.6 * len(rooms) + 0.4, 1.15 * rank + 1.3)
    grid = figure.subplots(rank, len(modes), width_ratios=rooms, squeeze=False, sharex="col")
    points = sum(factors[n][:_MOST_SPLITS].size for n in modes if lengths[n] > _FEW)
    for column, mode, room in zip(grid.T, modes, rooms, strict=True):
        axis = scales[mode]
        joined = lengths[mode] <= _FEW or names.is_continuous(axis, factors[mode][0, 0])
        for component, axes in enumerate(column):
            axes.axhline(0, color=GREY, linewidth=0.5)
            for pair in factors[mode][:_MOST_SPLITS, ..., component]:
                for loading, colour in zip(pair, (BLUE, ORANGE), strict=True):
                    style = {"color": colour, "alpha": 0.55, "linewidth": 0.9, "markersize": 2.5}
                    style["rasterized"] = not joined and points > MANY_POINTS
                    curve(axes, axis, loading, joined, marker="o", **style)
            values = congruence[:, mode, component]
            caption = f"congruence: median {np.median(values):.3f}, lowest {values.min():.3f}"
            axes.set_title(caption, loc="right", fontsize=8, color=INK, pad=2)
            axes.grid(False)
            axes.margins(x=0.015)
            axes.locator_params(axis="y", nbins=3)
        names.ticks(column[-1], axis, lengths[mode], room)
        column[-1].set_xlabel(plain(axis.title))
    for component, axes in enumerate(grid[:, 0], start=1):
        axes.set_ylabel(f"Component {component}")
    figure.suptitle(title, fontsize=10)
    figure.legend(
        grid[0, 0].lines[1:3], ["One half", "The other"], loc="outside lower center", ncols=2
    )
    return figure
