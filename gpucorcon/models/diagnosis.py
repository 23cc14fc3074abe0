"""A model beside the data that it was fitted to. Each measure is taken once, when it is wanted."""

from __future__ import annotations

import functools
import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from ..cp import consistency
from ..cp.given import model_loadings
from ..data.tensors import Tensor
from ..errors import InputError
from ..labels import LabeledTensor
from ..preparation.loaded import on_host
from . import drift, gate, influence
from .record import ModelRecord

PlotKind = Literal["loadings", "components", "samples", "influence", "residuals", "core"]
PLOTS: tuple[PlotKind, ...] = get_args(PlotKind)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    model: ModelRecord
    x: Any
    memory: int | str | None = None
    denominator: str = "rank"
    entry_weights: Any = None

    @functools.cached_property
    def data(self) -> LabeledTensor:
        """In the model's order, and with gaps where the weights are 0."""
        data, weights = self._match.data, self._match.weights
        if weights is None or weights.all():
            return data
        return replace(data, data=np.where(weights, on_host(data), np.nan))

    @functools.cached_property
    def _match(self) -> gate.Match:
        if self.x is None:
            raise InputError("this needs the data that was fitted: pass it as x")
        return gate.fitted_data(self.model, drift.as_tensor(self.model, self.x), self.entry_weights)

    @functools.cached_property
    def influence(self) -> tuple[influence.Influence, ...]:
        return influence.measure(self.model, *self._opened)

    @property
    def scorable(self) -> bool:
        return consistency.scorable(len(self.model.shape), self.model.rank)

    @functools.cached_property
    def consistency(self) -> consistency.Consistency:
        tensor, loadings = self._opened
        return self.model.objective.consistency(tensor.source, loadings, self.denominator)

    @functools.cached_property
    def _opened(self) -> tuple[Tensor, list[np.ndarray]]:
        """The data as a source, and the loadings at the indices that it holds."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* wholly missing")  # the fit has said so
            tensor = replace(self._match.given(), varying=self.model.varying).open(np, self.memory)
        loadings = tensor.narrow(model_loadings(self.model, tensor.shape, np))
        if not all(np.isfinite(rows).all() for rows in loadings):
            raise InputError("the data has slices that the model lacks: pass it as it was fitted")
        return tensor, drift.loadings_for(self.model, tensor) if self.model.varying else loadings
