"""What a PARAFAC2 model's elutions say. Each run's are a matrix (scan, component), NaN in gaps."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..algebra.loadings import unit
from ..axes import Axis

_HIDDEN = 0.02  # of a compound's usual peak: with more in a run's gaps, its area there is unknown
_STRAIGHT = 0.9  # of a baseline's sum of squares, which a straight line in each run explains
_SMOOTH = 0.6  # the correlation of neighbouring scans below which a profile is only noise


def padded(elutions: Sequence[np.ndarray], length: int = 0, fill: float = np.nan) -> np.ndarray:
    """The runs in one array, as long as the longest."""
    length = length or max(map(len, elutions))
    return np.array(
        [np.pad(run, ((0, length - len(run)), (0, 0)), constant_values=fill) for run in elutions]
    )


def mean(elutions: Sequence[np.ndarray]) -> np.ndarray:
    """Each component's mean profile, at length 1."""
    return unit(np.nansum(padded(elutions), axis=0).T).T


def step(times: Sequence[np.ndarray]) -> float:
    """The mean time between the runs' scans, or 1 if they take no time."""
    span = sum(np.ptp(own) for own in times)
    return float(span / sum(len(own) - 1 for own in times)) if span else 1.0


def places(axis: Axis, size: int) -> np.ndarray:
    """The time of each scan: its label if that is a number, and else its index."""
    return np.arange(size, dtype=float) if axis.numbers is None else axis.numbers[:size]


def areas(
    elutions: Sequence[np.ndarray], spectra: np.ndarray, times: Sequence[np.ndarray], usual: float
) -> np.ndarray:
    """Each component's signal in each run, summed over its scans and channels.

    A scan counts by the time that it stands for, against the ``usual`` step.
    """
    widths = [abs(np.gradient(own))[:, None] / usual if np.ptp(own) else 1.0 for own in times]
    runs = padded([run * own for run, own in zip(elutions, widths, strict=True)], fill=0.0)
    peak = mean(elutions) ** 2
    found = np.maximum(np.nansum(runs, axis=1) * np.nansum(spectra, axis=0), 0.0)
    return np.where((np.isnan(runs) * peak).sum(axis=1) > _HIDDEN, np.nan, found)


def baselines(elutions: Sequence[np.ndarray]) -> np.ndarray:
    """Whether each component is nearly a straight line in every run."""
    straight = total = np.zeros(elutions[0].shape[1])
    for run in elutions:
        scans = np.flatnonzero(np.isfinite(run[:, 0]))
        lines = np.linalg.qr(np.vander(scans, 2).astype(float))[0]
        straight = straight + ((lines.T @ run[scans]) ** 2).sum(axis=0)
        total = total + (run[scans] ** 2).sum(axis=0)
    return straight > _STRAIGHT * total


def apexes(elutions: Sequence[np.ndarray], times: Sequence[np.ndarray]) -> np.ndarray:
    """The time of each component's highest scan in each run; NaN where the run shows no peak."""
    runs = np.nan_to_num(padded(elutions))
    smooth = (runs[:, 1:] * runs[:, :-1]).sum(axis=1) > _SMOOTH * (runs**2).sum(axis=1)
    peaked = smooth & (runs.sum(axis=1) > 0) & ~baselines(elutions)
    return np.where(peaked, _highest(runs, times), np.nan)


def retention_times(elutions: Sequence[np.ndarray], times: Sequence[np.ndarray]) -> np.ndarray:
    """Each component's median apex, where a run counts by its height. NaN for a baseline."""
    runs = np.nan_to_num(padded(elutions))
    weights = np.maximum(runs.max(axis=1), 1e-300)
    middle = np.quantile(_highest(runs, times), 0.5, axis=0, weights=weights, method="inverted_cdf")
    return np.where(baselines(elutions), np.nan, middle)


def _highest(runs: np.ndarray, times: Sequence[np.ndarray]) -> np.ndarray:
    pairs = zip(runs, times, strict=True)
    return np.array([own[run[: len(own)].argmax(axis=0)] for run, own in pairs])
