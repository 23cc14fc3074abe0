"""A model as a JSON file, as ``docs/model-format.md`` describes it."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeVar

import numpy as np

from .. import fields
from ..backend.arrays import to_host
from ..cp.given import host_factors
from ..reporting.documents import Format
from ..reporting.output import PathLike
from .record import ModelRecord

Model = TypeVar("Model", bound=ModelRecord)

FORMAT = Format("model", 2, "CPModel.save or gpucorcon fit --save")

# A file of version 1 has these fields. The others' defaults say what such a model was.
_VERSION_1 = {
    *("weights", "factors", "explained", "converged", "degenerate", "overfactored", "iterations"),
    *("axes", "nonnegative", "stopped", "preparation", "sample_mode"),
}


def text(model: ModelRecord) -> str:
    arrays = {"weights": to_host(model.weights), "factors": host_factors(model)}
    if model.varying:
        arrays["profiles"] = [to_host(run) for run in model.factors[model.varying]]
    return FORMAT.text(fields.entries(model) | arrays)


def load(path: PathLike, make: type[Model]) -> Model:
    return FORMAT.read(path, lambda document: _model(document, make))


def _model(document: dict[str, Any], make: type[Model]) -> Model:
    later = {field.name for field in dataclasses.fields(make)} - _VERSION_1
    model: Model = fields.record(make, document, later if document["version"] == 1 else ())
    modes = range(len(model.factors))
    if not len(model.axes) == len(modes) >= 3 or model.weights.ndim != 1 or not model.rank:
        raise ValueError("it lacks its weights, or an axis and a factor for each mode")
    for axis, factor in zip(model.axes, model.factors, strict=True):
        if factor.shape != (len(factor if axis.values is None else axis.values), model.rank):
            raise ValueError(f"the loadings of {axis.name} do not match its labels or the weights")
        if np.isinf(factor).any() or not np.isfinite(model.weights).all():
            raise ValueError("it holds infinite loadings or weights")
    if not {model.sample_mode, *model.nonnegative, *model.unimodal, model.orthogonal} <= {
        *modes,
        None,
    }:
        raise ValueError("it names a mode that the model does not have")
    if (weights := model.entry_weights) is not None and not (
        all(n in (1, size) for n, size in zip(weights.shape, model.shape, strict=True))
        and np.isfinite(weights).all()
        and weights.min() >= 0
    ):
        raise ValueError("its entry weights do not fit its shape, or are not 0 or more")
    return model if model.varying is None else _with_profiles(model, document["profiles"])


def _with_profiles(model: Model, profiles: Any) -> Model:
    """The file's factor of a varying mode holds only the means of these."""
    mode, runs = model.varying, fields.typed(list[np.ndarray], profiles)
    if mode not in (1, 2) or len(model.factors) != 3 or model.sample_mode:
        raise ValueError("its varying mode is not the second or the third of three")
    if (
        len(runs) != model.shape[0]
        or any(run.shape[1:] != (model.rank,) or np.isinf(run).any() for run in runs)
        or max(map(len, runs)) != model.shape[mode]
        or [own.shape for own in model.own_times] not in ([], [run.shape[:1] for run in runs])
    ):
        raise ValueError("its profiles do not match its samples, its labels or its weights")
    factors = [runs if n == mode else factor for n, factor in enumerate(model.factors)]
    return dataclasses.replace(model, factors=factors)
