"""The nearest sequence that rises and then falls (Stout 2008). It runs on the host."""

from __future__ import annotations

import numpy as np

from ...backend.arrays import Array, move, namespace, to_host


def one_peak(values: Array, weights: Array, nonnegative: bool) -> Array:
    """Weighted unimodal regression along the last axis."""
    from scipy.optimize import isotonic_regression

    found, every = to_host(values).copy(), to_host(weights).reshape(-1, values.shape[-1])
    rows = found.reshape(every.shape)
    steps = np.diff(rows)
    valleys = (np.logical_or.accumulate(steps < 0, axis=1) & (steps > 0)).any(axis=1)
    for n in np.flatnonzero(valleys & np.isfinite(rows + every).all(axis=1)):
        y, w = rows[n], every[n]
        rising, falling = (
            _explained(y[::s].tolist(), w[::s].tolist(), nonnegative) for s in (1, -1)
        )
        cut = int(np.add(rising[1:-1], falling[-2:0:-1]).argmax()) + 1
        y[:cut] = isotonic_regression(y[:cut], weights=w[:cut]).x
        y[cut:] = isotonic_regression(y[cut:], weights=w[cut:], increasing=False).x
    return move(np.maximum(found, 0.0) if nonnegative else found, namespace(values))


def _explained(values: list[float], weights: list[float], nonnegative: bool) -> list[float]:
    """The sum of squares that the best rising sequence explains, of the first 0, 1, … values.

    That sequence is a stack of flat blocks. A new value is pooled with those that it lies below.
    """
    found, blocks = [0.0], list[tuple[float, float, float]]()
    top, size, total = -np.inf, 0.0, 0.0
    for level, weight in zip(values, weights, strict=True):
        while level < top:
            weight += size
            level += (top - level) * size / weight
            top, size, total = blocks.pop()
        blocks.append((top, size, total))
        top, size = level, weight
        if level > 0 or not nonnegative:
            total += weight * level * level
        found.append(total)
    return found
