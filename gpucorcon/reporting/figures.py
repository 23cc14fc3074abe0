"""What the figures share: a canvas that needs no screen, a style, and safe text."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from . import output
from .text import number, printable

BLUE, ORANGE, GREEN, GREY, INK = "#0072b2", "#d55e00", "#009e73", "#8a8a8a", "#222222"
COLOURS = (BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00", "#56b4e9", INK)  # Okabe and Ito's
MANY_POINTS = 3000
"""Above this many, points are drawn as pixels even in a vector file."""

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e8e8e8",
    "figure.constrained_layout.hspace": 0.06,
    "figure.constrained_layout.wspace": 0.04,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.markersize": 5,
    "text.parse_math": False,
    "text.usetex": False,
}
"""Every drawing function runs under this, so that a label's dollar signs stay dollar signs."""


class Chart(Figure):
    """A figure that pyplot does not track, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        return render(self, "png", dpi=100)


def canvas(width: float, height: float) -> Chart:
    return Chart(figsize=(width, height), layout="constrained")


def render(figure: Figure, suffix: str, dpi: int = 200) -> bytes:
    """The bytes of a figure's file."""
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # journals refuse the default, Type 3
        marks = {"Software": output.SOFTWARE} if suffix == "png" else None
        figure.savefig(buffer, format=suffix, dpi=dpi, metadata=marks)
    return buffer.getvalue()


def plain(label: str, most: int = 40) -> str:
    """A user's label on one line, shortened in the middle to ``most`` characters."""
    label = printable(label)
    return label if len(label) <= most else f"{label[: most // 2]}…{label[1 - most // 2 :]}"


def whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(nbins=8, integer=True, min_n_ticks=1))


def rank_axis(axes: Axes, ranks: np.ndarray, marked: int, label: str) -> None:
    """Ranks along the bottom, with a line at one of them."""
    axes.set(xlabel="Number of components", xlim=(ranks[0] - 0.5, ranks[-1] + 0.5))
    whole_ticks(axes)
    if marked:
        axes.axvline(marked, color=GREY, linewidth=0.9, linestyle=":", label=label, zorder=1)


def score_axis(axes: Axes) -> None:
    axes.set(ylabel="CORCONDIA", ylim=(-4, 104), yticks=range(0, 101, 20))


def score_curve(axes: Axes, ranks: np.ndarray, scores: np.ndarray) -> None:
    """Scores by rank. A negative one is drawn at 0, with its value beside it."""
    score_axis(axes)
    axes.plot(ranks, np.maximum(scores, 0), "o-", color=INK, linewidth=1.3, markersize=4, zorder=3)
    for rank, score in zip(ranks, scores, strict=True):
        if score <= -0.5:
            axes.annotate(
                number(score, 0).replace("-", "−"),
                (rank, 0),
                xytext=(2, 5),
                textcoords="offset points",
                rotation=45,
                rotation_mode="anchor",
                fontsize=7,
                color="#555555",
            )
