"""A folder with one matrix for each sample, as spectrometers export them."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import listing, reading
from gpucorcon.files.text import Sheet, is_number
from gpucorcon.labels import Axis, LabeledTensor

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".csv.gz", ".tsv.gz")

_IN_HEADING = re.compile(r"\D*?(\d+(?:[.,]\d+)?)\D*")  # 250 in "X250", "Ex=250" or "250 nm"


class _Matrix(NamedTuple):
    values: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


def read(path: Path, decimal: str | None = None, encoding: str | None = None) -> LabeledTensor:
    """Stack the folder's files as sample x row x column, with both axes ascending."""
    files = sorted(filter(_is_sample, path.iterdir()), key=_natural_order)
    if not files:
        raise InputError(f"the folder is not a Zarr store and has no {listing(SUFFIXES)} files")
    matrices = []
    for file in files:
        with reading(file.name):
            matrices.append(_matrix(Sheet(file, decimal, encoding)))
    for name in ("rows", "columns"):
        _check_alike(name, files, [getattr(matrix, name) for matrix in matrices])
    samples = np.array([Path(re.sub(r"(?i)\.gz$", "", file.name)).stem for file in files])
    first = matrices[0]
    axes = (Axis("sample", samples), Axis("row", first.rows), Axis("column", first.columns))
    return LabeledTensor(np.stack([matrix.values for matrix in matrices]), axes)


def _is_sample(file: Path) -> bool:
    name = file.name.lower()
    return file.is_file() and name.endswith(SUFFIXES) and not name.startswith((".", "~", "readme"))


def _natural_order(file: Path) -> tuple[list[str | int], str]:
    """Sort s2 before s10."""
    parts = re.split(r"(\d+)", file.name.casefold())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)], file.name


def _matrix(sheet: Sheet) -> _Matrix:
    """Find the column axis and the rows of numbers among the titles, units and footnotes."""
    # Leave out empty columns on the left, and the unit after each row's label.
    indent = min(next(n for n, cell in enumerate(row) if cell) for row in sheet.rows)
    rows = [(re.sub(r"(?<=\d)\s*nm$", "", row[indent]), *row[indent + 1 :]) for row in sheet.rows]
    counts = [sum(map(is_number, row)) for row in rows]
    wide = [count > max(2, max(counts) / 2) or count == max(counts) for count in counts]

    at, headings = _find_headings(rows, wide)
    width = len(headings) + 1
    cells: list[str] = []
    lines: list[int] = []
    for row, line, is_wide in list(zip(rows, sheet.lines, wide, strict=True))[at + 1 :]:
        if not (is_number(row[0]) or is_wide):
            continue
        if len(row) < width or any(row[width:]):
            raise InputError(
                f"line {line} has {len(row) - 1} values, but the axis on line {sheet.lines[at]} "
                f"has {width - 1}; is the file truncated?"
            )
        cells += row[:width]
        lines += [line] * width
    if not cells:
        raise InputError(f"has no rows of numbers below the axis on line {sheet.lines[at]}")

    labels, starts = cells[::width], lines[::width]
    del cells[::width], lines[::width]
    values = sheet.numbers(cells, lines).reshape(len(labels), -1)
    down, row_order = _axis(sheet, labels, starts)
    across, column_order = _axis(sheet, headings, [sheet.lines[at]] * len(headings))
    return _Matrix(values[np.ix_(row_order, column_order)], down, across)


def _find_headings(rows: list[tuple[str, ...]], wide: list[bool]) -> tuple[int, list[str]]:
    """The row above the data that holds the column axis, and its numbers."""
    start = next((n for n, row in enumerate(rows) if wide[n] and is_number(row[0])), len(rows))
    lengths = [max((n for n, cell in enumerate(row, 1) if cell), default=0) for row in rows]
    longest = max(lengths[start:], default=0)
    candidates: list[tuple[int, bool, int, list[str]]] = []
    for at, row in enumerate(rows[: start + 1]):
        # R, and text aligned with spaces, write no cell in the corner. MATLAB users write 0.
        cornerless = lengths[at] == longest - 1 and bool(_number_in(row[0]))
        found_above = candidates and max(candidates)[0] >= lengths[at] - 1
        if at == start and (found_above or not (cornerless or _is_zero(row[0]))):
            break
        cells = list(row[0 if cornerless else 1 : lengths[at]])
        found = [cell if is_number(cell) else _number_in(cell) for cell in cells]
        wordings = {cell.replace(number, "") for cell, number in zip(cells, found, strict=True)}
        if all(found) and len(set(found)) > 1 and len(wordings) == 1:
            candidates.append((len(found), found == cells, -at, found))
    if not candidates:
        raise InputError(
            "is not a matrix with a number over every column and at the start of every row; "
            "complete these axes, or move the file out of the folder"
        )
    *_, place, headings = max(candidates)  # the longest; then bare numbers; then the first
    return -place, headings


def _is_zero(cell: str) -> bool:
    return is_number(cell) and not re.search("[1-9]", cell)


def _number_in(cell: str) -> str:
    match = _IN_HEADING.fullmatch(cell)
    return match[1] if match else ""


def _axis(sheet: Sheet, cells: list[str], lines: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """An axis in ascending order, and the permutation that sorts it."""
    values = sheet.numbers(cells, lines)
    order = np.argsort(values, kind="stable")
    faulty = np.isnan(values[order]) | (np.diff(values[order], prepend=-np.inf) == 0)
    if faulty.any():
        at = order[faulty.argmax()]
        raise InputError(
            f"line {lines[at]} has the axis value {cells[at]!r}, which is missing or repeated; "
            "each row and column needs its own"
        )
    return values[order], order


def _check_alike(name: str, files: list[Path], axes: list[np.ndarray]) -> None:
    """Refuse files whose axes differ by more than the rounding of six printed digits."""
    groups: list[tuple[np.ndarray, list[str]]] = []
    for file, axis in zip(files, axes, strict=True):
        for known, names in groups:
            if known.shape == axis.shape and np.allclose(known, axis, rtol=1e-5, atol=0):
                names.append(file.name)
                break
        else:
            groups.append((axis, [file.name]))
    if len(groups) > 1:
        kinds = [f"{len(a)} from {a[0]:g} to {a[-1]:g} in {listing(n, 3)}" for a, n in groups[:6]]
        raise InputError(
            f"the files differ in the axis of their {name}: {'; '.join(kinds)}; export them on "
            "one grid, or move the odd ones out of the folder"
        )
