"""One batch of a study: draw, compress, fit and score."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ..algebra.loadings import reconstruct
from ..algebra.stacks import DenseStack
from ..backend.arrays import Array, move, namespace, to_host, transpose
from ..backend.contraction import contract
from ..backend.resources import CACHE_BYTES, batch_size, in_batches
from ..cp import components, consistency, solver
from ..cp.plan import COMPRESSED, COMPRESSED_ROUGHLY, Plan
from ..cp.stack_trials import StackTrials
from ..cp.stages import search
from ..data import Source
from .compression import RANDOM_METHODS, Rows, Scheme


class Batch(NamedTuple):
    """Samples ``start`` to ``stop`` of one scheme."""

    scheme: Scheme
    start: int
    stop: int


class Samples(NamedTuple):
    """Compressed tensors, with each rank's starting loadings for them."""

    stacks: list[Array]
    """The first is fitted and the last is scored."""
    starts: list[list[Array]]

    def map(self, change: Callable[[Array], Array]) -> Samples:
        """The same samples with ``change`` applied to every array."""
        return Samples(list(map(change, self.stacks)), [list(map(change, p)) for p in self.starts])


@dataclass(frozen=True)
class Sampler:
    """Holds the tensor and, for each rank, the loadings of its uncompressed fit.

    An outcome is a host array (3, ranks, samples) of scores, convergence and degeneracy.
    """

    sources: Sequence[Source]
    """Complete tensors that are compressed alike: one, or the two of :func:`filled`."""
    models: Sequence[Sequence[Array]]
    denominator: str
    plan: Plan = COMPRESSED

    @property
    def source(self) -> Source:
        return self.sources[0]

    def on(self, xp: ModuleType) -> Sampler:
        """The same job on another backend."""
        models = [[move(rows, xp) for rows in model] for model in self.models]
        return replace(self, sources=[source.on(xp) for source in self.sources], models=models)

    def bytes_each(self, scheme: Scheme) -> int:
        """About how much memory one sample takes."""
        shape, rank = scheme.fitted_shape, max(model[0].shape[1] for model in self.models)
        held = 8 * len(self.sources) * math.prod(shape) + solver.working_bytes(shape, rank)
        return held if self.source.in_memory else held + 16 * scheme.matrix_entries

    def run(self, batch: Batch) -> np.ndarray:
        """The outcome of a batch, in smaller parts if memory runs out."""

        def part(items: slice) -> np.ndarray:
            some = Batch(batch.scheme, batch.start + items.start, batch.start + items.stop)
            return score(self.compress(some), self.settings(batch.scheme))

        count = batch.stop - batch.start
        return np.concatenate(in_batches(part, count, count), axis=-1)

    def compress(self, batch: Batch) -> Samples:
        """A tensor in memory is compressed a cache's worth at a time, any other in one pass."""
        scheme, xp, count = batch.scheme, self.source.xp, batch.stop - batch.start
        sides = scheme.fitted_shape
        samples = Samples(
            [xp.empty((count, *sides)) for _ in self.sources],
            [[xp.empty((count, p[0].shape[1], side)) for side in sides] for p in self.models],
        )
        step, sources = count + scheme.block, self.sources
        if self.source.in_memory and scheme.method in RANDOM_METHODS:
            fitting = batch_size(xp, 32 * scheme.scratch_entries, 8 * CACHE_BYTES)
            step = scheme.block * max(1, fitting // scheme.block)
            sources = [scheme.laid_out(source.whole()) for source in sources]
        for edge in range(batch.start - batch.start % scheme.block, batch.stop, step):
            start, stop = max(edge, batch.start), min(edge + step, batch.stop)
            found = scheme.apply(sources, start, stop)
            items = slice(start - batch.start, stop - batch.start)
            for stack, tensors in zip(samples.stacks, found.stacks, strict=True):
                stack[items] = tensors
            for starts, model in zip(samples.starts, self.models, strict=True):
                for rows, new in zip(starts, scheme.compressed_loadings(model, found), strict=True):
                    rows[items] = new
        return samples

    def settings(self, scheme: Scheme) -> Scoring:
        return Scoring(scheme, self.denominator, self.plan)


def filled(source: Source, model: Sequence[Array]) -> list[Source]:
    """The complete tensors to compress for one rank: the one to fit, and the one to score.

    Filling gaps from the model leaves it the best fit, but would flatter its score. Filling them
    from the least-squares core over the observed entries leaves that core the best. So with the
    two, a mere rotation changes nothing.
    """
    if source.complete:
        return [source]
    found = consistency.diagnose(source, model, "rank")
    free = contract(found.core, [transpose(rows) for rows in found.loadings])
    whole = source.whole()
    return [whole.filled(reconstruct(model)[0]), whole.filled(free[0])]


def quick_scores(
    source: Source, loadings: Sequence[Array], rows: Rows, seed: int, denominator: str, count: int
) -> np.ndarray:
    """Raw scores of ``count`` orthonormal compressions of a small tensor, roughly fitted."""
    scheme = Scheme(source.shape, rows, "orthonormal", seed, "numpy")
    sampler = Sampler(filled(source, loadings), [loadings], denominator, COMPRESSED_ROUGHLY)
    return sampler.run(Batch(scheme, 0, count))[0, 0]


class Scoring(NamedTuple):
    """What :func:`score` needs besides the samples; it holds no data."""

    scheme: Scheme
    denominator: str
    plan: Plan


def score(samples: Samples, how: Scoring) -> np.ndarray:
    """Fit and score every sample at every rank."""
    scheme, fitted, scored = how.scheme, samples.stacks[0], samples.stacks[-1]
    trials = StackTrials(DenseStack.of(fitted), how.plan, scheme.seed)
    outcome = namespace(fitted).empty((3, len(samples.starts), len(fitted)))
    for index, start in enumerate(samples.starts):
        rank = start[0].shape[1]
        fits = search(trials, rank, how.plan, start).best
        # A mode that compression shortened keeps the plain target, however short it already was.
        short = consistency.short_modes(scheme.original, rank)
        projected = [flag and scheme.shape[n] == scheme.original[n] for n, flag in enumerate(short)]
        outcome[0, index] = consistency.scores(scored, fits.loadings, projected, how.denominator)
        outcome[1, index] = fits.converged
        if not consistency.spare_entries(scheme.shape, rank):
            outcome[1, index] *= _at_a_minimum(fitted, fits.loadings)
        outcome[2, index] = components.degenerate(fits.loadings)
    return to_host(outcome)


def _at_a_minimum(tensors: Array, loadings: Sequence[Array]) -> Array:
    """For a core with no spare entries: whether the model explains all that a free core does.

    Every minimum does. Where there is none, components diverge, and the fit stops only because
    its steps have become too small to count.
    """
    return consistency.scores(tensors, loadings, [True] * len(loadings), "rank") > 99
