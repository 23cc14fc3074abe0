"""A dense tensor held in host or GPU memory, with or without gaps."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from types import ModuleType

from ..algebra.loadings import mttkrp, reconstruct
from ..algebra.spectra import mode_basis
from ..algebra.stacks import DenseStack, Stack, lead_first
from ..backend.arrays import Array, move, namespace, slowest_first, squared_norm
from ..backend.contraction import contract, plan
from ..backend.resources import in_batches
from .base import LONGEST_GRAM, Source


class DenseSource(Source):
    """``values`` is float64, with zeros where ``observed`` is false."""

    in_memory = True

    def __init__(
        self, values: Array, memory: int, observed: Array | None = None, norm: float | None = None
    ) -> None:
        super().__init__(values.shape, namespace(values), memory)
        self.values, self.observed, self._norm = values, observed, norm
        self._stacks: dict[int, Stack] = {}

    @functools.cached_property
    def observations(self) -> int:
        return self.entries if self.observed is None else int(self.xp.count_nonzero(self.observed))

    @property
    def mean(self) -> Array:
        """That of the observed entries."""
        return self.values.sum() / self.observations

    @property
    def squared_norm(self) -> float:
        if self._norm is None:
            self._norm = squared_norm(self.values)
        return self._norm

    def project(self, matrices: Sequence[Array | None]) -> Array:
        count = max((len(m) for m in matrices if m is not None), default=1)
        rows = tuple(None if m is None else m.shape[1] for m in matrices)
        size = max(1, self.memory // 4 // (16 * plan(self.shape, rows).largest + 1))

        def some(items: slice) -> Array:
            return contract(self.values[None], [m if m is None else m[items] for m in matrices])

        parts = in_batches(some, count, size)
        return parts[0] if len(parts) == 1 else self.xp.concatenate(parts)

    def mttkrp(self, loadings: Sequence[Array], mode: int) -> Array:
        return mttkrp(self.values, loadings, mode)

    def squared_residuals(self, loadings: Sequence[Array], weights: Sequence[Array]) -> list[Array]:
        residual = reconstruct(loadings)[0]
        residual -= self.values
        residual *= residual
        if self.observed is not None:
            residual *= self.observed
        return [mttkrp(residual, weights, mode) for mode in range(residual.ndim)]

    def on(self, xp: ModuleType) -> DenseSource:
        observed = None if self.observed is None else move(self.observed, xp)
        return DenseSource(move(self.values, xp), self.memory, observed, self._norm)

    def whole(self) -> DenseSource:
        return self

    def leading(self, mode: int, count: int, needed: bool) -> Array | None:
        if not needed and min(self.shape[mode], self.entries // self.shape[mode]) > LONGEST_GRAM:
            return None
        return mode_basis(self.values[None], mode, count)

    def _has_room(self, entries: int) -> bool:
        return True

    def stack(self, fixed: Sequence[bool] = ()) -> Stack:
        lead = lead_first(self.shape, fixed)[0]
        if lead not in self._stacks:
            observed = None if self.observed is None else self.observed[None]
            self._stacks[lead] = DenseStack.of(self.values[None], observed, fixed)
        return self._stacks[lead]

    def filled(self, estimate: Array) -> DenseSource:
        """The complete tensor that has ``estimate`` in the gaps."""
        values = self._gaps * estimate  # where() is several times slower on scattered gaps
        values += self.values
        return DenseSource(values, self.memory)

    @functools.cached_property
    def _gaps(self) -> Array:
        return self.xp.logical_not(self.observed)

    @property
    def layout(self) -> list[int]:
        """The modes, from slowest to fastest in memory."""
        return slowest_first(self.values.strides)

    def with_slowest(self, modes: Sequence[int]) -> DenseSource:
        """The complete tensor, copied with ``modes`` slowest in memory."""
        order = [*modes, *(n for n in self.layout if n not in modes)]
        values = self.xp.ascontiguousarray(self.values.transpose(order))
        back = [order.index(n) for n in range(len(order))]
        return DenseSource(values.transpose(back), self.memory, norm=self.squared_norm)

    def select(self, mode: int, indices: Array) -> DenseSource:
        """Some slices of one mode."""
        observed = None if self.observed is None else self.observed.take(indices, axis=mode)
        return DenseSource(self.values.take(indices, axis=mode), self.memory, observed)
