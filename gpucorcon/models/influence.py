"""How much each slice steers a model and how badly it fits, with limits for both."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from ..algebra.loadings import without
from ..cp.given import host_factors
from ..data.tensors import Tensor
from ..labels import Axis
from .record import ModelRecord

_TIMES_MEAN = 3  # the usual rule of thumb for a high leverage
_FALSE_ALARMS = 0.05  # the chance that noise alone puts any slice of a mode over the limit
_ROUNDING = 1e-6  # of the data's size: smaller residuals are those of an exact fit
_NO_LEVERAGE, _NO_RESIDUAL = 1e-12, 1e-3  # of an empty slice; the latter is a share of the mean
_FEWEST = 5  # slices from which to tell what is typical


@dataclass(frozen=True, eq=False)
class Influence:
    """The slices of one mode. NaN marks a missing slice, or a limit that cannot be set."""

    axis: Axis = field(repr=False)
    leverage: np.ndarray = field(repr=False)
    """From 0 to 1: how far the slice alone decides the model. They add up to the rank."""
    residuals: np.ndarray = field(repr=False)
    """The sum of squared residuals. For counts, each is divided by its standard deviation."""
    rms: np.ndarray = field(repr=False)
    """The root mean square of the residuals at the observed entries, in the data's unit."""
    leverage_limit: float
    rms_limit: float

    @property
    def outliers(self) -> dict[str, str]:
        """The label of each slice above a limit, with the limit or limits that it passes."""
        over = {
            "leverage": self.leverage > self.leverage_limit,
            "residual": self.rms > self.rms_limit,
        }
        labels = self.axis.labels(len(self.leverage))
        return {
            labels[n]: " and ".join(name for name, flags in over.items() if flags[n])
            for n in np.flatnonzero(over["leverage"] | over["residual"])
        }


def measure(
    model: ModelRecord, tensor: Tensor, loadings: list[np.ndarray]
) -> tuple[Influence, ...]:
    source = tensor.source
    sums = model.objective.residuals(source, loadings)
    floor = _ROUNDING * math.sqrt(source.squared_norm / source.observations)
    observed = source.observed
    found = []
    for mode, (axis, factor) in enumerate(zip(model.axes, host_factors(model), strict=True)):
        others = tuple(without(range(len(sums)), mode))
        counts = (
            math.prod(without(source.shape, mode)) if observed is None else observed.sum(others)
        )
        squares = np.maximum(sums[mode], 0)
        if source.weights is not None and source.weights is not observed:
            factor = (
                factor * tensor.widen(mode, source.weights.sum(others) / counts)[:, None] ** 0.5
            )
        rms, hat = (
            tensor.widen(mode, np.sqrt(squares / np.where(counts, counts, np.nan))),
            leverage(factor),
        )
        highest, widest = limits(hat, rms**2)
        widest = float(np.maximum(widest**0.5, floor))
        found.append(Influence(axis, hat, tensor.widen(mode, squares), rms, highest, widest))
    return tuple(found)


def occupied(leverages: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Leaves out the slices of zeros, which any model fits. They are no guide to the others."""
    return ~((leverages < _NO_LEVERAGE) & (squares <= _NO_RESIDUAL * np.nanmean(squares)))


def limits(leverages: np.ndarray, squares: np.ndarray) -> tuple[float, float]:
    kept = occupied(leverages, squares)
    return leverage_limit(leverages[kept]), squares_limit(squares[kept])


def leverage(factor: np.ndarray) -> np.ndarray:
    """The diagonal of the projection on a factor's columns."""
    known = np.isfinite(factor).all(axis=1)
    values = np.full(len(factor), np.nan)
    values[known] = (factor[known] * np.linalg.pinv(factor[known]).T).sum(axis=1)
    return values


def leverage_limit(values: np.ndarray) -> float:
    """NaN if the mode is so short that no slice could pass the limit."""
    limit = _TIMES_MEAN * float(np.nanmean(values)) if len(values) else math.nan
    return limit if limit < 1 - 1e-9 else math.nan


def squares_limit(squares: np.ndarray) -> float:
    """A limit for sums or means of squares that the outliers themselves do not raise.

    Their cube roots are nearly normal (Wilson and Hilferty), so the limit is set there, from the
    median and the median absolute deviation. The latter is 37 % efficient, hence Student's t.
    """
    from scipy.special import ndtri, stdtrit

    roots = np.cbrt(squares[np.isfinite(squares)])
    if len(roots) < _FEWEST:
        return math.nan
    middle = np.median(roots)
    spread = np.median(np.abs(roots - middle)) / ndtri(0.75)
    return float(middle + spread * stdtrit(0.37 * len(roots), 1 - _FALSE_ALARMS / len(roots))) ** 3
