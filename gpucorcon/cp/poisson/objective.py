"""The Poisson deviance as an objective. It runs on the host."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...algebra.loadings import balanced, reconstruct
from ...backend.arrays import Array, to_host, transpose
from ...backend.contraction import contract
from ...backend.resources import batch_size, in_batches
from ...data import Source
from ...data.counts import dealt, nonzero_counts
from ...errors import InputError
from .. import consistency
from ..consistency import Consistency
from ..constraints import FIXED, NONNEGATIVE, Constraints
from ..fits import Fits
from ..objective import Normal, Objective
from ..solver.descent import descend
from . import core, regroup
from .fibres import Fibres
from .steps import Deviance, Momentum, Point

_COPIES = 12  # of one model's loadings, during a step
_SPLIT, _MERGED = 0.75, 0.55  # of a start's steps, for the two stages of regrouping
_LOOSE = 1e-3  # the floor under regrouped loadings, from which an index can join a component
_NOISE = 0.8  # on planted counts, spare components gained 0.4 to 0.95 of the formula

_DEVIANCES: weakref.WeakKeyDictionary[Source, Deviance] = weakref.WeakKeyDictionary()


def deviance_of(source: Source) -> Deviance:
    """The counts are arranged once for each tensor."""
    if source not in _DEVIANCES:
        if source.weights is not None and source.weights.dtype != bool:
            raise InputError("the poisson loss takes no entry weights: leave them out")
        observed = None if source.observed is None else to_host(source.observed).astype(float)
        _DEVIANCES[source] = Deviance(Fibres(*nonzero_counts(source), source.shape), observed)
    return _DEVIANCES[source]


def _models(task: Deviance, loadings: Sequence[Array]) -> np.ndarray:
    joined = np.concatenate([transpose(to_host(rows)) for rows in loadings], axis=1)
    if (joined < 0).any():
        raise InputError("a Poisson model has no negative loadings: use non-negative ones")
    return task.floored(np.ascontiguousarray(joined))


def _loadings(task: Deviance, models: np.ndarray) -> list[np.ndarray]:
    return [np.ascontiguousarray(transpose(factors)) for factors in task.split(models)]


def _stepped(task: Deviance, model: np.ndarray, tol: float, steps: float) -> Point:
    start = task.evaluate(task.floored(model, _LOOSE))
    return descend(task, start, Momentum, tol, math.ceil(steps)).point


def _dispersion(fibres: Fibres, factors: Sequence[np.ndarray]) -> float:
    """The counts' variance over their mean, and at least 1.

    The mean of x(x - 1 - m) is the variance beyond m, and it is 0 where no count is stored.
    Dividing by 1 + m keeps the few largest rates from deciding.
    """
    beyond, mean = (
        fibres.by_slice(factors, term)[0].sum()
        for term in (lambda x, m: x * (x - 1 - m) / (1 + m), lambda x, m: x / (1 + m))
    )
    return 1 + max(0.0, float(beyond / mean))


@dataclass(frozen=True)
class Poisson(Objective):
    """Twice the log-likelihood that a model lacks beside the counts themselves."""

    loss = "poisson"
    title = "Poisson PARAFAC"
    measure = "deviance"
    negligible = 0.01  # one event out of place costs about 1
    regroups = True
    # A non-negative core cannot cancel, and groups often keep the same hours.
    shows_extra_components = False
    halves_samples = False

    def implied(self, constraints: Constraints) -> Constraints:
        return tuple(c if c is FIXED else NONNEGATIVE for c in constraints)

    def total(self, source: Source) -> float:
        """The deviance of one rate for every entry."""
        fibres = deviance_of(source).fibres
        mean = fibres.total / source.observations
        total = 2 * sum(float(b.values @ np.log(b.values / mean)) for b in fibres.blocks)
        return max(total, 2 * self.negligible)

    def draw(self, source: Source, constraints: Constraints, normal: Normal) -> list[Array]:
        starts = [abs(rows) for rows in normal(source.shape)]
        size = deviance_of(source).fibres.total / starts[0].shape[1]
        return [rows * size ** (1 / len(starts)) / rows.sum(2, keepdims=True) for rows in starts]

    def descend(
        self, source: Source, constraints: Constraints, starts: list[Array], tol: float, steps: int
    ) -> Fits:
        fixed = [n for n, constraint in enumerate(constraints) if constraint is FIXED]
        task = replace(deviance_of(source), fixed=fixed)

        def some(items: slice) -> Fits:
            point = task.evaluate(_models(task, [rows[items] for rows in starts]))
            point, converged, iterations = descend(task, point, Momentum, tol, steps, race=True)
            found = _loadings(task, point.model)
            loadings = [starts[n][items] if n in fixed else rows for n, rows in enumerate(found)]
            return Fits(loadings, point.loss, converged, iterations)

        size = batch_size(np, self.working_bytes(source, starts[0].shape[1]))
        return Fits.join(in_batches(some, len(starts[0]), size))

    def regroup(
        self, source: Source, fit: Fits, rng: np.random.Generator, tol: float, steps: int
    ) -> Fits:
        """Split some components, let them settle, and merge as many."""
        task = deviance_of(source)
        counts = regroup.as_counts(task.split(_models(task, fit.loadings)[0]))
        wider = _stepped(task, regroup.as_model(regroup.split(counts, rng)), tol, _SPLIT * steps)
        merged = regroup.merge(regroup.as_counts(task.split(wider.model[0])), counts[0].shape[1])
        point = _stepped(task, regroup.as_model(merged), tol, _MERGED * steps)
        return fit._replace(loadings=_loadings(task, point.model), loss=point.loss)

    def merged(self, source: Source, loadings: list[Array]) -> list[Array]:
        task = deviance_of(source)
        counts = regroup.as_counts(task.split(_models(task, loadings)[0]))
        model = regroup.as_model(regroup.merge(counts, loadings[0].shape[1] - 1))
        return _loadings(task, task.floored(model, _LOOSE))

    def working_bytes(self, source: Source, rank: int) -> int:
        gaps = 0 if source.complete else math.prod(source.shape) // max(source.shape)
        return 8 * rank * (_COPIES * sum(source.shape) + 2 * gaps)

    def consistency(self, source: Source, loadings: list[Array], denominator: str) -> Consistency:
        """CORCONDIA with the core of greatest likelihood (Papalexakis 2016)."""
        task, rank = deviance_of(source), loadings[0].shape[1]
        consistency.require_scorable(len(loadings), rank)
        loadings = balanced(_loadings(task, _models(task, loadings)))
        if task.observed is None:
            exposure = reconstruct([rows.sum(axis=2)[:, None] for rows in loadings])
        else:
            exposure = contract(task.observed[None], loadings)
        target = reconstruct([np.eye(rank)[None]] * len(loadings))
        found = core.likeliest(task.fibres, [rows[0] for rows in loadings], target[0], exposure[0])
        return consistency.scored(found[None], loadings, denominator)

    def residuals(self, source: Source, loadings: list[Array]) -> list[Array]:
        """Pearson's, (x - m)² / m, whose mean is 1 at any rate."""
        task = deviance_of(source)
        models = _models(task, loadings)
        stored = task.fibres.by_slice(task.split(models[0]), lambda x, m: x * (x / m - 2))
        return [a + b for a, b in zip(stored, task.expected(models), strict=True)]

    def explained(self, source: Source, loadings: list[Array], mode: int) -> Array:
        """Of the deviance that one rate for the whole slice leaves."""
        task = deviance_of(source)
        models = _models(task, loadings)
        counts, own, fitted = (
            task.fibres.by_slice(task.split(models[0]), term)[mode]
            for term in (lambda x, m: x, lambda x, m: x * np.log(x), lambda x, m: x * np.log(m))
        )
        cells = task.expected(np.ones((1, sum(source.shape), 1)))[mode]
        total = own - counts * np.log(np.maximum(counts, 1) / np.maximum(cells, 1))
        left = own - fitted + task.expected(models)[mode] - counts
        return 100 - 100 * left / np.where(total > 1e-9 * counts, total, np.nan)

    def halved(self, source: Source, rng: np.random.Generator) -> tuple[Source, Source]:
        return dealt(source, rng)

    def noise_gain(self, source: Source, loadings: list[Array], loss: float) -> float:
        """What splitting a component would gain: (Σ√(Iₙ - 1))² times the dispersion.

        That is the formula for least squares, on only the indices where the component has events.
        """
        task = deviance_of(source)
        factors = task.split(_models(task, loadings)[0])
        reached = [-np.expm1(-counts).sum(axis=0) for counts in regroup.as_counts(factors)]
        room = np.sqrt(np.maximum(np.array(reached) - 1, 1)).sum(axis=0).max() ** 2
        return _NOISE * float(room) * _dispersion(task.fibres, factors)


POISSON = Poisson()
