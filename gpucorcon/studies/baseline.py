"""The uncompressed fits that a study's scores are compared with."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..cp import consistency
from ..cp.search import Fit, Search
from ..data import Source
from ..options import largest_rank
from .design import Design
from .result import Baseline

_BEYOND = 2  # ranks past the highest one studied, to show where the score falls
_NOISE_MARGIN = 1.5


def baselines(design: Design, whole: Search, short: Search) -> Iterator[Baseline]:
    """One for each rank. ``short`` searches the same tensor with any long mode reduced.

    A rank that is not studied, and whose last component fits only noise, keeps a rough fit. Such
    a fit takes hundreds of steps to converge, and they change next to nothing.
    """
    loss = whole.source.squared_norm
    for rank in range(1, min(max(design.ranks) + _BEYOND, largest_rank(design.shape)) + 1):
        if not consistency.scorable(len(design.shape), rank):
            return
        search = whole if rank in design.ranks else short
        fit = None if rank in design.ranks else search.rough(rank)
        if fit is None or loss - fit.loss > _NOISE_MARGIN * _gain_of_noise(whole.source, fit):
            fit = search.fit(rank)
        loss = fit.loss
        yield Baseline(
            rank=rank,
            score=search.diagnose(fit, design.denominator).score,
            explained=fit.explained,
            converged=fit.converged,
            degenerate=fit.degenerate,
            informative=consistency.spare_entries(design.shape, rank) > 0,
        )


def _gain_of_noise(source: Source, fit: Fit) -> float:
    """About the most that one component explains of white noise as strong as the residual."""
    share = sum(math.sqrt(length - 1) for length in source.shape) ** 2 / source.observations
    return share * fit.loss
