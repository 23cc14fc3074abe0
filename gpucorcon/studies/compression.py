"""Compression matrices: their sizes, and each method's draw."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from .. import tuckers as tucker
from ..backend.arrays import Array, move
from ..backend.linalg import orthonormalize
from ..backend.random import normal
from ..data import Source
from ..options import Ratio

Method = Literal["gaussian", "orthonormal", "tucker", "randomized"]
METHODS: tuple[str, ...] = get_args(Method)
RANDOM_METHODS = METHODS[:2]
TUCKER_SAMPLES = 10

Rows: TypeAlias = tuple[int | None, ...]
"""The length that each mode is compressed to, or ``None`` for a mode left alone."""

SHORT_MODE = 16


def rows_for(shape: Sequence[int], ratio: Ratio) -> Rows:
    """One number applies to every mode longer than 16; a tuple gives each mode its own."""
    ratios = (
        ratio if isinstance(ratio, tuple) else [ratio if n > SHORT_MODE else None for n in shape]
    )
    pairs = zip(shape, ratios, strict=True)
    return tuple(None if r is None else max(1, math.floor(n * r + 0.5 + 1e-9)) for n, r in pairs)


@dataclass(frozen=True)
class Scheme:
    """A stream of compressions. Sample s is the same however the samples are batched."""

    original: tuple[int, ...]
    rows: Rows
    method: str
    seed: int
    stream: str
    """The backend whose generator draws the matrices, wherever they are then used."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(new or old for old, new in zip(self.original, self.rows, strict=True))

    @property
    def key(self) -> tuple[int, ...]:
        return (METHODS.index(self.method), *(new or 0 for new in self.rows))

    @property
    def matrix_entries(self) -> int:
        return sum(old * (new or 0) for old, new in zip(self.original, self.rows, strict=True))

    @property
    def block(self) -> int:
        """Samples drawn from one random stream. Changing this changes what a seed gives."""
        if self.method not in RANDOM_METHODS:
            return TUCKER_SAMPLES
        entries, most = (2**17, 50) if self.stream == "numpy" else (2**24, 250)
        return max(1, min(most, entries // max(1, self.matrix_entries)))

    def draw(self, source: Source, start: int, stop: int) -> list[Array | None]:
        """The matrices of samples ``start`` to ``stop``: a stack for each compressed mode."""
        xp, size = source.xp, self.block
        first = start // size
        blocks = [self._block(source, index) for index in range(first, -(-stop // size))]
        wanted = slice(start - first * size, stop - first * size)
        matrices: list[Array | None] = []
        for parts in zip(*blocks, strict=True):
            if parts[0] is None:
                matrices.append(None)
                continue
            stack = (parts[0] if len(parts) == 1 else xp.concatenate(parts))[wanted]
            matrices.append(orthonormalize(stack) if self.method == "orthonormal" else stack)
        return matrices

    def _block(self, source: Source, index: int) -> Sequence[Array | None]:
        key = (*self.key, index)
        if self.method == "tucker":
            starts = tucker.random_bases(source, self.rows, self.seed, key, self.block)
            return tucker.hooi(source, starts).bases
        if self.method == "randomized":
            return tucker.randomized(source, self.rows, self.seed, key, self.block).bases
        xp = np if self.stream == "numpy" else source.xp
        return [
            new and move(normal(xp, self.seed, (*key, n), (self.block, new, old)), source.xp)
            for n, (old, new) in enumerate(zip(self.original, self.rows, strict=True))
        ]
