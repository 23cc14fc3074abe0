"""One tensor behind three contractions and a norm, and the array that every form comes down to."""

from __future__ import annotations

import copy
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from ..algebra.loadings import contract_components, mttkrp, reconstruct
from ..algebra.spectra import mode_basis
from ..algebra.stacks import DenseStack, Equations, Stack, solved_first
from ..backend import cost
from ..backend.arrays import Array, move, namespace, slowest_first, squared_norm
from ..backend.contraction import contract, plan
from ..backend.resources import in_batches
from ..errors import TooLargeError

LONGEST_GRAM = 2048
"""The side above which a mode's Gram matrix is costly: it takes that many operations an entry."""

_ALWAYS_DENSE = 2**20  # entries


class Source(ABC):
    """One tensor. Operands and results are batches in the namespace ``xp``.

    ``memory`` is the number of bytes that a job on this tensor may allocate.
    """

    in_memory = False
    """Whether a contraction is a product of arrays at hand, and so cheap to repeat."""
    on_cluster = False
    """Whether contractions run on Dask's workers."""
    weights: Array | None = None
    """Each entry's weight in the loss, unless all are 1. A gap has 0. If there are only gaps, this
    is an array of flags. Only a tensor in memory has weights."""

    def __init__(self, shape: Sequence[int], xp: ModuleType, memory: int) -> None:
        self.shape, self.xp, self.memory = tuple(shape), xp, memory

    @property
    def entries(self) -> int:
        """How many values are stored."""
        return math.prod(self.shape)

    @property
    def observations(self) -> int:
        """How many values are known, zeros of a sparse tensor included."""
        return math.prod(self.shape)

    @property
    def complete(self) -> bool:
        """Whether every entry counts, and counts alike."""
        return self.weights is None

    @functools.cached_property
    def observed(self) -> Array | None:
        """Which entries are known, unless the tensor is complete."""
        return None if self.weights is None else self.weights.astype(bool, copy=False)

    @property
    @abstractmethod
    def squared_norm(self) -> float:
        """The weighted sum of squares."""

    @abstractmethod
    def project(self, matrices: Sequence[Array | None]) -> Array:
        """The product with a batch of matrices in each mode that has one."""

    @abstractmethod
    def mttkrp(self, loadings: Sequence[Array], mode: int) -> Array:
        """The contraction with each component's loadings in all modes but ``mode``."""

    @abstractmethod
    def squared_residuals(self, loadings: Sequence[Array], weights: Sequence[Array]) -> list[Array]:
        """For each mode, :meth:`mttkrp` of one model's terms of the loss with ``weights``."""

    def slice_losses(self, loadings: Sequence[Array]) -> list[Array]:
        """For each mode, one model's sum of weighted squared residuals in each slice."""
        ones = [self.xp.ones((1, 1, length)) for length in self.shape]
        return [sums[0, 0] for sums in self.squared_residuals(loadings, ones)]

    def loss(self, loadings: Sequence[Array]) -> float:
        """The sum of one model's weighted squared residuals, right however small it is."""
        return float(self.slice_losses(loadings)[0].sum())

    def on(self, xp: ModuleType) -> Source:
        """The same tensor, contracted on another backend."""
        moved = copy.copy(self)
        moved.xp = xp
        return moved

    @property
    def quicker_on_host(self) -> bool:
        """Whether it is on a GPU, and too small to be worth a wait for the device at each step."""
        return self.xp is not np and self.entries <= cost.HOST_ENTRIES

    def whole(self) -> DenseSource:
        """The tensor as one array."""
        return self._dense([None] * len(self.shape))

    def cheapest(self) -> Source:
        """:meth:`whole` if that is small, since it is the quickest to contract."""
        return self.whole() if self._has_room(math.prod(self.shape)) else self

    def leading(self, mode: int, count: int, needed: bool) -> Array | None:
        """The leading singular vectors of an unfolding, as a basis.

        If they are costly and not ``needed``, the answer is ``None``.
        """
        return self.whole().leading(mode, count, needed)

    def reduced(self, mode: int, basis: Array) -> DenseSource | None:
        """The product with a basis in one mode, if there is room for it."""
        if not self._has_room(math.prod(self.shape) // self.shape[mode] * basis.shape[1]):
            return None
        return self._dense([basis if n == mode else None for n in range(len(self.shape))])

    def _has_room(self, entries: int) -> bool:
        """Whether a dense array of this size is worth holding in place of the tensor."""
        return entries <= min(self.memory // 40, max(_ALWAYS_DENSE, 4 * self.entries))

    def _dense(self, matrices: Sequence[Array | None]) -> DenseSource:
        return DenseSource(self.project(matrices)[0], self.memory)

    def stack(self, avoid: Sequence[bool] = ()) -> Stack:
        """The solver's view of the tensor, led by a mode that is not one to ``avoid``."""
        return _SourceStack(self, tuple(solved_first(self.shape, avoid)))

    def require(self, needed: float, job: str, remedy: str) -> None:
        """Refuse a job that needs more bytes than are allowed."""
        if needed > self.memory:
            raise TooLargeError(
                f"{job} needs about {_size(needed)} and {_size(self.memory)} are"
                f" allowed: {remedy}, or raise the memory option"
            )


class DenseSource(Source):
    """``values`` is float64, with zeros in the gaps."""

    in_memory = True

    def __init__(
        self, values: Array, memory: int, weights: Array | None = None, norm: float | None = None
    ) -> None:
        super().__init__(values.shape, namespace(values), memory)
        self.values, self.weights, self._norm = values, weights, norm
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
            self._norm = self.sum_of_squares(self.values)
        return self._norm

    def sum_of_squares(self, entries: Array) -> float:
        """That of an array of the tensor's shape, under the tensor's weights."""
        if (weights := self.weights) is None:
            return squared_norm(entries)
        return squared_norm(entries * (weights if weights.dtype == bool else self.xp.sqrt(weights)))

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
        if self.weights is not None:
            residual *= self.weights
        return [mttkrp(residual, weights, mode) for mode in range(residual.ndim)]

    def on(self, xp: ModuleType) -> DenseSource:
        weights = None if self.weights is None else move(self.weights, xp)
        return DenseSource(move(self.values, xp), self.memory, weights, self._norm)

    def whole(self) -> DenseSource:
        return self

    def leading(self, mode: int, count: int, needed: bool) -> Array | None:
        if not needed and min(self.shape[mode], self.entries // self.shape[mode]) > LONGEST_GRAM:
            return None
        return mode_basis(self.values[None], mode, count)

    def _has_room(self, entries: int) -> bool:
        return True

    def stack(self, avoid: Sequence[bool] = ()) -> Stack:
        solved = solved_first(self.shape, avoid)[0]
        if solved not in self._stacks:
            weights = None if self.weights is None else self.weights[None]
            self._stacks[solved] = DenseStack.of(self.values[None], weights, avoid)
        return self._stacks[solved]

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
        weights = None if self.weights is None else self.weights.take(indices, axis=mode)
        return DenseSource(self.values.take(indices, axis=mode), self.memory, weights)


def _size(count: float) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 1e7 else f"{count / 1e3:,.0f} kB"


@dataclass(frozen=True)
class _SourceStack:
    source: Source
    order: tuple[int, ...]
    complete = True

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape[n] for n in self.order)

    @property
    def squared_norms(self) -> Array:
        return self.source.xp.full(1, self.source.squared_norm)

    def _equations(self, loadings: Sequence[Array], position: int) -> Equations:
        natural = [loadings[self.order.index(n)] for n in range(len(self.order))]
        return self.source.mttkrp(natural, self.order[position]), None

    def solved_equations(self, rest: Sequence[Array]) -> Equations:
        unused = self.source.xp.zeros((*rest[0].shape[:2], self.shape[0]))
        return self._equations([unused, *rest], 0)

    def rest_equations(self, solved: Array) -> Callable[[Sequence[Array], int], Equations]:
        """Where a pass is costly and there is room, one with the solved mode serves the others."""
        rows = solved.reshape(1, -1, solved.shape[2])
        small = None if self.source.in_memory else self.source.reduced(self.order[0], rows)
        if small is None:
            return lambda rest, mode: self._equations([solved, *rest], mode + 1)
        partial = small.values.transpose(self.order).reshape(*solved.shape[:2], -1)
        return lambda rest, mode: (contract_components(partial, rest, mode), None)

    def losses(self, loadings: Sequence[Array]) -> Array:
        natural = [loadings[self.order.index(n)] for n in range(len(self.order))]
        models = zip(*natural, strict=True)
        return self.source.xp.asarray([self.source.loss([r[None] for r in m]) for m in models])

    def take(self, items: Array) -> Stack:
        return self
