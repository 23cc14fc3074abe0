"""A caller's entry weights, checked and laid along the tensor's modes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import options
from ..axes import places
from ..backend.arrays import on_gpu, to_host
from ..errors import InputError
from ..labels import Axis, default_axes, shape_text, unmasked
from .unwrap import with_labels


def checked_weights(weights: Any, axes: Sequence[Axis], shape: Sequence[int]) -> np.ndarray:
    """Weights that broadcast to ``shape``, with 0 for NaN and at most 1 elsewhere.

    Modes are matched by name if the weights have the tensor's names, and else as NumPy does.
    """
    data, own = with_labels(weights)
    values = to_host(data) if on_gpu(data) else unmasked(data)
    if values.dtype.kind not in "biuf" or (values < 0).any() or np.isinf(values).any():
        raise InputError(
            "entry weights must be finite numbers of 0 or more: give the inverse of each entry's"
            " variance, and 0 for a gap"
        )
    modes = list(range(len(shape) - values.ndim, len(shape)))
    unnamed = () if hasattr(weights, "dims") else [a.name for a in default_axes(values.ndim)]
    named = {
        n: found
        for n, axis in enumerate(own or ())
        if axis.name not in unnamed and len(found := options.modes_named(axis.name, axes)) == 1
    }
    if any(found != [modes[n]] for n, found in named.items()):
        modes = [found[0] for found in named.values()]
        if len(set(modes)) < values.ndim:
            theirs, ours = (", ".join(a.name for a in each) for each in (own or (), axes))
            raise InputError(
                f"the entry weights have the modes {theirs}, and the tensor {ours}: name them alike"
            )
    for n, (axis, mode) in enumerate(zip(own or (), modes, strict=False)):
        if mode >= 0 and axis.values is not None and axes[mode].values is not None:
            values = values.take(_positions(axes[mode], axis), axis=n)
    if len(modes) > len(shape) or any(
        length not in (1, shape[mode]) for length, mode in zip(values.shape, modes, strict=True)
    ):
        raise InputError(
            f"entry weights of shape {shape_text(values.shape)} do not fit a {shape_text(shape)}"
            " tensor: give each mode the tensor's length, or 1"
        )
    values = np.nan_to_num(values.astype(np.float64)).transpose(np.argsort(modes).tolist())
    if not values.any():
        raise InputError("every entry weight is 0, so nothing is left to fit: check the weights")
    return np.expand_dims(values / values.max(), [n for n in range(len(shape)) if n not in modes])


def condensed(weights: np.ndarray) -> np.ndarray:
    """The same weights, with a length of 1 in each mode along which they do not vary."""
    for mode in range(weights.ndim):
        first = weights.take([0], axis=mode)
        weights = first if (weights == first).all() else weights
    return weights


def _positions(ours: Axis, theirs: Axis) -> np.ndarray:
    found = places(ours, theirs)
    if (found < 0).any():
        label = ours.labels(0)[found.argmin()]
        raise InputError(f"the entry weights lack {ours.name} {label}: give it one weight")
    return found
