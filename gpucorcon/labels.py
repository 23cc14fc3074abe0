"""A tensor with the names and positions of its axes, and slicing that leaves it where it is."""

from __future__ import annotations

import dataclasses
import difflib
import functools
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from gpucorcon import fields, options
from gpucorcon.errors import BackendError, InputError

# The indices taken from one mode. An integer also removes the mode.
Pick = int | range | fields.Indices


class _BadIndexError(InputError, IndexError):
    """Also an IndexError, which is how Python ends a loop over the first mode."""


@dataclass(frozen=True, eq=False)
class Axis:
    """One mode: its name, and one number or string for each index where the data has them."""

    name: str
    values: np.ndarray | None = None
    unit: str = ""

    @property
    def title(self) -> str:
        """The name with its unit, as a plot would print it."""
        return f"{self.name} ({self.unit})" if self.unit else self.name

    def take(self, index: slice | np.ndarray) -> Axis:
        """The axis of a tensor that keeps only `index` of this mode."""
        return self if self.values is None else replace(self, values=self.values[index])

    def labels(self, size: int) -> list[str]:
        """A name for each index: its value, or else the index itself."""
        return [str(value) for value in (range(size) if self.values is None else self.values)]

    def find(self, name: Any, size: int) -> list[int]:
        """The indices that have this label. Without labels, an index is its own."""
        values = np.arange(size) if self.values is None else self.values
        labels, text = self.labels(size), str(name)
        found = [n for n, label in enumerate(labels) if label == text]
        if not found and values.dtype.kind in "iufM":
            with suppress(ValueError):
                wanted = np.datetime64(text) if values.dtype.kind == "M" else float(text)
                found = np.flatnonzero(values == wanted).tolist()
        if not found:
            near = [label for label in labels if label.casefold() == text.casefold()]
            near = near or difflib.get_close_matches(text, labels[:10_000]) or labels[:3]
            raise InputError(
                f"{self.name} has no {text!r}: use its labels, such as {', '.join(near)}"
            )
        return found

    def within(self, ends: Any) -> np.ndarray:
        """The indices whose labels lie between two ends, which are included."""
        values = self.values
        if values is None or values.dtype.kind not in "iufM":
            raise InputError(f"{self.name} has no numbers or dates as labels: slice it by position")
        # In the labels' own precision, a float32 label equals the number that it prints as.
        kind = {"M": np.datetime64, "f": values.dtype.type}.get(values.dtype.kind, float)
        try:
            pair = [] if isinstance(ends, str) else ends
            low, high = (None if end is None else kind(end) for end in pair)
        except (TypeError, ValueError):
            raise InputError(
                f"give {self.name} its lowest and its highest label to keep, such as"
                f" {values.min()} and {values.max()}, not {ends!r}"
            ) from None
        kept = np.flatnonzero(
            (values >= (values if low is None else low))
            & (values <= (values if high is None else high))
        )
        if not len(kept):
            raise InputError(
                f"{self.name} runs from {values.min()} to {values.max()}, and has nothing in that"
                " range: give one that overlaps it, the lower end first"
            )
        return kept

    def to_plain(self) -> dict[str, Any]:
        entry, values = {"name": self.name, "unit": self.unit}, self.values
        if values is None:
            return entry | {"type": None, "values": None}
        if values.dtype.kind in "biufmM":
            listed = values.astype(np.int64) if values.dtype.kind in "mM" else values
            return entry | {"type": values.dtype.name, "values": listed}
        return entry | {"type": "text", "values": self.labels(len(values))}

    @classmethod
    def from_plain(cls, entry: dict[str, Any]) -> Axis:
        name, unit = (fields.typed(str, entry[key]) for key in ("name", "unit"))
        if entry["values"] is None:
            return cls(name, None, unit)
        dtype = np.dtype(str if entry["type"] == "text" else fields.typed(str, entry["type"]))
        if entry["type"] != "text" and dtype.kind not in "biufmM":
            raise ValueError(f"{name} has labels of type {dtype}")
        listed = {"U": list[str], "f": list[float], "b": list[bool]}.get(dtype.kind, list[int])
        return cls(name, np.array(fields.typed(listed, entry["values"]), dtype), unit)


@dataclass(frozen=True, eq=False)
class Step:
    """One thing that was done to a tensor, with all that it takes to do it to another.

    Each kind is a dataclass with a ``name`` of its own. Its fields are saved as their annotations
    say, and one that defaults to ``None`` may be absent from a file. In the methods, ``samples``
    is the mode in which other data is new.
    """

    name: ClassVar[str]
    changes_values: ClassVar[bool] = True
    """If so, a model takes only data that had the step too. If not, it leaves entries out."""
    centres: ClassVar[bool] = False
    """Whether it takes a mean off across its ``mode``, which makes those loadings signed."""
    kinds: ClassVar[dict[str, type[Step]]] = {}

    def __init_subclass__(cls) -> None:
        Step.kinds[cls.name] = cls

    def describe(self) -> str:
        """The step in a few words."""
        raise NotImplementedError

    def repeat(self, x: LabeledTensor, samples: int) -> LabeledTensor:
        """New samples after this step, with the step on their record."""
        raise NotImplementedError

    def pools(self, samples: int) -> bool:
        """Whether a sample's new values depend on which of its other entries were there."""
        return False

    def same(self, other: Any, samples: int) -> bool:
        """Whether another step of this kind is what :meth:`repeat` would have recorded."""
        return bool(fields.plain(self) == fields.plain(other))

    def check(self) -> None:
        """Raise ValueError if a step from a file makes no sense."""
        if getattr(self, "mode", 0) < 0:
            raise ValueError("a step names a mode below 0")

    def to_plain(self) -> dict[str, Any]:
        return {"step": self.name} | {k: v for k, v in vars(self).items() if v is not None}

    @staticmethod
    def from_plain(entry: dict[str, Any]) -> Step:
        if (kind := Step.kinds.get(fields.typed(str, entry["step"]))) is None:
            raise ValueError(f"{entry['step']!r:.40} is no step of preparation")
        optional = [field.name for field in dataclasses.fields(kind) if field.default is None]
        step: Step = fields.record(kind, entry, optional)
        step.check()
        return step


@dataclass(frozen=True, eq=False)
class Select(Step):
    """Some indices of one mode, which had this ``length`` in a tensor of this many ``modes``."""

    name = "select"
    changes_values = False

    mode: int
    modes: int
    length: int
    index: Pick

    def describe(self) -> str:
        kept = 1 if isinstance(self.index, int) else len(self.index)
        verb = "reordered" if kept == self.length > 1 else f"kept {kept} of {self.length} in"
        return f"{verb} mode {self.mode}"

    def fits(self, x: LabeledTensor) -> bool:
        return x.ndim == self.modes and x.shape[self.mode] == self.length

    def repeat(self, x: LabeledTensor, samples: int) -> LabeledTensor:
        if self.mode == samples or not self.fits(x):
            return x  # cut already, or on another grid; the check of the axes decides
        index: Any = self.index
        if isinstance(index, np.ndarray):
            return x.take(index, self.mode)
        if isinstance(index, range):
            index = slice(index.start, None if index.stop < 0 else index.stop, index.step)
        return x[(slice(None),) * self.mode + (index,)]

    def check(self) -> None:
        super().check()
        if self.mode >= self.modes:
            raise ValueError("a step names a mode that the data did not have")
        kept = [self.index] if isinstance(self.index, int) else self.index
        ends = [*kept[:1], *kept[-1:]] if isinstance(kept, range) else kept
        if not len(ends) or not 0 <= min(ends) <= max(ends) < self.length:
            raise ValueError("a step keeps indices that the data did not have")


def shape_text(shape: Sequence[int], times: str = "x") -> str:
    return times.join(map(str, shape))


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


@functools.cache
def default_axes(ndim: int) -> tuple[Axis, ...]:
    """Axes for a tensor that has no labels."""
    return tuple(Axis(f"mode {n}") for n in range(ndim))


@dataclass(frozen=True, eq=False)
class LabeledTensor:
    """What :func:`gpucorcon.load` returns. Every call that takes a tensor takes one.

    ``data`` is a NumPy array, an array that stays on disk until it is read (memory map, HDF5,
    Zarr), or a SciPy ``coo_array``. ``source`` names where it came from, for error messages.
    ``preparation`` lists the slicing, masking, centring and scaling so far; a model keeps the list.

    Slices and integers index it as they do a NumPy array, and the axes follow:

    >>> x = LabeledTensor(np.zeros((2, 3)), (Axis("sample"), Axis("nm", np.array([7, 8, 9]))))
    >>> x[0, 1:].axes[0].values
    array([8, 9])
    """

    data: Any
    axes: tuple[Axis, ...]
    source: str = ""
    preparation: tuple[Step, ...] = field(default=(), repr=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(unmasked(self.data), dtype=dtype, copy=copy)

    def __getitem__(self, key: Any) -> LabeledTensor:
        index = _expand(key, self.shape)
        if hasattr(self.data, "toarray"):
            data = _slice_sparse(self.data.tocoo(), index)
        elif hasattr(self.data, "__array_function__"):  # NumPy, CuPy and Dask slice without reading
            data = self.data[(*index, ...)]
        else:
            lazy = self.data if isinstance(self.data, LazyArray) else LazyArray(self.data)
            data = lazy.view(index)
        pairs = zip(self.axes, index, strict=True)
        axes = tuple(axis.take(item) for axis, item in pairs if isinstance(item, slice))
        picks = [range(size)[item] for item, size in zip(index, self.shape, strict=True)]
        return LabeledTensor(data, axes, self.source, self._after(picks))

    def take(self, indices: Sequence[int] | np.ndarray, mode: options.Mode = 0) -> LabeledTensor:
        """Some slices of one mode. Data on disk stays there.

        Parameters
        ----------
        indices
            The positions to keep, in the order wanted, each at most once.
        mode
            The mode to take them from.

        Returns
        -------
        LabeledTensor
            If the mode had no labels, the old positions become its labels.

        Examples
        --------
        >>> LabeledTensor(np.eye(3), default_axes(2)).take([2, 0]).axes[0].values
        array([2, 0])
        """
        mode, kept = options.mode(mode, self.axes), np.asarray(indices)
        every = np.arange(self.shape[mode])
        if kept.ndim != 1 or kept.dtype.kind not in "iu" or np.isin(every, kept).sum() < len(kept):
            raise InputError(f"give distinct whole numbers from 0 to {len(every) - 1} as indices")
        picks: list[Pick] = [kept if n == mode else range(s) for n, s in enumerate(self.shape)]
        if hasattr(self.data, "toarray"):
            data = _take_sparse(self.data.tocoo(), kept, mode)
        elif hasattr(self.data, "__array_function__") and not isinstance(self.data, np.memmap):
            data = self.data[(slice(None),) * mode + (kept,)]
        else:
            data = LazyArray(self.data, tuple(picks))
        axis = self.axes[mode]
        axis = replace(axis, values=kept) if axis.values is None else axis.take(kept)
        axes = (*self.axes[:mode], axis, *self.axes[mode + 1 :])
        return LabeledTensor(data, axes, self.source, self._after(picks))

    def drop(self, names: Any, mode: options.Mode = 0) -> LabeledTensor:
        """Leave samples out by name.

        Parameters
        ----------
        names
            One label or several. In a mode without labels, the indices.
        mode
            The mode of the samples.

        Returns
        -------
        LabeledTensor
            The tensor without them.

        Examples
        --------
        >>> x = LabeledTensor(np.eye(2), (Axis("sample", np.array(["blank", "lake"])), Axis("nm")))
        >>> x.drop("blank").shape
        (1, 2)
        """
        mode = options.mode(mode, self.axes)
        axis, size = self.axes[mode], self.shape[mode]
        names = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        labels, texts = axis.labels(size), dict.fromkeys(map(str, names))
        exact = set(labels)
        found = [n for n, label in enumerate(labels) if label in texts]
        found += [n for text in texts if text not in exact for n in axis.find(text, size)]
        kept = np.setdiff1d(np.arange(size), found)
        if not len(kept):
            raise InputError(f"that would leave nothing of {axis.name}: leave out fewer")
        return self.take(kept, mode)

    def between(self, **ranges: tuple[Any, Any]) -> LabeledTensor:
        """Cut modes by their labels, such as wavelengths or times. Data on disk stays there.

        Parameters
        ----------
        **ranges
            For a mode's name, the lowest and the highest label to keep. ``None`` is an open end.

        Returns
        -------
        LabeledTensor
            The part within every range, ends included.

        Examples
        --------
        >>> x = LabeledTensor(np.eye(3), (Axis("sample"), Axis("nm", np.array([290, 300, 310]))))
        >>> x.between(nm=(300, None)).axes[1].values
        array([300, 310])
        """
        x = self
        for name, ends in ranges.items():
            mode = options.mode(name, x.axes, "the mode to cut")
            kept = x.axes[mode].within(ends)
            run = slice(int(kept[0]), int(kept[-1]) + 1)
            whole = len(kept) == run.stop - run.start
            x = x[(slice(None),) * mode + (run,)] if whole else x.take(kept, mode)
        return x

    def to_xarray(self) -> Any:
        """The tensor as an ``xarray.DataArray``, for arithmetic and selection by label.

        Returns
        -------
        xarray.DataArray
            A copy in memory, with NaN for gaps; a Dask array stays lazy. Every call takes it.

        Examples
        --------
        >>> x = LabeledTensor(np.eye(2), (Axis("sample"), Axis("nm", np.array([290, 310]))))
        >>> x.to_xarray().sel(nm=slice(300, None)).shape
        (2, 1)
        """
        try:
            import xarray
        except ImportError as error:
            raise BackendError("to_xarray needs xarray: pip install xarray") from error
        names = [axis.name for axis in self.axes]
        dims = [name if names.count(name) == 1 else f"{name} {n}" for n, name in enumerate(names)]
        coords = {
            dim: (dim, axis.values, {"units": axis.unit} if axis.unit else {})
            for dim, axis in zip(dims, self.axes, strict=True)
            if axis.values is not None
        }
        # A scatter mask follows the wavelengths, so it holds whatever is done to the array next.
        masks = [step for step in self.preparation if step.name == "mask_scatter"]
        data = self.data if hasattr(self.data, "dask") else np.array(self)
        # It is a scalar coordinate because xarray before 2025.11 drops attributes in arithmetic.
        record = {"mask_scatter": json.dumps(fields.plain(masks))} if masks else {}
        return xarray.DataArray(data, coords | record, dims)

    def _after(self, picks: Sequence[Pick]) -> tuple[Step, ...]:
        """The preparation once these are picked. The last mode goes first, so none renumbers."""
        steps, modes = list(self.preparation), self.ndim
        for mode in reversed(range(self.ndim)):
            pick, length = picks[mode], self.shape[mode]
            if not isinstance(pick, range) or pick != range(length):
                steps.append(Select(mode, modes, length, pick))
                modes -= isinstance(pick, int)
        return tuple(steps)


def preparation_of(x: Any) -> tuple[Step, ...]:
    """What is known to have been done to any tensor."""
    if isinstance(x, LabeledTensor):
        return x.preparation
    marked = hasattr(x, "dims") and "mask_scatter" in getattr(x, "coords", ())
    masks = x.coords["mask_scatter"].item() if marked else "[]"
    return tuple(map(Step.from_plain, json.loads(masks)))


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
        items = iter(_expand(key, self.shape))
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


def _expand(key: Any, shape: tuple[int, ...]) -> tuple[int | slice, ...]:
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


def _slice_sparse(data: Any, index: tuple[int | slice, ...]) -> Any:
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


def _take_sparse(data: Any, kept: np.ndarray, mode: int) -> Any:
    position = np.full(data.shape[mode], -1)
    position[kept] = np.arange(len(kept))
    coords = [position[c] if n == mode else c for n, c in enumerate(data.coords)]
    keep = coords[mode] >= 0
    shape = (*data.shape[:mode], len(kept), *data.shape[mode + 1 :])
    return type(data)((data.data[keep], tuple(c[keep] for c in coords)), shape=shape)
