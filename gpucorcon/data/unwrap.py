"""From the objects of other libraries to an array and its labels, with no mask lost on the way.

Objects are known by their attributes, so none of those libraries is imported.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend.arrays import move, on_gpu
from ..backend.choice import choose
from ..errors import InputError
from ..labels import Axis, LabeledTensor, unmasked

Unwrapped = tuple[Any, tuple[Axis, ...] | None]

_NUMBERS = {bool, int, float}


def unwrap(x: Any) -> Unwrapped:
    """The array behind any array-like, and its labels if it has them."""
    if isinstance(x, str | os.PathLike):
        raise InputError(f"expected a tensor, not a path: pass gpucorcon.load({str(x)!r})")
    if isinstance(x, LabeledTensor):
        return unwrap(x.data)[0], x.axes
    if hasattr(x, "data_vars"):
        return unwrap(_only_variable(x))
    if hasattr(x, "dims") and hasattr(x, "coords") and hasattr(x, "variable"):
        return unwrap(x.data)[0], tuple(_xarray_axis(x, dim) for dim in x.dims)
    if hasattr(x, "iloc") and hasattr(x, "to_numpy"):
        return _pandas_values(x), None
    return _array(x), None


def with_labels(x: Any) -> Unwrapped:
    """:func:`unwrap`, with pandas' labels too. An index that merely counts the rows holds none."""
    data, axes = unwrap(x)
    if hasattr(x, "iloc"):
        counts = [type(index).__name__ == "RangeIndex" for index in x.axes]
        pairs = zip(x.axes, counts, strict=True)
        axes = tuple(Axis(str(index.name), None if bare else index) for index, bare in pairs)
    return data, axes


def more_modes(x: Any) -> str:
    """What to do with an object that has too few modes."""
    if hasattr(x, "iloc"):
        return "pass a list of frames, one for each sample, or for a table gpucorcon.load(frame)"
    return "stack or reshape it into a tensor"


def _array(x: Any) -> Any:
    library = type(x).__module__.partition(".")[0]
    if library in ("pyttb", "tensortools"):
        return _toolbox_array(x)
    if library == "pandas" and hasattr(x, "isna"):  # a nullable column's own array
        return _pandas_values(x)
    chunk = getattr(x, "_meta", None)  # an empty one of a Dask array's chunks
    if hasattr(chunk, "nnz"):
        return x.compute()
    if np.ma.isMA(chunk) and x.dtype.kind in "biuf":
        return x.astype(np.float64).map_blocks(unmasked, meta=np.empty((0,) * x.ndim))
    if on_gpu(x):
        return move(x, choose("cupy"))
    if isinstance(getattr(x, "dtype", None), np.dtype):
        return x
    try:
        return _stacked(x)
    except InputError:
        raise
    except ValueError:
        raise InputError("the slices differ in shape: give every one the same") from None


def _stacked(x: Any) -> np.ndarray:
    """Sequences of any depth as one array, with NaN for whatever is masked at any level."""
    if not isinstance(x, Sequence) or isinstance(x, str | bytes) or set(map(type, x)) <= _NUMBERS:
        return unmasked(x)
    _check_aligned(x)
    return np.array([_item(item) for item in x])


def _check_aligned(slices: Sequence[Any]) -> None:
    """Refuse frames and other labelled slices that hold the same labels in different orders."""

    def labels(x: Any) -> list[list[str]]:
        if hasattr(x, "iloc"):
            return [list(map(str, index)) for index in x.axes]
        axes = unwrap(x)[1] if hasattr(x, "dims") or isinstance(x, LabeledTensor) else None
        return [[a.name for a in axes], *(a.labels(0) for a in axes)] if axes else []

    if first := labels(slices[0]):
        for n, item in enumerate(slices):
            if any(a != b and set(a) == set(b) for a, b in zip(first, labels(item), strict=False)):
                raise InputError(
                    f"slices 0 and {n} have their labels in different orders: sort them alike"
                )


def _item(x: Any) -> Any:
    if x is None or type(x).__name__ == "NAType":  # what tolist() makes of a gap
        return np.nan
    if isinstance(x, Sequence | np.generic | np.ndarray):
        return _stacked(x)
    return unmasked(unwrap(x)[0])


def _toolbox_array(x: Any) -> Any:
    if hasattr(x, "subs") and hasattr(x, "vals"):
        from scipy.sparse import coo_array

        coords = np.reshape(x.subs, (-1, len(x.shape))).astype(np.int64)
        return coo_array((np.ravel(x.vals), tuple(coords.T)), shape=tuple(map(int, x.shape)))
    whole = x if hasattr(x, "data") or not hasattr(x, "full") else x.full()
    return np.asarray(whole if isinstance(whole, np.ndarray) else getattr(whole, "data", whole))


def _pandas_values(x: Any) -> np.ndarray:
    if (values := x.to_numpy()).dtype.kind != "O":
        return values
    types = dict(x.dtypes) if x.ndim == 2 else {getattr(x, "name", None): x.dtype}
    for name, dtype in types.items():
        if dtype.kind not in "biuf":
            raise InputError(
                f"column {name!r} holds {dtype} values: pass numeric columns only, or for a long"
                " table or a log pass gpucorcon.load(frame)"
            )
    return x.to_numpy(dtype=np.float64, na_value=np.nan)


def _only_variable(dataset: Any) -> Any:
    names = list(dataset.data_vars)
    if len(names) != 1:
        example = max(names, key=lambda name: dataset[name].ndim, default="name")
        raise InputError(
            f"the Dataset has {len(names)} variables: pass one, such as dataset[{example!r}], or"
            " stack them as a mode with dataset.to_dataarray()"
        )
    return dataset[names[0]]


def _xarray_axis(x: Any, dim: Any) -> Axis:
    if dim not in x.coords:
        return Axis(str(dim))
    return Axis(str(dim), x.coords[dim].to_numpy(), str(x.coords[dim].attrs.get("units", "")))
