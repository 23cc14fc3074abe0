"""Whether data lies on a model's axes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..labels import Axis, LabeledTensor, Select, default_axes, shape_text
from ..preparation import repeat, scatter
from ..preparation.loaded import labeled, on_host
from .record import ModelRecord

_SAME = 1e-3  # of the spacing: wavelengths saved as float32 or with fewer digits still match


def mode_order(model: ModelRecord, axes: Sequence[Axis]) -> list[int]:
    """The model's mode for each of the data's: by name where names tell, and else in order."""
    names = [axis.name for axis in model.axes]
    unnamed = {axis.name for axis in default_axes(len(names))}
    known = {
        n: names.index(axis.name)
        for n, axis in enumerate(axes)
        if names.count(axis.name) == 1 and axis.name not in unnamed
    }
    if (ours := scatter.named_modes(model.axes)) and (theirs := scatter.named_modes(axes)):
        known |= dict(zip(theirs, ours, strict=True))
    if len(set(known.values())) < len(known):
        known = {}
    rest = (n for n in range(len(names)) if n not in known.values())
    return [known[n] if n in known else next(rest) for n in range(len(axes))]


def on_axes(model: ModelRecord, x: Any, free: int | None) -> tuple[LabeledTensor, list[int]]:
    """The data, masked as the model's was, and its :func:`mode_order`.

    Every mode but ``free`` must match the model's, and so must any centring and scaling.
    """
    tensor = labeled(x)
    if free is not None and tensor.ndim == len(model.shape) - 1:
        tensor = _one_slice(tensor, model.axes[free].name, free)
    if tensor.ndim != len(model.shape):
        raise InputError(
            f"the model is of a {shape_text(model.shape)} tensor, and the data is"
            f" {shape_text(tensor.shape)}: give it as many modes"
        )
    steps, samples = model.preparation, model.sample_mode if free is None else free
    if repeat.rescales(steps) and not repeat.rescaled_alike(steps, tensor.preparation, samples):
        raise InputError(
            "this is not centred and scaled as the model's data was: pass model.prepare(x), with"
            " x as it was measured"
        )
    order = mode_order(model, tensor.axes)
    for axis, size, mode in zip(tensor.axes, tensor.shape, order, strict=True):
        if mode != free:
            _require_same(model.axes[mode], model.shape[mode], axis, size)
    return _masked(model, tensor, order, free), order


def _masked(
    model: ModelRecord, x: LabeledTensor, order: list[int], free: int | None
) -> LabeledTensor:
    modes = scatter.named_modes(model.axes)
    lacking = [b for b in scatter.masks(model.preparation) if b not in scatter.masks(x.preparation)]
    if lacking and modes and free not in modes:
        axes = (model.axes[n] if n in modes else a for n, a in zip(order, x.axes, strict=True))
        x, places = replace(x, axes=tuple(axes)), (order.index(modes[0]), order.index(modes[1]))
        for bands in lacking:
            x = scatter.mask_scatter(x, modes=places, **bands)
    return x


def fitted_data(model: ModelRecord, x: Any) -> LabeledTensor:
    """The data that the model was fitted to, under the model's labels."""
    tensor, order = on_axes(model, x, None)
    return replace(_arranged(tensor, order), axes=model.axes)


def prepare(model: ModelRecord, x: Any, free: int) -> LabeledTensor:
    """New samples as loaded, taken through the model's steps and onto its axes."""
    tensor = labeled(x)
    if repeat.rescales(tensor.preparation):
        raise InputError("the data is centred or scaled already: pass it to prepare as it loads")
    steps = model.preparation
    if tensor.ndim == len(model.shape) - 1:
        tensor = _one_slice(tensor, model.axes[free].name, free)
    if tensor.ndim == len(model.shape):
        tensor = _arranged(tensor, mode_order(model, tensor.axes))
    cuts = [step for step in steps if isinstance(step, Select)]
    if not any(isinstance(cut.index, int) for cut in cuts):  # which would renumber the modes
        tensor = _by_label(model, tensor, {free, *(cut.mode for cut in cuts)})
    tensor = repeat.repeat(steps, tensor, free)
    if not repeat.rescales(steps):
        tensor = _by_label(model, tensor, {free})
    return on_axes(model, tensor, free)[0]


def _by_label(model: ModelRecord, x: LabeledTensor, left_alone: set[int]) -> LabeledTensor:
    """Pick the model's labels, in its order, from each mode of the data that has them all."""
    if x.ndim == len(model.shape):
        for n, mode in enumerate(mode_order(model, x.axes)):
            found = None if mode in left_alone else _positions(model.axes[mode], x.axes[n])
            if found is not None and found.tolist() != list(range(x.shape[n])):
                x = x.take(found, n)
    return x


def _one_slice(x: LabeledTensor, name: str, mode: int) -> LabeledTensor:
    data = np.expand_dims(on_host(x), mode)
    return replace(x, data=data, axes=(*x.axes[:mode], Axis(name), *x.axes[mode:]))


def _arranged(x: LabeledTensor, order: list[int]) -> LabeledTensor:
    """The data with its modes in the model's order."""
    if order == sorted(order):
        return x
    places = tuple(np.argsort(order).tolist())
    data = x.data if hasattr(x.data, "transpose") else np.asarray(x)
    return replace(x, data=data.transpose(places), axes=tuple(x.axes[n] for n in places))


def _require_same(ours: Axis, length: int, theirs: Axis, size: int) -> None:
    remedy = "measure or cut the data on the model's axes"
    if size != length:
        raise InputError(
            f"{ours.name} has {_extent(ours, length)} in the model and {_extent(theirs, size)} in"
            f" the data: {remedy}"
        )
    if ours.values is not None and theirs.values is not None:
        differs = np.flatnonzero(~_equal(ours.values, theirs.values))
        if len(differs):
            n = differs[0]
            raise InputError(
                f"{ours.name} is {ours.values[n]} at index {n} in the model and {theirs.values[n]}"
                f" in the data: {remedy}"
            )


def _extent(axis: Axis, size: int) -> str:
    ends = "" if axis.values is None else f" ({axis.values[0]} to {axis.values[-1]})"
    return f"{size} values{ends}"


def _equal(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    kinds = {ours.dtype.kind, theirs.dtype.kind}
    if kinds <= set("iuf"):
        steps = np.diff(np.unique(ours.astype(float)))
        slack = _SAME * steps.min() if len(steps) else 1e-6 * np.abs(ours)
        return np.isclose(ours, theirs, rtol=0, atol=slack, equal_nan=True)
    return ours == theirs if kinds == {"M"} else ours.astype(str) == theirs.astype(str)


def _positions(ours: Axis, theirs: Axis) -> np.ndarray | None:
    """Where the data holds each of the model's labels, if it holds every one and only once."""
    if ours.values is None or theirs.values is None:
        return None
    if {ours.values.dtype.kind, theirs.values.dtype.kind} <= set("iuf"):
        order = np.argsort(theirs.values)
        ranked = theirs.values[order].astype(float)
        found = order[np.searchsorted((ranked[1:] + ranked[:-1]) / 2, ours.values)]
    else:
        index = {label: n for n, label in enumerate(theirs.labels(0))}
        found = np.array([index.get(label, 0) for label in ours.labels(0)])
    distinct = len(set(found)) == len(found) and len(set(theirs.labels(0))) == len(theirs.values)
    return found if distinct and _equal(ours.values, theirs.values[found]).all() else None
