"""HDF5 files, through h5py."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.files import matlab, netcdf
from gpucorcon.files.common import (
    Stored,
    choose,
    labels,
    match_axes,
    numeric_shapes,
    require,
    siblings,
)
from gpucorcon.labels import Axis, LabeledTensor


def read(path: Path, variable: str | None = None) -> LabeledTensor:
    """Read one dataset, from any group. Its axes are its dimension scales or vectors beside it."""
    with require("h5py").File(path, "r") as file:
        datasets = _datasets(file)
        if any("MATLAB_class" in dataset.attrs for dataset in datasets.values()):
            return matlab.read(path, variable)
        name = choose(numeric_shapes(datasets), variable)
        dataset = datasets[name]
        if not netcdf.PACKING & set(dataset.attrs):
            guesses = match_axes(dataset.shape, siblings(datasets, name))
            stored = Stored(_read_block, path, name, dataset.shape, dataset.dtype, dataset.chunks)
            return LabeledTensor(stored.open(), _axes(dataset, guesses))
    return netcdf.read(path, name)


def _datasets(file: Any) -> dict[str, Any]:
    names: list[str] = []
    file.visit_links(names.append)
    nodes = {name: file.get(name) for name in names}
    # Groups, dangling links and datasets with a null dataspace have no shape.
    return {name: node for name, node in nodes.items() if getattr(node, "shape", None) is not None}


def _axes(dataset: Any, guesses: tuple[Axis, ...]) -> tuple[Axis, ...]:
    axes = []
    for dimension, size, guess in zip(dataset.dims, dataset.shape, guesses, strict=True):
        if len(dimension) == 0 or dimension[0].shape != (size,):
            axes.append(Axis(dimension.label or guess.name, guess.values))
            continue
        scale = dimension[0]
        name = dimension.label or scale.name.rpartition("/")[2]
        # NetCDF stores a dimension without coordinates as a scale of zeros.
        bare = dimension.keys()[0].startswith("This is a netCDF dimension")
        unit = "".join(labels(np.asarray(scale.attrs.get("units", ""))).astype(str))
        axes.append(Axis(name, None if bare else labels(scale), unit))
    return tuple(axes)


def _read_block(path: Path, name: str, key: tuple[slice, ...]) -> np.ndarray:
    with require("h5py").File(path, "r") as file:
        return np.asarray(file[name][key])
