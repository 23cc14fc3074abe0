"""A tensor with the names and positions of its axes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Axis:
    """One mode: its name, and one number or string for each index where the data has them."""

    name: str
    values: np.ndarray | None = None


def default_axes(ndim: int) -> tuple[Axis, ...]:
    """Axes for a tensor that has no labels."""
    return tuple(Axis(f"mode {n}") for n in range(ndim))


@dataclass(frozen=True, eq=False)
class LabeledTensor:
    """What :func:`gpucorcon.load` returns. Every call that takes a tensor takes one.

    ``data`` is a NumPy array, an array that stays on disk until it is read (memory map, HDF5,
    Zarr), or a SciPy ``coo_array``. ``source`` names where it came from, for error messages.
    """

    data: Any
    axes: tuple[Axis, ...]
    source: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        dense = self.data.toarray() if hasattr(self.data, "toarray") else self.data
        return np.array(dense, dtype=dtype, copy=copy)
