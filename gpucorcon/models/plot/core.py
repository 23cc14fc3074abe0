"""The elements of a model's least-squares core."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ...reporting import figures
from ...reporting.figures import BLUE, GREY, MANY_POINTS, ORANGE, STYLE, canvas
from ...reporting.text import number


@rc_context(STYLE)
def draw(core: np.ndarray, score: float, shape: Sequence[int]) -> Figure:
    """Bro and Kiers's core consistency plot: the superdiagonal first, then the rest by size."""
    rank = len(core)
    on = np.zeros(core.shape, dtype=bool)
    on[(np.arange(min(core.shape)),) * core.ndim] = True
    diagonal, rest = core[on], core[~on]
    rest = rest[np.argsort(-np.abs(rest))]
    edge, end = diagonal.size + 0.5, core.size + 0.5

    figure = canvas(8, 3.2)
    axes = figure.subplots()
    # In a mode shorter than the rank the target is projected, and no longer ones and zeros.
    if min(shape) >= rank:
        axes.plot([0.5, edge, edge, end], [1, 1, 0, 0], color=GREY, linewidth=1, label="Target")
    axes.plot(1 + np.arange(diagonal.size), diagonal, "o", color=BLUE, label="Superdiagonal")
    if rest.size:
        many = rest.size > MANY_POINTS
        positions = 1 + np.arange(diagonal.size, core.size)
        axes.plot(positions, rest, "x", color=ORANGE, ms=4, label="Others", rasterized=many)
    axes.set(xlabel="Core element, in order of size off the superdiagonal", ylabel="Value")
    axes.set_title(f"Core at rank {rank}: CORCONDIA {number(score)}")
    figures.whole_ticks(axes)
    figure.legend(loc="outside right center")
    return figure
