"""TIFF files, through tifffile, with their values as stored."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import check_fits, listing, option, require
from gpucorcon.files.image import channels
from gpucorcon.labels import Axis, LabeledTensor, shape_text

SUFFIXES = (".tif", ".tiff")

# Our names for tifffile's axes. The others are named as tifffile does.
_NAMES = {"Y": "row", "X": "column", "S": "channel", "C": "channel", "Z": "slice", "T": "frame"}
_NAMES |= {"I": "page", "Q": "page"}
# For each value of the orientation tag: whether to transpose, and then which modes to reverse.
_UPRIGHT = {2: (False, [1]), 3: (False, [0, 1]), 4: (False, [0])}
_UPRIGHT |= {5: (True, []), 6: (True, [1]), 7: (True, [0, 1]), 8: (True, [0])}


def read(path: Path, variable: str | None = None) -> LabeledTensor:
    """Read row x column, then any channels, slices, frames or pages."""
    tifffile = require("tifffile")
    with _refusing_damage(tifffile.logger()), tifffile.TiffFile(path) as file:
        series = _pick(file.series, variable)
        page, codes = series[0].keyframe, series[0].axes
        check_fits((len(series), *series[0].shape)[len(series) == 1 :], series[0].dtype.itemsize)
        if page.compression not in (1, 8, 32773, 32946):  # none, Deflate and PackBits need no more
            require("imagecodecs")
        if any(part is None for one in series if one.dataoffset is None for part in one.pages):
            raise InputError("some of its pages are missing; is it truncated, or one of a set?")
        data = series[0].asarray()
        if len(series) > 1:
            data, codes = np.stack([data, *(one.asarray() for one in series[1:])]), "I" + codes
        orientation = page.tags.valueof("Orientation")
        # YCbCr (6) becomes RGB (2) only in JPEG's decoder.
        colour = page.photometric == 2 or (page.photometric == 6 and page.compression in (6, 7))
        alpha = page.extrasamples[-1:] in [(1,), (2,)]

    # Modes that are not in this list follow, with those that change fastest in the file first.
    order = sorted(range(data.ndim), key=lambda n: (("YXSCZT" + codes[n]).index(codes[n]), -n))
    order = [n for n in order if data.shape[n] > 1 or codes[n] in "YX"]
    data = np.moveaxis(data, order, range(len(order))).reshape([data.shape[n] for n in order])
    codes = "".join(codes[n] for n in order)
    transpose, reverse = _UPRIGHT.get(orientation, (False, []))
    data = np.flip(data.swapaxes(0, 1) if transpose else data, tuple(reverse))
    data = data.astype(np.uint8) if data.dtype == bool else data

    names = [_NAMES.get(code) or tifffile.TIFF.AXES_NAMES.get(code, code) for code in codes]
    counts = [names[:n].count(name) for n, name in enumerate(names)]
    axes = [Axis(f"{name} {k + 1}" if k else name) for name, k in zip(names, counts, strict=True)]
    if data.ndim == 2 or ("S" in codes and data.shape[2] == (3 if colour else 1) + alpha):
        data, channel = channels(np.atleast_3d(data))
        axes[2:3] = [channel]
    return LabeledTensor(np.ascontiguousarray(data), tuple(axes))


def _pick(series: list[Any], variable: str | None) -> list[Any]:
    """The image that `variable` numbers, or else all but thumbnails, which must be alike."""
    held = listing([f"{n} ({shape_text(one.shape)})" for n, one in enumerate(series)])
    if variable is not None:
        if variable not in map(str, range(len(series))):
            raise InputError(f"has no image {variable!r}; it holds {held}")
        return [series[int(variable)]]
    full = [one for one in series if not one.keyframe.is_reduced] or series
    if len({(one.shape, one.axes, one.dtype) for one in full}) > 1:
        raise InputError(
            f"its images differ in size or in type; choose one of {held} with {option('variable')}"
        )
    return full


@contextmanager
def _refusing_damage(logger: logging.Logger) -> Iterator[None]:
    """Raise the damage that tifffile only logs, before it returns the pages that it did find."""

    def check(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if any(word in message for word in ("page offset", "corrupted", "missing", "failed to re")):
            found.append(message)
        return False

    found: list[str] = []
    logger.addFilter(check)
    try:
        yield
    finally:
        logger.removeFilter(check)
    if found:
        raise ValueError(found[0])
