"""Each component's strongest labels, which say who or what it is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..cp.given import host_factors
from ..reporting.text import printable
from . import drift
from .record import ModelRecord

if TYPE_CHECKING:
    from pandas import DataFrame

SHOWN = 5
_FAINT = 0.05  # of a component's strongest loading: a summary names nothing weaker


def _places(loading: np.ndarray, count: int) -> np.ndarray:
    """The indices of the largest loadings, whatever their sign."""
    places = np.argsort(-abs(loading), kind="stable")[:count]
    return places[np.isfinite(loading[places])]


def frame(model: ModelRecord, count: int) -> DataFrame:
    from pandas import DataFrame

    modes = list(zip(model.axes, host_factors(model), strict=True))
    rows = [
        (n + 1, axis.name, at if axis.values is None else axis.values[at], factor[at, n])
        for n in range(model.rank)
        for axis, factor in modes
        for at in _places(factor[:, n], count).tolist()
    ]
    table = DataFrame(rows, columns=["component", "mode", "label", "loading"], dtype=object)
    return table.astype({"component": int, "mode": str, "loading": float})


def names(model: ModelRecord | None) -> list[dict[str, str]]:
    """For each component, its strongest labels in every mode of names. Empty if there is none."""
    if model is None:
        return []
    modes = [
        (printable(axis.name), axis.values, factor)
        for axis, factor in zip(model.axes, host_factors(model), strict=True)
        if axis.values is not None and axis.values.dtype.kind in "OSTU"
    ]
    kinds = [{"kind": name} for name in drift.names(model)] if model.varying else [{}] * model.rank
    return [
        kind | {name: ", ".join(_named(labels, factor[:, n])) for name, labels, factor in modes}
        for n, kind in enumerate(kinds)
        if kind or modes
    ]


def _named(labels: np.ndarray, loading: np.ndarray) -> Iterator[str]:
    places = _places(loading, SHOWN)
    for at in places:
        if abs(loading[at]) > _FAINT * abs(loading[places[0]]):
            yield printable(str(labels[at])) + " (negative)" * bool(loading[at] < 0)


def lines(model: ModelRecord | None) -> list[str]:
    """:func:`names` as a paragraph of text, after an empty line."""
    if model is None or not (components := names(model)):
        return []
    width, digits = max(map(len, components[0])), len(str(model.rank))
    rows = [
        f"{'' if place else n:>{digits}}  {name:<{width}}  {labels}".rstrip()
        for n, modes in enumerate(components, start=1)
        for place, (name, labels) in enumerate(modes.items())
    ]
    return ["", "Strongest labels of each component:", *rows]
