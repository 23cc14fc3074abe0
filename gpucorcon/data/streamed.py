"""Dense tensors that are never whole in memory: every contraction is a sum over their blocks."""

from __future__ import annotations

import functools
import itertools
import math
import mmap
from abc import abstractmethod
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ..backend.arrays import Array, move, squared_norm, to_host
from ..backend.transfer import prefetched
from ..errors import InputError
from ..labels import unmasked
from .base import Source, checked_norm, has_gaps
from .dense import DenseSource

Window = tuple[slice, ...]
Terms = list[tuple[tuple[Any, ...], Array]]
"""One block's share of each result, with the index at which it is added."""
Contraction = Callable[[DenseSource, Window], Terms]

_BLOCK_BYTES = {
    "numpy": 2**24,
    "cupy": 2**28,
}  # within the L3 cache; long enough for full PCIe rate
_LEAST_RUN = 2**14  # entries that are worth one seek


class _BlockSource(Source):
    """The first pass also takes the norm and checks the values, so neither costs a read."""

    _norm: float | None = None

    @abstractmethod
    def _sum(self, contraction: Contraction, shapes: list[tuple[int, ...]]) -> list[Array]:
        """One pass: add up the terms of every block into arrays of the given shapes."""

    def _pass(self, contraction: Contraction, shapes: list[tuple[int, ...]]) -> list[Array]:
        if self._norm is not None:
            return self._sum(contraction, shapes)
        norm, *results = self._sum(functools.partial(_with_norm, contraction), [(2,), *shapes])
        self._norm = checked_norm(float(norm[0]), all_zero=not float(norm[1]))
        return results

    @property
    def squared_norm(self) -> float:
        if self._norm is None:
            self._pass(lambda block, window: [], [])
        return self._norm or 0.0

    def project(self, matrices: Sequence[Array | None]) -> Array:
        count = max((len(m) for m in matrices if m is not None), default=1)
        shape = [n if m is None else m.shape[1] for n, m in zip(self.shape, matrices, strict=True)]
        return self._pass(functools.partial(_project, matrices), [(count, *shape)])[0]

    def mttkrp(self, loadings: Sequence[Array], mode: int) -> Array:
        return self._pass(functools.partial(_mttkrp, loadings, mode), [loadings[mode].shape])[0]

    def squared_residuals(self, loadings: Sequence[Array], weights: Sequence[Array]) -> list[Array]:
        return self._pass(
            functools.partial(_residuals, loadings, weights), [w.shape for w in weights]
        )


def _cut(operands: Sequence[Array | None], block: DenseSource, window: Window) -> list[Any]:
    pairs = zip(operands, window, strict=True)
    return [m if m is None else move(m[..., part], block.xp) for m, part in pairs]


def _project(matrices: Sequence[Array | None], block: DenseSource, window: Window) -> Terms:
    index = [part if m is None else slice(None) for m, part in zip(matrices, window, strict=True)]
    return [((..., *index), block.project(_cut(matrices, block, window)))]


def _mttkrp(loadings: Sequence[Array], mode: int, block: DenseSource, window: Window) -> Terms:
    return [((..., window[mode]), block.mttkrp(_cut(loadings, block, window), mode))]


def _residuals(
    loadings: Sequence[Array], weights: Sequence[Array], block: DenseSource, window: Window
) -> Terms:
    sums = block.squared_residuals(_cut(loadings, block, window), _cut(weights, block, window))
    return [((..., part), values) for part, values in zip(window, sums, strict=True)]


def _with_norm(contraction: Contraction, block: DenseSource, window: Window) -> Terms:
    xp, norm = block.xp, squared_norm(block.values)
    if has_gaps(block.values, norm):
        raise InputError(
            "missing values need the whole tensor in memory: raise the memory option, take a"
            " smaller slice, or fill the gaps"
        )
    if math.isinf(norm):
        checked_norm(norm, all_zero=False)
    nonzero = norm > 0 or bool(block.values.any())
    return [((...,), xp.asarray([norm, nonzero])), *contraction(block, window)]


def _add(totals: list[Array], terms: Terms) -> list[Array]:
    for total, (index, values) in zip(totals, terms, strict=True):
        total[index] += values
    return totals


def read(data: Any, window: Any) -> np.ndarray:
    """Part of any sliceable array as float64, with NaN where it is masked."""
    return unmasked(data[window]).astype(np.float64, copy=False)


class _Remap(tuple[Any, ...]):
    """Arguments that unpickle as a ``numpy.memmap``."""

    def __reduce__(self) -> tuple[Any, ...]:
        return np.memmap, tuple(self)


class StreamedSource(_BlockSource):
    """Anything that can be sliced: a memory map, HDF5, Zarr, or an array too large for the GPU."""

    def __init__(self, data: Any, xp: ModuleType, memory: int) -> None:
        super().__init__(data.shape, xp, memory)
        self.data = data

    def __getstate__(self) -> dict[str, Any]:
        """Workers map a memory-mapped file themselves rather than being sent its contents."""
        data = self.data
        if isinstance(data, np.memmap) and isinstance(data.base, mmap.mmap) and data.mode != "c":
            order = "F" if np.isfortran(data) else "C"
            data = _Remap((data.filename, data.dtype, "r", data.offset, data.shape, order))
        return {**vars(self), "data": data}

    def on(self, xp: ModuleType) -> StreamedSource:
        moved = StreamedSource(self.data, xp, self.memory)
        moved._norm = self._norm
        return moved

    def _windows(self, shapes: list[tuple[int, ...]]) -> list[Window]:
        """Blocks of whole storage chunks, grown along the fastest axes first."""
        room = min(_BLOCK_BYTES[self.xp.__name__], self.memory // 16) // 8
        sides = list(getattr(self.data, "chunks", None) or (1,) * len(self.shape))
        in_memory = isinstance(self.data, np.ndarray)
        fortran = np.isfortran(self.data) if in_memory else getattr(self.data, "order", "C") == "F"
        modes = range(len(sides))[:: 1 if fortran else -1]
        slow, result = modes[-1], shapes[-1][1:]
        if (
            len(result) == len(sides)
            and result[slow] < self.shape[slow]
            and math.prod(result) > room
        ):
            # Each thin slab would add to all of a large result. Thick, narrow ones do not.
            thickness = min(8 * result[slow], room // _LEAST_RUN)
            sides[slow] = min(self.shape[slow], sides[slow] * max(1, thickness // sides[slow]))
        for n in modes:
            sides[n] = min(self.shape[n], sides[n] * max(1, room // math.prod(sides)))
        parts = [
            [slice(i, i + side) for i in range(0, length, side)]
            for length, side in zip(self.shape, sides, strict=True)
        ]
        return list(itertools.product(*parts))

    def _sum(self, contraction: Contraction, shapes: list[tuple[int, ...]]) -> list[Array]:
        totals = [self.xp.zeros(shape) for shape in shapes]
        windows = self._windows(shapes)
        blocks = prefetched(self.xp, (read(self.data, window) for window in windows))
        for values, window in zip(blocks, windows, strict=True):
            _add(totals, contraction(DenseSource(values, self.memory), window))
        return totals


class DaskSource(_BlockSource):
    """A Dask array. Each chunk is contracted where it lives, and only the small sums travel."""

    def __init__(self, data: Any, xp: ModuleType, memory: int, client: Any = None) -> None:
        super().__init__(data.shape, xp, memory)
        self.data, self.client = data, client

    def _sum(self, contraction: Contraction, shapes: list[tuple[int, ...]]) -> list[Array]:
        import dask
        from dask.array.core import slices_from_chunks

        shared = dask.delayed(_on_host(contraction), traverse=False)  # sent to each worker once
        chunks = zip(self.data.to_delayed().flat, slices_from_chunks(self.data.chunks), strict=True)
        sums = [
            dask.delayed(_chunk_sum)(chunk, window, shared, shapes, self.memory)
            for chunk, window in chunks
        ]
        while len(sums) > 1:
            sums = [dask.delayed(_merge)(*sums[i : i + 4]) for i in range(0, len(sums), 4)]
        return [move(total, self.xp) for total in sums[0].compute(scheduler=self.client)]


def _on_host(value: Any) -> Any:
    """A contraction with its operands in host memory, for workers that have no GPU."""
    if isinstance(value, functools.partial):
        return functools.partial(value.func, *map(_on_host, value.args))
    if isinstance(value, list | tuple):
        return [_on_host(item) for item in value]
    return to_host(value) if hasattr(value, "shape") else value


def _chunk_sum(
    chunk: Any, window: Window, contraction: Contraction, shapes: list[tuple[int, ...]], memory: int
) -> list[np.ndarray]:
    values = (
        read(chunk, ...) if isinstance(chunk, np.ndarray) else chunk.astype(np.float64, copy=False)
    )
    terms = [
        (index, to_host(term)) for index, term in contraction(DenseSource(values, memory), window)
    ]
    return _add([np.zeros(shape) for shape in shapes], terms)


def _merge(*sums: list[np.ndarray]) -> list[np.ndarray]:
    return [np.add.reduce(parts) for parts in zip(*sums, strict=True)]
