"""Tucker models of the observed entries of a tensor with gaps."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..backend.arrays import squared_norm
from ..backend.linalg import EPS
from ..data import DenseSource, Source
from .iteration import MAX_ITER, TOL, Tucker, hooi, sequential_hosvd

_FEWEST_SWEEPS, _MOST_SWEEPS, _STEEP = 3, 50, 0.8
"""Each width is swept until the loss no longer falls steeply. That takes long where one component
dwarfs the others, whose place its error in the gaps would otherwise take."""


def roughly_filled(source: Source) -> Source:
    """The tensor, with any gaps filled well enough to find starts from."""
    if source.observed is None:
        return source
    whole = source.whole()
    rough = with_gaps(whole, [min(n, 4) for n in source.shape], max_iter=5)
    return whole.filled(rough.expanded()[0])


def with_gaps(
    source: DenseSource, ranks: Sequence[int | None], tol: float = TOL, max_iter: int = MAX_ITER
) -> Tucker:
    """The Tucker model of the observed entries.

    Expectation-maximisation with momentum. The ranks grow one at a time at first, so that the
    arbitrary first filling is gone before there are enough components to describe it.
    """
    estimate = source.mean
    top = max(r or 1 for r in ranks)
    for width in [*range(1, min(top, 12)), top]:
        model = sequential_hosvd(source.filled(estimate), [r and min(r, width) for r in ranks])
        loss = math.inf
        for sweep in range(1, _MOST_SWEEPS + 1):
            model = hooi(source.filled(estimate), model.bases, tol=0, sweeps=1)
            estimate = model.expanded()[0]
            before, loss = loss, squared_norm((estimate - source.values) * source.observed)
            if sweep >= _FEWEST_SWEEPS and not loss < _STEEP * before:
                break

    run, ahead = 0, estimate
    for iteration in range(1, max_iter + 1):
        trial = hooi(source.filled(ahead), model.bases, tol=0, sweeps=1)
        values = trial.expanded()[0]
        gain = loss - squared_norm((values - source.values) * source.observed)
        small = gain <= tol * loss + 16 * EPS**1.5 * source.squared_norm
        if small and run == 0:
            return model._replace(converged=True, iterations=iteration)
        run = 0 if small else run + 1
        ahead = values + run / (run + 3) * (values - estimate) if gain > 0 else estimate
        if gain > 0:
            model, estimate, loss = trial, values, loss - gain
    return model._replace(converged=False, iterations=max_iter)
