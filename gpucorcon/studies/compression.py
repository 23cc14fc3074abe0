"""Compression matrices: their sizes, and each method's draw."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from .. import tucker_models
from ..backend.arrays import Array, move, namespace, transpose
from ..backend.contraction import plan, product
from ..backend.linalg import orthonormalize
from ..backend.random import normal_as_drawn
from ..data import DenseSource, Source
from ..options import Ratio

Method = Literal["gaussian", "orthonormal", "tucker", "randomized"]
METHODS: tuple[str, ...] = get_args(Method)
RANDOM_METHODS = METHODS[:2]
TUCKER_SAMPLES = 10

VERSION = 2
"""Names the random samples that a seed gives. A checkpoint records it, and is resumed with its own.

Version 1 never reduces a long mode.
"""

Rows: TypeAlias = tuple[int | None, ...]
"""The length that each mode is compressed to, or ``None`` for a mode left alone."""

Key: TypeAlias = tuple[int, ...]
"""The address of a random stream."""

SHORT_MODE = 16


def rows_for(shape: Sequence[int], ratio: Ratio) -> Rows:
    """One number applies to every mode longer than 16; a tuple gives each mode its own."""
    ratios = (
        ratio if isinstance(ratio, tuple) else [ratio if n > SHORT_MODE else None for n in shape]
    )
    pairs = zip(shape, ratios, strict=True)
    return tuple(None if r is None else max(1, math.floor(n * r + 0.5 + 1e-9)) for n, r in pairs)


class Compression(NamedTuple):
    """Some samples: a stack for each tensor that was compressed, and the matrices of each mode."""

    stacks: list[Array]
    matrices: list[Array | None]


@dataclass(frozen=True)
class Scheme:
    """A stream of compressions. Sample s is the same however the samples are batched."""

    original: tuple[int, ...]
    rows: Rows
    method: str
    seed: int
    stream: str
    """The backend whose generator draws the matrices, wherever they are then used."""
    prefix: Key = ()
    """Sets its random streams apart from those of another scheme with the same rows."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(new or old for old, new in zip(self.original, self.rows, strict=True))

    @property
    def fitted_shape(self) -> tuple[int, ...]:
        """The shape of the tensors that :meth:`apply` makes."""
        return self.shape

    @property
    def key(self) -> Key:
        return (*self.prefix, METHODS.index(self.method), *(new or 0 for new in self.rows))

    @property
    def matrix_entries(self) -> int:
        return sum(old * (new or 0) for old, new in zip(self.original, self.rows, strict=True))

    @property
    def scratch_entries(self) -> int:
        """The largest array made on the way to one sample of a tensor in memory."""
        return max(self.matrix_entries, plan(self.original, self.rows).largest, 1)

    @property
    def block(self) -> int:
        """Samples drawn from one random stream. Changing this changes what a seed gives."""
        if self.method not in RANDOM_METHODS:
            return TUCKER_SAMPLES
        entries, most = (2**17, 50) if self.stream == "numpy" else (2**24, 250)
        return max(1, min(most, entries // max(1, self.matrix_entries)))

    def laid_out(self, source: DenseSource) -> DenseSource:
        """The tensor, copied once if :meth:`apply` would otherwise copy it at every call."""
        order = plan(self.original, self.rows).order
        if not order or order[0] not in source.layout[1:-1]:
            return source
        # Each later product then finds its mode fastest in memory.
        alone = [n for n in source.layout if n not in order]
        return source.with_slowest([order[0], *alone, *order[:0:-1]])

    def apply(self, sources: Sequence[Source], start: int, stop: int) -> Compression:
        """Samples ``start`` to ``stop`` of each source, by the matrices drawn for the first."""
        matrices = self.draw(sources[0], start, stop)
        return Compression([source.project(matrices) for source in sources], matrices)

    def compressed_loadings(self, loadings: Sequence[Array], found: Compression) -> list[Array]:
        """One model's loadings, compressed as each sample was."""
        return [
            rows if matrix is None else product(rows, transpose(matrix))
            for rows, matrix in zip(loadings, found.matrices, strict=True)
        ]

    def draw(self, source: Source, start: int, stop: int) -> list[Array | None]:
        """The matrices of samples ``start`` to ``stop``: a stack for each compressed mode."""
        stacks = self.from_blocks(functools.partial(self._block, source), start, stop)
        if self.method != "orthonormal":
            return stacks
        return [stack if stack is None else orthonormalize(stack) for stack in stacks]

    def from_blocks(
        self, block: Callable[[Key], Sequence[Array | None]], start: int, stop: int
    ) -> list[Array | None]:
        """Samples ``start`` to ``stop`` of the stacks that ``block`` draws from each key."""
        first, offset = divmod(start, self.block)
        blocks = [block((*self.key, index)) for index in range(first, -(-stop // self.block))]
        return [
            None if parts[0] is None else _joined(parts)[offset : offset + stop - start]
            for parts in zip(*blocks, strict=True)
        ]

    def generator(self, source: Source) -> ModuleType:
        return np if self.stream == "numpy" else source.xp

    def _block(self, source: Source, key: Key) -> Sequence[Array | None]:
        """One stream's matrices."""
        if self.method == "tucker":
            return tucker_models.scattered(source, self.rows, self.seed, key, self.block)
        if self.method == "randomized":
            where = source.on(np) if source.quicker_on_host else source
            bases = tucker_models.randomized(where, self.rows, self.seed, key, self.block).bases
            return [stack if stack is None else move(stack, source.xp) for stack in bases]
        xp = self.generator(source)
        drawn = (
            new and normal_as_drawn(xp, self.seed, (*key, n), (self.block, new, old))
            for n, (old, new) in enumerate(zip(self.original, self.rows, strict=True))
        )
        return [stack if stack is None else move(stack, source.xp) for stack in drawn]


def _joined(stacks: Sequence[Array]) -> Array:
    if len(stacks) == 1:
        return stacks[0].astype(np.float64, copy=False)
    return namespace(stacks[0]).concatenate(stacks, dtype=np.float64)
