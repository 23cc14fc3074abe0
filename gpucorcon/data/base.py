"""The interface: three contractions and a norm."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from ..algebra.loadings import contract_components
from ..algebra.stacks import Equations, Stack, lead_first
from ..backend import cost
from ..backend.arrays import Array, namespace
from ..errors import InputError, TooLargeError

if TYPE_CHECKING:
    from .dense import DenseSource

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
    observed: Array | None = None
    """Which entries are known, if not all are. Only a tensor in memory has gaps."""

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
        return self.observations == math.prod(self.shape)

    @property
    @abstractmethod
    def squared_norm(self) -> float: ...

    @abstractmethod
    def project(self, matrices: Sequence[Array | None]) -> Array:
        """The product with a batch of matrices in each mode that has one."""

    @abstractmethod
    def mttkrp(self, loadings: Sequence[Array], mode: int) -> Array:
        """The contraction with each component's loadings in all modes but ``mode``."""

    @abstractmethod
    def squared_residuals(self, loadings: Sequence[Array], weights: Sequence[Array]) -> list[Array]:
        """For each mode, :meth:`mttkrp` of one model's squared residuals with ``weights``."""

    def on(self, xp: ModuleType) -> Source:
        """The same tensor, contracted on another backend."""
        moved = copy.copy(self)
        moved.xp = xp
        return moved

    @property
    def quicker_on_host(self) -> bool:
        """Whether it is on a GPU, and too small to be worth a wait for the device at each step."""
        return self.xp is not np and self.entries <= cost.HOST_ENTRIES

    def facing_host(self, small: int) -> Source:
        """With host operands and results. Over ``small`` entries, a GPU still does the passes."""
        from .remote import RemoteSource

        if self.xp is np:
            return self
        return self.on(np) if self.entries <= small else RemoteSource(self)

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
        from .dense import DenseSource

        return DenseSource(self.project(matrices)[0], self.memory)

    def stack(self, fixed: Sequence[bool] = ()) -> Stack:
        """The solver's view of the tensor."""
        return _SourceStack(self, tuple(lead_first(self.shape, fixed)))

    def require(self, needed: float, job: str, remedy: str) -> None:
        """Refuse a job that needs more bytes than are allowed."""
        if needed > self.memory:
            raise TooLargeError(
                f"{job} needs about {_size(needed)} and {_size(self.memory)} are"
                f" allowed: {remedy}, or raise the memory option"
            )


def _size(count: float) -> str:
    return f"{count / 1e6:,.0f} MB" if count >= 1e7 else f"{count / 1e3:,.0f} kB"


def checked_norm(squared_norm: float, all_zero: bool) -> float:
    """Refuse a tensor of finite values that no model can be fitted to."""
    if all_zero:
        raise InputError(
            "the tensor is all zeros, so it has no components: check the data or slice"
        )
    if not 1e-200 < squared_norm < 1e200:
        raise InputError("the values are beyond 1e±100, too extreme to square: rescale the tensor")
    return squared_norm


def has_gaps(values: Array, squared_norm: float) -> bool:
    """Whether ``values``, of this norm, hold NaN. Infinite ones are refused."""
    if not math.isfinite(squared_norm) and bool(namespace(values).isinf(values).any()):
        raise InputError(
            "the tensor holds infinite values: replace them, with NaN if they stand for missing"
        )
    return math.isnan(squared_norm)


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

    def lead_equations(self, rest: Sequence[Array]) -> Equations:
        unused = self.source.xp.zeros((*rest[0].shape[:2], self.shape[0]))
        return self._equations([unused, *rest], 0)

    def rest_equations(self, lead: Array) -> Callable[[Sequence[Array], int], Equations]:
        """Where a pass is costly and there is room, one with the lead serves all other modes."""
        rows = lead.reshape(1, -1, lead.shape[2])
        small = None if self.source.in_memory else self.source.reduced(self.order[0], rows)
        if small is None:
            return lambda rest, mode: self._equations([lead, *rest], mode + 1)
        partial = small.values.transpose(self.order).reshape(*lead.shape[:2], -1)
        return lambda rest, mode: (contract_components(partial, rest, mode), None)

    def take(self, items: Array) -> Stack:
        return self
