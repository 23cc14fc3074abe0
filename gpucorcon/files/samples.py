"""Stack one matrix for each sample, with the axes that the samples share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files import agreement, layouts
from gpucorcon.files.block import Labels
from gpucorcon.files.common import is_monotonic, listing, option, reading
from gpucorcon.files.layouts import Matrix
from gpucorcon.files.text import TOTALS, Sheet, check_decoded
from gpucorcon.labels import Axis, LabeledTensor

_WAVELENGTHS = {
    "excitation": re.compile(r"(?i)(?<![a-z])(exc?|excitation)(?![a-z])"),
    "emission": re.compile(r"(?i)(?<![a-z])(em|emission)(?![a-z])"),
}


class Part(NamedTuple):
    """A file or a worksheet: the name of its sample, and what errors call it."""

    name: str
    place: str
    sheet: Sheet
    is_eem: bool = False  # its name says that an Aqualog wrote it


def stack(parts: Iterable[Part], axes: str | None, header: int | None) -> LabeledTensor:
    """Stack the parts as sample x row x column, with numeric axes ascending."""
    names, places, matrices = [], [], []
    for name, place, sheet, is_eem in parts:
        with reading(place):
            for matrix in layouts.read(sheet, axes, header):
                check_decoded(matrix.sample, "the name of a scan")
                matrix.is_eem |= is_eem
                names.append(name)
                places.append(place)
                matrices.append(matrix)
    scans = [matrix.sample or name for matrix, name in zip(matrices, names, strict=True)]
    if len(set(scans)) == len(scans):
        names = scans
    else:  # two runs of several samples share a name
        names = [f"{n}/{m.sample}" if m.sample else n for m, n in zip(matrices, names, strict=True)]
    if any(matrix.is_spectrum for matrix in matrices):
        return spectra(matrices, names, places)
    for side in ("columns", "rows"):
        _settle(side, matrices, places, axes)
    tensor = join(matrices, names, places)
    across = tensor.axes[2].values
    where = f"{places[0]}: from line {matrices[0].lines[0]} on"
    if axes is None and (across is None or across.dtype.kind == "U"):
        _check_no_index(tensor.data, where, "column")
    if axes is None and across is None:
        _check_no_index(tensor.data.swapaxes(1, 2), where, "row")
    down = tensor.axes[1].values
    if axes is None and down is not None and down.dtype.kind == "U":
        _check_no_note(tensor.data, down, places[0])
    return tensor


def _check_no_note(data: np.ndarray, names: np.ndarray, place: str) -> None:
    """Among named rows, a summary looks like any other, and a padded note like a row of gaps."""
    empty = np.isnan(data).all(axis=(0, 2))
    for name, is_empty in zip(names.tolist(), empty, strict=True):
        if is_empty or name.lower() in TOTALS:
            fault = "has no value in any sample" if is_empty else "may start a summary"
            raise InputError(
                f"{place}: the row {name!r} {fault}; remove any notes and summaries, or keep "
                f"every row with {option('axes', 'both')}"
            )


def spectra(matrices: list[Matrix], names: list[str], places: list[str]) -> LabeledTensor:
    """Stack spectra as sample x wavelength."""
    if not all(matrix.is_spectrum for matrix in matrices):
        at = next(n for n, matrix in enumerate(matrices) if matrix.is_spectrum)
        raise InputError(
            f"{places[at]}: from line {matrices[at].lines[0]} on, it is one spectrum and not a "
            "matrix; leave it out by picking the samples with a pattern, such as 'folder/*EEM.csv'"
        )
    values = agreement.common_axis("rows", matrices, places)
    axis = Axis("wavelength", values, "nm") if agreement.is_light(values) else Axis("row", values)
    data = np.stack([matrix.values[:, 0] for matrix in matrices])
    return LabeledTensor(data, (_sample_axis(names), axis))


def _check_no_index(data: np.ndarray, where: str, side: str) -> None:
    """Refuse a further index, such as a second time scale or a header, among the values."""
    same = np.mean(data[1:] == data[0], axis=(0, 1)) if len(data) > 1 else np.zeros(1)
    shared = [n for n in np.flatnonzero(same == 1) if len(np.unique(data[0, :, n])) > 2]
    if shared and (same < 0.5).any():
        raise InputError(
            f"{where}, {side} {shared[0] + 1} of the values is the same for every sample, as an "
            f"index is; remove it, or keep it by saying which axes there are with {option('axes')}"
        )


def join(matrices: list[Matrix], names: list[str], places: list[str]) -> LabeledTensor:
    """Stack matrices whose labels are known. Words such as "EX" among those name the modes."""
    rows, columns = (agreement.common_axis(side, matrices, places) for side in ("rows", "columns"))

    titles = ["row", "column"]
    words = [getattr(getattr(matrices[0], side), "words", "") for side in ("rows", "columns")]
    if (
        not any(words)
        and matrices[0].is_eem
        and agreement.is_light(rows)
        and agreement.is_light(columns)
    ):
        words = ["emission nm", "excitation nm"]
    said = [[name for name, word in _WAVELENGTHS.items() if word.search(text)] for text in words]
    for pair in (["emission", "excitation"], ["excitation", "emission"]):
        if any(said) and all(found in ([], [name]) for found, name in zip(said, pair, strict=True)):
            titles = pair
    unit = "nm" if titles[0] != "row" and "nm" in " ".join(words) else ""
    found = Axis(titles[0], rows, unit), Axis(titles[1], columns, unit)
    data = np.stack([matrix.values for matrix in matrices])
    return LabeledTensor(data, (_sample_axis(names), *found))


def _sample_axis(names: list[str]) -> Axis:
    """Number the later of any samples that still share a name, as in "pond (2)"."""
    taken, seen, distinct = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return Axis("sample", np.array(distinct))


def _settle(side: str, matrices: list[Matrix], places: list[str], axes: str | None) -> None:
    """Move the first row or column to the labels, in the files that left it open, if it is one."""
    undecided = [n for n, matrix in enumerate(matrices) if getattr(matrix, f"open_{side}")]
    if not undecided:
        return
    if axes is not None:
        is_axis = axes in ("both", side)
    elif (verdict := _is_axis(side, [matrices[n] for n in undecided])) is not None:
        is_axis = verdict
    else:
        first = matrices[undecided[0]]
        choices = ["both", "columns (only the first row)"]
        choices += [] if first.columns else ["rows (only the first column)", "none"]
        raise InputError(
            f"{places[undecided[0]]}: the first {'row' if side == 'columns' else 'column'} (line "
            f"{first.lines[0]}) may be an axis or values; say which axes the files have with "
            f"{option('axes')}: {listing(choices)}"
        )
    for matrix, place in ((matrices[n], places[n]) for n in undecided if is_axis):
        if matrix.values.shape[side == "rows"] == 1:
            raise InputError(
                f"{place}: has no values beside its axes; if it is no sample, leave it out with "
                "a pattern"
            )
        if side == "columns":
            matrix.columns = Labels(matrix.values[0], matrix.lines[:1] * matrix.values.shape[1])
            matrix.values, matrix.lines = matrix.values[1:], matrix.lines[1:]
            matrix.rows = matrix.rows and matrix.rows.part(slice(1, None))
        else:
            matrix.rows = Labels(matrix.values[:, 0], matrix.lines)
            matrix.values = matrix.values[:, 1:]
            matrix.columns = matrix.columns and matrix.columns.part(slice(1, None))


def _is_axis(side: str, matrices: list[Matrix]) -> bool | None:
    """Whether the first row or column is the axis of `side`, or None if the files leave a doubt."""
    first = matrices[0]
    # One file, or copies of it, cannot show what stays the same from sample to sample.
    telling = any(not np.array_equal(first.values, m.values, equal_nan=True) for m in matrices)
    if side == "rows":
        lefts = [matrix.values[:, 0] for matrix in matrices]
        verdict = _evidence(lefts, telling)
        if first.columns and first.columns.values[0] == 0:  # the corner that MATLAB users write
            shuffled = len(agreement.grouped([np.sort(left) for left in lefts])) == 1
            if verdict is False and shuffled and len(np.unique(lefts[0])) == len(lefts[0]):
                return None
            return verdict is not False
        return verdict
    tops = [matrix.values[0, int(matrix.open_rows) :] for matrix in matrices]
    verdict = _evidence(tops, telling)
    if verdict is None and first.open_rows:
        if first.values[0, 0] == 0:
            return True if not telling or len(agreement.grouped(tops)) == 1 else None
        if len(agreement.grouped(tops)) > 1 and _is_axis("rows", matrices):
            return False  # the row has its own place on the other axis
    return verdict


def _evidence(vectors: list[np.ndarray], telling: bool) -> bool | None:
    """An axis is in order, and the same for all samples. Measured values are neither."""
    first = vectors[0]
    if telling and len(agreement.grouped(vectors)) == 1:
        varies = len(np.unique(first[~np.isnan(first)])) > 1
        return is_monotonic(first) or None if varies else False

    def is_ordered(vector: np.ndarray) -> bool:  # but for a few slips
        steps = np.diff(vector[~np.isnan(vector)])
        return max((steps > 0).sum(), (steps < 0).sum()) >= max(1, 0.9 * len(steps))

    return None if 2 * sum(map(is_ordered, vectors)) >= len(vectors) else False
