"""The two layouts of a .mat file, read into one form.

A struct or object becomes a dict, a cell array an array of objects, a character array a vector
of strings, and a numeric array keeps MATLAB's order of modes. Anything else is an empty array.

SciPy and h5py see only handles to the objects of ``classdef`` classes, which mat-io decodes.
"""

from __future__ import annotations

import contextlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import Stored, require, version

# Stands for an object that was not decoded.
OBJECT = np.empty(0)


def read(path: Path) -> dict[str, Any]:
    """The file's variables by name."""
    from scipy.io.matlab import loadmat, matfile_version

    with path.open("rb") as file:
        if file.read(1) == b"#":
            raise InputError("is in Octave's text format; save it again with save('-v7', ...)")
    if matfile_version(str(path))[0] < 2:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", 'Duplicate variable name "None"')  # every object's
            variables = loadmat(str(path))
        return {k: _from_scipy(v) for k, v in variables.items() if not k.startswith("__")}
    with require("h5py").File(path, "r") as file:
        return {k: _from_hdf5(path, v) for k, v in file.items() if not k.startswith("#")}


def undecoded(variables: dict[str, Any]) -> list[str]:
    """The variables that hold objects, but for those with an array that must stay on disk."""

    def leaves(node: Any) -> list[Any]:
        if isinstance(node, dict) or (isinstance(node, np.ndarray) and node.dtype == object):
            inner = node.values() if isinstance(node, dict) else node.flat
            return [leaf for child in inner for leaf in leaves(child)]
        return [node]

    return [
        name
        for name, node in variables.items()
        if any(leaf is OBJECT for leaf in leaves(node))
        and all(isinstance(leaf, np.ndarray) for leaf in leaves(node))
    ]


def decode(path: Path, variables: dict[str, Any]) -> dict[str, Any]:
    """The same variables, with their objects decoded."""
    import pandas

    names = undecoded(variables)
    with warnings.catch_warnings(), contextlib.ExitStack() as undo:
        if version(pandas) < (3, 0):  # importing mat-io turns this on for the caller's program
            option = "future.infer_string"
            undo.enter_context(pandas.option_context(option, pandas.get_option(option)))
        warnings.simplefilter("ignore", UserWarning)  # about classes that it leaves as they are
        # SciPy cannot tell the name of an object.
        found = require("matio").load_from_mat(
            path, variable_names=None if "None" in names else names
        )
    kept = {name: node for name, node in variables.items() if name not in names}
    return {k: _from_scipy(v) for k, v in found.items() if not k.startswith("__")} | kept


def _from_scipy(node: Any) -> Any:
    """Convert what SciPy or mat-io read."""
    if isinstance(getattr(node, "properties", None), dict):
        return {field: _from_scipy(value) for field, value in node.properties.items()}
    if not isinstance(node, np.ndarray):
        return np.empty(0)
    if type(node).__name__ == "MatlabOpaque":
        return OBJECT
    if node.dtype.kind == "T":  # MATLAB's string
        return np.array([str(text) for text in node.flat])
    if node.dtype.names:
        if node.size != 1:
            return np.empty(0)
        return {field: _from_scipy(node[field].item()) for field in node.dtype.names}
    if node.dtype == object:
        return _cell(node, _from_scipy)
    # MATLAB stores doubles that are whole numbers in the smallest integer type that holds them.
    return node.astype(float) if node.dtype.kind in "iu" else node


def _from_hdf5(path: Path, node: Any) -> Any:
    """Version 7.3 is HDF5 with the modes of every array reversed."""
    if "MATLAB_sparse" in node.attrs or node.attrs.get("MATLAB_empty"):
        return np.empty(0)
    if not hasattr(node, "shape"):
        return {field: _from_hdf5(path, child) for field, child in node.items()}
    if "MATLAB_object_decode" in node.attrs:  # a handle to a string, table or other new class
        return OBJECT
    if node.dtype == object:
        return _cell(node[...].T, lambda reference: _from_hdf5(path, node.file[reference]))
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        rows = node[...].T.reshape(node.shape[-1], -1).astype("<u2")
        return np.array([row.tobytes().decode("utf-16-le", "replace") for row in rows])
    chunks = node.chunks and node.chunks[::-1]
    return Stored(_read_block, path, node.name, node.shape[::-1], node.dtype, chunks, "F").open()


def _cell(items: np.ndarray, convert: Any) -> np.ndarray:
    cell = np.empty(items.shape, dtype=object)
    for index, item in np.ndenumerate(items):
        cell[index] = convert(item)
    return cell


def _read_block(path: Path, name: str, key: tuple[slice, ...]) -> np.ndarray:
    with require("h5py").File(path, "r") as file:
        return np.asarray(file[name][key[::-1]]).T
