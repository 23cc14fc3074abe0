"""The higher-order SVD and orthogonal iteration."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import NamedTuple

from ..algebra.spectra import mode_basis
from ..backend.arrays import Array, inner, move, transpose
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
    captured: list[Array] = []
    for group in _passes(source, bases, modes):
        partial = source.project([None if n in group else b for n, b in enumerate(bases)])
        for mode in group:
            slim = contract(
                partial, [b if n in group and n != mode else None for n, b in enumerate(bases)]
            )
            basis = mode_basis(slim, mode, _ranks(source, bases)[mode])
            bases[mode] = basis + source.xp.zeros_like(start[mode])  # one mode: all starts agree
            core = contract_mode(slim, bases[mode], mode)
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
