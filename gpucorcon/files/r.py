"""R's saved objects, through rdata, which parses them and runs no R code."""

from __future__ import annotations

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files import matlab, samples, tabular
from gpucorcon.files.block import Labels
from gpucorcon.files.common import (
    check_fits,
    choose,
    listing,
    match_axes,
    numeric_shapes,
    option,
    require,
    siblings,
)
from gpucorcon.files.layouts import Matrix
from gpucorcon.files.modes import CODE, plain
from gpucorcon.files.request import Request, join
from gpucorcon.labels import Axis, LabeledTensor

SUFFIXES = (".rds", ".rda", ".rdata")


def read(path: Path, request: Request, decimal: str | None = None) -> LabeledTensor:
    """Read an array, a list of matrices or a data frame. List items are ``list/item``."""
    saved = _parse(path)
    # The one object of an .rds file has no name. If it is a list, its items go by theirs alone.
    found = _flatten(saved if isinstance(saved, dict) else {path.stem: saved})
    frames = {name: node for name, node in found.items() if hasattr(node, "columns")}
    eems = {name: node for name, node in found.items() if isinstance(node, list)}
    arrays = {name: node for name, node in found.items() if name not in frames | eems}
    shapes = numeric_shapes(arrays)
    folded = {name: s for name in shapes if (s := matlab.folded_shape(name, arrays, "/"))}
    stacks = _stacks(found, shapes, path.stem if path.suffix.lower() == ".rds" else "")
    shapes |= folded | {name: frame.shape for name, frame in frames.items()}
    shapes |= {name: (len(items), *items[0]["x"].shape) for name, items in eems.items()}
    shapes |= {name: (len(items), *shapes[items[0]]) for name, items in stacks.items()}

    variable = None if request.variable is None else join(request.names("variable"))
    if frames and request.given and variable not in shapes:
        return _from_frames(frames, request, decimal)
    name = choose(shapes, variable)
    if name in frames:
        return _from_frames({name: frames[name]}, replace(request, variable=None), decimal)
    if extra := [given for given in request.given if given != "variable"]:
        raise InputError(f"{option(extra[0])} does not apply to an array; leave it out")
    if name in eems:
        return _eems(name, eems[name])
    if name in stacks:
        return _stacked({item: arrays[item] for item in stacks[name]})
    array, others = arrays[name], siblings(arrays, name)
    if name in folded:
        others = {key: other for key, other in others.items() if not key.lower().startswith("dim")}
        array = matlab.fold(name, _values(array), folded[name])
    beside = match_axes(array.shape, others)
    return LabeledTensor(_values(array), tuple(_axis(array, n, a) for n, a in enumerate(beside)))


def _from_frames(frames: dict[str, Any], request: Request, decimal: str | None) -> LabeledTensor:
    """Fold the frame that `variable` starts with, as in ``panel/sweet,sour``, or the only one."""
    values = request.names("variable")
    starts = [name for name in frames if values and values[0].startswith(f"{name}/")]
    if starts:
        frames = {starts[0]: frames[starts[0]]}
        request = replace(request, variable=[v.removeprefix(f"{starts[0]}/") for v in values])
    wanted = {name.casefold() for name in request.names("modes") + request.names("variable")}
    holding = [n for n, f in frames.items() if wanted <= {str(c).casefold() for c in f.columns}]
    name, *others = holding or frames
    if others:
        example = f"{name}/{join(values)}" if values else name
        raise InputError(
            f"holds the data frames {listing([name, *others])}; name one, as in "
            + option("variable", example)
        )
    return tabular.read_frame(frames[name].reset_index(drop=True), request, decimal)


def _stacks(found: dict[str, Any], shapes: dict[str, Any], outermost: str) -> dict[str, list[str]]:
    """The lists that hold nothing but matrices of one shape, with their items."""
    lists: dict[str, list[str]] = {}
    for name in found:
        lists.setdefault(name.rpartition("/")[0] or outermost, []).append(name)
    return {
        name: items
        for name, items in lists.items()
        if name and name not in found and len(items) > 1 and len(shapes.get(items[0], ())) == 2
        if all(shapes.get(item) == shapes[items[0]] for item in items)
    }


def _stacked(matrices: dict[str, Any]) -> LabeledTensor:
    """A list's matrices as sample x row x column. Their labels must agree."""
    sides = list(enumerate([Axis("row"), Axis("column")]))
    (first, axes), *others = (
        (name, [_axis(matrix, *side) for side in sides]) for name, matrix in matrices.items()
    )
    for name, theirs in others:
        if any(a.labels(0) != b.labels(0) for a, b in zip(axes, theirs, strict=True)):
            raise InputError(
                f"{first} and {name} differ in their dimnames; give them the same, in the same "
                f"order, or read one with {option('variable', first)}"
            )
    names = np.array([name.rpartition("/")[2] for name in matrices])
    return LabeledTensor(
        np.stack(list(map(_values, matrices.values()))), (Axis("sample", names), *axes)
    )


def _parse(path: Path) -> Any:
    rdata = require("rdata")
    expanders = dict(rdata.parser.DEFAULT_ALTREP_MAP)

    def checked(expand: Any) -> Any:
        def expand_if_it_fits(state: Any) -> Any:
            check_fits(state.value[:1], 48)  # it is built from a list of Python's integers
            return expand(state)

        return expand_if_it_fits

    for kind in (b"compact_intseq", b"compact_realseq"):  # 1:n takes three numbers on disk
        expanders[kind] = checked(expanders[kind])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about classes that it leaves as lists
        classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _days, "POSIXct": _moments}
        return rdata.read_rda(path, altrep_constructor_dict=expanders, constructor_dict=classes)


def _days(days: Any, attributes: Any) -> np.ndarray:
    return np.floor(_values(days).astype(float)).astype("datetime64[D]").astype("datetime64[s]")


def _moments(seconds: Any, attributes: Any) -> Any:
    import pandas as pd

    utc = np.round(1e6 * _values(seconds).astype(float)).astype("datetime64[us]")
    zone = str(np.ravel(attributes.get("tzone", ""))[0])
    return pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone or "UTC").array


def _flatten(items: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    found = {}
    for key, node in items.items():
        name = f"{prefix}{key}"
        members = list(node.values()) if isinstance(node, dict) else node
        if hasattr(node, "shape"):
            found[name] = (
                node if hasattr(node, "columns") or hasattr(node, "dims") else np.asanyarray(node)
            )
        elif isinstance(members, list) and members and all(map(_is_eem, members)):
            found[name] = members
        elif isinstance(node, dict | list):
            inner = node if isinstance(node, dict) else dict(enumerate(node, 1))
            found |= _flatten(inner, f"{name}/")
    return found


def _is_eem(node: Any) -> bool:
    return isinstance(node, dict) and {"sample", "x", "em", "ex"} <= set(node)


def _values(array: Any) -> np.ndarray:
    """R's NA, among integers too, is NaN."""
    return (
        np.ma.filled(array.astype(float), np.nan) if np.ma.is_masked(array) else np.asarray(array)
    )


def _axis(array: Any, mode: int, default: Axis) -> Axis:
    """R keeps the labels of a mode as text, even where they are numbers."""
    if not hasattr(array, "dims"):
        return default
    dimension = array.dims[mode]
    name = default.name if dimension in ("", f"dim_{mode}") else str(dimension)
    if dimension not in array.coords or array.coords[dimension].ndim != 1:
        return Axis(name, default.values)
    values = np.asarray(array.coords[dimension]).astype(str)
    try:
        return Axis(
            name, values if any(map(CODE.fullmatch, values)) else plain(values.astype(float))
        )
    except ValueError:
        return Axis(name, values)


def _eems(name: str, eems: list[dict[str, Any]]) -> LabeledTensor:
    """Stack the matrices of eemR and staRdom, which are emission x excitation."""
    names, matrices = [str(np.ravel(eem["sample"])[0]) for eem in eems], []
    for sample, eem in zip(names, eems, strict=True):
        em, ex = (np.asarray(eem[side], dtype=float) for side in ("em", "ex"))
        if eem["x"].shape != (len(em), len(ex)):
            raise InputError(f"the matrix of {sample} in {name} does not fit its em and ex")
        rows, across = Labels(em, [1] * len(em), "em nm"), Labels(ex, [1] * len(ex), "ex nm")
        matrices.append(Matrix(_values(eem["x"]), [], rows, across))
    return samples.join(matrices, names, names)
