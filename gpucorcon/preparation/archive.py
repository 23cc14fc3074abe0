"""A prepared tensor as a NumPy archive: its values, its labels, and the record of its steps."""

from __future__ import annotations

import io
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import fields
from ..labels import Axis, LabeledTensor, Step
from ..reporting.documents import Format
from .loaded import values

FORMAT = Format("tensor", 1, "gpucorcon prepare --out")

_RECORD = "gpucorcon"


def content(x: LabeledTensor) -> bytes:
    """The labels stand beside the values too, for other programs."""
    record = FORMAT.text({"axes": x.axes, "preparation": x.preparation})
    arrays = {"x": values(x, "prepare --out"), _RECORD: np.array(record.encode())}
    for n, axis in enumerate(x.axes):
        if axis.values is not None:
            usable = axis.name.isidentifier() and axis.name not in {*arrays, "file", "allow_pickle"}
            labels = axis.values if axis.values.dtype.kind in "biufmM" else axis.labels(x.shape[n])
            arrays[axis.name if usable else f"mode {n}"] = np.asarray(labels)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def restored(x: LabeledTensor, path: Path) -> LabeledTensor:
    """``x``, which was loaded from this file, with any record that :func:`content` left there."""
    if path.suffix.lower() != ".npz" or not zipfile.is_zipfile(path):
        return x
    with np.load(path, allow_pickle=False) as archive:
        if _RECORD not in archive:
            return x
        record = archive[_RECORD].tobytes()

    def parse(document: dict[str, Any]) -> LabeledTensor:
        axes = fields.typed(tuple[Axis, ...], document["axes"])
        for axis, size in zip(axes, x.shape, strict=True):
            if axis.values is not None and len(axis.values) != size:
                raise ValueError(f"the labels of {axis.name} do not fit the values")
        steps = fields.typed(tuple[Step, ...], document["preparation"])
        return replace(x, axes=axes, preparation=steps)

    return FORMAT.parse(record, path, parse)
