"""The higher-order SVD and orthogonal iteration."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ..algebra.spectra import mode_basis
from ..algebra.stacks import NEARLY_EXACT
from ..backend.arrays import Array, inner, move, namespace, transpose
from ..backend.contraction import contract, contract_mode
from ..backend.linalg import EPS
from ..data import DenseSource, Source

TOL = 1e-6
MAX_ITER = 500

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
        pairs = zip(loadings, self.bases, strict=True)
        return [rows if basis is None else rows @ basis for rows, basis in pairs]

    def rank_one_terms(self) -> list[Array]:
        """One model with a basis in every mode as PARAFAC loadings: a term for each core fibre."""
        bases: list[Array] = list(self.bases)
        sides = list(self.core.shape[1:])
        sides.pop(along := sides.index(max(sides)))
        places = iter(np.indices(sides).reshape(len(sides), -1))
        xp = namespace(self.core)
        fibres = xp.moveaxis(self.core, along + 1, -1).reshape(1, math.prod(sides), -1)
        return [
            fibres @ basis if n == along else basis.take(xp.asarray(next(places)), axis=1)
            for n, basis in enumerate(bases)
        ]

    def turned(self) -> Tucker:
        """The same model with a basis, its singular vectors, in each mode that was kept whole."""
        sides = zip(self.bases, self.core.shape[1:], strict=True)
        turns = [
            mode_basis(self.core, n, k) if b is None else None for n, (b, k) in enumerate(sides)
        ]
        bases = [b if turn is None else turn for b, turn in zip(self.bases, turns, strict=True)]
        return self._replace(core=contract(self.core, turns), bases=bases)

    def on(self, xp: ModuleType) -> Tucker:
        bases = [b if b is None else move(b, xp) for b in self.bases]
        return self._replace(core=move(self.core, xp), bases=bases)

    def truncated(self, width: int) -> Tucker:
        """The leading ``width`` vectors of each basis."""
        index = [slice(None) if b is None else slice(width) for b in self.bases]
        bases = [b if b is None else b[:, :width] for b in self.bases]
        return self._replace(core=self.core[(..., *index)], bases=bases)


def in_bases(loadings: Sequence[Array], bases: Sequence[Array | None]) -> list[Array]:
    """Loadings of a tensor as loadings of its projection on ``bases``."""
    pairs = zip(loadings, bases, strict=True)
    return [rows if basis is None else rows @ transpose(basis) for rows, basis in pairs]


def hosvd(source: DenseSource, ranks: Sequence[int | None]) -> Tucker:
    """The higher-order SVD, truncated to ``ranks``."""
    bases = [r and mode_basis(source.values[None], n, r) for n, r in enumerate(ranks)]
    return Tucker(source.project(bases), bases)


def sequential_hosvd(source: DenseSource, ranks: Sequence[int | None]) -> Tucker:
    """A start for :func:`hooi` that truncates each mode, shortest first, before the next."""
    core = source.values[None]
    bases: list[Array | None] = [None] * len(ranks)
    for mode in sorted(range(len(ranks)), key=source.shape.__getitem__):
        if rank := ranks[mode]:
            bases[mode] = mode_basis(core, mode, rank)
            core = contract_mode(core, bases[mode], mode)
    return Tucker(core, bases)


def hooi(
    source: Source, start: Sequence[Array | None], tol: float = TOL, sweeps: float = MAX_ITER
) -> Tucker:
    """Orthogonal iteration, until a sweep gains less than ``tol`` times the squared residual."""
    bases = list(start)
    modes = [n for n, basis in enumerate(bases) if basis is not None]
    if not modes:
        return Tucker(source.project(bases), bases)
    gains: list[Array] = []
    captured, close, converged = 0.0, False, len(modes) == 1
    for mode, slim in partials(source, bases):
        before, old = captured, bases[mode]
        basis = mode_basis(slim, mode, _ranks(source, bases)[mode])
        bases[mode] = basis + source.xp.zeros_like(start[mode])  # one mode: all starts agree
        core = contract_mode(slim, bases[mode], mode)
        total, captured = source.squared_norm, inner(core, core)
        if close:  # a difference of norms would be rounding error
            residual = _left_out(slim, bases[mode], mode)  # at least
            gains.append(_left_out(slim, old, mode) - residual)
            rounding = 16 * EPS * (source.xp.sqrt(residual) * math.sqrt(total) + 100 * EPS * total)
        else:
            residual, rounding = total - captured, 16 * EPS * total
            gains.append(captured - before)
        if tol and len(gains) % len(modes) == 0 and not converged:
            if not close and (close := bool((residual < NEARLY_EXACT * total).any())):
                gains[-1] += total  # this sweep's gain is unknown
            converged = bool((sum(gains[-len(modes) :]) <= tol * residual + rounding).all())
        if converged or len(gains) >= sweeps * len(modes):
            break
    return Tucker(core, bases, converged, len(gains) // len(modes))


def partials(source: Source, bases: list[Array | None]) -> Iterator[tuple[int, Array]]:
    """Each mode in turn, without end, and the tensor in the other modes' bases.

    The caller replaces that mode's entry of ``bases`` before it asks for the next.
    """
    for group in _passes(source, bases, [n for n, b in enumerate(bases) if b is not None]):
        partial = source.project([None if n in group else b for n, b in enumerate(bases)])
        for mode in group:
            others = [b if n in group and n != mode else None for n, b in enumerate(bases)]
            yield mode, contract(partial, others)


def _left_out(tensors: Array, basis: Array, mode: int) -> Array:
    """The sum of squares of each tensor outside a basis of one mode."""
    outside = tensors - contract_mode(contract_mode(tensors, basis, mode), transpose(basis), mode)
    return inner(outside, outside)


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
