"""New events under a model's names. A log lacks whoever was quiet, and may hold newcomers."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..axes import Axis, places
from ..labels import LabeledTensor, Select
from ..reporting.text import printable


def on_names(x: LabeledTensor, axes: Mapping[int, Axis]) -> LabeledTensor:
    """A sparse tensor with these modes on these axes, where a name that it lacks has no events.

    Times and scales stay as they are, and so does a mode that was cut: what those lack is unknown.
    So does a mode in which most events are under other names, for it holds something else.
    """
    from scipy.sparse import coo_array

    cut = {step.mode for step in x.preparation if isinstance(step, Select)}
    for mode, axis in axes.items():
        own = x.axes[mode]
        named = all(a.values is not None and a.values.dtype.kind in "iuOSTU" for a in (own, axis))
        if mode in cut or not (named and hasattr(x.data, "nnz")):
            continue
        events, rows = x.data.asformat("coo"), places(own, axis)
        coords, shape = list(events.coords), list(x.shape)
        coords[mode], shape[mode] = rows[coords[mode]], len(np.asarray(axis.values))
        known = coords[mode] >= 0
        lost = events.data[~known].sum()
        if 2 * lost > events.data.sum():
            continue
        if lost:
            warnings.warn(
                f"{lost:,.0f} of the events are left out, as the model has never seen their"
                f" {printable(own.name)}, such as {printable(own.labels(0)[rows.argmin()])}",
                stacklevel=2,
            )
        data = coo_array((events.data[known], tuple(c[known] for c in coords)), shape=shape)
        widened = (*x.axes[:mode], replace(own, values=axis.values), *x.axes[mode + 1 :])
        x = replace(x, data=data, axes=widened)
    return x
