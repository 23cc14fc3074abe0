"""The one gate between a model and data, or another model.

It matches modes by name and indices by label, and compares what was done to the two. What is the
same but for its order or its rounding passes, and the rest is refused by name. A model from
another library has no labels and no record, so only its shapes can be checked.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import fields, options
from ..axes import Axis, default_axes, places
from ..backend.arrays import to_host
from ..cp.given import host_factors, model_loadings, model_parts
from ..cp.objective import SQUARES
from ..data.tensors import Input
from ..data.weights import checked_weights
from ..errors import InputError
from ..labels import LabeledTensor, Lost, Select, Step, shape_text
from ..preparation import repeat, scatter
from ..preparation.loaded import labeled, on_host
from .events import on_names
from .record import ModelRecord

Rows = np.ndarray | slice

_SAME_FIT = 1e-5  # in percent explained: what rounding the data to float32 may change


class Match(NamedTuple):
    """Data that a model may meet, with the model's scatter mask."""

    data: LabeledTensor
    modes: list[int]
    """The model's mode for each of the data's."""
    rows: list[Rows]
    """For each of the data's modes, the model's index for each of the data's."""
    weights: np.ndarray | None
    """The entry weights, which broadcast to the data."""

    def given(self) -> Input:
        return replace(Input.of(self.data), weights=self.weights)

    def factors(self, model: ModelRecord) -> list[np.ndarray]:
        """The model's factors in the data's order. That of a new mode is left as it was."""
        factors = host_factors(model)
        return [factors[mode][rows] for mode, rows in zip(self.modes, self.rows, strict=True)]


def meet(model: ModelRecord, x: Any, new: int | None = None, entry_weights: Any = None) -> Match:
    """Data on the model's axes, other than in the ``new`` mode, and prepared as the model's was."""
    given = labeled(x)
    data = _with_all_modes(model, given, new)
    if entry_weights is not None:
        entry_weights = checked_weights(entry_weights, given.axes, given.shape)
        if new is not None and data is not given:
            entry_weights = np.expand_dims(entry_weights, new)
    modes = mode_order(model.axes, data.axes)
    if new is not None and model.loss == "poisson":
        axes = {n: model.axes[m] for n, m in enumerate(modes) if m != new}
        data = on_names(data, axes, model.preparation)
    try:
        _require_alike(model, data.preparation, modes, model.sample_mode if new is None else new)
    except InputError:
        if new is None and (match := _recognised(model, data, modes, entry_weights)):
            return match
        raise
    return _matched(model, data, modes, new, entry_weights)


def _matched(
    model: ModelRecord, data: LabeledTensor, modes: list[int], new: int | None, weights: Any
) -> Match:
    free = () if new is None else (new, model.varying)  # new runs come with their own times

    def matching(n: int, mode: int) -> Rows:
        try:
            return _rows((model, mode), (data, n))
        except InputError as error:
            ours, theirs = model.axes[mode], data.axes[n]
            if new is None or ours.values is None or theirs.values is None:
                raise
            if (places(theirs, ours) >= 0).any():
                raise
            raise InputError(
                f"{error}, or if these are the new samples, give {ours.name} as their mode"
            ) from None

    rows = [slice(None) if mode in free else matching(n, mode) for n, mode in enumerate(modes)]
    weights = _remembered(model, modes, rows, new) if weights is None else weights
    weights = None if weights is None or weights.size == 1 else weights
    return Match(_masked(model, data, modes, new), modes, rows, weights)


def _recognised(
    model: ModelRecord, data: LabeledTensor, modes: list[int], weights: Any
) -> Match | None:
    """The model's own data without its record, such as a bare array, is known by the fit."""
    if model.objective is not SQUARES or any(
        step.changes_values and not isinstance(step, Lost) for step in data.preparation
    ):
        return None
    with suppress(InputError), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* wholly missing")
        match = _matched(model, data, modes, None, weights)
        tensor = match.given().open(np)
        loadings = model_loadings((model.weights, match.factors(model)), tensor.shape, np)
        left = tensor.source.loss(tensor.narrow(loadings)) / (tensor.source.squared_norm or np.nan)
        if abs(100 - 100 * left - model.explained) <= _SAME_FIT:
            return match
    return None


def fitted_data(model: ModelRecord, x: Any, entry_weights: Any = None) -> Match:
    """The data that the model was fitted to, in the model's order and under its labels."""
    data, modes, rows, weights = meet(model, x, None, entry_weights)
    back: list[Rows] = [r if isinstance(r, slice) else np.argsort(r) for r in rows]
    for mode, order in enumerate(back):
        if isinstance(order, np.ndarray):
            data = data.take(order, mode)
    if weights is not None:
        weights = _taken(weights, back).transpose(np.argsort(modes).tolist())
    data = replace(_arranged(data, modes), axes=model.axes)
    return Match(data, sorted(modes), [slice(None)] * len(modes), weights)


def to_score(model: Any, x: Any, entry_weights: Any) -> tuple[Any, Input]:
    """Any model, and the data that it is to be scored on, in the same order."""
    bare = isinstance(x, np.ndarray)
    if isinstance(model, ModelRecord) and (not bare or model.preparation or model.weighted):
        match = meet(model, x, None, entry_weights)
        return (model.weights, match.factors(model)), match.given()
    return model, Input.of(x).weighted(entry_weights)


def to_start(model: Any, data: Input, fixed: Sequence[bool]) -> tuple[Any, list[np.ndarray]]:
    """Any model as a start for this data, with zeros for a mode that the data is new in.

    That may be the samples or, if some modes are ``fixed``, any other.
    """
    if not isinstance(model, ModelRecord):
        weights, factors = model_parts(model, np)
        for n, (factor, size) in enumerate(zip(factors, data.shape, strict=False)):
            if any(fixed) and not fixed[n] and len(factor) != size:
                factors[n] = np.zeros((size, factor.shape[1]))
        return weights, factors
    _with_all_modes(model, LabeledTensor(data.data, data.axes), None)
    given, factors = host_factors(model), []
    for n, mode in enumerate(mode_order(model.axes, data.axes)):
        try:
            rows = _rows((model, mode), (data, n))
        except InputError:
            if fixed[n] or not (any(fixed) or mode == model.sample_mode):
                raise
            factors.append(np.zeros((data.shape[n], model.rank)))
            continue
        if fixed[n] and any(_differences((model, mode, rows), (data, n, slice(None)))):
            raise InputError(
                f"{data.axes[n].name} is fixed, and was not centred and scaled as in the data of"
                " init: pass init.prepare(x), with x as it was measured"
            )
        # A slice that was wholly missing then, and has no loadings, may be there now.
        factors.append(given[mode][rows] if fixed[n] else np.nan_to_num(given[mode][rows]))
    return to_host(model.weights), factors


def side_by_side(
    a: Any, b: Any, factors: tuple[list[np.ndarray], list[np.ndarray]], ignored: Sequence[bool]
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For each mode of ``a`` that can be compared, both models' factors on the same footing.

    Where they were scaled differently, both get the measured unit back. Where one was centred,
    both are.
    """
    known = isinstance(a, ModelRecord) and isinstance(b, ModelRecord)
    pairs = {}
    for n, mode in enumerate(mode_order(a.axes, b.axes) if known else range(len(ignored))):
        ours, theirs = factors[0][mode], factors[1][n]
        if ignored[mode] or len(ours) != len(theirs):
            continue
        if known:
            remedy = "fit both on the same axes, or list the mode in ignore"
            try:
                rows = _rows((a, mode), (b, n), ("a", "b"), remedy)
            except InputError:
                if mode == a.sample_mode:
                    continue
                raise
            ours = ours[rows]
            sizes, centre = _differences((a, mode, rows), (b, n, slice(None)))
            if sizes:
                ours, theirs = ours * sizes[0][:, None], theirs * sizes[1][:, None]
            if centre:
                both = np.isfinite(np.hstack([ours, theirs])).all(axis=1)
                ours, theirs = (f - f[both].mean(axis=0) for f in (ours, theirs))
        pairs[mode] = ours, theirs
    return pairs


def prepare(model: ModelRecord, x: Any, new: int) -> LabeledTensor:
    """New samples as loaded, taken through the model's steps and onto its axes."""
    data = labeled(x)
    if any(step.changes_values and not step.remedy for step in data.preparation):
        raise InputError("the data is centred or scaled already: give it as it was measured")
    if data.ndim < len(model.shape):
        data = _with_all_modes(model, data, new)
    for axes in (repeat.axes_at(model.preparation, model.axes)[0], model.axes):
        if data.ndim == len(axes):
            data = _arranged(data, mode_order(axes, data.axes))
            break
    data = repeat.repeat(model.preparation, model.axes, data, new)
    return meet(model, data, new, entry_weights=1).data


def mode_order(ours: Sequence[Axis], axes: Sequence[Axis]) -> list[int]:
    """The model's mode for each of the data's: by name where names tell, and else in order."""
    names = [axis.name for axis in ours]
    if names == [axis.name for axis in axes]:
        return list(range(len(axes)))
    unnamed = {axis.name for axis in default_axes(len(names))}
    known = {
        n: found[0]
        for n, axis in enumerate(axes)
        if axis.name not in unnamed and len(found := options.modes_named(axis.name, ours)) == 1
    }
    if (first := scatter.named_modes(ours)) and (second := scatter.named_modes(axes)):
        known |= dict(zip(second, first, strict=True))
    if len(set(known.values())) < len(known):
        known = {}
    rest = (n for n in range(len(names)) if n not in known.values())
    return [known[n] if n in known else next(rest) for n in range(len(axes))]


def _with_all_modes(model: ModelRecord, x: LabeledTensor, new: int | None) -> LabeledTensor:
    """A single new slice gets its mode back."""
    if new is not None and x.ndim == len(model.shape) - 1:
        steps = list(x.preparation)
        if steps and isinstance(last := steps[-1], Select) and isinstance(last.index, int):
            steps[-1] = replace(last, index=range(last.index, last.index + 1))
        axes = (*x.axes[:new], Axis(model.axes[new].name), *x.axes[new:])
        return LabeledTensor(_expanded(x, new), axes, x.source, tuple(steps))
    if x.ndim != len(model.shape):
        raise InputError(
            f"the model is of a {shape_text(model.shape)} tensor, and the data is"
            f" {shape_text(x.shape)}: give it as many modes"
        )
    return x


def _expanded(x: LabeledTensor, mode: int) -> Any:
    """The entries with a further mode of length 1. Sparse ones stay sparse."""
    if not hasattr(x.data, "nnz"):
        return np.expand_dims(on_host(x), mode)
    from scipy.sparse import coo_array

    stored = x.data.asformat("coo")
    coords = (*stored.coords[:mode], np.zeros(len(stored.data), int), *stored.coords[mode:])
    return coo_array((stored.data, coords), shape=(*x.shape[:mode], 1, *x.shape[mode:]))


def _remembered(
    model: ModelRecord, modes: list[int], rows: list[Rows], new: int | None
) -> np.ndarray | None:
    """The model's own entry weights in the data's order, if they hold for this data."""
    weights = model.entry_weights
    if not model.weighted:
        return None
    if weights is not None and new is not None and weights.size == weights.shape[new]:
        return None  # a weight for each slice does not change its scores
    if weights is None or (new is not None and weights.shape[new] > 1):
        raise InputError(
            "the model was fitted with entry weights that it cannot know for this data: give them"
            " as entry_weights (--entry-weights), or 1 to weigh all entries alike"
        )
    return _taken(weights.transpose(modes), rows)


def _taken(weights: np.ndarray, rows: Sequence[Rows]) -> np.ndarray:
    for mode, order in enumerate(rows):
        if weights.shape[mode] > 1:
            weights = weights[(slice(None),) * mode + (order,)]
    return weights


def _require_alike(
    model: ModelRecord, steps: Sequence[Step], modes: list[int], samples: int
) -> None:
    ours, theirs = ([s for s in each if s.changes_values] for each in (model.preparation, steps))
    renumbered = modes != sorted(modes) and any(hasattr(step, "mode") for step in ours)
    if not renumbered and repeat.alike(model.preparation, steps, samples):
        return
    lacking = (
        step.remedy
        for step in ours
        if step.remedy and not any(type(s) is type(step) and step.same(s, samples) for s in theirs)
    )
    remedy = "pass model.prepare(x), with x as it was measured"
    if not ours or sum(bool(s.remedy) for s in theirs) > sum(bool(s.remedy) for s in ours):
        remedy = "give it as it was measured"
    first, second = ("; ".join(repeat.describe(s)) or "nothing on record" for s in (ours, theirs))
    second = "the same, with other means, sizes, masks or cuts" if first == second else second
    raise InputError(
        f"this data ({second}) was not prepared as the model's was ({first}):"
        f" {next(lacking, remedy)}"
    )


def _differences(*sides: tuple[Any, int, Rows]) -> tuple[list[np.ndarray], bool]:
    """Of a mode in two records: what each was divided by if that differs, and if one is centred.

    Each side is a model or a tensor, its mode, and the order in which to take its indices.
    """
    first, second = ([s for s in side[0].preparation if s.changes_values] for side in sides)
    if sides[0][1] == sides[1][1] and fields.plain(first) == fields.plain(second):
        return [], False
    sizes = [
        (np.ones(x.shape[n]) * repeat.divisors(x.preparation, x.shape).get(n, 1.0))[rows]
        for x, n, rows in sides
    ]
    same = np.allclose(sizes[0] / sizes[0].max(), sizes[1] / sizes[1].max(), rtol=1e-9, atol=0)
    centred = {repeat.centred(x.preparation, n) for x, n, _ in sides}
    return [] if same else sizes, len(centred) > 1


def _rows(
    first: tuple[Any, int],
    second: tuple[Any, int],
    owners: tuple[str, str] = ("the model", "the data"),
    remedy: str = "measure or cut the data on the model's axes",
) -> Rows:
    """The first's index for each of the second's, if both hold the same labels.

    Each is a model or a tensor, and its mode. Cuts of one unlabelled mode go by their positions.
    """
    (ours, length), (theirs, size) = ((x.axes[n], x.shape[n]) for x, n in (first, second))
    cut, other = (repeat.origins(x.preparation, x.axes[n]) for x, n in (first, second))
    if cut and other and cut[0] == other[0] and (cut[1].size, other[1].size) == (length, size):
        ours, theirs = replace(ours, values=cut[1]), replace(theirs, values=other[1])
    found = f"has {_extent(ours, length)}", _extent(theirs, size)
    if size == length:
        if ours.values is None or theirs.values is None or ours.values is theirs.values:
            return slice(None)
        rows = places(theirs, ours)
        if (rows >= 0).all():
            return slice(None) if (np.diff(rows) > 0).all() else rows
        unmatched = np.flatnonzero(places(ours, theirs) < 0)
        a, b = ours.labels(0), theirs.labels(0)
        n = next((n for n in unmatched if a[n] != b[n]), rows.argmin())
        found = f"is {a[n]} at index {n}", b[n]
    raise InputError(
        f"{ours.name} {found[0]} in {owners[0]} and {found[1]} in {owners[1]}: {remedy}"
    )


def _extent(axis: Axis, size: int) -> str:
    if axis.values is None:
        return f"{size} values"
    return "{} values ({} to {})".format(size, *axis.take(np.array([0, -1])).labels(2))


def _masked(
    model: ModelRecord, x: LabeledTensor, order: list[int], new: int | None
) -> LabeledTensor:
    lacking = [b for b in scatter.masks(model.preparation) if b not in scatter.masks(x.preparation)]
    if lacking and (modes := scatter.named_modes(model.axes)) and new not in modes:
        axes = (  # the data's own wavelengths if it has them, since they may be in another order
            replace(model.axes[n], values=a.values if scatter.in_nm(a) else model.axes[n].values)
            if n in modes
            else a
            for n, a in zip(order, x.axes, strict=True)
        )
        x, spectra = replace(x, axes=tuple(axes)), (order.index(modes[0]), order.index(modes[1]))
        for bands in lacking:
            x = scatter.mask_scatter(x, modes=spectra, **bands)
    return x


def _arranged(x: LabeledTensor, order: list[int]) -> LabeledTensor:
    """The data with its modes in the model's order."""
    if order == sorted(order):
        return x
    modes = tuple(np.argsort(order).tolist())
    data = x.data if hasattr(x.data, "transpose") else np.asarray(x)
    return replace(x, data=data.transpose(modes), axes=tuple(x.axes[n] for n in modes))
