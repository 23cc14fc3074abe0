"""A large tensor on a GPU, for a caller that works on the host: only the passes run there."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from ..algebra.stacks import Equations, Stack
from ..backend.arrays import Array, move
from .source import DenseSource, Source


def facing_host(source: Source, small: int) -> Source:
    """With host operands and results. Over ``small`` entries, a GPU still does the passes."""
    if source.xp is np:
        return source
    return source.on(np) if source.entries <= small else RemoteSource(source)


def _moved(arrays: Sequence[Array | None], xp: ModuleType) -> list[Any]:
    return [None if array is None else move(array, xp) for array in arrays]


class RemoteSource(Source):
    def __init__(self, source: Source) -> None:
        super().__init__(source.shape, np, source.memory)
        self.source, self.in_memory = source, source.in_memory

    @functools.cached_property
    def weights(self) -> Array | None:  # type: ignore[override]
        return _moved([self.source.weights], np)[0]

    @property
    def complete(self) -> bool:
        return self.source.complete

    @property
    def observations(self) -> int:
        return self.source.observations

    @property
    def squared_norm(self) -> float:
        return self.source.squared_norm

    def project(self, matrices: Sequence[Array | None]) -> Array:
        return move(self.source.project(_moved(matrices, self.source.xp)), np)

    def mttkrp(self, loadings: Sequence[Array], mode: int) -> Array:
        return move(self.source.mttkrp(_moved(loadings, self.source.xp), mode), np)

    def squared_residuals(self, loadings: Sequence[Array], weights: Sequence[Array]) -> list[Array]:
        xp = self.source.xp
        return _moved(self.source.squared_residuals(_moved(loadings, xp), _moved(weights, xp)), np)

    def on(self, xp: ModuleType) -> Source:
        return self if xp is np else self.source

    def whole(self) -> DenseSource:
        return self.source.on(np).whole()

    def stack(self, avoid: Sequence[bool] = ()) -> Stack:
        stack = self.source.stack(avoid)
        norms = np.full(1, self.squared_norm)
        return _RemoteStack(stack, self.source.xp, stack.shape, stack.order, norms, stack.complete)


@dataclass(frozen=True)
class _RemoteStack:
    stack: Stack
    xp: ModuleType
    shape: tuple[int, ...]
    order: tuple[int, ...]
    squared_norms: Array
    complete: bool

    def solved_equations(self, rest: Sequence[Array]) -> Equations:
        return _on_host(self.stack.solved_equations(_moved(rest, self.xp)))

    def rest_equations(self, solved: Array) -> Callable[[Sequence[Array], int], Equations]:
        equations = self.stack.rest_equations(move(solved, self.xp))
        return lambda rest, mode: _on_host(equations(_moved(rest, self.xp), mode))

    def losses(self, loadings: Sequence[Array]) -> Array:
        return move(self.stack.losses(_moved(loadings, self.xp)), np)

    def take(self, items: Array) -> Stack:
        return self


def _on_host(equations: Equations) -> Equations:
    sides, grams = _moved(equations, np)
    return sides, grams
