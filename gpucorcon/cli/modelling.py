"""From the options that say which model to fit to the library's."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from .. import files
from ..errors import InputError
from ..labels import LabeledTensor, Select, default_axes
from . import common


def model_options(args: Namespace, x: LabeledTensor) -> dict[str, Any]:
    """Those that were typed, for the tensor ``x`` as it was prepared."""
    found = common.given(args, "loss", "starts", "nonnegative", "unimodal", "orthogonal")
    if args.entry_weights is not None:
        found["entry_weights"] = entry_weights(args.entry_weights, x)
    return found


def entry_weights(path: str, x: LabeledTensor) -> LabeledTensor:
    """A file's weights for the data as it was read. Modes without labels are cut as it was."""
    if path == "1":  # every entry counts alike
        return LabeledTensor(np.ones(1), default_axes(1))
    if any(step.changes_values and not step.centres for step in x.preparation):
        raise InputError(
            "--entry-weights describes the data as it was measured, so it cannot be scaled or"
            " corrected as well: leave one of them out"
        )
    weights = files.load(path)
    for step in (step for step in x.preparation if isinstance(step, Select)):
        if weights.ndim < step.modes and all(axis.values is None for axis in weights.axes):
            data = np.expand_dims(weights, tuple(range(step.modes - weights.ndim)))
            weights = replace(weights, data=data, axes=default_axes(step.modes))
        if weights.ndim == step.modes and weights.axes[step.mode].values is None:
            weights = step.repeat(weights, samples=-1)
    return weights
