"""The one axis on which the samples' own axes agree, or how they differ."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files import layouts, retention
from gpucorcon.files.block import Labels
from gpucorcon.files.common import listing, reading
from gpucorcon.files.layouts import LIGHT, Matrix
from gpucorcon.files.text import check_decoded


def common_axis(side: str, matrices: list[Matrix], places: list[str]) -> np.ndarray | None:
    """Sort each matrix along one side. Times that differ are interpolated, and all else refused."""
    mode = ("rows", "columns").index(side)
    axes = []
    for matrix, place in zip(matrices, places, strict=True):
        labels = getattr(matrix, side)
        if labels is None:
            axes.append(np.full(matrix.values.shape[mode], np.nan))
        elif labels.values.dtype.kind == "f" and (labels.values[1:] > labels.values[:-1]).all():
            axes.append(labels.values)
        else:
            with reading(place):
                order = _order(labels)
            matrix.values = matrix.values.take(order, mode)
            axes.append(labels.values[order])
    groups = grouped(axes)
    given = [getattr(matrix, side) for matrix in matrices]
    if len(groups) > 1 and all(_is_time(labels, side) for labels in given):
        grid = retention.shared(axes, places)
        for matrix, axis in zip(matrices, axes, strict=True):
            turned = matrix.values.swapaxes(0, mode)
            matrix.values = retention.resample(turned, axis, grid).swapaxes(0, mode)
        return grid
    if len(groups) > 1:
        usual = given[max(groups, key=len)[0]]
        kinds = [
            f"{_describe(axes[group[0]])} in {listing([places[n] for n in group], 3)}"
            for group in groups[:6]
        ]
        kinds += filter(None, (_slip(given[n], usual, places[n]) for n, *_ in groups[:6]))
        raise InputError(
            f"the samples differ in the axis of their {side}: {'; '.join(kinds)}; correct them, "
            "export them on one grid, or pick those that agree with a pattern"
        )
    return None if getattr(matrices[0], side) is None else axes[0]


def is_light(values: np.ndarray | None) -> bool:
    """Whether these could be a spectrometer's wavelengths in nanometres."""
    if values is None or values.dtype.kind != "f":
        return False
    return LIGHT[0] <= values[0] <= values[-1] <= LIGHT[1]


def _is_time(labels: Labels | None, side: str) -> bool:
    """Whether the file calls an axis time, or it has many rows and starts below any wavelength."""
    if labels is None or labels.values.dtype.kind != "f":
        return False
    many = side == "rows" and len(labels.values) >= 50 and labels.values.min() < LIGHT[0]
    return bool(layouts.TIME.search(labels.words)) or (many and "nm" not in labels.words)


def _order(labels: Labels) -> np.ndarray:
    """The permutation that sorts numbers. Names keep their order."""
    values = labels.values
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    faulty = (ordered != ordered) | np.r_[False, ordered[1:] == ordered[:-1]]
    if faulty.any():
        at = order[faulty.argmax()]
        text = f"{values[at]:g}" if values.dtype.kind == "f" else str(values[at])
        raise InputError(
            f"line {labels.lines[at]} has the axis value {text!r}, which is missing or repeated; "
            "give each row and column its own"
        )
    if values.dtype.kind == "f":
        return order
    for name, line in zip(values, labels.lines, strict=True):
        check_decoded(name, f"line {line}")
    return np.arange(len(values))


def grouped(axes: Sequence[np.ndarray]) -> list[list[int]]:
    """Group axes that differ by no more than the rounding of six printed digits, up to a few."""
    groups: list[list[int]] = []
    seen: dict[bytes, list[int]] = {}
    for at, axis in enumerate(axes):
        key = axis.tobytes()
        if key not in seen:
            seen[key] = next((group for group in groups[:6] if _alike(axes[group[0]], axis)), [])
            if not seen[key]:
                groups.append(seen[key])
        seen[key].append(at)
    return groups


def _alike(a: np.ndarray, b: np.ndarray) -> bool:
    numbers = a.dtype.kind == b.dtype.kind == "f" and a.shape == b.shape
    return numbers and np.allclose(a, b, rtol=1e-5, atol=0, equal_nan=True)


def _slip(labels: Labels | None, usual: Labels | None, place: str) -> str:
    """Name the first label that sets a sample apart from the others, if they are as many."""
    if labels is None or usual is None or labels.values.shape != usual.values.shape:
        return ""
    for own, other, line in zip(labels.values, usual.values, labels.lines, strict=True):
        if own != other and not _alike(np.array([own]), np.array([other])):
            own, other = (f"{v:.10g}" if isinstance(v, float) else f"'{v}'" for v in (own, other))
            return f"line {line} of {place} has {own} in place of {other}"
    return ""


def _describe(axis: np.ndarray) -> str:
    if axis.dtype.kind == "U":
        return f"{len(axis)} named {listing(axis.tolist(), 4)}"
    if np.isnan(axis).all():
        return f"{len(axis)} with no labels"
    return f"{len(axis)} from {axis[0]:g} to {axis[-1]:g}"
