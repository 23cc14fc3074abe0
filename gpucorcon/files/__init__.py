"""Read a tensor, with its axis labels, from the files that instruments and other programs write."""

from __future__ import annotations

import functools
import inspect
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from types import EllipsisType
from typing import Any

from gpucorcon.errors import InputError
from gpucorcon.files import (
    columns,
    excel,
    folder,
    hdf5,
    image,
    layouts,
    matlab,
    netcdf,
    npy,
    r,
    tabular,
    text,
    tiff,
    tns,
    zarr,
)
from gpucorcon.files.common import NUMERIC, option, reading
from gpucorcon.files.request import Request
from gpucorcon.labels import LabeledTensor

__all__ = ["inputs", "is_image", "kinds", "load", "parse_slice"]

Reader = Callable[..., LabeledTensor]
PathLike = str | os.PathLike[str]

_FORMATS: dict[Reader, tuple[str, ...]] = {
    npy.read_npy: (".npy",),
    npy.read_npz: (".npz",),
    matlab.read: (".mat",),
    r.read: r.SUFFIXES,
    hdf5.read: (".h5", ".hdf5", ".hdf", ".he5"),
    netcdf.read: (".nc", ".nc4", ".cdf", ".netcdf"),
    tns.read: tns.SUFFIXES,
    tabular.read_text: text.SUFFIXES,
    tabular.read_excel: excel.SUFFIXES,
    tabular.read_parquet: tabular.PARQUET_SUFFIXES,
    tiff.read: tiff.SUFFIXES,
    image.read: image.SUFFIXES,
}


def load(
    path: PathLike | Sequence[PathLike] | Any,
    *,
    variable: Sequence[str] | str | None = None,
    modes: Sequence[str] | str | None = None,
    count: bool = False,
    repeats: str | None = None,
    absent: str | None = None,
    shared: Sequence[str] | str | None = None,
    period: str | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    axes: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
) -> LabeledTensor:
    """Read a tensor and its axes from a file, a data frame, or one file for each sample.

    Large arrays stay on disk and sparse ones stay sparse. The options are needed only where a
    file is ambiguous, and the error then says which to give. ``docs/files.md`` lists the formats.

    Parameters
    ----------
    path
        A file, whose extension tells its format, or a Zarr store. For one matrix a sample: their
        folder, a pattern such as ``"samples/*PEM.dat"``, or a list of files. Or a table in memory,
        such as a pandas ``DataFrame``.
    variable
        The array to read from a file that holds several, or a table's value column. Several
        columns, as a list, ``"a,b"`` or ``"first:last"``, become the last mode.
    modes
        The index columns of a table, in the order of the modes: a list, or ``"a,b,c"``.
    count
        Count a table's rows, each of which is one event. The result is sparse.
    repeats
        ``"sum"`` or ``"mean"``: how to combine rows that have the same labels. Sums are sparse.
    absent
        What a combination of labels that has no row is: ``"zero"``, which gives a sparse tensor,
        or ``"missing"``.
    shared
        Modes that get one set of labels, the union of theirs, such as senders and receivers.
    period
        Bin dates by ``"second"``, ``"minute"``, ``"hour"``, ``"day"``, ``"week"``, ``"month"`` or
        ``"year"``. ``"time=day"`` bins only the column ``time``, which may be seconds since 1970.
    dates
        The format of a table's dates, such as ``"%d/%m/%Y"``.
    decimal
        The decimal mark of a table, ``"."`` or ``","``.
    encoding
        The encoding of a text file that is not UTF-8, such as ``"cp1252"`` or ``"utf-16"``.
    axes
        Which axes a sample's matrix has: ``"rows"`` (the first column labels the rows),
        ``"columns"`` (the first row labels the columns), ``"both"`` or ``"none"``.
    header
        The line, counting from 1, that labels the columns of a sample's matrix.
    sheet
        The sheets to read from an Excel workbook: a name, a pattern, or several with commas.

    Returns
    -------
    LabeledTensor
        The entries in ``.data``, and a name and any labels for each mode in ``.axes``.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ("lake", "river"):
    ...         _ = Path(folder, f"{name}.csv").write_text(",250,260\\n300,1,2\\n310,3,4\\n")
    ...     x = load(f"{folder}/*.csv")
    >>> x.shape, x.axes[0].values.tolist(), x.axes[2].values.tolist()
    ((2, 2, 2), ['lake', 'river'], [250.0, 260.0])
    """
    request = Request(variable, modes, count, repeats, absent, shared, period, dates)
    layout = {
        "decimal": decimal,
        "encoding": encoding,
        "axes": axes,
        "header": header,
        "sheet": sheet,
    }
    given = {name: value for name, value in layout.items() if value is not None}
    for name, choices in (("decimal", (".", ",")), ("axes", layouts.AXES)):
        if name in given and given[name] not in choices:
            allowed = " or ".join(map(repr, choices))
            raise InputError(f"{option(name)} must be {allowed}, not {given[name]!r}")
    if columns.is_frame(path):
        with reading("the data frame"):
            return _call(functools.partial(tabular.read_frame, path), request, given)
    paths = _paths(path)
    source = str(paths[0]) + f" and {len(paths) - 1} more" * (len(paths) > 1)
    with reading(source):
        files = inputs(path)
        if len(files) == 1 and not _is_stacked(files[0], paths[0], request):
            read = functools.partial(_reader(files[0], encoding), files[0])
        else:
            if len(paths) == 1 and paths[0].is_dir():
                folder.check_one_kind(paths[0], files)
            read = functools.partial(folder.read, files)
        tensor = _call(read, request, given)
        if tensor.data.dtype.kind not in NUMERIC:
            raise InputError(f"holds values of type {tensor.data.dtype}, not numbers")
    return replace(tensor, source=source)


def _call(read: Reader, request: Request, given: dict[str, Any]) -> LabeledTensor:
    """Hand a reader its options, and refuse those that it does not take."""
    takes = inspect.signature(read).parameters
    asked = {name: getattr(request, name) for name in request.given}
    given = given | ({"request": request} if "request" in takes else asked)
    for name in given:
        if name not in takes:
            raise InputError(f"{option(name)} does not apply to this format; leave it out")
    return read(**given)


def inputs(path: PathLike | Sequence[PathLike]) -> list[Path]:
    """The files, or the Zarr store, that :func:`load` reads for this path."""
    found = []
    for one in _paths(path):
        if folder.is_pattern(one):
            found += folder.matches(one)
        elif one.is_dir() and not (zarr.is_store(one) or tabular.is_parquet_folder(one)):
            found += folder.contents(one)
        elif one.exists():
            found.append(one)
        else:
            raise InputError("no such file or folder" + f": {one}" * (one != _paths(path)[0]))
    return list(dict.fromkeys(found))


def kinds(path: PathLike | Sequence[PathLike]) -> dict[str, list[Path]]:
    """Sort an Aqualog's files by the endings of their names.

    The keys are ``sample``, ``blank``, ``absorbance``, ``processed`` (the blank is already
    subtracted) and ``other``, as far as there are such files.
    """
    found: dict[str, list[Path]] = {}
    with reading(_paths(path)[0]):
        for file in inputs(path):
            found.setdefault(folder.kind(file), []).append(file)
    return found


def is_image(path: PathLike | Sequence[PathLike]) -> bool:
    """Whether :func:`load` reads this file as a picture."""
    return _paths(path)[0].name.lower().endswith(image.SUFFIXES + tiff.SUFFIXES)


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


def _paths(path: PathLike | Sequence[PathLike]) -> list[Path]:
    listed = [path] if isinstance(path, str | os.PathLike) else path
    if (
        not isinstance(listed, Iterable)
        or not (listed := list(listed))
        or not all(isinstance(one, str | os.PathLike) for one in listed)
    ):
        raise InputError(
            "give a file, a folder, a pattern, a list of files or a data frame to load"
        )
    return [Path(one).expanduser() for one in listed]


def _is_stacked(file: Path, named: Path, request: Request) -> bool:
    """A folder, a pattern or an Aqualog's file means samples, unless the options are a table's."""
    if file != named and named.is_dir():
        return True
    exported = file.suffix.lower() == ".dat" and folder.kind(file) != "other"
    return (file != named or exported) and folder.is_sample(file) and not request.given


def _reader(path: Path, encoding: str | None) -> Reader:
    if path.is_dir():
        return zarr.read if zarr.is_store(path) else tabular.read_parquet
    if path.stat().st_size == 0:
        raise InputError("the file is empty")
    for read, suffixes in _FORMATS.items():
        if path.name.lower().endswith(suffixes):
            is_tensor = suffixes is text.SUFFIXES and tns.has_header(path, encoding)
            return tns.read if is_tensor else read
    if path.suffix.lower() in (".xls", ".ods"):
        raise InputError("is a kind of workbook that is not read; save it as .xlsx")
    known = " ".join(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
    raise InputError(f"unknown format; give a Zarr store, a folder of matrices or one of {known}")
