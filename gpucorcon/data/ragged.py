"""A list of matrices of unequal length, as one tensor with gaps after the end of each."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .. import options
from ..axes import Axis
from ..errors import InputError
from .tensors import Input


def runs_of(x: Any, varying: options.Mode) -> Input:
    """Runs, as a tensor or a list of matrices, whose profiles in the mode ``varying`` differ."""
    listed = isinstance(x, list | tuple) and len(x) and all(hasattr(m, "shape") for m in x)
    parts = [_matrix(matrix) for matrix in x] if listed else []
    given = Input.of(np.zeros((1, *(1,) * len(parts[0].shape))) if parts else x)
    if len(given.shape) != 3 or any(len(part.shape) != 2 for part in parts):
        raise InputError(
            "a model with a varying mode needs three modes, such as run, time and mass, or a list"
            " of matrices: merge or slice off the other modes"
        )
    axes = given.axes
    if parts and parts[0].axes[0].name != axes[0].name:  # the matrices name their modes
        axes = (Axis("run"), *parts[0].axes)
    elif parts:
        named = zip(axes[1:], parts[0].axes, strict=True)
        axes = (axes[0], *(replace(own, name=axis.name) for axis, own in named))
    mode = options.mode(varying, axes, "varying")
    if not mode:
        raise InputError(
            f"varying is {axes[0].name}, the first mode, which must hold the runs: name the mode"
            " that drifts, or transpose the tensor"
        )
    given = _padded(parts, list(axes), mode) if parts else replace(given, varying=mode)
    for times in given.times or [given.axes[mode].numbers]:
        if times is not None and not ((np.diff(times) >= 0).all() or (np.diff(times) <= 0).all()):
            raise InputError(
                f"{axes[mode].name} cannot be the varying mode, since its labels are out of order:"
                " sort the data by them"
            )
    return given


def _matrix(x: Any) -> Input:
    """A data frame keeps its labels, unless they only count its rows or columns."""
    given = Input.of(x, least_modes=2)
    if not hasattr(x, "columns"):
        return given
    axes = [
        replace(axis, values=None if list(labels) == list(range(len(labels))) else _labels(labels))
        for axis, labels in zip(given.axes, (x.index, x.columns), strict=True)
    ]
    return replace(given, axes=tuple(axes))


def _labels(labels: Any) -> Any:
    """Numbers where they all are, for the headings of a frame that was read from text are not."""
    with suppress(TypeError, ValueError):
        return np.array([float(label) for label in labels])
    return labels


def _padded(parts: list[Input], axes: list[Axis], mode: int) -> Input:
    """The varying mode keeps its labels only if every matrix starts with the longest one's."""
    scans, channels = mode - 1, 2 - mode
    longest = max(parts, key=lambda part: part.shape[scans])
    values, shared = np.full((len(parts), *longest.shape), np.nan), longest.axes[scans].values
    for n, part in enumerate(parts):
        if part.shape[channels] != longest.shape[channels] or not _same(
            part.axes[channels].values, longest.axes[channels].values
        ):
            raise InputError(
                f"matrix {n} has other {('rows', 'columns')[channels]} than the longest: only the"
                " varying mode may differ, so cut and order them alike, or check varying"
            )
        values[n, : part.shape[0], : part.shape[1]] = part.array(np)
        if shared is not None and not _same(part.axes[scans].values, shared[: part.shape[scans]]):
            shared = None
    times = tuple(own for part in parts if (own := part.axes[scans].numbers) is not None)
    unit = axes[mode].unit if shared is not None or len(times) == len(parts) else ""
    axes[mode] = replace(axes[mode], values=shared, unit=unit)
    return Input(
        values,
        tuple(axes),
        varying=mode,
        lengths=tuple(part.shape[scans] for part in parts),
        times=times if shared is None and len(times) == len(parts) else (),
    )


def _same(first: Any, second: Any) -> bool:
    """Whether two modes' labels are, or neither has any."""
    return bool(np.array_equal(first, second))
