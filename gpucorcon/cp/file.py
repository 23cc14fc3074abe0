"""A model as a JSON file, as ``docs/model-format.md`` describes it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend.arrays import to_host
from ..labels import Axis, Step
from ..reporting.documents import Format, one, real, reals, several
from ..reporting.output import PathLike
from .given import host_factors

if TYPE_CHECKING:
    from .model import CPModel

FORMAT = Format("model", 1, "CPModel.save or gpucorcon fit --save")

_PLAIN = {
    "converged": bool,
    "degenerate": bool,
    "overfactored": bool,
    "iterations": int,
    "stopped": str,
    "sample_mode": int,
}


def text(model: CPModel) -> str:
    return FORMAT.text(
        {
            "explained": model.explained,
            **{name: getattr(model, name) for name in _PLAIN},
            "nonnegative": model.nonnegative,
            "preparation": [_step_entry(step) for step in model.preparation],
            "axes": [_axis_entry(axis) for axis in model.axes],
            "weights": to_host(model.weights),
            "factors": host_factors(model),
        }
    )


def load(path: PathLike, make: type[CPModel]) -> CPModel:
    return FORMAT.read(path, lambda document: _model(document, make))


def _model(document: dict[str, Any], make: type[CPModel]) -> CPModel:
    model = make(
        weights=reals(document["weights"]),
        factors=[reals(factor) for factor in one(list, document["factors"])],
        explained=real(document["explained"]),
        axes=tuple(map(_axis, several(dict, document["axes"]))),
        nonnegative=several(int, document["nonnegative"]),
        preparation=tuple(map(_step, several(dict, document["preparation"]))),
        **{name: one(kind, document[name]) for name, kind in _PLAIN.items()},
    )
    modes = range(len(model.factors))
    if not len(model.axes) == len(modes) >= 3 or model.weights.ndim != 1 or not model.rank:
        raise ValueError("it lacks its weights, or an axis and a factor for each mode")
    for axis, factor in zip(model.axes, model.factors, strict=True):
        if factor.shape != (len(factor if axis.values is None else axis.values), model.rank):
            raise ValueError(f"the loadings of {axis.name} do not match its labels or the weights")
        if np.isinf(factor).any() or not np.isfinite(model.weights).all():
            raise ValueError("it holds infinite loadings or weights")
    if not {model.sample_mode, *model.nonnegative} <= {*modes}:
        raise ValueError("it names a mode that the model does not have")
    return model


def _axis_entry(axis: Axis) -> dict[str, Any]:
    entry = {"name": axis.name, "unit": axis.unit}
    values = axis.values
    if values is None:
        return entry | {"type": None, "values": None}
    if values.dtype.kind in "biufmM":
        listed = values.astype(np.int64) if values.dtype.kind in "mM" else values
        return entry | {"type": values.dtype.name, "values": listed}
    return entry | {"type": "text", "values": axis.labels(len(values))}


def _axis(entry: dict[str, Any]) -> Axis:
    name, unit, listed = one(str, entry["name"]), one(str, entry["unit"]), entry["values"]
    if listed is None:
        return Axis(name, None, unit)
    if entry["type"] == "text":
        return Axis(name, np.array(several(str, listed)), unit)
    dtype = np.dtype(one(str, entry["type"]))
    if dtype.kind not in "biufmM":
        raise ValueError(f"{name} has labels of type {dtype}")
    if dtype.kind == "f":
        return Axis(name, np.array([real(value) for value in one(list, listed)], dtype), unit)
    return Axis(name, np.array(several(bool if dtype.kind == "b" else int, listed), dtype), unit)


def _step_entry(step: Step) -> dict[str, Any]:
    entry = {"step": step.name, **step.settings}
    if isinstance(index := entry.get("index"), range):
        entry["index"] = {"start": index.start, "stop": index.stop, "step": index.step}
    return entry


def _step(entry: dict[str, Any]) -> Step:
    name = entry["step"]
    if name == "mask_scatter":
        return Step(name, _mask_settings(entry))
    settings: dict[str, Any] = {"mode": one(int, entry["mode"])}
    if settings["mode"] < 0:
        raise ValueError("a step names a mode below 0")
    if name == "select":
        settings |= {key: one(int, entry[key]) for key in ("modes", "length")}
        if settings["mode"] >= settings["modes"]:
            raise ValueError("a step names a mode that the data did not have")
        index = _index(entry["index"])
        kept = [index] if isinstance(index, int) else index
        ends = [*kept[:1], *kept[-1:]] if isinstance(kept, range) else kept
        if not len(ends) or not 0 <= min(ends) <= max(ends) < settings["length"]:
            raise ValueError("a step keeps indices that the data did not have")
        return Step(name, settings | {"index": index})
    if name not in ("center", "scale"):
        raise ValueError(f"{name!r:.40} is no step of preparation")
    key = "means" if name == "center" else "sizes"
    return Step(name, settings | {key: reals(entry[key])})


def _index(index: Any) -> Any:
    if isinstance(index, dict):
        return range(*(one(int, index[key]) for key in ("start", "stop", "step")))
    return np.array(several(int, index)) if isinstance(index, list) else one(int, index)


def _mask_settings(entry: dict[str, Any]) -> dict[str, Any]:
    stored = one(dict, entry["bands"])
    bands: dict[str, Any] = {"beyond": one(bool, stored["beyond"])}
    bands["below"] = "zero" if stored["below"] == "zero" else one(bool, stored["below"])
    for key in ("rayleigh", "raman"):
        first, second = map(real, one(list, stored[key]))
        bands[key] = [first, second]
    settings: dict[str, Any] = {"bands": bands}
    if "modes" in entry:
        settings["modes"] = several(int, entry["modes"])
    return settings | {key: reals(entry[key]) for key in ("emission", "excitation") if key in entry}
