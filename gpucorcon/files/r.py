"""R's saved objects, through rdata, which parses them and runs no R code."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files import columns, samples, table
from gpucorcon.files.block import Labels
from gpucorcon.files.common import (
    check_fits,
    choose,
    match_axes,
    numeric_shapes,
    option,
    require,
    siblings,
)
from gpucorcon.files.layouts import Matrix
from gpucorcon.labels import Axis, LabeledTensor

SUFFIXES = (".rds", ".rda", ".rdata")


def read(
    path: Path, variable: str | None = None, modes: Sequence[str] | str | None = None
) -> LabeledTensor:
    """Read an array, a list of eemR's matrices or a data frame. List items are ``list/item``."""
    saved = _parse(path)
    found = _flatten(saved if isinstance(saved, dict) else {path.stem: saved})
    frames = {name: node for name, node in found.items() if hasattr(node, "columns")}
    lists = {name: node for name, node in found.items() if isinstance(node, list)}
    arrays = {name: node for name, node in found.items() if name not in frames | lists}
    shapes = numeric_shapes(arrays) | {name: frame.shape for name, frame in frames.items()}
    shapes |= {name: (len(eems), *eems[0]["x"].shape) for name, eems in lists.items()}
    if (
        len(frames) == 1
        and variable in next(iter(frames.values())).columns
        and variable not in shapes
    ):
        return table.fold(columns.from_frame(*frames.values()), variable, modes)
    name = choose(shapes, variable)
    if name in frames:
        return table.fold(columns.from_frame(frames[name].reset_index(drop=True)), None, modes)
    if modes is not None:
        raise InputError(f"{option('modes')} does not apply to an array; leave it out")
    if name in lists:
        return _eems(name, lists[name])
    array = arrays[name]
    beside = match_axes(array.shape, siblings(arrays, name))
    return LabeledTensor(_values(array), tuple(_axis(array, n, a) for n, a in enumerate(beside)))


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
        return rdata.read_rda(path, altrep_constructor_dict=expanders)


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
        return Axis(name, values.astype(float))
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
