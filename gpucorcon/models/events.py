"""New events under a model's names. A log lacks whoever was quiet, and may hold newcomers."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..axes import Axis, places
from ..labels import LabeledTensor, Select, Step
from ..reporting.text import printable


def on_names(x: LabeledTensor, axes: Mapping[int, Axis], steps: Sequence[Step]) -> LabeledTensor:
    """A sparse tensor with these modes on these axes, where a name that it lacks has no events.

    Names that the model's ``steps`` cut away are cut here too. Times and scales stay as they are,
    and so does a mode that was cut of one of the model's names: what those lack is unknown. So does
    a mode in which most events are under other names, for it holds something else.
    """
    from scipy.sparse import coo_array

    for mode, axis in axes.items():
        own = x.axes[mode]
        named = all(a.values is not None and a.values.dtype.kind in "iuOSTU" for a in (own, axis))
        if not (named and hasattr(x.data, "nnz")):
            continue
        if (_once_held(axis, own.name, x.preparation) & (places(axis, own) < 0)).any():
            continue
        events, rows = x.data.asformat("coo"), places(own, axis)
        coords, shape = list(events.coords), list(x.shape)
        strangers = (rows < 0) & ~_once_held(own, axis.name, steps)
        lost = events.data[strangers[coords[mode]]].sum()
        if 2 * lost > events.data.sum():
            continue
        if lost:
            warnings.warn(
                f"{lost:,.0f} of the events are left out, as the model has never seen their"
                f" {printable(own.name)}, such as {printable(own.labels(0)[strangers.argmax()])}",
                stacklevel=2,
            )
        coords[mode], shape[mode] = rows[coords[mode]], len(np.asarray(axis.values))
        known = coords[mode] >= 0
        data = coo_array((events.data[known], tuple(c[known] for c in coords)), shape=shape)
        widened = (*x.axes[:mode], replace(own, values=axis.values), *x.axes[mode + 1 :])
        x = replace(x, data=data, axes=widened)
    return x


def _once_held(labels: Axis, name: str, steps: Sequence[Step]) -> np.ndarray:
    """Which of the labels the mode of this name had before one of the steps cut it."""
    held = np.zeros(len(np.asarray(labels.values)), dtype=bool)
    for step in steps:
        if isinstance(step, Select) and step.axis and step.axis.name == name:
            before = step.axis.values
            before = np.arange(step.length) if before is None else before
            held |= places(labels, replace(step.axis, values=before)) >= 0
    return held
