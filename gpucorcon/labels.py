"""A tensor with the names and positions of its axes, and slicing that leaves it where it is."""

from __future__ import annotations

import dataclasses
import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from gpucorcon import fields, options
from gpucorcon.axes import Axis, default_axes, places
from gpucorcon.errors import BackendError, InputError
from gpucorcon.slicing import LazyArray, Pick, expand, slice_sparse, take_sparse, unmasked

__all__ = ["Axis", "LabeledTensor", "LazyArray", "Step", "default_axes", "unmasked"]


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
        raise InputError(f"the model cannot repeat a step ({self.describe()}): {self.remedy}")

    @property
    def remedy(self) -> str:
        """For a step that cannot be repeated, what to do with new samples. Else it is empty."""
        return ""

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
    axis: Axis | None = None
    """The mode as it was before."""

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
        if self.axis and self.axis.values is not None and len(self.axis.values) != self.length:
            raise ValueError("a step has more or fewer labels than its mode")
        if self.mode >= self.modes:
            raise ValueError("a step names a mode that the data did not have")
        kept = [self.index] if isinstance(self.index, int) else self.index
        ends = [*kept[:1], *kept[-1:]] if isinstance(kept, range) else kept
        if not len(ends) or not 0 <= min(ends) <= max(ends) < self.length:
            raise ValueError("a step keeps indices that the data did not have")


@dataclass(frozen=True, eq=False)
class Lost(Step):
    """Steps whose modes cannot be told any more. The ``checksum`` of their record names them."""

    name = "lost"

    steps: str
    checksum: int

    def describe(self) -> str:
        return f"{self.steps}, then rearranged in xarray"

    @property
    def remedy(self) -> str:
        return "rearrange the data in xarray first, and centre and scale it after that"


def shape_text(shape: Sequence[int], times: str = "x") -> str:
    return times.join(map(str, shape))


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

    def __post_init__(self) -> None:
        object.__setattr__(self, "axes", tuple(self.axes))
        shape = getattr(self.data, "shape", ())
        if shape and self.axes and len(shape) != len(self.axes):
            raise InputError(f"the data has {len(shape)} modes: give one Axis for each")
        for axis, size in zip(self.axes, shape, strict=False):
            if axis.values is not None and axis.values.shape != (size,):
                raise InputError(
                    f"{axis.name} has {axis.values.size} labels for {size} indices: give one each"
                )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(unmasked(self.data), dtype=dtype, copy=copy)

    def __getitem__(self, key: Any) -> LabeledTensor:
        index = expand(key, self.shape)
        if hasattr(self.data, "toarray"):
            data = slice_sparse(self.data.tocoo(), index)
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
        mode, kept = options.mode(mode, self.axes), np.array(indices)
        every = np.arange(self.shape[mode])
        if kept.ndim != 1 or kept.dtype.kind not in "iu" or np.isin(every, kept).sum() < len(kept):
            raise InputError(f"give distinct whole numbers from 0 to {len(every) - 1} as indices")
        picks: list[Pick] = [kept if n == mode else range(s) for n, s in enumerate(self.shape)]
        if hasattr(self.data, "toarray"):
            data = take_sparse(self.data.tocoo(), kept, mode)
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
        one = isinstance(names, str | bytes) or not isinstance(names, Iterable)
        kept = np.delete(np.arange(size), axis.find_all([names] if one else names, size))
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
        coords: dict[str, Any] = {
            dim: (dim, axis.values, {"units": axis.unit} if axis.unit else {})
            for dim, axis in zip(dims, self.axes, strict=True)
            if axis.values is not None
        }
        data = self.data if hasattr(self.data, "dask") else np.array(self)
        # These are scalar coordinates because xarray before 2025.11 drops attributes in arithmetic.
        # The masks have their own, since xarray drops a coordinate on which operands differ.
        records: dict[str, Any] = {}
        if masks := [step for step in self.preparation if step.name == "mask_scatter"]:
            records["mask_scatter"] = masks
        if any(step.changes_values for step in self.preparation):
            axes = [replace(axis, name=dim) for axis, dim in zip(self.axes, dims, strict=True)]
            records["gpucorcon"] = {"steps": self.preparation, "axes": axes, "shape": self.shape}
        for name, record in records.items():
            coords[name] = np.array(json.dumps(fields.plain(record)), dtype=object)
        return xarray.DataArray(data, coords, dims)

    def _after(self, picks: Sequence[Pick]) -> tuple[Step, ...]:
        """The preparation once these are picked. The last mode goes first, so none renumbers."""
        steps, modes = list(self.preparation), self.ndim
        for mode in reversed(range(self.ndim)):
            pick, length = picks[mode], self.shape[mode]
            if not isinstance(pick, range) or pick != range(length):
                steps.append(Select(mode, modes, length, pick, self.axes[mode]))
                modes -= isinstance(pick, int)
        return tuple(steps)


def preparation_of(x: Any) -> tuple[Step, ...]:
    """What is known to have been done to any tensor."""
    if isinstance(x, LabeledTensor):
        return x.preparation
    if not hasattr(x, "dims"):
        return ()
    coords: Any = getattr(x, "coords", ())
    masks, records = (
        dict.fromkeys(coords[name].values.flat) if name in coords else {}
        for name in ("mask_scatter", "gpucorcon")
    )
    if not records:  # a scatter mask follows the wavelengths, whatever was done to the array
        return fields.typed(tuple[Step, ...], json.loads(next(iter(masks), "[]")))
    record = json.loads(next(iter(records)))
    steps = fields.typed(tuple[Step, ...], record["steps"])
    cuts = _cuts(fields.typed(list[Axis], record["axes"]), record["shape"], x)
    if cuts is not None and len(records) == 1:
        return (*steps, *cuts)
    lost = [step.describe() for step in steps if step.changes_values and hasattr(step, "mode")]
    kept = [step for step in steps if not hasattr(step, "mode")]
    return (*kept, *[Lost(", ".join(lost), zlib.crc32("".join(records).encode()))] * bool(lost))


def _cuts(axes: list[Axis], shape: list[int], array: Any) -> list[Step] | None:
    """The selections that lead from these axes to those of a ``DataArray``, if any do."""
    if [axis.name for axis in axes] != list(array.dims):
        return None
    cuts: list[Step] = []
    for mode, (axis, length) in enumerate(zip(axes, shape, strict=True)):
        if axis.values is not None and axis.name in array.coords:
            index = places(Axis(axis.name, array.coords[axis.name].values), axis)
            if (index < 0).any():
                return None
            if not np.array_equal(index, range(length)):
                cuts.append(Select(mode, len(axes), length, index, axis))
        elif array.shape[mode] != length:
            return None
    return cuts
