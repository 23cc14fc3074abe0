"""The scores of new slices, with the other modes held at a model's loadings."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..algebra.loadings import hadamard, without
from ..algebra.stacks import DenseStack
from ..backend.linalg import gram
from ..cp.least_squares.rows import left_sides, solve_mode
from ..data.tensors import Input
from ..errors import InputError
from ..labels import Axis, LabeledTensor
from ..preparation.loaded import on_host
from . import gate
from .record import ModelRecord

_BLOCK = 2**22  # entries read at a time
_UNSEEN = 1e-10  # the share of a component, or of a mix of them, below which gaps have hidden it


class Prediction(NamedTuple):
    scores: np.ndarray
    explained: np.ndarray
    """Percent of each slice's observed sum of squares."""
    axis: Axis


def predict(model: ModelRecord, x: Any, mode: int) -> Prediction:
    match = gate.meet(model, x, mode)
    tensor, lead = match.data, match.modes.index(mode)
    rest = [factor.T[None] for factor in without(match.factors(model), lead)]
    known = [np.isfinite(rows[0]).all(axis=0) for rows in rest]
    rest = [np.nan_to_num(rows) for rows in rest]  # what the model never saw counts for nothing
    shared, nonnegative = hadamard(map(gram, rest)), mode in model.nonnegative
    if (given := Input.of(tensor)).sparse:
        loadings = [*rest[:lead], np.zeros((1, model.rank, tensor.shape[lead])), *rest[lead:]]
        source = given.open(np).source
        equations = source.mttkrp(loadings, lead), None
        rows = solve_mode(equations, shared, nonnegative, None)
        ones = [np.ones((1, 1, length)) for length in tensor.shape]
        totals = source.squared_residuals(loadings, ones)[lead][0, 0]  # of scores of zero
        explained = _explained(equations, shared, rows, totals)
        return Prediction(rows[0].T, explained, tensor.axes[lead])
    hidden = ~functools.reduce(np.logical_and.outer, known)
    parts = [_solve(block, hidden, rest, shared, nonnegative) for block in _blocks(tensor, lead)]
    scores, explained = map(np.concatenate, zip(*parts, strict=True))
    return Prediction(scores, explained, tensor.axes[lead])


def _blocks(x: LabeledTensor, lead: int) -> Iterator[np.ndarray]:
    count = max(1, _BLOCK // math.prod(without(x.shape, lead)))
    for start in range(0, x.shape[lead], count):
        part = x[(slice(None),) * lead + (slice(start, start + count),)]
        yield np.moveaxis(on_host(part), lead, 0)


def _solve(
    block: np.ndarray,
    hidden: np.ndarray,
    rest: Sequence[np.ndarray],
    shared: np.ndarray,
    nonnegative: bool,
) -> tuple[np.ndarray, np.ndarray]:
    observed = ~(np.isnan(block) | hidden)
    values = np.where(observed, block, 0.0)
    if np.isinf(values).any():
        raise InputError(
            "the data holds infinite values: replace them, with NaN if they stand for missing"
        )
    fixed = [mode > 0 for mode in range(values.ndim)]
    stack = DenseStack.of(values[None], None if observed.all() else observed[None], fixed)
    sides, grams = stack.lead_equations([rest[mode - 1] for mode in stack.order[1:]])
    rows = solve_mode((sides, grams), shared, nonnegative, None)
    totals = (values**2).reshape(len(values), -1).sum(axis=1)
    explained = _explained((sides, grams), shared, rows, totals)
    scores, grams = rows[0].T, shared if grams is None else grams[0].transpose(2, 0, 1)
    alive = shared[0].diagonal() > 0  # a component of zeros scores 0
    return np.where(_undetermined(grams) & alive, np.nan, scores), explained


def _explained(equations: Any, shared: np.ndarray, rows: np.ndarray, totals: np.ndarray) -> Any:
    fitted = (rows * (2 * equations[0] - left_sides(equations, shared, rows)))[0].sum(axis=0)
    return 100 * fitted / np.where(totals > 0, totals, np.nan)


def _undetermined(grams: np.ndarray) -> np.ndarray:
    """The scores that could change without changing the fit to a slice's observed entries."""
    sizes, directions = np.linalg.eigh(grams)
    return (directions**2 * (sizes < _UNSEEN)[:, None, :]).sum(axis=-1) > 1e-6
