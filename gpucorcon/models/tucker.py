"""Tucker models: HOSVD, orthogonal iteration, its randomized form, and gaps.

A basis is a stack of shape (batch, rank, length) with orthonormal rows, or ``None`` for a mode
that is kept whole.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..algebra.products import unfolded
from ..algebra.sources import DenseSource, Source
from ..backend.arrays import Array, inner, squared_norm, transpose
from ..backend.contraction import contract
from ..backend.linalg import EPS, leading_pairs
from ..backend.random import starting_values

TOL = 1e-6
MAX_ITER = 500
OVERSAMPLING = 4

_SKETCH_SWEEPS = 2.5  # four passes over a three-way tensor
_PARTIAL_ENTRIES = 2**24


class Tucker(NamedTuple):
    """A batch of Tucker models of one tensor."""

    core: Array
    bases: list[Array | None]
    converged: bool = True
    iterations: int = 0

    def expanded(self) -> Array:
        """The stack of tensors that the models describe."""
        return contract(self.core, [b if b is None else transpose(b) for b in self.bases])

    def lifted(self, loadings: Sequence[Array]) -> list[Array]:
        """Loadings of the core as loadings of the tensor."""
        return [rows @ basis for rows, basis in zip(loadings, self.bases, strict=True)]

    def truncated(self, width: int) -> Tucker:
        """The leading ``width`` vectors of each basis."""
        index = [slice(None) if b is None else slice(width) for b in self.bases]
        bases = [b if b is None else b[:, :width] for b in self.bases]
        return self._replace(core=self.core[(..., *index)], bases=bases)


def _basis(tensors: Array, mode: int, rank: int) -> Array:
    """The leading vectors of a mode, each signed so that its largest entry is positive."""
    vectors = leading_pairs(unfolded(tensors, mode), rank)[1]
    negative = vectors.max(axis=-1) < -vectors.min(axis=-1)
    return vectors * (1.0 - 2.0 * negative)[..., None]


def hosvd(source: DenseSource, ranks: Sequence[int | None]) -> Tucker:
    """The higher-order SVD, truncated to ``ranks``."""
    bases = [r and _basis(source.values[None], n, r) for n, r in enumerate(ranks)]
    return Tucker(source.project(bases), bases)


def sequential_hosvd(source: DenseSource, ranks: Sequence[int | None]) -> Tucker:
    """A start for :func:`hooi` that truncates each mode, shortest first, before the next."""
    core = source.values[None]
    bases: list[Array | None] = [None] * len(ranks)
    for mode in sorted(range(len(ranks)), key=source.shape.__getitem__):
        if rank := ranks[mode]:
            bases[mode] = _basis(core, mode, rank)
            core = contract(core, [b if n == mode else None for n, b in enumerate(bases)])
    return Tucker(core, bases)


def random_bases(
    source: Source, ranks: Sequence[int | None], seed: int, key: tuple[int, ...], count: int = 1
) -> list[Array | None]:
    """Gaussian starts for :func:`hooi`, unless its partial products would not fit in memory."""
    sides = [rank or length for rank, length in zip(ranks, source.shape, strict=True)]
    partials = (math.prod(sides) // r * n for r, n in zip(ranks, source.shape, strict=True) if r)
    remedy = "use smaller ranks or ratios or a smaller slice"
    source.require(24 * count * max(partials, default=0), "the Tucker model", remedy)
    return [
        None
        if rank is None
        else starting_values(source.xp, seed, (*key, n), (count, rank, length)) / math.sqrt(length)
        for n, (rank, length) in enumerate(zip(ranks, source.shape, strict=True))
    ]


def hooi(
    source: Source, start: Sequence[Array | None], tol: float = TOL, sweeps: float = MAX_ITER
) -> Tucker:
    """Orthogonal iteration, until a sweep gains less than ``tol`` times the squared residual."""
    bases = list(start)
    modes = [n for n, basis in enumerate(bases) if basis is not None]
    if not modes:
        return Tucker(source.project(bases), bases)
    captured: list[Array] = []
    for group in _passes(source, bases, modes):
        partial = source.project([None if n in group else b for n, b in enumerate(bases)])
        for mode in group:
            slim = contract(
                partial, [b if n in group and n != mode else None for n, b in enumerate(bases)]
            )
            basis = _basis(slim, mode, _ranks(source, bases)[mode])
            bases[mode] = basis + source.xp.zeros_like(start[mode])  # one mode: all starts agree
            core = contract(slim, [b if n == mode else None for n, b in enumerate(bases)])
            captured.append(inner(core, core))
        converged = len(modes) == 1
        if len(captured) >= 2 * len(modes) and tol:
            total, gain = source.squared_norm, captured[-1] - captured[-1 - len(modes)]
            converged = bool((gain <= tol * (total - captured[-1]) + 16 * EPS * total).all())
        if converged or len(captured) >= sweeps * len(modes):
            break
    return Tucker(core, bases, converged, len(captured) // len(modes))


def _ranks(source: Source, bases: Sequence[Array | None]) -> list[int]:
    return [n if b is None else b.shape[1] for n, b in zip(source.shape, bases, strict=True)]


def _passes(source: Source, bases: Sequence[Array | None], modes: list[int]) -> Iterator[list[int]]:
    """The modes to update from each pass over the tensor: two where their partial is small."""
    ranks, count = _ranks(source, bases), max(len(b) for b in bases if b is not None)

    def entries(group: Sequence[int]) -> int:
        return count * math.prod(source.shape[n] if n in group else r for n, r in enumerate(ranks))

    room = max(_PARTIAL_ENTRIES, source.entries // 64)
    paired = len(modes) > 2 and all(
        entries(pair) <= room for pair in itertools.combinations(modes, 2)
    )
    cycle = itertools.cycle(modes)
    while True:
        yield list(itertools.islice(cycle, 2 if paired else 1))


def sketch(
    source: Source, ranks: Sequence[int | None], seed: int, key: tuple[int, ...], count: int = 1
) -> Tucker:
    """A randomized range finder with power iterations, in a fixed, small number of passes."""
    return hooi(source, random_bases(source, ranks, seed, key, count), tol=0, sweeps=_SKETCH_SWEEPS)


def randomized(
    source: Source, ranks: Sequence[int | None], seed: int, key: tuple[int, ...], count: int = 1
) -> Tucker:
    """A slightly wider :func:`sketch`, cut down to ``ranks`` by the HOSVD of its core."""
    wider = [r and min(r + OVERSAMPLING, n) for r, n in zip(ranks, source.shape, strict=True)]
    wide = sketch(source, wider, seed, key, count)
    cuts = [r and _basis(wide.core, n, r) for n, r in enumerate(ranks)]
    bases = [b if b is None else cut @ b for cut, b in zip(cuts, wide.bases, strict=True)]
    return Tucker(contract(wide.core, cuts), bases)


def through_gaps(source: DenseSource, rank: int) -> Tucker:
    """A quick model a little wider than ``rank``. It is good for scattered gaps, not for blocks."""
    first = sequential_hosvd(source.filled(source.mean), [min(rank, n) for n in source.shape])
    wider = [min(rank + OVERSAMPLING, n) for n in source.shape]
    return sequential_hosvd(source.filled(first.expanded()[0]), wider)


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
        for _ in range(3):
            model = hooi(source.filled(estimate), model.bases, tol=0, sweeps=1)
            estimate = model.expanded()[0]

    loss, run, ahead = squared_norm((estimate - source.values) * source.observed), 0, estimate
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
