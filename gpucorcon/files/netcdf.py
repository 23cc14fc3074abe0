"""NetCDF files, through netCDF4. Packed values are unpacked and fill values become NaN."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import Stored, choose, labels, numeric_shapes, require
from gpucorcon.labels import Axis, LabeledTensor

# The attributes by which the CF conventions change what stored numbers mean.
PACKING = {"_FillValue", "missing_value", "scale_factor", "add_offset"}

_LOCK = threading.Lock()  # the NetCDF C library is not thread-safe


def read(path: Path, variable: str | None = None) -> LabeledTensor:
    """Read one variable, from any group, with its coordinates as the axes."""
    with _LOCK, require("netCDF4").Dataset(path) as file:
        variables = _variables(file)
        if file.data_model.startswith("NETCDF3"):
            _check_length(path, file)
        name = choose(numeric_shapes(variables), variable)
        array = variables[name]
        chunking = array.chunking()
        chunks = tuple(chunking) if isinstance(chunking, list) else None
        dtype = _decode(array, (slice(0, 1),) * array.ndim).dtype
        stored = Stored(_read_block, path, name, array.shape, dtype, chunks)
        axes = tuple(_axis(dimension) for dimension in array.get_dims())
    return LabeledTensor(stored.open(), axes)


def _variables(group: Any, prefix: str = "") -> dict[str, Any]:
    found = {prefix + name: array for name, array in group.variables.items()}
    for name, child in group.groups.items():
        found |= _variables(child, f"{prefix}{name}/")
    return found


def _check_length(path: Path, file: Any) -> None:
    """Refuse a classic file that was cut short: the C library would read zeros past its end."""
    from scipy.io import netcdf_file

    if path.stat().st_size < sum(v.size * v.dtype.itemsize for v in file.variables.values()):
        raise InputError("is truncated: it is shorter than the variables it declares")
    if file.data_model != "NETCDF3_64BIT_DATA":  # which SciPy does not read
        netcdf_file(path, mmap=True).close()  # maps each variable, to the last byte


def _axis(dimension: Any) -> Axis:
    coordinate = dimension.group().variables.get(dimension.name)
    if coordinate is None or coordinate.dimensions[:1] != (dimension.name,):
        return Axis(dimension.name)
    values = coordinate[...]
    if values.ndim == 2 and values.dtype.kind == "S":
        values = require("netCDF4").chartostring(values)
    unit = str(getattr(coordinate, "units", ""))
    return Axis(dimension.name, labels(values) if values.ndim == 1 else None, unit)


def _decode(array: Any, key: tuple[slice, ...]) -> np.ndarray:
    if array.dtype.itemsize == 1 and not {"_FillValue", "missing_value"} & set(array.ncattrs()):
        array.set_auto_mask(False)  # bytes have no default fill value: 255 is data
    block = np.ma.asarray(array[key])
    dtype = block.dtype if block.dtype.kind in "fc" else np.dtype(float)
    return np.ma.filled(block.astype(dtype, copy=False), np.nan)


def _read_block(path: Path, name: str, key: tuple[slice, ...]) -> np.ndarray:
    with _LOCK, require("netCDF4").Dataset(path) as file:
        return _decode(file[name], key)
