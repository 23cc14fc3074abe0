"""Read a tensor, with its axis labels, from the files that instruments and other programs write."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import EllipsisType

from gpucorcon.errors import InputError
from gpucorcon.files import folder, hdf5, image, matlab, netcdf, npy, table, tns, zarr
from gpucorcon.files.common import NUMERIC, option, reading
from gpucorcon.labels import LabeledTensor

__all__ = ["is_image", "load", "parse_slice"]

Reader = Callable[..., LabeledTensor]

_FORMATS: dict[Reader, tuple[str, ...]] = {
    npy.read_npy: (".npy",),
    npy.read_npz: (".npz",),
    matlab.read: (".mat",),
    hdf5.read: (".h5", ".hdf5", ".hdf", ".he5"),
    netcdf.read: (".nc", ".nc4", ".cdf", ".netcdf"),
    table.read: folder.SUFFIXES,
    tns.read: (".tns", ".tns.gz", ".sptensor"),
    image.read: image.SUFFIXES,
}


def load(
    path: str | os.PathLike[str],
    *,
    variable: str | None = None,
    modes: Sequence[str] | str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> LabeledTensor:
    """Read a tensor and its axes from a file or a folder; ``docs/files.md`` lists the formats.

    Large arrays stay on disk and sparse ones stay sparse. The options are needed only where a
    file is ambiguous, and the error then says which to give.

    Parameters
    ----------
    path
        A file, whose extension tells its format, a Zarr store, or a folder of per-sample matrices.
    variable
        The array to read from a file that holds several, or the value column of a long table.
    modes
        The index columns of a long table, in the order of the modes: a list, or ``"a,b,c"``.
    decimal
        The decimal mark of a table, ``"."`` or ``","``.
    encoding
        The encoding of a text file that is not UTF-8, such as ``"cp1252"`` or ``"utf-16"``.
    """
    file = Path(path).expanduser()
    options = {"variable": variable, "modes": modes, "decimal": decimal, "encoding": encoding}
    given = {name: value for name, value in options.items() if value is not None}
    with reading(file):
        read = _reader(file)
        for name in given:
            if name not in inspect.signature(read).parameters:
                raise InputError(f"{option(name)} does not apply to this format; leave it out")
        tensor = read(file, **given)
        if tensor.data.dtype.kind not in NUMERIC:
            raise InputError(f"holds values of type {tensor.data.dtype}, not numbers")
    return replace(tensor, source=str(file))


def is_image(path: str | os.PathLike[str]) -> bool:
    """Whether :func:`load` reads this file as a picture."""
    return os.fspath(path).lower().endswith(image.SUFFIXES)


def parse_slice(text: str) -> tuple[slice | int | EllipsisType, ...]:
    """Turn a NumPy-style index, as typed on the command line, into the index itself.

    >>> parse_slice(":, 9:, 0")
    (slice(None, None, None), slice(9, None, None), 0)
    """
    index: list[slice | int | EllipsisType] = []
    for part in text.strip().removeprefix("[").removesuffix("]").strip().rstrip(",").split(","):
        bounds = [bound.strip() for bound in part.split(":")]
        if bounds == ["..."]:
            index.append(...)
        elif (
            part.strip()
            and len(bounds) <= 3
            and all(re.fullmatch(r"([+-]?\d+)?", b) for b in bounds)
        ):
            numbers = [int(bound) if bound else None for bound in bounds]
            index.append(slice(*numbers) if ":" in part else int(part))
        else:
            raise InputError(
                f"cannot read {part.strip()!r} in the slice {text!r}; write an index or "
                "start:stop:step for each mode, counting from 0, as in ':,9:,:'"
            )
    return tuple(index)


def _reader(path: Path) -> Reader:
    if not path.exists():
        raise InputError("no such file or folder")
    if path.is_dir():
        return zarr.read if zarr.is_store(path) else folder.read
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    for read, suffixes in _FORMATS.items():
        if path.name.lower().endswith(suffixes):
            return read
    known = " ".join(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
    raise InputError(f"unknown format; give a Zarr store, a folder of matrices or one of {known}")
