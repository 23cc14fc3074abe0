"""The uncompressed fits that a study's scores are compared with."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np

from ..algebra.spectra import gain_of_noise
from ..cp import consistency
from ..cp.plan import Plan
from ..cp.problem import Problem
from ..cp.search import Fit, Search
from ..data import Source
from ..data.snapshot import snapshot
from ..options import largest_rank
from .design import Design
from .record import Baseline, Baselines

_BEYOND = 2  # ranks past the highest one studied, to show where the score falls
_NOISE_MARGIN = 1.5
_LARGEST_COPY = 2**22  # entries that a result may keep in memory


def baselines(design: Design, search: Search, cheap: Source) -> Baselines:
    """The studied ranks' fits. The others are made to ``cheap``, a form of the tensor.

    They wait until they are asked for, if it is small enough to keep a copy of.
    """
    studied = [_baseline(design, search, search.fit(rank)) for rank in design.ranks]
    losses = {rank: search.fit(rank).loss for rank in design.ranks}
    kept = None
    if cheap.entries <= _LARGEST_COPY:
        kept = snapshot((cheap.whole() if cheap.in_memory else cheap).on(np))
    if kept or cheap is not search.source:
        search = Search(Problem(kept or cheap), Plan(), design.seed)
    others = functools.partial(_not_studied, design, search, losses)
    return Baselines(studied, others) if kept else Baselines([*studied, *others()])


def _not_studied(design: Design, search: Search, studied: dict[int, float]) -> Iterator[Baseline]:
    """The fits at the ranks whose losses are not in ``studied``.

    Such a rank keeps a rough fit if its last component fits only noise, for then converging takes
    hundreds of steps that change next to nothing. It also does if each step would read a large
    tensor again.
    """
    losses = {0: search.source.squared_norm} | studied
    observations = search.source.observations if design.gaps else math.prod(design.shape)
    chance = gain_of_noise(design.shape) / observations
    for rank in range(1, min(max(design.ranks) + _BEYOND, largest_rank(design.shape)) + 1):
        if rank in studied or not consistency.scorable(len(design.shape), rank):
            continue
        fit = search.rough(rank)
        signal = losses[rank - 1] - fit.loss > _NOISE_MARGIN * chance * fit.loss
        if signal and (fit.polished or search.source.in_memory):
            fit = search.fit(rank)
        losses[rank] = fit.loss
        yield _baseline(design, search, fit)


def _baseline(design: Design, search: Search, fit: Fit) -> Baseline:
    rank = fit.loadings[0].shape[1]
    return Baseline(
        rank=rank,
        score=search.diagnose(fit, design.denominator).score,
        explained=fit.explained,
        converged=fit.converged,
        degenerate=fit.degenerate,
        informative=consistency.spare_entries(design.shape, rank) > 0,
    )
