"""How far below the excitation a set of matrices still has signal."""

from __future__ import annotations

import math

import numpy as np

from ..backend.arrays import Array, namespace, to_host

_FAINT = np.array([0.001, 0.01])  # of the peak: what is never signal, and what is no background
_MEDIAN_BEND = 0.6745 * math.sqrt(6)  # the median size of a second difference of unit noise
_NOISE_SAMPLES = 8


def reach(
    planes: Array, emission: np.ndarray, excitation: np.ndarray, clear: np.ndarray, band: float
) -> float:
    """The nm below the excitation from which zeros are true, or infinity if they are nowhere.

    ``planes`` is sample x emission x excitation, and ``clear`` marks its fluorescence. Only signal
    that goes on from the Rayleigh ``band`` counts, so a spike or a line further down does not.
    """
    xp, depth = namespace(planes), excitation - emission[:, None]
    seen = xp.isfinite(planes)
    counts = to_host(seen.sum(axis=0))
    below = (depth > band) & (counts > 0)
    if not below.any():
        return band
    mean = to_host(xp.where(seen, planes, 0.0).sum(axis=0)) / np.maximum(counts, 1)
    some = to_host(planes[:: math.ceil(len(planes) / _NOISE_SAMPLES)])
    noise = _noise(np.where(below & np.isfinite(some), some, np.nan)[:, np.argsort(emission)])
    far = below & (depth >= np.quantile(depth[below], 0.75))
    background = np.clip(mean[far].max(), *_FAINT * mean[clear].max(initial=0))
    lit = below & (mean > max(background, 2 * noise))
    step = max(np.ptp(grid) / max(len(grid) - 1, 1) for grid in (emission, excitation))
    depths = np.r_[band, np.unique(depth[lit]), np.inf]
    last = depths[np.argmax(np.diff(depths) > 1.5 * step)]
    return band if last == band else math.ceil(last) if last < depth[below].max() else math.inf


def _noise(planes: np.ndarray) -> float:
    bends = np.abs(np.diff(planes, 2, axis=1))
    bends = bends[np.isfinite(bends)]
    return float(np.median(bends)) / _MEDIAN_BEND if bends.size else 0.0
