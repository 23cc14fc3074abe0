"""Pictures of Tucker models: approximations beside the data, and eigenmodes."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ..backend.arrays import to_host
from ..labels import LabeledTensor, shape_text
from ..reporting.figures import STYLE, canvas, plain
from ..reporting.output import SOFTWARE
from ..reporting.text import number
from .model import TuckerModel

_COLUMNS = 4
_MOST_SIDE = 800  # rows or columns that a panel shows; a larger slice is thinned


def approximation(x: LabeledTensor, model: TuckerModel) -> bytes:
    """The model of a picture as a PNG file, of the picture's depth if Pillow can write that."""
    values, dtype = to_host(model.reconstruct()), x.data.dtype
    if dtype.kind != "u" or dtype.itemsize > (2 if values.shape[2:] in ((), (1,)) else 1):
        return _stretched(values)
    return _png(np.clip(np.rint(values), 0, np.iinfo(dtype).max).astype(f"u{dtype.itemsize}"))


def eigenimages(model: TuckerModel) -> list[bytes]:
    """The eigenmodes of a picture's channels, as grey PNG files."""
    planes = np.moveaxis(to_host(model.eigenmodes(2)), 2, 0)
    return [_stretched(_upright(plane)) for plane in planes]


def _upright(plane: np.ndarray) -> np.ndarray:
    """An eigenmode's sign is arbitrary; this one keeps the first from looking like a negative."""
    return -plane if np.nansum(plane) < 0 else plane


def _stretched(values: np.ndarray) -> bytes:
    above = np.nan_to_num(values - np.nanmin(values))
    return _png(np.rint(255 * above / (above.max() or 1)).astype(np.uint8))


def _png(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    marks = PngInfo()
    marks.add_text("Software", SOFTWARE)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    image.save(buffer, "PNG", pnginfo=marks)
    return buffer.getvalue()


@rc_context(STYLE)
def overview(x: LabeledTensor, models: Sequence[TuckerModel], picture: bool) -> Figure:
    """The data beside each model, above the first model's leading eigenmodes.

    A tensor that is no picture is shown by the middle slice across its two longest modes, so that
    no model is ever expanded to the tensor's size.
    """
    view = _View(x, picture)
    data = view.planes(x[view.cut])
    approximations = {view.title: data}
    for model in models:
        title = f"{shape_text(model.core.shape, '×')}: {number(model.compression)}% saved\n"
        title += f"{100 * model.relative_error:.3g}% error"
        approximations[title] = view.planes(view.part(model).reconstruct())
    eigenmodes = view.eigenmodes(models[0])

    columns = min(_COLUMNS, max(len(approximations), len(eigenmodes)))
    upper = math.ceil(len(approximations) / columns)
    rows = upper + bool(eigenmodes)
    aspect = min(max(x.shape[0] / x.shape[1], 0.3), 2) if picture else 0.85
    figure = canvas(2.6 * columns, rows * (2.6 * aspect + 0.55) + 0.1)
    figure.set_layout_engine("compressed" if picture else "constrained")
    finite = data[np.isfinite(data)]
    limits = (finite.min(), finite.max()) if finite.size else None
    for n, (title, values) in enumerate(approximations.items(), start=1):
        view.show(figure.add_subplot(rows, columns, n, title=title), values, limits)
    for n, (title, values) in enumerate(eigenmodes.items(), start=upper * columns + 1):
        view.show(figure.add_subplot(rows, columns, n, title=title), values, None)
    return figure


class _View:
    """The part of a tensor, and of its models, that fits in a panel."""

    def __init__(self, x: LabeledTensor, picture: bool) -> None:
        self.x, self.picture = x, picture
        longest = sorted(range(x.ndim), key=lambda n: -x.shape[n])
        self.shown = [0, 1] if picture else sorted(longest[:2])
        self.others = [n for n in range(x.ndim) if n not in self.shown]
        cut = [slice(None, None, math.ceil(size / _MOST_SIDE)) for size in x.shape]
        self.title = f"Data, {shape_text(x.shape, '×')}"
        for n in [] if picture else self.others:
            cut[n] = slice(x.shape[n] // 2, x.shape[n] // 2 + 1)
            self.title += f"\n{plain(x.axes[n].name, 18)} at index {cut[n].start}"
        self.cut = tuple(cut)

    def part(self, model: TuckerModel) -> TuckerModel:
        return replace(model, factors=[f[s] for f, s in zip(model.factors, self.cut, strict=True)])

    def planes(self, values: Any) -> np.ndarray:
        """Rows x columns x everything else."""
        front = np.moveaxis(to_host(values), self.shown, (0, 1)).astype(float)
        return front.reshape(*front.shape[:2], -1)

    def eigenmodes(self, model: TuckerModel) -> dict[str, np.ndarray]:
        if not self.others:
            return {}
        mode = self.others[-1]
        planes = self.planes(self.part(model).eigenmodes(mode))
        name, ranks = plain(self.x.axes[mode].name, 16), shape_text(model.core.shape, "×")
        return {
            f"Eigenmode {n + 1} of {name}\nat {ranks}": _upright(planes[..., n : n + 1])
            for n in range(min(planes.shape[2], _COLUMNS))
        }

    def show(self, axes: Axes, planes: np.ndarray, limits: tuple[float, float] | None) -> None:
        height, width = (self.x.shape[n] for n in self.shown)
        axes.imshow(
            np.clip(planes / 255, 0, 1) if planes.shape[2] > 1 else planes[..., 0],
            cmap="gray" if self.picture else "viridis",
            aspect="equal" if self.picture else "auto",
            extent=(-0.5, width - 0.5, height - 0.5, -0.5),
            clim=limits,
        )
        down, across = (f"{plain(self.x.axes[n].name, 24)}, index" for n in self.shown)
        axes.set(xlabel=across, ylabel=down)
        axes.locator_params(integer=True, nbins=5)
        axes.grid(False)
        if self.picture:
            axes.set_axis_off()
