"""Centred log ratios, for counts of which only the proportions mean anything."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from .. import options
from ..backend.arrays import Array, namespace
from ..backend.devices import on_input_device
from ..backend.resources import free_memory
from ..errors import InputError, TooLargeError
from ..labels import LabeledTensor, Step
from .loaded import labeled, values

_HALF_A_COUNT = 0.5  # gives the expected proportions under Jeffreys' prior


@on_input_device
def log_ratio(x: Any, mode: options.Mode, *, pseudocount: float | None = None) -> LabeledTensor:
    """Centred log ratios: the logarithm of each count, less the mean logarithm over the taxa.

    Parameters
    ----------
    x
        Counts or proportions, dense or sparse. Gaps are left out of the means, and stay gaps.
        A sample that holds nothing but zeros becomes a gap.
    mode
        The mode of the parts that make up a sample, such as the taxa.
    pseudocount
        What is added to every entry first. The default is 0.5 for whole numbers. Other data gets
        none, and is refused if it has zeros. With 0, zeros become gaps.

    Returns
    -------
    LabeledTensor
        A dense copy with the same labels.

    Examples
    --------
    >>> np.exp(log_ratio([[0, 4], [0, 0]], 1).data).round(3)
    array([[0.333, 3.   ],
           [  nan,   nan]])
    """
    tensor = labeled(x)
    mode = options.mode(mode, tensor.axes)
    entries = _amounts(tensor)
    counts = _are_whole(entries)
    if pseudocount is None:
        if not counts and bool(((entries == 0) & _is_measured(entries, mode)).any()):
            half = float(entries[entries > 0].min()) / 2
            raise InputError(
                "the data has zeros but is not counts, so what a zero stands for is unknown: use "
                "the counts, or give a pseudocount such as half the smallest value, "
                f"pseudocount={half:.2g} (--pseudocount {half:.2g})"
            )
        pseudocount = _HALF_A_COUNT * counts
    if not isinstance(pseudocount, Real) or not 0 <= pseudocount < math.inf:
        raise InputError(f"the pseudocount must be a number, 0 or more, not {pseudocount!r}")
    step = LogRatio(mode, tensor.shape[mode], float(pseudocount), counts)
    return step.apply(tensor, entries)


@dataclass(frozen=True, eq=False)
class LogRatio(Step):
    """Over a mode of this ``length``. ``counts`` is whether the data was whole numbers."""

    name = "log_ratio"
    centres = True

    mode: int
    length: int
    pseudocount: float
    counts: bool

    def describe(self) -> str:
        zeros = f"adding {self.pseudocount:g}" if self.pseudocount else "any zeros as gaps"
        return f"centred log ratios over mode {self.mode} ({zeros})"

    def apply(self, x: LabeledTensor, entries: Array) -> LabeledTensor:
        xp, shifted = namespace(entries), entries + self.pseudocount
        seen = (shifted > 0) & _is_measured(entries, self.mode)
        logs = xp.log(xp.where(seen, shifted, 1.0))
        parts = xp.maximum(seen.sum(axis=self.mode, keepdims=True), 1)
        data = xp.where(seen, logs - logs.sum(axis=self.mode, keepdims=True) / parts, np.nan)
        return replace(x, data=data, preparation=(*x.preparation, self))

    def pools(self, samples: int) -> bool:
        return True

    def repeat(self, x: LabeledTensor, samples: int) -> LabeledTensor:
        if self.mode == samples or x.shape[self.mode : self.mode + 1] != (self.length,):
            raise InputError(
                f"the model's log ratios are over the {self.length} parts of mode {self.mode}: "
                "give new samples that have those same parts"
            )
        entries = _amounts(x)
        if self.counts and self.pseudocount and not _are_whole(entries):
            raise InputError("the model's log ratios are of counts: give the new samples as counts")
        return self.apply(x, entries)

    def same(self, other: LogRatio, samples: int) -> bool:
        ours, theirs = ((step.mode, step.length, step.pseudocount) for step in (self, other))
        return ours == theirs

    def check(self) -> None:
        super().check()
        if not 0 <= self.pseudocount < math.inf:
            raise ValueError("a pseudocount is not a number from 0 up")


def _amounts(x: LabeledTensor) -> Array:
    """The entries as a dense array, which must not be negative."""
    if hasattr(x.data, "nnz"):
        if (size := 8 * math.prod(x.shape)) > free_memory() / 5:
            raise TooLargeError(
                f"log ratios are dense, and would take {size / 1e9:,.1f} GB: leave out rare taxa, "
                "or fit the counts with the Poisson loss"
            )
        x = replace(x, data=x.data.asformat("coo").todense())
    entries = values(x, "log_ratio")
    if bool(((entries < 0) | (entries == math.inf)).any()):
        raise InputError(
            "log ratios need counts or proportions, and the data has negative or infinite values: "
            "take them before centring, or correct those values"
        )
    return entries


def _are_whole(entries: Array) -> bool:
    return not bool((namespace(entries).floor(entries) < entries).any())


def _is_measured(entries: Array, mode: int) -> Array:
    return (entries > 0).any(axis=mode, keepdims=True)
