"""Dense tensors that are never whole in memory: every contraction is a sum over their blocks."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import mmap
from abc import abstractmethod
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ..algebra.spectra import mode_gram, signed
from ..backend.arrays import Array, move, on_gpu, squared_norm, to_host
from ..backend.devices import on_input_device
from ..backend.linalg import top_eigenpairs
from ..backend.transfer import prefetched
from ..errors import InputError
from ..labels import unmasked
from .checks import checked_norm, has_gaps
from .source import LONGEST_GRAM, DenseSource, Source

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

    @abstractmethod
    def _by_fibres(self, mode: int) -> _BlockSource:
        """The tensor in blocks that span all of one mode."""

    @abstractmethod
    def _least_block(self) -> Sequence[int]:
        """The shape of the smallest block worth reading."""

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

    def leading(self, mode: int, count: int, needed: bool) -> Array | None:
        side, source = self.shape[mode], self._by_fibres(mode)
        room = 32 * max(side**2, math.prod(source._least_block()))
        if not needed and (side > LONGEST_GRAM or room > self.memory):
            return None
        self.require(room, "finding the strongest directions", "take a smaller slice")
        products = source._pass(functools.partial(_gram, mode), [(1, side, side)])[0]
        self._norm = source._norm
        return signed(top_eigenpairs(products, count)[1])


def _cut(operands: Sequence[Array | None], block: DenseSource, window: Window) -> list[Any]:
    pairs = zip(operands, window, strict=True)
    return [m if m is None else move(m[..., part], block.xp) for m, part in pairs]


def _project(matrices: Sequence[Array | None], block: DenseSource, window: Window) -> Terms:
    index = [part if m is None else slice(None) for m, part in zip(matrices, window, strict=True)]
    return [((..., *index), block.project(_cut(matrices, block, window)))]


def _gram(mode: int, block: DenseSource, window: Window) -> Terms:
    return [((...,), mode_gram(block.values[None], mode))]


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
    block = data[window]
    if on_gpu(getattr(block, "_meta", None)):  # a Dask array of CuPy chunks
        block = to_host(block.compute())
    return unmasked(block).astype(np.float64, copy=False)


class _Remap(tuple[Any, ...]):
    """Arguments that unpickle as a ``numpy.memmap``."""

    def __reduce__(self) -> tuple[Any, ...]:
        return np.memmap, tuple(self)


class StreamedSource(_BlockSource):
    """Anything that can be sliced: a memory map, HDF5, Zarr, or an array too large for the GPU."""

    _spanned: int | None = None  # a mode that no block cuts

    def __init__(self, data: Any, xp: ModuleType, memory: int) -> None:
        super().__init__(data.shape, xp, memory)
        self.data = data

    def __getstate__(self) -> dict[str, Any]:
        """Workers map a memory-mapped file themselves rather than being sent its contents."""
        data = self.data
        if isinstance(data, np.memmap) and isinstance(data.base, mmap.mmap) and data.mode != "c":
            order = "F" if data.flags.fnc else "C"
            data = _Remap((data.filename, data.dtype, "r", data.offset, data.shape, order))
        return {**vars(self), "data": data}

    def on(self, xp: ModuleType) -> StreamedSource:
        moved = StreamedSource(self.data, xp, self.memory)
        moved._norm = self._norm
        return moved

    def _by_fibres(self, mode: int) -> StreamedSource:
        spanning = copy.copy(self)
        spanning.data, spanning._spanned = self.data, mode
        return spanning

    def _least_block(self) -> list[int]:
        sides = getattr(self.data, "chunks", None) or (1,) * len(self.shape)
        return [self.shape[n] if n == self._spanned else side for n, side in enumerate(sides)]

    def windows(self) -> list[Window]:
        """Blocks that are quick to read, and cover the tensor."""
        return self._windows([()])

    def _windows(self, shapes: list[tuple[int, ...]]) -> list[Window]:
        """Blocks of whole storage chunks, grown along the fastest axes first."""
        room = min(_BLOCK_BYTES[self.xp.__name__], self.memory // 16) // 8
        sides = self._least_block()
        in_memory = isinstance(self.data, np.ndarray)
        fortran = self.data.flags.fnc if in_memory else getattr(self.data, "order", "C") == "F"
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

    on_cluster = True

    def __init__(self, data: Any, xp: ModuleType, memory: int, client: Any = None) -> None:
        super().__init__(data.shape, xp, memory)
        self.data, self.client = data, client

    def _by_fibres(self, mode: int) -> DaskSource:
        chunks = {n: -1 if n == mode else "auto" for n in range(len(self.shape))}
        limit = self.data.dtype.itemsize * max(math.prod(self.data.chunksize), self.shape[mode])
        spanning = copy.copy(self)
        if self.data.numblocks[mode] > 1:
            spanning.data = self.data.rechunk(chunks, block_size_limit=limit)
        return spanning

    def _least_block(self) -> Sequence[int]:
        return self.data.chunksize

    def windows(self) -> list[Window]:
        """Those of the chunks."""
        from dask.array.core import slices_from_chunks

        return list(slices_from_chunks(self.data.chunks))

    def _sum(self, contraction: Contraction, shapes: list[tuple[int, ...]]) -> list[Array]:
        import dask

        shared = dask.delayed(_on_host(contraction), traverse=False)  # sent to each worker once
        chunks = zip(self.data.to_delayed().flat, self.windows(), strict=True)
        sums = [
            dask.delayed(_chunk_sum)(chunk, window, shared, self.memory) for chunk, window in chunks
        ]
        while len(sums) > 1:
            sums = [dask.delayed(_merge)(*sums[i : i + 4]) for i in range(0, len(sums), 4)]
        totals = [np.zeros(shape) for shape in shapes]
        for (result, _), (index, values) in sums[0].compute(scheduler=self.client).items():
            totals[result][index] += values
        return [move(total, self.xp) for total in totals]


def _on_host(value: Any) -> Any:
    """A contraction with its operands in host memory, for workers that have no GPU."""
    if isinstance(value, functools.partial):
        return functools.partial(value.func, *map(_on_host, value.args))
    if isinstance(value, list | tuple):
        return [_on_host(item) for item in value]
    return to_host(value) if hasattr(value, "shape") else value


_Sums = dict[tuple[int, str], tuple[tuple[Any, ...], np.ndarray]]
"""Terms, by the result and the part of it that they add to."""


@on_input_device
def _chunk_sum(chunk: Any, window: Window, contraction: Contraction, memory: int) -> _Sums:
    values = (
        read(chunk, ...) if isinstance(chunk, np.ndarray) else chunk.astype(np.float64, copy=False)
    )
    terms = enumerate(contraction(DenseSource(values, memory), window))
    return {(result, repr(index)): (index, to_host(term)) for result, (index, term) in terms}


def _merge(*sums: _Sums) -> _Sums:
    merged: _Sums = {}
    for key, (index, values) in itertools.chain.from_iterable(map(dict.items, sums)):
        merged[key] = index, values + merged[key][1] if key in merged else values
    return merged
