"""One file of rows and columns: text, an Excel workbook or Parquet."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path

from gpucorcon.errors import InputError
from gpucorcon.files import columns, excel, layouts, long_text, samples, table
from gpucorcon.files.common import check_fits, listing, option, require
from gpucorcon.files.text import Sheet, opened
from gpucorcon.labels import LabeledTensor


def read_text(
    path: Path,
    variable: str | None = None,
    modes: Sequence[str] | str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    axes: str | None = None,
    header: int | None = None,
) -> LabeledTensor:
    """Read a table, a run of several samples or, if told its axes, one sample's matrix."""
    with opened(path, encoding) as file:
        head = list(itertools.islice(file, long_text.ENDS))
    sheet = Sheet.parse(head, decimal)
    is_long = len(head) == long_text.ENDS
    if _is_matrix(sheet, variable, modes, axes, header):
        sheet = Sheet.read(path, decimal, encoding) if is_long else sheet
        return samples.stack([samples.Part(path.stem, path.name, sheet)], axes, header)
    if is_long:
        return table.fold(long_text.read(path, head, decimal, encoding), variable, modes)
    return table.fold(columns.from_sheet(sheet), variable, modes)


def read_excel(
    path: Path,
    variable: str | None = None,
    modes: Sequence[str] | str | None = None,
    decimal: str | None = None,
    axes: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
) -> LabeledTensor:
    """Read one sheet as a text file would be read, and several as one sample each."""
    sheets = excel.sheets(path, sheet, decimal)
    first = next(iter(sheets.values()))
    if len(sheets) == 1 and not _is_matrix(first, variable, modes, axes, header):
        return table.fold(columns.from_sheet(first), variable, modes)
    if variable is not None or modes is not None:
        raise InputError(f"name one of the sheets {listing(list(sheets))} with {option('sheet')}")
    parts = [samples.Part(name, f"sheet {name!r}", found) for name, found in sheets.items()]
    try:
        return samples.stack(parts, axes, header)
    except InputError as error:
        if len(sheets) == 1:
            raise
        raise InputError(f"{error}; to read only some sheets, give {option('sheet')}") from error


def read_parquet(
    path: Path, variable: str | None = None, modes: Sequence[str] | str | None = None
) -> LabeledTensor:
    """Read a long or a wide table."""
    with require("pyarrow.parquet").ParquetFile(path) as file:
        check_fits((file.metadata.num_rows, file.metadata.num_columns))
        frame = file.read().to_pandas()
    return table.fold(columns.from_frame(frame), variable, modes)


def _is_matrix(
    sheet: Sheet, variable: object, modes: object, axes: str | None, header: int | None
) -> bool:
    if axes is None and header is None:
        return variable is None and modes is None and layouts.has_paired_scans(sheet)
    if variable is not None or modes is not None:
        raise InputError(
            f"{option('axes')} and {option('header')} describe a matrix, and {option('modes')} "
            f"and {option('variable')} a table; give only one kind"
        )
    return True
