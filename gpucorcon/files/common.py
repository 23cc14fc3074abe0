"""What the readers share: error messages, the choice of a variable, axes, and arrays on disk."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import BackendError, GpucorconError, InputError
from gpucorcon.labels import Axis, LazyArray, default_axes, shape_text

NUMERIC = "biufc"  # the kinds of dtype that a tensor may have
IN_MEMORY_BYTES = 64 << 20  # a larger array stays on disk

Shape = tuple[int, ...]


def option(name: str) -> str:
    """An option as both Python and the command line spell it."""
    return f"{name}= (--{name})"


def listing(items: Sequence[str], most: int = 12) -> str:
    """Items joined by commas, cut short where they would swamp a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def require(package: str) -> Any:
    """Import an optional package."""
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise BackendError(f"reading this needs {package}: pip install {package}") from error


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn any failure to read into one line that names the file."""
    try:
        yield
    except GpucorconError as error:
        raise type(error)(f"{path}: {error}") from error.__cause__
    except MemoryError:
        raise
    except PermissionError as error:
        raise InputError(f"{path}: no permission to read it") from error
    except Exception as error:  # damaged files make the libraries raise nearly every type
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(
            f"{path}: cannot be read; is it truncated or corrupt? ({reason})"
        ) from error


def choose(shapes: Mapping[str, Shape], variable: str | None) -> str:
    """Name the array to read: the one asked for, else the only tensor, else the only matrix."""

    def describe(names: Sequence[str]) -> str:
        ranked = sorted(names, key=lambda name: -len(shapes[name]))
        return listing([f"{name} ({shape_text(shapes[name]) or 'scalar'})" for name in ranked])

    held = f"it holds {describe(list(shapes))}" if shapes else "it holds no array of numbers"
    if variable is not None:
        if variable.lstrip("/") not in shapes:
            raise InputError(f"has no numeric variable {variable!r}; {held}")
        return variable.lstrip("/")
    tensors = [name for name, shape in shapes.items() if len(shape) >= 3]
    matrices = [name for name, shape in shapes.items() if len(shape) == 2 and min(shape) > 1]
    candidates = tensors or matrices
    if not candidates:
        raise InputError(f"has no tensor; {held}")
    if len(candidates) > 1:
        raise InputError(f"choose one of {describe(candidates)} with {option('variable')}")
    return candidates[0]


def numeric_shapes(arrays: Mapping[str, Any]) -> dict[str, Shape]:
    """The shapes of those arrays that hold numbers."""
    return {name: tuple(a.shape) for name, a in arrays.items() if np.dtype(a.dtype).kind in NUMERIC}


def siblings(arrays: Mapping[str, Any], name: str, separator: str = "/") -> dict[str, Any]:
    """The other arrays in the group or struct of `name`, by their short names."""
    group = name.rpartition(separator)[0]
    return {
        other.rpartition(separator)[2]: array
        for other, array in arrays.items()
        if other != name and other.rpartition(separator)[0] == group
    }


def labels(array: Any) -> np.ndarray:
    """Read a vector of axis values, with text of any kind as a NumPy string array."""
    values = np.asarray(array[...]).ravel()
    if values.dtype.kind in "OSUT":
        texts = (v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in values)
        return np.array([str(text).strip() for text in texts])
    return values


def match_axes(shape: Shape, arrays: Mapping[str, Any]) -> tuple[Axis, ...]:
    """Label each mode with the vector stored beside the tensor that can only be its axis.

    An axis is distinct strings or strictly monotonic numbers, which tells wavelengths from
    measured responses. Its length must fit one mode, and no other vector may fit that mode.
    """
    fitting: list[list[Axis]] = [[] for _ in shape]
    for name, array in arrays.items():
        size = math.prod(array.shape)
        if size > 1 and size in array.shape and shape.count(size) == 1 and name.lower() != "readme":
            values = labels(array)
            if _is_axis(values):
                fitting[shape.index(size)].append(Axis(name, values))
    pairs = zip(fitting, default_axes(len(shape)), strict=True)
    return tuple(found[0] if len(found) == 1 else default for found, default in pairs)


def _is_axis(values: np.ndarray) -> bool:
    if values.dtype.kind == "U":
        return len(set(values)) == len(values)
    if values.dtype.kind not in "iufM":
        return False
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


@dataclass(frozen=True)
class Stored:
    """An array in a file. Each read opens it anew, so there is no handle to close or pickle."""

    read: Callable[[Path, str, tuple[slice, ...]], np.ndarray]
    path: Path
    name: str
    shape: Shape
    dtype: np.dtype
    chunks: Shape | None = None
    order: str = "C"

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", self.path.absolute())  # workers have other directories

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        with reading(self.path):
            return self.read(self.path, self.name, key)

    @property
    def large(self) -> bool:
        return math.prod(self.shape) * self.dtype.itemsize > IN_MEMORY_BYTES

    def open(self) -> np.ndarray | LazyArray:
        """The array in memory if it is small, and otherwise a lazy array."""
        if self.large:
            return LazyArray(self)
        return self.read(self.path, self.name, tuple(slice(0, size, 1) for size in self.shape))
