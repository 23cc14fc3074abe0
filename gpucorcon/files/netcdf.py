"""NetCDF files, through netCDF4. Packed values are unpacked and fill values become NaN."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files import andi
from gpucorcon.files.common import (
    Stored,
    check_fits,
    choose,
    labels,
    listing,
    numeric_shapes,
    reading,
    require,
)
from gpucorcon.labels import Axis, LabeledTensor

SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf")
# The attributes by which the CF conventions change what stored numbers mean.
PACKING = {"_FillValue", "missing_value", "scale_factor", "add_offset"}

_LOCK = threading.Lock()  # the NetCDF C library is not thread-safe


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Open a file that is whole."""
    with _LOCK, require("netCDF4").Dataset(path) as file:
        if file.data_model.startswith("NETCDF3"):
            _check_length(path, file)
        yield file


def read(path: Path, variable: str | None = None) -> LabeledTensor:
    """Read one variable, from any group, with its coordinates as the axes; or an ANDI run."""
    with _opened(path) as file:
        if variable is None and set(andi.VARIABLES) <= set(file.variables):
            return andi.stack([_run(file)], [path.stem], [path.name])
        variables = _variables(file)
        name = choose(numeric_shapes(variables), variable)
        array = variables[name]
        chunking = array.chunking()
        chunks = tuple(chunking) if isinstance(chunking, list) else None
        dtype = _decode(array, (slice(0, 1),) * array.ndim).dtype
        stored = Stored(_read_block, path, name, array.shape, dtype, chunks)
        axes = tuple(_axis(dimension) for dimension in array.get_dims())
    return LabeledTensor(stored.open(), axes)


def read_runs(files: list[Path], names: list[str], places: list[str]) -> LabeledTensor:
    """Stack ANDI files."""
    runs = []
    for path, place in zip(files, places, strict=True):
        with reading(place), _opened(path) as file:
            runs.append(_run(file))
        check_fits((len(files) - len(runs), *runs[0].values.shape), 4)  # those still to come
    return andi.stack(runs, names, places)


def _run(file: Any) -> andi.Run:
    if absent := [name for name in andi.VARIABLES if name not in file.variables]:
        raise InputError(
            f"is not an ANDI file of mass spectra, as it lacks {listing(absent)}; other NetCDF "
            "files are not stacked, so read it alone or leave it out with a pattern"
        )
    for name in andi.VARIABLES:
        check_fits(file[name].shape)
    unit = getattr(file[andi.TIMES], "units", getattr(file, "units", "seconds"))
    return andi.binned([_decode(file[name], ...) for name in andi.VARIABLES], str(unit))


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


def _decode(array: Any, key: Any) -> np.ndarray:
    if array.dtype.itemsize == 1 and not {"_FillValue", "missing_value"} & set(array.ncattrs()):
        array.set_auto_mask(False)  # bytes have no default fill value: 255 is data
    block = np.ma.asarray(array[key])
    dtype = block.dtype if block.dtype.kind in "fc" else np.dtype(float)
    return np.ma.filled(block.astype(dtype, copy=False), np.nan)


def _read_block(path: Path, name: str, key: tuple[slice, ...]) -> np.ndarray:
    with _LOCK, require("netCDF4").Dataset(path) as file:
        return _decode(file[name], key)
