"""The uncompressed fits that a study's scores are compared with."""

from __future__ import annotations

from collections.abc import Iterator

from ..algebra.spectra import gain_of_noise
from ..cp import consistency
from ..cp.search import Search
from ..options import largest_rank
from .design import Design
from .result import Baseline

_BEYOND = 2  # ranks past the highest one studied, to show where the score falls
_NOISE_MARGIN = 1.5


def baselines(design: Design, whole: Search, quick: Search) -> Iterator[Baseline]:
    """One for each rank. Ranks that are not studied use ``quick``, on a cheaper form of the tensor.

    Such a rank keeps a rough fit if its last component fits only noise, for then converging takes
    hundreds of steps that change next to nothing. It also does if each step would read a large
    tensor again.
    """
    loss = whole.source.squared_norm
    chance = gain_of_noise(whole.source.shape) / whole.source.observations
    for rank in range(1, min(max(design.ranks) + _BEYOND, largest_rank(design.shape)) + 1):
        if not consistency.scorable(len(design.shape), rank):
            return
        search = whole if rank in design.ranks else quick
        fit = search.fit(rank) if rank in design.ranks else search.rough(rank)
        signal = loss - fit.loss > _NOISE_MARGIN * chance * fit.loss
        if signal and (fit.polished or search.source.in_memory):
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
