"""One file of rows and columns: text, an Excel workbook or Parquet."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpucorcon.errors import InputError
from gpucorcon.files import columns, excel, layouts, long_text, rows, samples, table
from gpucorcon.files.common import check_fits, listing, option, require
from gpucorcon.files.request import Request
from gpucorcon.files.text import Sheet, check_decoded, opened
from gpucorcon.labels import LabeledTensor

PARQUET_SUFFIXES = (".parquet", ".pq")


def read_text(
    path: Path,
    request: Request,
    decimal: str | None = None,
    encoding: str | None = None,
    axes: str | None = None,
    header: int | None = None,
) -> LabeledTensor:
    """Read a table, a run of several samples or, if told its axes, one sample's matrix."""
    with opened(path, encoding) as file:
        head = list(itertools.islice(file, long_text.ENDS))
    sheet = rows.parse(head, decimal, request)
    is_long = len(head) == long_text.ENDS
    if _is_matrix(sheet, request, axes, header):
        sheet = Sheet.read(path, decimal, encoding) if is_long else sheet
        return samples.stack([samples.Part(path.stem, path.name, sheet)], axes, header)
    if not request.given and layouts.spectra(sheet):
        return _spectra(Sheet.read(path, decimal, encoding) if is_long else sheet, path)
    with _advising(sheet, request):
        if is_long:
            return table.fold(long_text.read(path, head, decimal, encoding, request), request)
        return table.fold(rows.from_sheet(sheet, request), request)


def read_excel(
    path: Path,
    request: Request,
    decimal: str | None = None,
    axes: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
) -> LabeledTensor:
    """Read one sheet as a text file would be read, and several as one sample each."""
    sheets = excel.sheets(path, sheet, decimal, is_log=request.count)
    if len(sheets) == 1:
        only = excel.unmerged(path, *next(iter(sheets.items())))
        if not _is_matrix(only, request, axes, header):
            if not request.given and layouts.spectra(only):
                return _spectra(only, path)
            with _advising(only, request):
                return table.fold(rows.from_sheet(only, request), request)
    if request.given:
        raise InputError(f"name one of the sheets {listing(list(sheets))} with {option('sheet')}")
    parts = [samples.Part(name, f"sheet {name!r}", found) for name, found in sheets.items()]
    try:
        return samples.stack(parts, axes, header)
    except InputError as error:
        if len(sheets) == 1:
            raise
        raise InputError(f"{error}; to read only some sheets, give {option('sheet')}") from error


def _spectra(sheet: Sheet, path: Path) -> LabeledTensor:
    if not (found := layouts.spectra(sheet)):
        raise InputError("has a wavelength twice; give each one row")
    names = [spectrum.sample for spectrum in found]
    check_decoded("".join(names), "the header")
    return samples.spectra(found, names, [path.name] * len(found))


def is_parquet_folder(path: Path) -> bool:
    """Whether a folder is one table in parts, as pandas, Arrow and Spark write it."""
    if not path.is_dir():
        return False
    inside = (one for one in path.iterdir() if not one.name.startswith((".", "_")))
    first = next(inside, None)
    return first is not None and all(
        one.suffix.lower() in PARQUET_SUFFIXES or ("=" in one.name and is_parquet_folder(one))
        for one in itertools.chain([first], inside)
    )


def read_parquet(path: Path, request: Request, decimal: str | None = None) -> LabeledTensor:
    """Read a file, or a folder whose subfolders, such as ``site=a``, give the first columns."""
    require("pyarrow.parquet")
    arrow, datasets = require("pyarrow"), require("pyarrow.dataset")
    inner, keys = path, []
    while inner.is_dir():
        inner = next(one for one in inner.iterdir() if not one.name.startswith((".", "_")))
        keys += [inner.name.partition("=")[0]] * inner.is_dir()
    # Left to itself, Arrow would take site=007 for the number 7.
    parts = datasets.partitioning(arrow.schema((key, "string") for key in keys), flavor="hive")
    found = datasets.dataset(str(path), format="parquet", partitioning=parts)
    check_fits((found.count_rows(), len(found.schema)))
    frame = found.to_table().to_pandas()
    frame = frame[sorted(frame.columns, key=lambda name: (*keys, name).index(name))]
    return read_frame(frame, request, decimal)


def read_frame(frame: Any, request: Request, decimal: str | None = None) -> LabeledTensor:
    """Read a table in memory. `decimal` is for numbers that it holds as text."""
    return table.fold(columns.from_frame(frame, decimal), request)


@contextmanager
def _advising(sheet: Sheet, request: Request) -> Iterator[None]:
    """Where what fails as a table is one sample's matrix, say that and not the table's fault."""
    try:
        yield
    except InputError as error:
        if request.given or not layouts.is_one_matrix(sheet):
            raise
        raise InputError(
            "is one sample's matrix; give the folder of all samples, or read it alone with "
            + option("axes", "both")
        ) from error


def _is_matrix(sheet: Sheet, request: Request, axes: str | None, header: int | None) -> bool:
    if axes is None and header is None:
        return not request.given and layouts.is_recognised(sheet)
    if request.given:
        raise InputError(
            f"{option('axes')} and {option('header')} describe a matrix, and "
            f"{option(request.given[0])} a table; give only one kind"
        )
    return True
