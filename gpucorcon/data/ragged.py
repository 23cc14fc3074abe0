"""A list of matrices of unequal length, as one tensor with gaps after the end of each."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .. import options
from ..axes import Axis
from ..errors import InputError
from ..labels import LabeledTensor
from .tensors import Input


def runs_of(x: Any, varying: options.Mode) -> Input:
    """Runs, as a tensor or a list of matrices, whose profiles in the mode ``varying`` differ."""
    listed = isinstance(x, list | tuple) and len(x) and all(hasattr(m, "shape") for m in x)
    parts = [Input.of(matrix, least_modes=2) for matrix in x] if listed else []
    given = Input.of(np.zeros((1, *(1,) * len(parts[0].shape))) if parts else x)
    if len(given.shape) != 3 or any(len(part.shape) != 2 for part in parts):
        raise InputError(
            "a model with a varying mode needs three modes, such as run, time and mass, or a list"
            " of matrices: merge or slice off the other modes"
        )
    axes = given.axes
    if parts and parts[0].axes[0].name != axes[0].name:  # the matrices name their modes
        axes = (Axis("run"), *parts[0].axes)
    mode = options.mode(varying, axes, "varying")
    if not mode:
        raise InputError(
            f"varying is {axes[0].name}, the first mode, which must hold the runs: name the mode"
            " that drifts, or transpose the tensor"
        )
    if not parts:
        return replace(given, varying=mode)
    lengths = tuple(part.shape[mode - 1] for part in parts)
    return replace(Input.of(_padded(parts, list(axes), mode)), varying=mode, lengths=lengths)


def _padded(parts: list[Input], axes: list[Axis], mode: int) -> LabeledTensor:
    """The varying mode keeps its labels only if every matrix starts with the longest one's."""
    scans, channels = mode - 1, 2 - mode
    longest = max(parts, key=lambda part: part.shape[scans])
    values, times = np.full((len(parts), *longest.shape), np.nan), longest.axes[scans].values
    for n, part in enumerate(parts):
        own, shared = part.axes[channels].values, longest.axes[channels].values
        if part.shape[channels] != longest.shape[channels] or not _same(own, shared):
            raise InputError(
                f"matrix {n} has other {('rows', 'columns')[channels]} than the longest: only the"
                " varying mode may differ, so cut them alike, or check varying"
            )
        values[n, : part.shape[0], : part.shape[1]] = part.array(np)
        if times is not None and not _same(part.axes[scans].values, times[: part.shape[scans]]):
            times = None
    axes[mode] = replace(axes[mode], values=times, unit="" if times is None else axes[mode].unit)
    return LabeledTensor(values, tuple(axes))


def _same(first: Any, second: Any) -> bool:
    """Whether two modes' labels are, or neither has any."""
    return bool(np.array_equal(first, second))
