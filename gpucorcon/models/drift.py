"""Where a PARAFAC2 model differs from the others: it has a matrix of profiles for each run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..algebra.loadings import lengths, unit
from ..axes import default_axes
from ..backend.arrays import namespace, to_host
from ..cp.constraints import FREE, NONNEGATIVE
from ..cp.problem import Problem
from ..cp.varying.objective import Parafac2
from ..data import DenseSource
from ..data.ragged import runs_of
from ..data.remote import facing_host
from ..data.tensors import Input, Tensor
from ..errors import InputError
from ..labels import Axis, LabeledTensor
from ..preparation.loaded import on_host
from ..reporting.text import printable
from . import gate, profiles
from .record import ModelRecord

if TYPE_CHECKING:
    from pandas import DataFrame

Model = TypeVar("Model", bound=ModelRecord)

_SPANS = 10  # times as long or as short as the model's, from which new runs are not of its interval


def with_profiles(
    model: Model, loadings: list[np.ndarray], problem: Problem, tensor: Tensor
) -> Model:
    """A fit's model, with each run's own profiles if the problem has a varying mode."""
    objective, source = problem.objective, facing_host(problem.source, 0)
    if not isinstance(objective, Parafac2):
        return model
    xp, mode, runs = problem.source.xp, objective.varying, objective.runs(source)
    elutions, spectra = (rows[0] for rows in objective.parts(runs, loadings))
    signs = 1.0 - 2.0 * (spectra.sum(axis=1, keepdims=True) < 0) * (mode not in model.nonnegative)
    known, order = to_host(runs.known), np.argsort(-lengths(elutions), kind="stable")
    elutions = runs.scale * (signs * elutions)[order].reshape(-1, *known.shape) * known
    spectra, scores = (signs * spectra)[order], lengths(elutions)
    own = tensor.widen(0, np.where(known, unit(elutions), np.nan).transpose(1, 2, 0))
    ends = tensor.lengths or (None,) * len(own)
    factors = [
        xp.asarray(tensor.widen(0, unit(scores).T), order="C"),
        [xp.asarray(run[:end], order="C") for run, end in zip(own, ends, strict=True)],
        xp.asarray(tensor.widen(3 - mode, spectra.T), order="C"),
    ]
    left = objective.residuals(source, loadings)[0].sum()
    return replace(
        model,
        weights=xp.asarray(lengths(scores)),
        factors=objective.ordered(factors),
        explained=float(100 * (1 - left / source.squared_norm)),
        varying=mode,
        own_times=tensor.times,
        sample_mode=0,
    )


def as_tensor(model: ModelRecord, x: Any) -> Any:
    """Data for a model, where one with a varying mode also takes a list of matrices."""
    listed = _listed(model, x)
    return LabeledTensor(listed.data, listed.axes) if listed else x


def on_one_axis(model: ModelRecord, x: Any) -> Any:
    """As :func:`as_tensor`, for runs whose times must not be lost."""
    if (listed := _listed(model, x)) and listed.times:
        raise InputError("these runs have different times: prepare and predict them one at a time")
    return as_tensor(model, x)


def _listed(model: ModelRecord, x: Any) -> Input | None:
    """Runs that come as a list of matrices, or as one data frame. Named modes may be swapped."""
    x = [x] if hasattr(x, "columns") else x
    if model.varying is None or not isinstance(x, list | tuple):
        return None
    axes = Input.of(x[0], least_modes=2).axes if x and hasattr(x[0], "shape") else ()
    names = {axis.name for axis in axes} - {axis.name for axis in default_axes(2)}
    name = model.axes[model.varying].name
    return runs_of(x, name if name in names else model.varying)


def reconstruct(model: ModelRecord) -> Any:
    xp, runs = namespace(model.weights), [run @ model.spectra.T for run in model.elutions]
    runs = [xp.asarray(run if model.varying == 1 else run.T) for run in runs]
    return xp.stack(runs) if len({run.shape for run in runs}) == 1 else runs


def loadings_for(model: ModelRecord, tensor: Tensor) -> list[np.ndarray]:
    """The objective's loadings, at the indices that the source holds."""
    mode = model.varying or 1
    runs, channels = (tensor.kept.get(n, slice(None)) for n in (0, 3 - mode))
    return Parafac2(mode).ordered(
        _loadings(profiles.padded(model.elutions)[runs], model.spectra[channels])
    )


def predict(model: ModelRecord, x: Any, mode: int) -> tuple[np.ndarray, np.ndarray, Axis]:
    """New runs' peak areas, the percentage of each that is explained, and their axis."""
    if mode:
        raise InputError("a PARAFAC2 model predicts only new runs: leave out the mode")
    listed = _listed(model, x)
    match = gate.meet(model, LabeledTensor(listed.data, listed.axes) if listed else x, 0)
    values = on_host(match.data).transpose(np.argsort(match.modes))
    shared = 3 - (model.varying or 1)
    order = np.argsort(np.arange(model.shape[shared])[match.rows[match.modes.index(shared)]])
    source, spectra = _source(model, values.take(order, shared)), np.nan_to_num(model.spectra)
    if (scans := source.shape[1]) < model.rank:
        raise InputError(f"runs of {scans} scans cannot show {model.rank} profiles: give more")
    constraints = (NONNEGATIVE, NONNEGATIVE if model.varying in model.nonnegative else FREE, FREE)
    objective = Parafac2(1)
    old = _loadings(profiles.padded(model.elutions), spectra)
    new, runs = objective.extended(source, constraints, old, 0), objective.runs(source)
    found = objective.parts(runs, new)[0].reshape(-1, *runs.known.shape) * runs.scale
    found = np.where(runs.known, found, np.nan).transpose(1, 2, 0)
    ends, own = (listed.lengths, listed.times) if listed else ((), ())
    elutions = [run[:end] for run, end in zip(found, ends or (None,) * len(found), strict=True)]
    axis = match.data.axes[match.modes.index(3 - shared)]
    times = own or [profiles.places(axis, len(run)) for run in elutions]
    comparable = _timed(model) and (bool(own) or axis.numbers is not None)
    if comparable:
        _require_same_clock(model, times)
    areas = profiles.areas(
        elutions, spectra, times, profiles.step(model.times if comparable else times)
    )
    areas[~runs.known.any(axis=1)] = np.nan
    return areas, objective.explained(source, new, 0), match.data.axes[match.modes.index(0)]


def _timed(model: ModelRecord) -> bool:
    return bool(model.own_times) or model.axes[model.varying or 1].numbers is not None


def _require_same_clock(model: ModelRecord, times: Sequence[np.ndarray]) -> None:
    """Areas are integrals over time, so seconds in place of minutes would multiply them."""
    old, new = (max(np.ptp(own) for own in runs) for runs in (model.times, times))
    if not old / _SPANS <= new <= old * _SPANS:
        raise InputError(
            f"the model's runs span {old:g} in {model.axes[model.varying or 1].title}, and these"
            f" {new:g}: give the same interval, in the same unit"
        )


def _source(model: ModelRecord, values: np.ndarray) -> DenseSource:
    """Data in the model's order, as (run, scan, channel), less the channels that it never saw."""
    if np.isinf(values).any():
        raise InputError("the data holds infinite values: replace them, with NaN if they are gaps")
    values = values if model.varying == 1 else values.swapaxes(1, 2)
    observed = ~(np.isnan(values) | np.isnan(model.spectra[:, 0]))
    return DenseSource(np.where(observed, values, 0.0), 2**62, None if observed.all() else observed)


def _loadings(elutions: np.ndarray, spectra: np.ndarray) -> list[np.ndarray]:
    """The objective's loadings, from padded elutions."""
    rows = np.nan_to_num(elutions).transpose(2, 0, 1)
    return [lengths(rows)[None], unit(rows.reshape(1, len(rows), -1)), spectra.T[None]]


def names(model: ModelRecord) -> list[str]:
    """What each component is: ``baseline``, or such as ``peak at 5.12 min``."""
    axis = model.axes[model.varying or 1]
    before, after = ("", f" {printable(axis.unit)}") if _timed(model) else ("scan ", "")
    return [
        "baseline" if np.isnan(time) else f"peak at {before}{time:.5g}{after}".rstrip()
        for time in profiles.retention_times(model.elutions, model.times)
    ]


def peaks(model: ModelRecord) -> DataFrame:
    from pandas import DataFrame

    if model.varying is None:
        raise InputError("only a model with a varying mode has peaks: fit it with parafac2")
    runs, labels = model.shape[0], model.axes[0].values
    return DataFrame(
        {
            "run": np.repeat(np.arange(runs) if labels is None else labels, model.rank),
            "component": np.tile(np.arange(1, model.rank + 1), runs),
            "name": names(model) * runs,
            "area": to_host(model.scores).ravel(),
            "time": profiles.apexes(model.elutions, model.times).ravel(),
        }
    )
