"""One batch of a study: draw, compress, fit and score."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ..algebra.products import reconstruct
from ..algebra.stacks import DenseStack, lead_first
from ..backend.arrays import Array, move, namespace, to_host, transpose
from ..backend.contraction import contract, matmul, plan
from ..backend.resources import CACHE_BYTES, batch_size, in_batches
from ..cp import components, consistency, solver
from ..data import DenseSource, Source
from .compression import RANDOM_METHODS, Rows, Scheme
from .fitting import QUICK, THOROUGH, Effort, from_pilot


class Batch(NamedTuple):
    """Samples ``start`` to ``stop`` of one scheme."""

    scheme: Scheme
    start: int
    stop: int


class Samples(NamedTuple):
    """Compressed tensors, lead mode first, with each rank's pilot loadings for them."""

    tensors: Array
    pilots: list[list[Array]]
    judged: Array | None = None


@dataclass(frozen=True)
class Sampler:
    """Holds the tensor and, for each rank, the loadings of its uncompressed fit.

    An outcome is a host array (3, ranks, samples) of scores, convergence and degeneracy.
    """

    source: Source
    pilots: Sequence[Sequence[Array]]
    denominator: str
    effort: Effort = THOROUGH
    judged: Source | None = None
    """The tensor to score on, where it is not the one to fit."""

    def on(self, xp: ModuleType) -> Sampler:
        """The same job on another backend."""
        pilots = [[move(rows, xp) for rows in pilot] for pilot in self.pilots]
        return replace(self, source=self.source.on(xp), pilots=pilots)

    def _filled(self, source: DenseSource, pilot: Sequence[Array]) -> Sampler:
        """The job for one rank of a tensor with gaps, which compression needs filled.

        Filling from the model leaves it the best fit, but would flatter its score. Filling from
        the least-squares core over the observed entries leaves that core the best. So samples
        are fitted on the first and scored on the second, and a mere rotation changes nothing.
        """
        found = consistency.diagnose(source, pilot, self.denominator)
        free = contract(found.core, [transpose(rows) for rows in found.loadings])
        fitted, judged = source.filled(reconstruct(pilot)[0]), source.filled(free[0])
        return replace(self, source=fitted, pilots=[pilot], judged=judged)

    def bytes_each(self, scheme: Scheme) -> int:
        """About how much memory one sample takes."""
        rank = max(pilot[0].shape[1] for pilot in self.pilots)
        held = 8 * math.prod(scheme.shape) + solver.working_bytes(scheme.shape, rank)
        return held if isinstance(self.source, DenseSource) else held + 16 * scheme.matrix_entries

    def run(self, batch: Batch) -> np.ndarray:
        """The outcome of a batch, in smaller parts if memory runs out."""
        if isinstance(self.source, DenseSource) and not self.source.complete:
            ranks = (self._filled(self.source, pilot) for pilot in self.pilots)
            return np.concatenate([sampler.run(batch) for sampler in ranks], axis=1)

        def part(items: slice) -> np.ndarray:
            some = Batch(batch.scheme, batch.start + items.start, batch.start + items.stop)
            return score(self.compress(some), self.settings(batch.scheme))

        count = batch.stop - batch.start
        return np.concatenate(in_batches(part, count, count), axis=-1)

    def compress(self, batch: Batch) -> Samples:
        """A tensor in memory is compressed a cache's worth at a time, any other in one pass."""
        scheme, xp, count = batch.scheme, self.source.xp, batch.stop - batch.start
        order = lead_first(scheme.shape)
        sides = [scheme.shape[n] for n in order]
        samples = Samples(
            xp.empty((count, *sides)),
            [
                [xp.empty((count, pilot[0].shape[1], side)) for side in sides]
                for pilot in self.pilots
            ],
            xp.empty((count, *sides)) if self.judged else None,
        )
        step = count + scheme.block
        if isinstance(self.source, DenseSource) and scheme.method in RANDOM_METHODS:
            each = 8 * max(scheme.matrix_entries, plan(scheme.original, scheme.rows).largest, 1)
            step = scheme.block * max(1, batch_size(xp, 4 * each, 8 * CACHE_BYTES) // scheme.block)
        for edge in range(batch.start - batch.start % scheme.block, batch.stop, step):
            start, stop = max(edge, batch.start), min(edge + step, batch.stop)
            matrices, items = (
                scheme.draw(self.source, start, stop),
                slice(start - batch.start, stop - batch.start),
            )
            for source, stack in ((self.source, samples.tensors), (self.judged, samples.judged)):
                if source and stack is not None:
                    stack[items] = source.project(matrices).transpose(0, *(n + 1 for n in order))
            for pilot, starts in zip(self.pilots, samples.pilots, strict=True):
                for n, rows in zip(order, starts, strict=True):
                    matrix = matrices[n]
                    rows[items] = (
                        pilot[n]
                        if matrix is None
                        else transpose(matmul(matrix, transpose(pilot[n])))
                    )
        return samples

    def settings(self, scheme: Scheme) -> Scoring:
        return Scoring(scheme, self.denominator, self.effort)


def quick_scores(
    source: Source, loadings: Sequence[Array], rows: Rows, seed: int, denominator: str, count: int
) -> np.ndarray:
    """Raw scores of ``count`` orthonormal compressions of a small tensor, roughly fitted."""
    scheme = Scheme(source.shape, rows, "orthonormal", seed, "numpy")
    return Sampler(source, [loadings], denominator, QUICK).run(Batch(scheme, 0, count))[0, 0]


class Scoring(NamedTuple):
    """What :func:`score` needs besides the samples; it holds no data."""

    scheme: Scheme
    denominator: str
    effort: Effort


def score(samples: Samples, how: Scoring) -> np.ndarray:
    """Fit and score every sample at every rank."""
    xp, scheme = namespace(samples.tensors), how.scheme
    stack = DenseStack.of(samples.tensors)
    judged = samples.tensors if samples.judged is None else samples.judged
    outcome = xp.empty((3, len(samples.pilots), len(samples.tensors)))
    for index, pilot in enumerate(samples.pilots):
        fits = from_pilot(stack, pilot, scheme.seed, how.effort)
        # A mode that compression shortened keeps the plain target, however short it already was.
        short = consistency.short_modes(scheme.original, pilot[0].shape[1])
        projected = [
            short[n] and scheme.shape[n] == scheme.original[n] for n in lead_first(scheme.shape)
        ]
        outcome[0, index] = consistency.scores(judged, fits.loadings, projected, how.denominator)
        outcome[1, index] = fits.converged
        outcome[2, index] = components.degenerate(fits.loadings)
    return to_host(outcome)
