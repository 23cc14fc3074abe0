"""MATLAB files: plain arrays, the N-way toolbox's unfolded arrays, DataSets and drEEM's data."""

from __future__ import annotations

import contextlib
import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files import matfile, tns
from gpucorcon.files.common import (
    Shape,
    choose,
    labels,
    match_axes,
    numeric_shapes,
    siblings,
)
from gpucorcon.labels import Axis, LabeledTensor, LazyArray, default_axes, shape_text


def read(path: Path, variable: str | None = None) -> LabeledTensor:
    """Read one variable. The fields of a struct are variables named ``struct.field``."""
    variables = matfile.read(path)
    if not matfile.undecoded(variables):
        return _tensor(variables, variable)
    try:
        decoded = matfile.decode(path, variables)
    except Exception:  # mat-io is absent, or meets a class that it does not know
        with contextlib.suppress(InputError):
            tensor = _tensor(variables, variable)
            if variable is not None or tensor.ndim > 2:
                return tensor  # the objects only stand beside it
        raise
    return _tensor(decoded, variable)


def _tensor(variables: dict[str, Any], variable: str | None) -> LabeledTensor:
    found = _flatten(variables)
    objects = {name: node for name, node in found.items() if isinstance(node, dict)}
    arrays = {name: node for name, node in found.items() if name not in objects}
    shapes = numeric_shapes(arrays)
    folded = {name: dims for name in shapes if (dims := folded_shape(name, arrays))}
    for name, fields in objects.items():
        shapes[name] = _integers(fields["size"]) if "subs" in fields else fields["data"].shape
    shapes |= folded
    # drEEM keeps blanks, splits and models in the struct of its data.
    homes = [n[:-1] for n in shapes if n.endswith(".X") and _eem_axes(shapes[n], arrays, n)]
    if variable is None:
        inside = [n for n in shapes for home in homes if n.startswith(home) and n != f"{home}X"]
        shapes = {name: shape for name, shape in shapes.items() if name not in inside}
    elif f"{variable}." in homes:
        variable += ".X"
    name = choose(shapes, variable)

    if name in objects:
        fields = objects[name]
        return _sptensor(fields) if "subs" in fields else _dataset(name, fields)
    data = fold(name, arrays[name], folded[name]) if name in folded else arrays[name]
    beside = siblings(arrays, name, ".")
    vectors = {
        key: array for key, array in beside.items() if not key.lower().startswith(("dim", "size"))
    }
    return LabeledTensor(
        data, _eem_axes(data.shape, arrays, name) or match_axes(data.shape, vectors)
    )


def _eem_axes(shape: Shape, arrays: dict[str, Any], name: str) -> tuple[Axis, ...] | None:
    """The axes that drEEM and DOMFluor give a struct's sample x emission x excitation array."""
    beside = siblings(arrays, name, ".")
    if not {"Em", "Ex"} <= set(beside) or not ("." in name or "filelist" in beside):
        return None
    em, ex = labels(beside["Em"]), labels(beside["Ex"])
    if shape[1:] != (len(em), len(ex)):
        return None
    names = labels(beside.get("filelist", np.empty(0)))
    samples = Axis("sample", names if len(names) == shape[0] else None)
    return samples, Axis("Em", em, "nm"), Axis("Ex", ex, "nm")


def _flatten(struct: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Every array, DataSet and sptensor in nested structs, by its dotted name."""
    found: dict[str, Any] = {}
    for name, node in struct.items():
        if isinstance(node, dict):
            is_dataset = "data" in node and {"includ", "include", "axisscale"} & set(node)
            if is_dataset or {"subs", "vals", "size"} <= set(node):
                found[prefix + name] = node
            else:
                found |= _flatten(node, f"{prefix}{name}.")
        elif node.dtype != object:
            found[prefix + name] = node
        elif (strings := _strings(node)) is not None:
            found[prefix + name] = strings
    return found


def _strings(cell: np.ndarray) -> np.ndarray | None:
    """A cell array of strings as a string array."""
    if all(isinstance(c, np.ndarray) and c.dtype.kind == "U" and c.size == 1 for c in cell.flat):
        return np.array([c.item() for c in cell.flat], dtype=str)
    return None


def _integers(vector: Any) -> Shape:
    return tuple(int(n) for n in np.ravel(vector))


def folded_shape(name: str, arrays: dict[str, Any], separator: str = ".") -> Shape | None:
    """The shape that ``DimX`` gives to a matrix ``X``."""
    if arrays[name].ndim == 2:
        wanted = "dim" + name.rpartition(separator)[2].lower()
        for other, dims in siblings(arrays, name, separator).items():
            if other.lower() == wanted and dims.dtype.kind in "iuf" and math.prod(dims.shape) > 2:
                return _integers(dims)
    return None


def fold(name: str, matrix: Any, shape: Shape) -> Any:
    if matrix.shape != (shape[0], math.prod(shape[1:])):
        raise InputError(
            f"{name} is {shape_text(matrix.shape)}, but its Dim variable says {shape_text(shape)}, "
            f"which unfolds to {shape[0]}x{math.prod(shape[1:])}; correct one of them"
        )
    if isinstance(matrix, LazyArray):
        return LazyArray(_Folded(matrix, shape, matrix.dtype))
    return matrix.reshape(shape, order="F")


@dataclass(frozen=True)
class _Folded:
    """A matrix on disk, seen as the tensor whose column-major unfolding it is."""

    matrix: LazyArray
    shape: Shape
    dtype: np.dtype
    order: str = "F"

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        picks = [range(size)[item] for size, item in zip(self.shape, key, strict=True)]
        block = np.empty([len(pick) for pick in picks], self.dtype, order="F")
        for slab in itertools.product(*map(enumerate, picks[2:])):
            at, index = zip(*slab, strict=True)
            first = int(np.ravel_multi_index((0, *index), self.shape[1:], order="F"))
            block[:, :, *at] = self.matrix.view(np.s_[:, first : first + self.shape[1]])[key[:2]]
        return block


def _sptensor(fields: dict[str, Any]) -> LabeledTensor:
    subs, values = np.asarray(fields["subs"]), np.ravel(fields["vals"])
    return tns.from_entries(subs, values, _integers(fields["size"]))


def _dataset(name: str, fields: dict[str, Any]) -> LabeledTensor:
    """The included part of an Eigenvector DataSet, with its first set of scales and labels."""
    data = fields["data"]
    picks, axes = [], []
    for mode, (size, default) in enumerate(zip(data.shape, default_axes(data.ndim), strict=True)):
        included = _entry(fields, "include" if "include" in fields else "includ", mode)
        pick = included.astype(np.intp) - 1 if included.size else np.arange(size)
        if pick.min(initial=0) < 0 or pick.max(initial=-1) >= size:
            raise InputError(f"{name} includes indices outside 1 to {size} in mode {mode}")
        picks.append(pick)

        title = "".join(_entry(fields, "title", mode))
        axis = Axis(title or default.name)
        # Samples are best known by name, and variables by their place on a scale.
        for field in ("label", "axisscale") if mode == 0 else ("axisscale", "label"):
            if (values := _entry(fields, field, mode)).size == size:
                caption = "".join(_entry(fields, field, mode, column=1))
                unit = caption if title and field == "axisscale" else ""
                axis = Axis(title or caption or default.name, values, unit)
                break
        axes.append(axis.take(pick))
    kept = LazyArray(data, tuple(picks)) if isinstance(data, LazyArray) else data[np.ix_(*picks)]
    return LabeledTensor(kept, tuple(axes))


def _entry(fields: dict[str, Any], field: str, mode: int, column: int = 0) -> np.ndarray:
    """One mode's entry in a DataSet field, a cell array of modes x (content, its name) x sets."""
    cell = fields.get(field)
    if cell is None or cell.dtype != object:
        return np.empty(0)
    if cell.shape == (1, fields["data"].ndim):  # a plain struct may list the modes in a row
        cell = cell.T
    if mode >= cell.shape[0] or column >= cell.shape[1]:
        return np.empty(0)
    content = cell[mode, column, ...].flat[0]
    if content.dtype == object:
        content = _strings(content)
    return np.empty(0) if content is None else labels(content)
