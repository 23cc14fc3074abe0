"""The scores of new slices: the model's own fit, with every other mode fixed."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..algebra.loadings import hadamard, lengths, without
from ..axes import Axis
from ..backend.linalg import gram
from ..backend.resources import free_memory
from ..cp.constraints import FIXED, FREE, NONNEGATIVE, Constraint
from ..cp.plan import Plan
from ..cp.problem import Problem
from ..data import DenseSource, Source
from ..data.sparse import SparseSource
from ..errors import InputError
from ..preparation.loaded import on_host
from . import drift, gate
from .record import ModelRecord

_BLOCK = 2**22  # entries read at a time
_HIDDEN = 100  # times the variance: gaps have hidden a score if its standard error is tenfold
_SINGULAR = 1e8  # a variance from which even a whole slice does not determine a score


class Prediction(NamedTuple):
    scores: np.ndarray
    explained: np.ndarray
    """Percent of each slice's sum of squares or deviance, if it was asked for."""
    axis: Axis


def predict(
    model: ModelRecord, x: Any, mode: int, entry_weights: Any = None, explain: bool = False
) -> Prediction:
    """Each slice is scored on its own, so only non-negativity binds in ``mode``."""
    if model.varying and entry_weights is None:
        return Prediction(*drift.predict(model, x, mode))
    if model.varying:
        raise InputError("a PARAFAC2 model takes no entry weights: leave them out")
    match = gate.meet(model, x, mode, entry_weights)
    new = match.modes.index(mode)
    rest = [factor.T[None] for factor in without(match.factors(model), new)]
    known = [np.isfinite(rows[0]).all(axis=0) for rows in rest]
    # What the model never saw counts for nothing.
    if match.given().sparse:
        rest = [rows[..., kept] for rows, kept in zip(rest, known, strict=True)]
    rest = [np.nan_to_num(rows) for rows in rest]
    constraints: list[Constraint] = [FIXED] * len(rest)
    constraints.insert(new, NONNEGATIVE if mode in model.nonnegative else FREE)
    scores, explained = [], []
    for source in _sources(match, new, known):
        start = [*rest[:new], np.ones((1, model.rank, source.shape[new])), *rest[new:]]
        problem = Problem(source, tuple(constraints), model.objective)
        fitted = problem.descend(start, Plan.tol, Plan.max_iter).loadings
        # A fit may keep the magnitudes in any mode.
        sizes, given = (hadamard(map(lengths, each)) for each in (without(fitted, new), rest))
        found = fitted[new][0].T * sizes / np.where(given > 0, given, np.inf)
        found[_hidden(source, new, rest) & (given > 0)] = np.nan
        scores.append(found)
        explained.append(model.objective.explained(source, fitted, new) if explain else np.empty(0))
    return Prediction(np.concatenate(scores), np.concatenate(explained), match.data.axes[new])


def _sources(match: gate.Match, new: int, known: Sequence[np.ndarray]) -> Iterator[Source]:
    """The new slices, some at a time. Unlike a tensor to fit, they may be all zeros or gaps."""
    x = match.data
    if match.given().sparse:
        for mode, kept in zip(without(range(x.ndim), new), known, strict=True):
            x = x if kept.all() else x.take(np.flatnonzero(kept), mode)
        stored = x.data.asformat("coo")
        if stored.data.any():
            yield match._replace(data=x).given().open(np).source
        else:
            yield SparseSource(stored.coords, stored.data.astype(float), x.shape, np, free_memory())
        return
    unknown = np.expand_dims(~functools.reduce(np.logical_and.outer, known), new)
    count = max(1, _BLOCK // math.prod(without(x.shape, new)))
    for start in range(0, x.shape[new], count):
        part = (slice(None),) * new + (slice(start, start + count),)
        values = on_host(x[part])
        weights = ~(np.isnan(values) | unknown)
        if match.weights is not None:
            weights = weights * np.broadcast_to(match.weights, x.shape)[part]
        values = np.where(weights, values, 0.0)
        if np.isinf(values).any():
            raise InputError(
                "the data holds infinite values: replace them, with NaN if they stand for missing"
            )
        if match.weights is not None:  # a slice's scores do not depend on its weights' size
            weights /= weights.max(
                tuple(without(range(x.ndim), new)), keepdims=True, initial=1e-300
            )
        yield DenseSource(values, free_memory(), None if (weights == 1).all() else weights)


def _hidden(source: Source, new: int, rest: Sequence[np.ndarray]) -> np.ndarray:
    """The scores whose variance the gaps raise far above that for a whole slice."""
    whole = hadamard(map(gram, rest))
    seen = whole
    if isinstance(source, DenseSource) and source.observed is not None:
        if source.observed is not source.weights:
            source = DenseSource(source.values, source.memory, source.observed)
        stack = source.stack([n != new for n in range(len(source.shape))])
        grams = stack.solved_equations([rest[n - (n > new)] for n in stack.order[1:]])[1]
        seen = whole if grams is None else grams[0].transpose(2, 0, 1)
    hidden = _variances(seen) > _HIDDEN * np.minimum(_variances(whole), _SINGULAR)
    return np.broadcast_to(hidden, (source.shape[new], whole.shape[-1]))


def _variances(grams: np.ndarray) -> np.ndarray:
    """Those of least-squares coefficients, for noise of variance 1."""
    sizes, directions = np.linalg.eigh(grams)
    return (directions**2 / np.maximum(sizes, 1e-16)[:, None, :]).sum(axis=-1)
