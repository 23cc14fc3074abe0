"""One batch of a study: draw, compress, fit and score."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ..algebra.sources import DenseSource, Source
from ..algebra.stacks import DenseStack
from ..backend.arrays import Array, move, namespace, to_host, transpose
from ..backend.contraction import matmul, plan
from ..backend.resources import CACHE_BYTES, batch_size, in_batches
from ..models import components, consistency, solver, stack_fits, tucker
from ..models.compression import RANDOM_METHODS, Scheme
from ..models.stack_fits import THOROUGH, Effort


class Batch(NamedTuple):
    """Samples ``start`` to ``stop`` of one scheme."""

    scheme: Scheme
    start: int
    stop: int


class Samples(NamedTuple):
    """Compressed tensors, longest mode first, with each rank's pilot loadings for them."""

    tensors: Array
    pilots: list[list[Array]]


@dataclass(frozen=True)
class Sampler:
    """Holds the tensor and, for each rank, the loadings of its uncompressed fit.

    An outcome is a host array (3, ranks, samples) of scores, convergence and degeneracy.
    """

    source: Source
    pilots: Sequence[Sequence[Array]]
    denominator: str
    effort: Effort
    filled: Sequence[Source] = ()
    """Where the tensor has gaps, the complete tensor to compress for each rank."""

    @classmethod
    def of(
        cls,
        source: Source,
        pilots: Sequence[Sequence[Array]],
        denominator: str,
        effort: Effort = THOROUGH,
    ) -> Sampler:
        """Gaps are filled from a Tucker model of the same rank, whose core is free.

        The PARAFAC model being judged would flatter itself, and a wider Tucker model
        extrapolates wildly into a block of gaps.
        """
        filled = []
        if isinstance(source, DenseSource) and not source.complete:
            for pilot in pilots:
                filled.append(tucker.with_gaps(source, [min(rows.shape[1:]) for rows in pilot])[1])
        return cls(source, pilots, denominator, effort, filled)

    def on(self, xp: ModuleType) -> Sampler:
        """The same job on another backend."""
        pilots = [[move(rows, xp) for rows in pilot] for pilot in self.pilots]
        return replace(
            self,
            source=self.source.on(xp),
            pilots=pilots,
            filled=[source.on(xp) for source in self.filled],
        )

    def bytes_each(self, scheme: Scheme) -> int:
        """About how much memory one sample takes."""
        rank = max(pilot[0].shape[1] for pilot in self.pilots)
        held = 8 * math.prod(scheme.shape) + solver.working_bytes(scheme.shape, rank)
        return held if isinstance(self.source, DenseSource) else held + 16 * scheme.matrix_entries

    def run(self, batch: Batch) -> np.ndarray:
        """The outcome of a batch, in smaller parts if memory runs out."""
        if self.filled:
            ranks = zip(self.filled, self.pilots, strict=True)
            each = (
                Sampler(source, [pilot], self.denominator, self.effort) for source, pilot in ranks
            )
            return np.concatenate([sampler.run(batch) for sampler in each], axis=1)

        def part(items: slice) -> np.ndarray:
            some = Batch(batch.scheme, batch.start + items.start, batch.start + items.stop)
            return score(self.compress(some), self.settings(batch.scheme))

        count = batch.stop - batch.start
        return np.concatenate(in_batches(part, count, count), axis=-1)

    def compress(self, batch: Batch) -> Samples:
        """A tensor in memory is compressed a cache's worth at a time, any other in one pass."""
        scheme, xp, count = batch.scheme, self.source.xp, batch.stop - batch.start
        order = stack_fits.lead_first(scheme.shape)
        sides = [scheme.shape[n] for n in order]
        samples = Samples(
            xp.empty((count, *sides)),
            [
                [xp.empty((count, pilot[0].shape[1], side)) for side in sides]
                for pilot in self.pilots
            ],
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
            samples.tensors[items] = self.source.project(matrices).transpose(
                0, *(n + 1 for n in order)
            )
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


class Scoring(NamedTuple):
    """What :func:`score` needs besides the samples; it holds no data."""

    scheme: Scheme
    denominator: str
    effort: Effort


def score(samples: Samples, how: Scoring) -> np.ndarray:
    """Fit and score every sample at every rank."""
    xp, scheme = namespace(samples.tensors), how.scheme
    stack = DenseStack.of(samples.tensors)
    outcome = xp.empty((3, len(samples.pilots), len(samples.tensors)))
    for index, pilot in enumerate(samples.pilots):
        fits = stack_fits.from_pilot(stack, pilot, scheme.seed, how.effort)
        # A mode that compression shortened keeps the plain target, however short it already was.
        short = consistency.short_modes(scheme.original, pilot[0].shape[1])
        projected = [
            short[n] and scheme.shape[n] == scheme.original[n]
            for n in stack_fits.lead_first(scheme.shape)
        ]
        outcome[0, index] = consistency.scores(
            samples.tensors, fits.loadings, projected, how.denominator
        )
        outcome[1, index] = fits.converged
        outcome[2, index] = components.degenerate(fits.loadings)
    return to_host(outcome)
