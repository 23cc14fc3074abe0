"""A prepared tensor as a NumPy archive: its values, its labels, and the record of its steps."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np

from .. import fields
from ..labels import Axis, LabeledTensor, Step
from ..reporting.documents import Format

FORMAT = Format("tensor", 1, "gpucorcon prepare --out")

VALUES, RECORD = "x", "gpucorcon"


def content(x: LabeledTensor) -> bytes:
    """Of a dense tensor in memory. The labels stand beside the values too, for other programs."""
    record = FORMAT.text({"axes": x.axes, "preparation": x.preparation})
    arrays = {VALUES: x.data, RECORD: np.array(record.encode())}
    for n, axis in enumerate(x.axes):
        if axis.values is not None:
            usable = axis.name.isidentifier() and axis.name not in {*arrays, "file", "allow_pickle"}
            labels = axis.values if axis.values.dtype.kind in "biufmM" else axis.labels(x.shape[n])
            arrays[axis.name if usable else f"mode {n}"] = np.asarray(labels)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def restored(arrays: dict[str, np.ndarray], path: Path) -> LabeledTensor:
    """The tensor among the arrays that :func:`content` wrote."""

    def parse(document: dict[str, Any]) -> LabeledTensor:
        axes = fields.typed(tuple[Axis, ...], document["axes"])
        steps = fields.typed(tuple[Step, ...], document["preparation"])
        return LabeledTensor(arrays[VALUES], axes, preparation=steps)

    return FORMAT.parse(arrays[RECORD].tobytes(), Path(path.name), parse)
