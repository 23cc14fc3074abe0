"""The study of Tsitsikas and Papalexakis: the score's distribution under compression."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..cp import consistency
from ..cp.plan import Plan
from ..cp.problem import Problem
from ..cp.search import Fit, Search
from ..data import Source
from ..labels import shape_text
from ..options import Progress, Ratio, largest_rank
from . import scheduling
from .checkpoint import Checkpoint
from .compression import RANDOM_METHODS, TUCKER_SAMPLES, Scheme, rows_for
from .records import Baseline, Cell, StudyRecord
from .sampling import Sampler


@dataclass(frozen=True)
class Design:
    """Everything that determines a study's scores, apart from the data."""

    shape: tuple[int, ...]
    ranks: tuple[int, ...]
    methods: tuple[str, ...]
    ratios: tuple[Ratio, ...]
    samples: int
    denominator: str
    seed: int
    backend: str

    def scheme(self, method: str, ratio: Ratio) -> Scheme:
        return Scheme(self.shape, rows_for(self.shape, ratio), method, self.seed, self.backend)

    def schemes(self) -> list[Scheme]:
        """Each distinct scheme once: two ratios may round to the same shape."""
        return list(
            dict.fromkeys(
                itertools.starmap(self.scheme, itertools.product(self.methods, self.ratios))
            )
        )

    def count(self, scheme: Scheme) -> int:
        return (
            self.samples if scheme.method in RANDOM_METHODS else min(self.samples, TUCKER_SAMPLES)
        )


def run(
    source: Source,
    design: Design,
    *,
    client: Any,
    workers_backend: str,
    checkpoint: Checkpoint | None,
    progress: Progress | None,
) -> StudyRecord:
    schemes = design.schemes()
    for scheme in schemes:
        needed = 3 * 8 * (np.prod(scheme.shape, dtype=float) + scheme.block * scheme.matrix_entries)
        source.require(
            needed, f"one compression to {shape_text(scheme.shape)}", "use smaller ratios"
        )
    if checkpoint:
        checkpoint.claim(source, asdict(design))

    search = Search(Problem(source), Plan(), design.seed)
    top = min(max(design.ranks) + 2, largest_rank(source.shape))
    fits = {rank: search.fit(rank) for rank in range(1, top + 1)}
    pilots = [[source.xp.asarray(rows) for rows in fits[rank].loadings] for rank in design.ranks]
    sampler = Sampler(source, pilots, design.denominator)

    results = {s: np.full((3, len(design.ranks), design.count(s)), -1.0) for s in schemes}
    if checkpoint:
        for index, scheme in enumerate(schemes):
            for start, outcome in checkpoint.saved(index):
                results[scheme][..., start : start + outcome.shape[-1]] = outcome

    def report() -> None:
        if progress:
            progress(
                sum(int((r[1, 0] >= 0).sum()) for r in results.values()),
                sum(map(design.count, schemes)),
            )

    report()
    missing = {scheme: result[1, 0] < 0 for scheme, result in results.items()}
    finished = scheduling.outcomes(sampler, missing, client, workers_backend)
    with contextlib.closing(finished):  # stops the workers at once on Ctrl-C
        for batch, outcome in finished:
            results[batch.scheme][..., batch.start : batch.stop] = outcome
            if checkpoint:
                checkpoint.save(schemes.index(batch.scheme), batch.start, outcome)
            report()

    settings = {name: value for name, value in vars(design).items() if name != "samples"}
    baseline = tuple(
        _baseline(search, rank, best, design.denominator) for rank, best in fits.items()
    )
    return StudyRecord(**settings, baseline=baseline, cells=tuple(_cells(design, results)))


def _baseline(search: Search, rank: int, best: Fit, denominator: str) -> Baseline:
    return Baseline(
        rank=rank,
        score=search.diagnose(best, denominator).score,
        explained=best.explained,
        converged=best.converged,
        degenerate=best.degenerate,
        informative=consistency.spare_entries(search.source.shape, rank) > 0,
    )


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
