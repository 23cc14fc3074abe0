"""The study of Tsitsikas and Papalexakis: the score's distribution under compression."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..backend.arrays import Array, move
from ..cp import consistency
from ..cp.plan import Plan
from ..cp.problem import Problem
from ..cp.search import Search
from ..data import Source
from ..labels import shape_text
from ..options import Progress
from . import scheduling
from .baseline import baselines
from .checkpoint import Checkpoint
from .compression import Scheme
from .design import Design
from .long_mode import ReducedScheme, shortened
from .record import Cell
from .result import Study
from .sampling import Batch, Sampler, filled


def run(
    source: Source,
    design: Design,
    *,
    client: Any,
    workers_backend: str,
    checkpoint: Checkpoint | None,
    progress: Progress | None,
) -> Study:
    """Fit the whole tensor at each rank studied, then every sample that the checkpoint lacks."""
    schemes = design.schemes()
    for scheme in schemes:
        needed = 24 * (math.prod(scheme.fitted_shape) + scheme.block * scheme.matrix_entries)
        source.require(
            needed, f"one compression to {shape_text(scheme.shape)}", "use smaller ratios"
        )
    fits = len(design.ranks) * sum(map(design.count, schemes))
    source.require(34 * fits, f"keeping the scores of {fits:,} fits", "use fewer samples")
    scores = _Scores(design, checkpoint, progress)
    if checkpoint:
        checkpoint.claim(source, design.settings() | {"samples": design.samples})
        scores.restore(checkpoint)

    short = None
    if source.complete and design.long_mode is not None:
        short = shortened([source], design.long_mode)
    search = Search(Problem(source), Plan(), design.seed)
    models = [[move(rows, source.xp) for rows in search.fit(r).loadings] for r in design.ranks]

    scores.report()
    # Ranks share each compressed tensor, unless gaps are filled from each rank's own model.
    together = len(models) if source.complete else 1
    for first in range(0, len(models), together):
        ranks = slice(first, first + together)
        missing = scores.missing(ranks)
        for sampler, some in _jobs(source, short, models[ranks], design, missing):
            finished = scheduling.outcomes(sampler, some, client, workers_backend)
            with contextlib.closing(finished):  # stops the workers at once on Ctrl-C
                for batch, outcome in finished:
                    scores.record(ranks, batch, outcome)
    cheap = short[0] if short else search.source if source.in_memory else source.cheapest()
    cells = tuple(_cells(design, scores.found))
    return Study(**design.settings(), uncompressed=baselines(design, search, cheap), cells=cells)


class _Scores:
    """Each scheme's outcome (3, ranks, samples) so far, with -1 for what is still to come."""

    def __init__(
        self, design: Design, checkpoint: Checkpoint | None, progress: Progress | None
    ) -> None:
        self._ranks, self._checkpoint, self._progress = len(design.ranks), checkpoint, progress
        self.found = {s: np.full((3, self._ranks, design.count(s)), -1.0) for s in design.schemes()}
        self._total, self._fits_done = sum(map(design.count, self.found)), 0

    def restore(self, checkpoint: Checkpoint) -> None:
        for index, outcome in enumerate(self.found.values()):
            checkpoint.restore(index, outcome)
            self._fits_done += int((outcome[1] >= 0).sum())

    def missing(self, ranks: slice) -> dict[Scheme, np.ndarray]:
        """Flags for the samples that these ranks lack, in each scheme that has any."""
        flags = {scheme: found[1, ranks].min(axis=0) < 0 for scheme, found in self.found.items()}
        return {scheme: lacking for scheme, lacking in flags.items() if lacking.any()}

    def record(self, ranks: slice, batch: Batch, outcome: np.ndarray) -> None:
        self.found[batch.scheme][:, ranks, batch.start : batch.stop] = outcome
        self._fits_done += outcome[1].size
        if self._checkpoint:
            index = list(self.found).index(batch.scheme)
            self._checkpoint.save(index, ranks.start, batch.start, outcome)
        self.report()

    def report(self) -> None:
        if self._progress:
            self._progress(self._fits_done // self._ranks, self._total)


def _jobs(
    source: Source,
    short: list[Source] | None,
    models: list[list[Array]],
    design: Design,
    missing: dict[Scheme, np.ndarray],
) -> Iterator[tuple[Sampler, dict[Scheme, np.ndarray]]]:
    """The schemes that compress the whole tensor, then those that reduce its long mode."""
    if not missing:
        return
    sources = filled(source, models[0])
    reduced = [scheme for scheme in missing if isinstance(scheme, ReducedScheme)]
    if whole := {scheme: flags for scheme, flags in missing.items() if scheme not in reduced}:
        yield Sampler(sources, models, design.denominator), whole
    if reduced:
        short = short or shortened(sources, reduced[0].mode)
        yield Sampler(short, models, design.denominator), {s: missing[s] for s in reduced}


def _cells(design: Design, results: dict[Scheme, np.ndarray]) -> Iterator[Cell]:
    for (index, rank), method, ratio in itertools.product(
        enumerate(design.ranks), design.methods, design.ratios
    ):
        scheme = design.scheme(method, ratio)
        scores, converged, degenerate = results[scheme][:, index]
        sides: Sequence[tuple[int, int]] = list(zip(scheme.shape, design.shape, strict=True))
        yield Cell(
            rank=rank,
            method=method,
            ratio=ratio,
            shape=scheme.shape,
            too_far=any(new < min(rank, old) for new, old in sides),
            informative=consistency.spare_entries(scheme.shape, rank) > 0,
            scores=scores.copy(),
            converged=converged > 0,
            degenerate=degenerate > 0,
        )
