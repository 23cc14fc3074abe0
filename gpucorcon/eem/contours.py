"""Every sample's contours, side by side."""

from __future__ import annotations

import math

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..errors import InputError
from ..labels import LabeledTensor
from ..preparation import scatter
from ..preparation.loaded import on_host
from ..reporting import names
from ..reporting.figures import STYLE, Chart, plain

_MOST_SAMPLES = 400
_PANEL, _ACROSS, _DOWN, _MARGIN = 1.35, 0.14, 0.3, 0.7  # inches: a panel, its gaps, the rim
_GAP = "#bdbdbd"


@rc_context(STYLE)
def draw(x: LabeledTensor, modes: tuple[int, int]) -> Figure:
    samples = 3 - sum(modes)
    count = x.shape[samples]
    if count > _MOST_SAMPLES:
        raise InputError(
            f"one figure holds {_MOST_SAMPLES} samples, and there are {count}: draw a part at a"
            f" time, such as x[{':, ' * samples}:{_MOST_SAMPLES}]"
            f" (--slice {':,' * samples}:{_MOST_SAMPLES})"
        )
    nm = [scatter.wavelengths(x.axes[n]) for n in modes]
    up, across = map(np.argsort, nm)
    emission, excitation = nm[0][up], nm[1][across]
    data = on_host(x).transpose(samples, *modes)[:, up][:, :, across]
    clear = scatter.is_clear(emission[:, None], excitation)

    columns = count if count <= 4 else math.ceil(math.sqrt(1.4 * count))
    rows = math.ceil(count / columns)
    panel = _PANEL * (1.6 if count <= 12 else 1)
    width = max(columns * (panel + _ACROSS) + _MARGIN, 4.2)
    height = rows * (panel + _DOWN) + _MARGIN + 0.3
    figure = Chart(figsize=(width, height))
    grid = figure.add_gridspec(  # laid out by hand: the layout engine takes minutes for hundreds
        rows,
        columns,
        left=_MARGIN / width,
        right=1 - _ACROSS / width,
        bottom=_MARGIN / height,
        top=1 - (_DOWN + 0.3) / height,
        wspace=_ACROSS / panel,
        hspace=_DOWN / panel,
    )
    for n, name in enumerate(names.of(x.axes[samples], count, round(11 * panel))):
        axes = figure.add_subplot(grid[divmod(n, columns)], facecolor=_GAP)
        values = np.ma.masked_invalid(data[n])
        lit = values[clear] if values[clear].count() else values
        peak = float(lit.max()) if lit.count() else 0.0
        top = peak if peak > 0 else 1.0
        if min(values.shape) > 1 and values.count():
            levels = np.linspace(0, top, 12)[1:-1]
            axes.contourf(excitation, emission, values, levels, extend="both", vmin=0, vmax=top)
        else:
            axes.pcolormesh(excitation, emission, values, shading="nearest", vmin=0, vmax=top)
        axes.set_title(name, fontsize=8, y=1, pad=3)
        axes.set_title(f"{peak:.3g}", fontsize=7, y=1, pad=3, loc="right", color="#555555")
        axes.grid(False)
        axes.spines[:].set_visible(False)
        for line, shown in ((axes.xaxis, n + columns >= count), (axes.yaxis, n % columns == 0)):
            line.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], prune="upper"))
            line.set_tick_params(labelsize=7.5, length=2)
            line.set_visible(shown)
    text = "Each sample is coloured up to its own peak, given at its right.\nGaps are grey."
    text = text if width < 6 else text.replace("\n", " ")
    figure.text(_MARGIN / width, 1 - 0.06 / height, text, va="top", fontsize=8, color="#555555")
    figure.supxlabel(plain(x.axes[modes[1]].title), y=0.2 / height, fontsize=9)
    figure.supylabel(plain(x.axes[modes[0]].title), x=0.1 / width, fontsize=9)
    return figure
