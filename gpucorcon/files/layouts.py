"""The ways in which instruments lay out one sample's matrix."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files import block as blocks
from gpucorcon.files import header as headers
from gpucorcon.files.block import Block, Labels
from gpucorcon.files.common import is_monotonic, option
from gpucorcon.files.header import Header
from gpucorcon.files.text import Row, Sheet, is_missing, is_number, worded

AXES = ("both", "rows", "columns", "none")
LIGHT = 150, 3300  # the wavelengths that spectrometers reach, in nanometres
TIME = re.compile(r"(?i)(?<![a-z])(time|rt|min(ute)?s?|sec(ond)?s?)(?![a-z])")

_SCAN_NAME = re.compile(r"(?i)(.*)[_ ](EX|EM)[_ ](\d+(?:[.,]\d+)?)")  # as a Cary Eclipse writes it
_WAVELENGTH = re.compile(r"(?i)(wave ?lengths?|wl|lambda|λ|nm)(?![a-z])")
_RANGE = re.compile(
    "(?i)" + r"(\d+(?:[.,]\d+)?) " * 2 + r"(-?\d+(?:[.,]\d+)?) ?;? ?"
    r"(emission|excitation) ?\((columns|rows)\)"
)

_Ranges = dict[str, tuple[re.Match[str], int]]


@dataclass
class Matrix:
    """One sample's values, with the labels that its file certainly gives.

    Where the file alone cannot tell, the first column or row is still among the values, and is
    marked as open. The labels of the columns then include one for the open first column.
    """

    values: np.ndarray
    lines: list[int]
    rows: Labels | None = None
    columns: Labels | None = None
    open_rows: bool = False
    open_columns: bool = False
    sample: str = ""  # its name, if the file holds several
    is_spectrum: bool = False  # it has one column, which is no mode
    is_eem: bool = False  # its layout has emission down and excitation across


def read(sheet: Sheet, axes: str | None, header: int | None) -> list[Matrix]:
    """The matrix in a sheet, or the matrices of a run of several samples."""
    if header is None and (ranges := _ranges(sheet)):
        block = blocks.find(sheet, max(line for _, line in ranges.values()), bare=True)
        return [Matrix(block.numbers(), block.lines) if axes == "none" else _ranged(block, ranges)]
    block = blocks.find(sheet, header, bare=axes in ("none", "columns"))
    if block.numbered and axes != "none":
        for layout in (_absorbance, _pairs, _scans, _triples):
            if found := layout(block):
                return found
    is_spectrum = block.width == 2 and block.numbered and axes is None and not _has_axis_row(block)
    if (is_spectrum or axes in ("rows", "none")) and header is None and block.above:
        _check_no_lost_row(block)
    if is_spectrum:
        return [_spectrum(block, [1])]
    if axes in ("rows", "none"):
        return [_grid(block, None)]
    if header is None:
        return [_grid(block, _edinburgh(block) or headers.find(block))]
    if (head := headers.read(block, *block.above[0])) is None:
        raise InputError(
            f"line {header} does not give each column its own label; correct it, or do without "
            f"it with {option('axes', 'rows')}"
        )
    return [_grid(block, head)]


def is_recognised(sheet: Sheet) -> bool:
    """Whether a file is a spectrum, or has a pair of columns for each scan, as no table has."""
    if 2 * sum(len(row) - row.count("") == 2 for row in sheet.rows) > len(sheet.rows):
        filled = [tuple(filter(None, row)) for row in sheet.rows]
        numeric = [len(row) for row in filled if len(row) > 1 and all(map(is_number, row[:2]))]
        if 2 * numeric.count(2) > len(filled) and set(numeric) == {2}:
            return True
    return any(
        _is_absorbance_caption(row) or (len(_scan_names(row)) > 1 and _SCAN_NAME.fullmatch(row[0]))
        for row in sheet.rows[:9]
    )


def spectra(sheet: Sheet) -> list[Matrix]:
    """The spectra in a table of wavelengths that has a column under each sample's name."""
    tops = zip(sheet.rows[:9], sheet.lines, strict=False)
    heads = [(row, line) for row, line in tops if _WAVELENGTH.match(row[0]) and any(row[2:])]
    if not heads or not any(is_number(row[0]) for row in sheet.rows):
        return []
    row, line = heads[0]
    names = row[1 : blocks.length(row)]
    numbers = worded(names)
    if not all(names) or all(map(is_number, names)) or (numbers and min(numbers[0]) >= LIGHT[0]):
        return []  # those are excitations
    if "Z Axis" in names or max(map(blocks.length, sheet.rows[-9:])) > len(names) + 1:
        return []  # captions over a matrix
    firsts = [row[0] for row in sheet.rows if is_number(row[0])]
    if len(set(firsts)) < len(firsts) or len(set(names)) < len(names):
        return []  # a long table, or pairs of columns
    block = blocks.find(sheet, line, bare=False)
    block.width = len(names) + 1
    for skipped, at in zip(sheet.rows, sheet.lines, strict=True):
        if line < at < block.lines[0] and any(map(is_number, skipped[1:])):
            raise InputError(
                f"line {at} has {skipped[0]!r} in place of a wavelength; correct or remove it"
            )
    whole = _spectrum(block, slice(1, None))
    return [replace(whole, values=whole.values[:, [n]], sample=s) for n, s in enumerate(names)]


def is_one_matrix(sheet: Sheet) -> bool:
    """Whether a sheet is whole as one matrix, with numbers that label its rows and columns."""
    try:
        first = read(sheet, None, None)[0]
    except InputError:
        return False
    return all(side and is_monotonic(side.values) for side in (first.rows, first.columns))


def _check_no_lost_row(block: Block) -> None:
    """Refuse to skip, as a header, what looks like a first row of values with a faulty label."""
    row, line = block.above[-1]
    cells = row[1 : block.width]
    is_whole = len(set(cells)) == block.width - 1 and all(map(is_number, cells))
    if not is_whole or line + 1 < block.lines[0]:
        return
    if len(cells) > 1:
        is_lost = not is_monotonic(block.sheet.numbers(cells, [line], len(cells)))
    else:  # a setting has a name
        is_lost = is_missing(row[0]) or row[0][0].isdigit() or row[0].endswith("!")
    if is_lost:
        raise InputError(
            f"line {line} has {row[0]!r} in place of a number; correct it, or skip the line with "
            + option("header", str(line))
        )


def _has_axis_row(block: Block) -> bool:
    """Whether a row above has a number, bare or with words, over the last two columns."""
    ends = (tuple(filter(None, row))[-2:] for row, _ in block.above)
    return any(len(end) == 2 and (all(map(is_number, end)) or worded(end)) for end in ends)


def _spectrum(block: Block, columns: slice | list[int]) -> Matrix:
    """The first column, which must be in order, and others."""
    table = block.numbers()
    if not is_monotonic(table[:, 0]):
        steps = np.sign(np.diff(table[:, 0]))
        at = np.argmax((steps != np.sign(np.nansum(steps))) | (steps == 0))
        raise InputError(
            f"the first column of a spectrum must only rise or only fall, but from line "
            f"{block.lines[at]} to {block.lines[at + 1]} it does not; put the wavelengths there, "
            "in order"
        )
    return Matrix(
        table[:, columns], block.lines, Labels(table[:, 0], block.lines), is_spectrum=True
    )


def _absorbance(block: Block) -> list[Matrix]:
    """An Aqualog's absorbance, among the signals of its detectors."""
    for row, _ in block.above:
        names = [cell.lower() for cell in row[: block.width]]
        if "abs" in names and "percent t" in names:
            return [_spectrum(block, [names.index("abs")])]
    return []


def _edinburgh(block: Block) -> Header | None:
    """Rows of settings for each scan. Its type names the modes, whatever the scans are called."""
    settings = {row[0].lower(): (row, line) for row, line in block.above}
    if "fixed/offset" not in settings:
        return None
    given = (settings[name] for name in ("fixed/offset", "labels") if name in settings)
    head = next(filter(None, (headers.read(block, *row) for row in given)), None)
    if head is None:
        return None
    scanned = "".join(settings["type"][0][1:2]).lower() if "type" in settings else ""
    fixed = {"emission scan": "excitation nm", "excitation scan": "emission nm"}.get(scanned, "")
    is_fixed = head.labels.lines[0] == settings["fixed/offset"][1]
    return Header(head.labels._replace(words=fixed if is_fixed else ""), head.corner)


def _grid(block: Block, head: Header | None) -> Matrix:
    """A row for each index of one mode and a column for each of the other."""
    if head is None:
        columns, corner = None, None
    else:
        columns, corner = head
        block.width = len(columns.values) + (corner is not None)
    if corner is None and block.numbered:
        values = block.numbers()
        return Matrix(values, block.lines, None, columns, open_rows=True, open_columns=not head)
    values, first = block.numbers(1), tuple(row[0] for row in block.rows)
    if block.numbered:
        # A corner such as "Time (min)" names the rows; "Ex/Em" may name either side.
        words = corner if corner and TIME.search(corner) else ""
        rows = Labels(block.sheet.numbers(first, block.lines), block.lines, words)
    else:
        rows = Labels.read(block.sheet, first, block.lines)
    if block.numbered and _is_even(values[:, -1]) and not is_monotonic(rows.values):
        raise InputError(
            f"from line {block.lines[0]} on, the last column runs as an axis does and the first "
            "does not; put the labels of the rows in the first column, in order"
        )
    if columns and corner is None:
        columns = columns.part(slice(1, None))
    matrix = Matrix(values, block.lines, rows, columns, open_columns=not head)
    if columns and corner and corner.lower() == "wavelength" and columns.values.dtype.kind == "f":
        matrix.is_eem = bool((np.diff(columns.values) < 0).all())  # as an Aqualog scans
    return matrix


def _is_even(column: np.ndarray) -> bool:
    """Whether three or more numbers rise or fall in steps that differ by a tenth at most."""
    steps = np.diff(column[~np.isnan(column)])
    return len(steps) > 1 and bool(np.ptp(steps) < 0.1 * abs(steps[0]))


def _ranges(sheet: Sheet) -> _Ranges:
    """The two top lines, if they give each axis as start, stop and step."""
    found = {}
    for row, line in zip(sheet.rows[:2], sheet.lines, strict=False):
        if row[-1].endswith(")") and (match := _RANGE.fullmatch(" ".join(" ".join(row).split()))):
            found[match[5].lower()] = match, line
    return found if len(found) == 2 else {}


def _ranged(block: Block, found: _Ranges) -> Matrix:
    """Bare values under the ranges of their axes."""
    values = block.numbers()
    sides = []
    # "Emission(columns)" says that each column is an emission spectrum.
    for side, size in zip(("columns", "rows"), values.shape, strict=True):
        match, line = found[side]
        start, stop, step = (float(text.replace(",", ".")) for text in match.groups()[:3])
        if not np.isclose(start + (size - 1) * step, stop):
            raise InputError(
                f"the range on line {line} does not have the {size} steps of the values; if the "
                f"file is whole, read it without its axes, with {option('axes', 'none')}"
            )
        sides.append(Labels(np.linspace(start, stop, size), [line] * size, match[4]))
    return Matrix(values, block.lines, sides[0], sides[1])


def _pairs(block: Block) -> list[Matrix]:
    """A column of wavelengths and one of values for each scan, under the scan's name."""
    if block.width < 4 or block.width % 2:
        return []
    count = block.width // 2
    named = [(names, line) for row, line in block.above if len(names := _scan_names(row)) == count]
    captioned = any(_has_captions(row, count) for row, _ in block.above)
    repeats = len(block.rows) > 1 and all(len(row) > 2 and row[0] == row[2] for row in block.rows)
    if not (named or captioned or (repeats and not _has_axis_row(block))):
        return []
    table = block.numbers()
    places, heights = table[:, ::2], table[:, 1::2]
    if not (named or captioned) and len(np.unique(places[:, 0])) < len(places):
        return []
    down, values = _align(places, heights, block.lines)
    rows = Labels(down, [block.lines[0]] * len(down))
    if not named:
        return [Matrix(values, block.lines, rows)]
    names, line = named[0]
    matches = [match for name in names if (match := _SCAN_NAME.fullmatch(name))]
    if any(map(_is_absorbance_caption, (row for row, _ in block.above))):
        return [
            Matrix(values[:, [n]], block.lines, rows, sample=name, is_spectrum=True)
            for n, name in enumerate(names)
        ]
    if len(matches) < count:
        across = Labels.read(block.sheet, names, [line] * count)
        return [Matrix(values, block.lines, rows, across if len(set(names)) > 1 else None)]
    samples = np.array([match[1] for match in matches])
    fixed = np.array([float(match[3].replace(",", ".")) for match in matches])
    words = f"{matches[0][2]} nm"
    if len(set(fixed)) == count:  # whatever the scans are called, they are one sample's
        return [Matrix(values, block.lines, rows, Labels(fixed, [line] * count, words))]
    matrices = []
    for sample in dict.fromkeys(samples.tolist()):
        own = samples == sample
        across = Labels(fixed[own], [line] * int(own.sum()), words)
        matrices.append(Matrix(values[:, own], block.lines, rows, across, sample=sample))
    return matrices


def _scan_names(row: Row) -> Row:
    return tuple(filter(None, row[::2])) if row[0] and not any(row[1::2]) else ()


def _is_absorbance_caption(row: Row) -> bool:
    """Whether a row is the captions of a Cary UV-Vis, whose scans are samples."""
    return [cell.lower() for cell in row[:4]] == ["wavelength (nm)", "abs"] * 2


def _has_captions(row: Row, count: int) -> bool:
    """Whether a row repeats two captions, such as "Wavelength" and "Intensity"."""
    return len(set(row[:2])) == 2 and row[: 2 * count] == row[:2] * count and not is_number(row[1])


def _align(places: np.ndarray, heights: np.ndarray, lines: list[int]) -> tuple[np.ndarray, ...]:
    """Put scans that may start and stop at different places on their common axis."""
    axis = np.unique(places[~np.isnan(places)])
    values = np.full((len(axis), places.shape[1]), np.nan)
    for scan, (place, height) in enumerate(zip(places.T, heights.T, strict=True)):
        given = ~np.isnan(place) | ~np.isnan(height)
        at = np.searchsorted(axis, place[given])
        steps = np.diff(at)
        faulty = (at == len(axis)) | np.r_[False, (np.abs(steps) != 1) | (steps != steps[:1])]
        if faulty.any():
            raise InputError(
                f"line {np.array(lines)[given][faulty.argmax()]} puts scan {scan + 1} off the "
                "grid of the others; export every scan with the same steps"
            )
        values[at, scan] = height[given]
    return axis, values


def _recurs(block: Block, place: int) -> bool:
    """Whether a column repeats its cells, as an index of several scans does."""
    distinct = {row[place : place + 1] for row in block.rows}
    return len(block.rows) > 3 and 3 * len(distinct) <= 2 * len(block.rows)


def _scans(block: Block) -> list[Matrix]:
    """Two columns, the wavelength and the value, with the scans one below another."""
    if block.width != 2 or not _recurs(block, 0):
        return []
    places, heights = block.numbers().T
    length = len(np.unique(places))
    faulty = places != np.resize(places[:length], len(places))
    if faulty.any() or len(places) % length:
        raise InputError(
            f"line {block.lines[faulty.argmax() if faulty.any() else -1]} breaks the pattern of "
            "scans that follow one another; export every scan with the same wavelengths"
        )
    rows = Labels(places[:length], block.lines[:length])
    return [Matrix(heights.reshape(-1, length).T, block.lines, rows)]


def _triples(block: Block) -> list[Matrix]:
    """Three columns: both wavelengths, and the value after or before them."""
    if block.width != 3 or not _recurs(block, 1):
        return []
    if not _recurs(block, 0) and (not _recurs(block, 2) or _has_axis_row(block)):
        return []
    table, lines = block.numbers(), np.array(block.lines)
    indices, value = ([0, 1], 2) if _recurs(block, 0) else ([1, 2], 0)
    # The index that changes from line to line is the one that was scanned, and runs down.
    indices.sort(key=lambda n: -np.count_nonzero(np.diff(table[:, n])))
    sides = [np.unique(table[:, n], return_index=True, return_inverse=True) for n in indices]
    shape = tuple(len(side[0]) for side in sides)
    places = np.ravel_multi_index([side[2] for side in sides], shape)
    firsts = np.unique(places, return_index=True)[1]
    if 3 * len(table) < math.prod(shape) or (
        value == 0 and not len(firsts) == len(table) == math.prod(shape)
    ):
        return []
    if len(firsts) < len(table):
        raise InputError(
            f"line {np.delete(lines, firsts)[0]} repeats the first two numbers of an earlier "
            f"line; remove it, or if all columns are values, give {option('axes', 'none')}"
        )
    values = np.full(shape, np.nan)
    values.flat[places] = table[:, value]
    titles = next((row for row, _ in block.above if len(row) > 2 and all(row[:3])), ("",) * 3)
    rows, columns = (
        Labels(side[0], lines[side[1]].tolist(), titles[n])
        for side, n in zip(sides, indices, strict=True)
    )
    return [Matrix(values, block.lines, rows, columns)]
