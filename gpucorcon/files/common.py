"""What the readers share: error messages, the choice of a variable, axes, and arrays on disk."""

from __future__ import annotations

import importlib
import json
import math
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.backend.resources import free_memory
from gpucorcon.errors import BackendError, GpucorconError, InputError, TooLargeError
from gpucorcon.labels import Axis, LazyArray, default_axes, shape_text

NUMERIC = "biufc"  # the kinds of dtype that a tensor may have
IN_MEMORY_BYTES = 64 << 20  # a larger array stays on disk

Shape = tuple[int, ...]

_TOO_LARGE = "unless the file is damaged, save it as .npy, HDF5 or Zarr, which stay on disk"
# The optional packages that pip knows by another name, and the oldest safe versions.
_PROJECTS = {"matio": "mat-io"}
_OLDEST = {"zarr": (3, 1)}  # 3.0 unpickles while it opens a store


def option(name: str, value: str = "") -> str:
    """An option as both Python and the command line spell it."""
    if not value:
        return f"{name}= (--{name})"
    return f"{name}={json.dumps(value, ensure_ascii=False)} (--{name} {shlex.quote(value)})"


def listing(items: Sequence[str], most: int = 12) -> str:
    """Items joined by commas, cut short where they would swamp a message."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def require(module: str) -> Any:
    """Import an optional package, or a module of one."""
    package = module.partition(".")[0]
    project = _PROJECTS.get(package, package)
    try:
        found = importlib.import_module(module)
    except ImportError as error:
        raise BackendError(f"reading this needs {project}: pip install {project}") from error
    oldest = _OLDEST.get(module)
    if oldest and version(found) < oldest:
        wanted = f"{project}>={oldest[0]}.{oldest[1]}"
        raise BackendError(f'reading this needs a newer {project}: pip install "{wanted}"')
    return found


def version(package: Any) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", package.__version__)[:2]))


def check_fits(shape: Sequence[int], itemsize: int = 8) -> None:
    """Refuse an array that a file declares, before it is allocated, if memory cannot hold it."""
    size = math.prod(map(int, shape)) * itemsize
    if size > IN_MEMORY_BYTES and size > free_memory():
        raise TooLargeError(
            f"declares {shape_text(shape)} entries, or {size / 1e9:,.1f} GB, but "
            f"{free_memory() / 1e9:.1f} GB of memory is free; {_TOO_LARGE}"
        )


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Turn any failure to read into one line that names the file."""
    try:
        yield
    except GpucorconError as error:
        message = str(error).removeprefix(f"{Path(path).name}: ")  # a sample that is read alone
        raise type(error)(f"{path}: {message}") from error.__cause__
    except MemoryError as error:
        raise TooLargeError(f"{path}: does not fit in memory; {_TOO_LARGE}") from error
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
    check_fits(array.shape)
    values = np.asarray(array[...]).ravel()
    if values.dtype.kind in "OSUT":
        texts = (v.decode(errors="backslashreplace") if isinstance(v, bytes) else v for v in values)
        return np.array([str(text).strip() for text in texts])
    return values


def match_axes(shape: Shape, arrays: Mapping[str, Any]) -> tuple[Axis, ...]:
    """Label each mode with the vector stored beside the tensor that can only be its axis.

    An axis is distinct strings or strictly monotonic numbers, which tells wavelengths from
    measured responses. Its length must fit one mode, and no other vector may fit that mode,
    except a running number.
    """
    fitting: list[list[Axis]] = [[] for _ in shape]
    for name, array in arrays.items():
        size = math.prod(array.shape)
        if size > 1 and size in array.shape and shape.count(size) == 1 and name.lower() != "readme":
            values = labels(array)
            if _is_axis(values):
                fitting[shape.index(size)].append(Axis(name, values))
    fitting = [[axis for axis in found if not is_count(axis.values)] or found for found in fitting]
    pairs = zip(fitting, default_axes(len(shape)), strict=True)
    return tuple(found[0] if len(found) == 1 else default for found, default in pairs)


def _is_axis(values: np.ndarray) -> bool:
    if values.dtype.kind == "U":
        return len(set(values)) == len(values)
    return is_monotonic(values)


def is_monotonic(values: np.ndarray) -> bool:
    """Whether these are numbers that only rise or only fall."""
    if values.dtype.kind not in "iufM":
        return False
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def is_count(values: Any) -> bool:
    """Whether these are a running number, from 0 or 1."""
    values = np.asarray(values)
    return values.dtype.kind in "iuf" and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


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
