"""Taking part of an array that is on disk or sparse, and reading one into memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpucorcon import fields
from gpucorcon.errors import InputError

# The indices taken from one mode. An integer also removes the mode.
Pick = int | range | fields.Indices


class _BadIndexError(InputError, IndexError):
    """Also an IndexError, which is how Python ends a loop over the first mode."""


def unmasked(data: Any) -> np.ndarray:
    """Any array in memory, with NaN where it is masked. A plain one is not copied."""
    if hasattr(data, "dask"):
        data = data.compute()  # NumPy's own conversion would drop the chunks' masks
    elif hasattr(data, "toarray"):
        data = data.toarray()
    elif hasattr(data, "dtype") and not hasattr(data, "__array__"):
        data = data[...]
    block = np.asanyarray(data)
    if np.ma.is_masked(block) and block.dtype.kind in "biufc":
        block = np.ma.filled(block if block.dtype.kind in "fc" else block.astype(float), np.nan)
    return np.asarray(block)


class LazyArray:
    """Part or all of an array on disk. Indexing reads just the entries asked for, into NumPy.

    `store` needs ``shape``, ``dtype`` and indexing by one forward slice a mode. The lazy array
    can be pickled whenever the store can.
    """

    def __init__(self, store: Any, picks: tuple[Pick, ...] | None = None) -> None:
        self.store = store
        self.picks = tuple(range(size) for size in store.shape) if picks is None else picks
        self.shape = tuple(len(pick) for pick in self.picks if not isinstance(pick, int))
        self.ndim = len(self.shape)
        self.dtype = np.dtype(store.dtype)

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """The shape of the blocks in which the entries are stored, if they are."""
        chunks = getattr(self.store, "chunks", None)
        if chunks is None:
            return None
        pairs = zip(chunks, self.picks, strict=True)
        return tuple(max(1, min(n, len(pick))) for n, pick in pairs if not isinstance(pick, int))

    @property
    def order(self) -> str:
        """``"C"`` if slabs of the first mode lie together on disk, ``"F"`` if those of the last."""
        return getattr(self.store, "order", "C")

    def view(self, key: Any) -> LazyArray:
        """Index without reading."""
        items = iter(expand(key, self.shape))
        picks = (pick if isinstance(pick, int) else pick[next(items)] for pick in self.picks)
        return LazyArray(
            self.store, tuple(int(p) if isinstance(p, np.integer) else p for p in picks)
        )

    def __getitem__(self, key: Any) -> np.ndarray:
        return self.view(key)._read()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._read(), dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"LazyArray(shape={self.shape}, dtype={self.dtype})"

    def _read(self) -> np.ndarray:
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        spans, withins = zip(*map(_span, self.picks), strict=True)
        block = unmasked(self.store[spans])
        for mode in reversed(range(len(withins))):
            block = block[(slice(None),) * mode + (withins[mode], ...)]
        return block


def _span(pick: Pick) -> tuple[slice, int | slice | np.ndarray]:
    """The forward slice that covers `pick`, and the index that finds `pick` within it."""
    if isinstance(pick, int):
        return slice(pick, pick + 1, 1), 0
    if isinstance(pick, range):
        low, high = sorted((pick[0], pick[-1]))
        return slice(low, high + 1, abs(pick.step)), slice(None, None, 1 if pick.step > 0 else -1)
    return slice(int(pick.min()), int(pick.max()) + 1, 1), pick - pick.min()


def expand(key: Any, shape: tuple[int, ...]) -> tuple[int | slice, ...]:
    """Check a basic index, and return it with one slice or non-negative integer for each mode."""
    items = list(key) if isinstance(key, tuple) else [key]
    at = next((n for n, item in enumerate(items) if item is Ellipsis), len(items))
    del items[at : at + 1]
    if len(items) > len(shape):
        raise _BadIndexError(
            f"the slice has {len(items)} parts, but the tensor has {len(shape)} modes"
        )
    items[at:at] = [slice(None)] * (len(shape) - len(items))
    for mode, (item, size) in enumerate(zip(items, shape, strict=True)):
        if isinstance(item, int | np.integer) and not isinstance(item, bool):
            if not -size <= item < size:
                raise _BadIndexError(
                    f"index {item} is outside mode {mode}, which has {size} entries"
                )
            items[mode] = int(item) % size
        elif not isinstance(item, slice):
            raise _BadIndexError("index a tensor with slices, integers and at most one '...'")
        elif item.step == 0:
            raise _BadIndexError(f"the step of the slice in mode {mode} must not be 0")
    return tuple(items)


def slice_sparse(data: Any, index: tuple[int | slice, ...]) -> Any:
    """Slice a ``coo_array`` in time and memory that depend only on its stored entries."""
    keep = np.ones(data.nnz, dtype=bool)
    coords, shape = [], []
    for coord, item, size in zip(data.coords, index, data.shape, strict=True):
        if isinstance(item, int):
            keep &= coord == item
            continue
        pick = range(size)[item]
        position, remainder = np.divmod(coord - pick.start, pick.step)
        keep &= (remainder == 0) & (position >= 0) & (position < len(pick))
        coords.append(position)
        shape.append(len(pick))
    if not shape:
        return np.asarray(data.data[keep].sum())
    return type(data)((data.data[keep], tuple(c[keep] for c in coords)), shape=tuple(shape))


def take_sparse(data: Any, kept: np.ndarray, mode: int) -> Any:
    position = np.full(data.shape[mode], -1)
    position[kept] = np.arange(len(kept))
    coords = [position[c] if n == mode else c for n, c in enumerate(data.coords)]
    keep = coords[mode] >= 0
    shape = (*data.shape[:mode], len(kept), *data.shape[mode + 1 :])
    return type(data)((data.data[keep], tuple(c[keep] for c in coords)), shape=shape)
