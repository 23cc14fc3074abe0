"""One time axis for runs whose detectors did not scan at quite the same moments."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpucorcon.errors import InputError

# Runs of one method differ by far less than this, in their step and in the span that they cover.
_LEEWAY = 0.05


def shared(times: Sequence[np.ndarray], places: Sequence[str]) -> np.ndarray:
    """The times of a typical run, as far as every run covers them. Each run's must rise."""
    starts, ends = (np.array([run[end] for run in times]) for end in (0, -1))
    steps = (ends - starts) / [max(len(run) - 1, 1) for run in times]
    typical = int(np.lexsort((starts, ends - starts))[len(times) // 2])
    grid, step = times[typical], steps[typical]
    leeway = max(_LEEWAY * (grid[-1] - grid[0]), step)
    far = np.abs(starts - grid[0]) + np.abs(ends - grid[-1]) > 2 * leeway
    far |= np.abs(steps - step) > _LEEWAY * step
    kept = grid[(grid >= starts.max()) & (grid <= ends.min())]
    if far.any() or not len(kept):
        odd, usual = (
            f"{places[n]} has {len(times[n])} times from {starts[n]:g} to {ends[n]:g}"
            for n in (int(far.argmax()), typical)
        )
        raise InputError(f"{odd}, but {usual}; pick the runs of one method with a pattern")
    return kept


def resample(values: np.ndarray, times: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Interpolate the rows linearly, which keeps each spectrum and the area of each peak.

    >>> resample(np.array([[0.0], [2], [6]]), np.array([1.0, 2, 3]), np.array([1.5, 3])).tolist()
    [[1.0], [6.0]]
    """
    position = np.interp(grid, times, np.arange(len(times)))
    before, after = np.floor(position).astype(int), np.ceil(position).astype(int)
    share = (position - before).astype(values.dtype)[:, None]
    return values[before] + share * (values[after] - values[before])
