"""From the options that say which model to fit to the library's."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import files
from ..data.weights import checked_weights
from ..errors import InputError
from ..labels import LabeledTensor, Select, Step
from ..preparation.repeat import axes_at
from ..preparation.scaling import Center
from . import common


def model_options(args: Namespace, x: LabeledTensor) -> dict[str, Any]:
    """Those that were typed, for the tensor ``x`` as it was prepared."""
    names = ("loss", "starts", "nonnegative", "unimodal", "orthogonal", "varying")
    found = common.given(args, *names)
    if args.entry_weights is not None:
        found["entry_weights"] = entry_weights(args.entry_weights, x)
    return found


def entry_weights(path: str, x: LabeledTensor) -> np.ndarray:
    """A file's weights, matched to the data as it was read, and then cut as that was."""
    if path == "1":  # every entry counts alike
        return np.ones(())
    shape = list(x.shape)
    for step in reversed(x.preparation):
        if isinstance(step, Select):
            shape[step.mode : step.mode + (not isinstance(step.index, int))] = [step.length]
    try:
        weights = files.load(path)
    except InputError as error:  # its remedy may be an option, which would apply to the data
        raise InputError(
            f"--entry-weights cannot read {path}: give a file of one array, such as .npy or .mat,"
            " or a table with columns for two or more modes and one for the weights"
        ) from error
    axes = axes_at(x.preparation, x.axes)[0]
    return after(checked_weights(weights, axes, shape), x.preparation)


def after(weights: np.ndarray, steps: Sequence[Step]) -> np.ndarray:
    """The weights of the entries that these steps leave."""
    for step in steps if weights.size > 1 else ():
        if isinstance(step, Select):
            same = 0 if isinstance(step.index, int) else [0]
            weights = weights.take(step.index if weights.shape[step.mode] > 1 else same, step.mode)
        elif step.changes_values and not isinstance(step, Center):
            raise InputError(
                "--entry-weights describes the data as it was measured, so it cannot be scaled,"
                " corrected or made into log ratios as well: leave one of them out"
            )
    return weights if weights.size > 1 else np.ones(())
