"""A tensor made small enough to fit many times over, with every sample still in it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..cp.consistency import spare_entries
from ..cp.constraints import FREE, Constraints
from ..cp.objective import SQUARES, Objective
from ..cp.problem import Problem
from ..cp.search import Fit, Search
from ..cp.specification import constrained_modes
from ..data import DenseSource
from ..studies.compression import SHORT_MODE
from ..studies.sampling import quick_scores
from ..tucker_models import in_bases

_SMALL = 2**19  # entries
_COMPRESSIONS, _LONGEST_SIDE = 20, 32
_HIGHEST_COMPRESSED = 12  # above this rank, twenty fits would cost more than the whole scan


class Reduced(NamedTuple):
    """The tensor in a basis for each mode, where ``None`` keeps the mode whole."""

    source: DenseSource
    bases: list[np.ndarray | None]
    constraints: Constraints
    """One on the signs or the shape of loadings has a meaning only in a mode that is whole."""
    filled: DenseSource | None = None
    """With its gaps roughly filled, if it has any."""
    objective: Objective = SQUARES

    def part(self, mode: int, indices: np.ndarray) -> Problem:
        """The problem of fitting some slices alone."""
        filled = self.filled and self.filled.select(mode, indices)
        return Problem(self.source.select(mode, indices), self.constraints, self.objective, filled)

    def lifted(self, loadings: Sequence[np.ndarray]) -> list[np.ndarray]:
        pairs = zip(loadings, self.bases, strict=True)
        return [rows if basis is None else rows @ basis for rows, basis in pairs]


def is_small(search: Search) -> bool:
    """Whether the tensor needs no reducing. Only its shape decides, so storage changes nothing."""
    return math.prod(search.source.shape) <= _SMALL


def reduced(search: Search, rank: int, sample_mode: int, whole: bool) -> Reduced:
    """Every mode that allows it in the search's strongest directions, which takes one pass.

    Gaps have no meaning in those directions, nor have some objectives. It then stays ``whole``.
    """
    source, constraints = search.source, search.problem.constraints
    objective = search.problem.objective
    if whole or not (source.complete and objective.has_proxy):
        filled = (
            None if source.complete or not objective.has_proxy else search.filled().whole().on(np)
        )
        return Reduced(source.whole(), [None] * len(source.shape), constraints, filled, objective)
    stay = _whole_modes(search, sample_mode)
    bases = [None if n in stay else b for n, b in enumerate(search.subspace(rank).bases)]
    values = np.ascontiguousarray(source.project(bases)[0])
    kept = tuple(c if c.either_sign or n in stay else FREE for n, c in enumerate(constraints))
    return Reduced(DenseSource(values, source.memory), bases, kept)


def _whole_modes(search: Search, sample_mode: int) -> set[int]:
    """A single peak can be all that tells two components apart, so its mode is not reduced."""
    return {sample_mode, *constrained_modes(search.problem.constraints)["unimodal"]}


def has_room(search: Search, rank: int, sample_mode: int) -> bool:
    """Whether the reduced tensor and its two halves fit in the memory allowed."""
    source = search.source
    if is_small(search) or not source.complete:
        return True
    if not search.problem.objective.has_proxy:
        return 4 * 8 * math.prod(source.shape) <= source.memory
    if not search.plan.route(search.problem, rank).proxy_width:
        return False
    sides = list(search.subspace(rank).core.shape[1:])
    for mode in _whole_modes(search, sample_mode):
        sides[mode] = source.shape[mode]
    return 4 * 8 * math.prod(sides) <= source.memory


def spread(small: Reduced, fit: Fit, seed: int, denominator: str) -> tuple[float, float, float]:
    """Quartiles of the clipped score when each long mode keeps half its length, at most 32."""
    shape, rank = small.source.shape, fit.loadings[0].shape[1]
    rows = tuple(
        None if n <= SHORT_MODE else min(n, max(min(n // 2, _LONGEST_SIDE), rank + 1))
        for n in shape
    )
    if not small.objective.has_proxy:
        return (math.nan,) * 3
    if not any(rows) or not spare_entries(shape, rank) or rank > _HIGHEST_COMPRESSED:
        return (math.nan,) * 3
    loadings = in_bases(fit.loadings, small.bases)
    scores = quick_scores(small.source, loadings, rows, seed, denominator, _COMPRESSIONS)
    low, median, high = np.percentile(scores.clip(0), [25, 50, 75]).tolist()
    return low, median, high
