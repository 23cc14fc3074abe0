"""Tensors as text: sparse ones, an entry a line, and the Tensor Toolbox's dense ones."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files.common import Shape
from gpucorcon.files.text import opened
from gpucorcon.labels import LabeledTensor, default_axes, shape_text

SUFFIXES = (".tns", ".tns.gz", ".sptensor", ".sptensor.gz", ".tns.txt", ".sptensor.txt")

_KINDS = ("sptensor", "tensor", "ktensor")


def has_header(path: Path, encoding: str | None) -> bool:
    """Whether a text file of any name starts as the Tensor Toolbox's or FROSTT's files do."""
    with opened(path, encoding) as file:
        # A spreadsheet may have padded the lines with separators.
        lines = (re.sub(r'[,;"]', " ", line) for line in itertools.islice(file, 200))
        top = [words for _, words in itertools.islice(_content(lines), 3)]
    if len(top) < 3 or not all(map(str.isdigit, top[1])):
        return False
    if len(top[0]) == 1:
        return top[0][0].lower() in _KINDS and len(top[1]) == 1
    counted = len(top[0]) == 2 and top[0][0] == str(len(top[1])) and top[0][1].isdigit()
    return counted and len(top[2]) == len(top[1]) + 1


def read(path: Path, encoding: str | None = None) -> LabeledTensor:
    """Read FROSTT's format, bare or with a header that gives the shape, or a dense tensor."""
    with opened(path, encoding) as file:
        if next(_content(file), (0, []))[1] == ["tensor"]:
            file.seek(0)
            return _dense(_content(file))
        file.seek(0)
        shape, count, first = _header(_content(file))
        if not first:
            raise InputError("has no entries")
        try:
            entries = np.loadtxt(itertools.chain([" ".join(first)], file), ndmin=2)
        except UnicodeError:
            raise
        except ValueError:
            file.seek(0)
            _find_fault(_content(file), first)
            raise
    if count is not None and count != len(entries):
        raise InputError(
            f"its header promises {count} entries but {len(entries)} follow; is it truncated?"
        )
    indices = entries[:, :-1]
    from_zero = indices.min(axis=0) == 0
    # SPLATT settles the base mode by mode. A declared shape has one base for all.
    return from_entries(
        indices + (from_zero.any() if shape else from_zero), entries[:, -1].copy(), shape
    )


def _dense(lines: Iterator[tuple[int, list[str]]]) -> LabeledTensor:
    """The word "tensor", the order, the shape, and then the values in column-major order."""

    def numbers() -> Iterator[float]:
        for number, words in itertools.islice(lines, 1, None):
            try:
                yield from map(float, words)
            except ValueError:
                raise InputError(
                    f"line {number} is {' '.join(words)[:60]!r}; after the word 'tensor' there "
                    "must be only numbers, with decimal points"
                ) from None

    found = np.fromiter(numbers(), float)
    order = int(found[0]) if len(found) else 0
    shape, values = tuple(map(int, found[1 : order + 1])), found[order + 1 :]
    if order < 1 or min(shape, default=0) < 1 or math.prod(shape) != len(values):
        raise InputError(
            f"its header promises a {shape_text(shape)} tensor but {len(values)} values follow; "
            "is it truncated?"
        )
    return LabeledTensor(values.reshape(shape, order="F"), default_axes(order))


def from_entries(indices: np.ndarray, values: np.ndarray, shape: Shape | None) -> LabeledTensor:
    """Build the tensor from a row of indices, counted from 1, for each value. Repeats add up."""
    from scipy.sparse import coo_array

    whole = ((indices == np.floor(indices)) & (np.abs(indices) < 2**53)).all(axis=1)
    if not whole.all():
        at = int(whole.argmin())
        raise InputError(
            f"entry {at + 1} has the indices {indices[at].tolist()}, which must be whole"
        )
    coords = np.array(indices.T, dtype=np.int64, order="C") - 1
    if coords.min() < 0:
        at = int(coords.min(axis=0).argmin())
        raise InputError(
            f"entry {at + 1} has the index {coords.min() + 1}, but indices count from 1"
        )
    extent = tuple(int(n) + 1 for n in coords.max(axis=1))
    shape = shape or extent
    if len(shape) != len(extent) or any(np.greater(extent, shape)):
        raise InputError(
            f"its indices reach {shape_text(extent)}, but its shape is {shape_text(shape)}"
        )
    data = coo_array((values, tuple(coords)), shape=shape)
    data.sum_duplicates()
    return LabeledTensor(data, default_axes(len(shape)))


def _content(file: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that is not blank or a comment."""
    for number, line in enumerate(file, 1):
        if words := line.partition("#")[0].split():
            yield number, words


def _header(lines: Iterator[tuple[int, list[str]]]) -> tuple[Shape | None, int | None, list[str]]:
    """The shape and the number of entries, where they are declared, and the first entry."""

    def take() -> list[str]:
        return next(lines, (0, []))[1]

    first = take()
    if first == ["ktensor"]:
        raise InputError("holds a fitted model (a ktensor), not data; export the data's tensor")
    if not 1 <= len(first) <= 2:
        return None, None, first
    try:
        if first[0].lower() == "sptensor":  # Tensor Toolbox: the order, the shape, the count
            (order,), shape, (count,) = take(), take(), take()
        else:  # extended FROSTT: the order and the count, then the shape
            (order, count), shape = first, take()
        if int(order) == len(shape):
            return tuple(map(int, shape)), int(count), take()
    except ValueError:
        pass
    raise InputError(
        f"starts with {' '.join(first)[:40]!r}, which is not a whole sptensor header, nor indices "
        "and a value separated by spaces; begin comments with #"
    )


def _find_fault(lines: Iterator[tuple[int, list[str]]], first: list[str]) -> None:
    """Name the line that NumPy refused, which it numbers without the comments and the header."""
    _header(lines)
    for number, words in itertools.chain([(0, first)], lines):
        try:
            if len([float(word) for word in words]) == len(first):
                continue
        except ValueError:
            pass
        where = f"line {number}" if number else "the first entry"
        raise InputError(
            f"{where} is {' '.join(words)[:60]!r}; each line must be the same count of numbers, "
            "with decimal points, and comments begin with #"
        )
