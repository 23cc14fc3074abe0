"""NumPy's .npy and .npz files. Pickled objects in them are never loaded."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files import archive
from gpucorcon.files.common import Stored, choose, match_axes, numeric_shapes, siblings
from gpucorcon.labels import LabeledTensor, LazyArray, default_axes


def read_npy(path: Path) -> LabeledTensor:
    """Map the file read-only. A large one is wrapped, as a bare map pickles its whole content."""
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        if _is_pickled(error):
            raise InputError("holds pickled Python objects; save an array of numbers") from error
        raise
    order = "C" if mapped.flags.c_contiguous else "F"
    stored = Stored(_read_block, path, "", mapped.shape, mapped.dtype, order=order)
    return LabeledTensor(LazyArray(stored) if stored.large else mapped, default_axes(mapped.ndim))


def read_npz(path: Path, variable: str | None = None) -> LabeledTensor:
    """Read an archive of arrays, or a sparse array that SciPy or pydata/sparse saved as one."""
    arrays = {}
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
        for name in stored.files:
            try:
                arrays[name] = np.asarray(stored[name])
            except ValueError as error:
                if not _is_pickled(error):
                    raise
    if archive.RECORD in arrays and variable in (None, archive.VALUES):
        return archive.restored(arrays, path)
    if variable is None and {"data", "indptr", "compressed_axes"} <= set(arrays):
        raise InputError("this sparse array is in GCXS form: save its tocoo() instead")
    if variable is None and {"data", "shape"} <= set(arrays) and {"coords", "format"} & set(arrays):
        return _sparse(path, arrays)
    name = choose(numeric_shapes(arrays), variable)
    return LabeledTensor(arrays[name], match_axes(arrays[name].shape, siblings(arrays, name)))


def _sparse(path: Path, arrays: dict[str, np.ndarray]) -> LabeledTensor:
    from scipy.sparse import coo_array, load_npz

    if arrays.get("fill_value", 0) != 0:
        raise InputError(
            f"the absent entries of this sparse array are {arrays['fill_value']}, not 0"
        )
    if "coords" in arrays:
        data = coo_array((arrays["data"], tuple(arrays["coords"])), shape=tuple(arrays["shape"]))
    else:
        data = coo_array(load_npz(path))
    data.sum_duplicates()
    return LabeledTensor(data, default_axes(data.ndim))


def _read_block(path: Path, name: str, key: tuple[slice, ...]) -> np.ndarray:
    return np.asarray(np.lib.format.open_memmap(path, mode="r")[key])


def _is_pickled(error: ValueError) -> bool:
    return "object" in str(error).lower()
