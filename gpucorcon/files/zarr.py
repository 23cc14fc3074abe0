"""Zarr stores, versions 2 and 3, including those that xarray writes."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import (
    Stored,
    choose,
    labels,
    match_axes,
    numeric_shapes,
    require,
    siblings,
)
from gpucorcon.files.netcdf import PACKING
from gpucorcon.labels import Axis, LabeledTensor


def is_store(path: Path) -> bool:
    """Whether a folder is a Zarr array or group."""
    return any((path / marker).exists() for marker in ("zarr.json", ".zarray", ".zgroup"))


def read(path: Path, variable: str | None = None) -> LabeledTensor:
    """Read the store's array, or one array of its groups."""
    arrays = _arrays(path)
    name = choose(numeric_shapes(arrays), variable)
    array, beside = arrays[name], siblings(arrays, name)

    # In version 2, xarray keeps its fill value in the array's metadata and not in an attribute.
    packed = _dimension_names(array) and {"_ARRAY_DIMENSIONS", *PACKING} & set(array.attrs)
    if packed and not array.path:
        _arrays(path.absolute().parent)  # the group through which xarray will read it
    read_block = _read_decoded if packed else _read_block
    dtype = read_block(path, array.path, (slice(0, 1),) * array.ndim).dtype
    stored = Stored(read_block, path, array.path, array.shape, dtype, array.chunks)

    axes = list(match_axes(array.shape, beside))
    for mode, dimension in enumerate(_dimension_names(array)):
        coordinate = beside.get(dimension)
        if coordinate is not None and coordinate.shape == (array.shape[mode],):
            axes[mode] = Axis(dimension, labels(coordinate), str(coordinate.attrs.get("units", "")))
        elif dimension:
            axes[mode] = Axis(dimension)
    return LabeledTensor(stored.open(), tuple(axes))


def _arrays(path: Path) -> dict[str, Any]:
    """Every array in a store, by its own metadata, of which a consolidated copy may differ."""
    zarr = require("zarr")
    if (path / ".zarray").exists() or not _is_group(path):
        nodes = [(path.stem, zarr.open_array(path, mode="r"))]
    else:
        nodes = zarr.open_group(path, mode="r", use_consolidated=False).members(
            max_depth=None, use_consolidated_for_children=False
        )
    arrays = dict(sorted((name, node) for name, node in nodes if isinstance(node, zarr.Array)))
    for name, array in arrays.items():
        if re.search(r"'(id|name)': '(numcodecs\.)?pickle'", str(array.metadata.to_dict())):
            raise InputError(
                f"{name} is stored as a pickle, which is never loaded; save it as numbers"
            )
    return arrays


def _is_group(path: Path) -> bool:
    file = path / "zarr.json"
    return not file.exists() or json.loads(file.read_bytes()).get("node_type") == "group"


def _dimension_names(array: Any) -> tuple[str, ...]:
    names = getattr(array.metadata, "dimension_names", None)
    return tuple(names or array.attrs.get("_ARRAY_DIMENSIONS", ()))


def _read_block(path: Path, name: str, key: tuple[slice, ...]) -> np.ndarray:
    return np.asarray(require("zarr").open_array(path, path=name, mode="r")[key])


def _read_decoded(path: Path, name: str, key: tuple[slice, ...]) -> np.ndarray:
    """Read through xarray, which unpacks values and turns fill values into NaN."""
    if not name:  # xarray opens only groups, so go through the one that holds this array
        path, name = path.absolute().parent, path.absolute().name
    group, _, leaf = name.rpartition("/")
    with require("xarray").open_zarr(
        path, group=group or None, chunks=None, consolidated=False, decode_times=False
    ) as dataset:
        return dataset[leaf].variable[key].to_numpy()
