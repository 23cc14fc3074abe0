"""Doing to new samples what was done to those of a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .. import fields
from ..axes import Axis, places
from ..errors import InputError
from ..labels import LabeledTensor, Lost, Select, Step
from .scaling import Scale
from .scatter import masks


def repeat(
    steps: Sequence[Step], axes: Sequence[Axis], x: LabeledTensor, sample_mode: int
) -> LabeledTensor:
    """Take new samples through the steps that led to these axes.

    Means and sizes that came from the old samples are reused; a sample's own are found anew.
    Where both have labels, the labels say what to keep, and not the positions.
    """
    stages, changed, pooled = axes_at(steps, axes), False, False
    made = [_positions(step) for step in x.preparation if isinstance(step, Select)]
    for n, (step, samples) in enumerate(_with_mode(steps, sample_mode)):
        if isinstance(step, Select):
            if not changed and _positions(step) in made:  # a reversal must not be made twice
                made.remove(_positions(step))
                continue
            if pooled and step.mode != samples and not step.fits(x):
                raise InputError(
                    f"the model's samples were centred or scaled before mode {step.mode} was cut:"
                    f" give the new ones uncut, with {step.length} values there"
                )
            x = _cut(step, stages[n + 1], x, samples, changed)
        elif not step.remedy:  # the caller's comparison asks for the others
            x = step.repeat(_on_labels(stages[n], x, samples, step), samples)
            changed, pooled = changed or step.changes_values, pooled or step.pools(samples)
    return _on_labels(axes, x, sample_mode)


def axes_at(steps: Sequence[Step], last: Sequence[Axis]) -> list[list[Axis]]:
    """The axes before each step, and the last ones. Labels that were not recorded are left out."""
    stages = [list(last)]
    for step in reversed(steps):
        axes = list(stages[-1])
        if isinstance(step, Select):
            end = step.mode + (not isinstance(step.index, int))
            name = next((axis.name for axis in axes[step.mode : end]), "")
            axes[step.mode : end] = [step.axis or Axis(name)]
        stages.append(axes)
    return stages[::-1]


def origins(steps: Sequence[Step], axis: Axis) -> tuple[int, np.ndarray] | None:
    """For a mode with no labels: its length before any cut, and the indices that are left."""
    cuts = [s for s in steps if isinstance(s, Select) and s.axis and s.axis.name == axis.name]
    if axis.values is not None or not cuts:
        return None
    kept = np.arange(cuts[0].length)
    for cut in cuts:
        if cut.length != np.size(kept):  # two modes share the name
            return None
        kept = kept[np.asarray(cut.index)]
    return cuts[0].length, kept


def _positions(step: Select) -> Any:
    return fields.plain(replace(step, axis=None))


def _cut(
    step: Select, after: Sequence[Axis], x: LabeledTensor, samples: int, changed: bool
) -> LabeledTensor:
    mode = step.mode
    if mode == samples or x.ndim != step.modes:
        return x
    if x.axes[mode].values is None:
        cut = step.repeat(x, samples)
        return cut if cut.ndim < x.ndim else replace(cut, axes=x.axes)  # positions are no labels
    labeled = step.axis is not None and step.axis.values is not None
    if isinstance(step.index, int):
        if step.axis is None or not labeled:
            return step.repeat(x, samples)
        if (index := int(places(step.axis, x.axes[mode])[step.index])) < 0:
            raise InputError(
                f"the model is of {step.axis.name} {step.axis.labels(0)[step.index]}, which the"
                " data lacks or has twice: give data that has it once"
            )
        return x[(slice(None),) * mode + (index,)]
    if after[mode].values is not None and (labeled or not changed):
        return x  # the next step, or the end, picks its labels
    x = step.repeat(x, samples)
    if after[mode].values is not None and (np.diff(places(after[mode], x.axes[mode])) < 0).any():
        raise InputError(f"give {after[mode].name} in the order that the model's data had")
    return x


def _on_labels(
    axes: Sequence[Axis], x: LabeledTensor, samples: int, step: Step | None = None
) -> LabeledTensor:
    """These labels, in this order, from each mode that has them all. A step may need them all."""
    for mode, ours in enumerate(axes if x.ndim == len(axes) else ()):
        if mode != samples and ours.values is not None and x.axes[mode].values is not None:
            found = places(ours, x.axes[mode])
            if (found >= 0).all() and not np.array_equal(found, range(x.shape[mode])):
                x = x.take(found, mode)
            elif (found < 0).any() and step is not None and step.changes_values:
                raise InputError(
                    f"{ours.name} had {ours.labels(0)[found.argmin()]} when the model's data was"
                    f" {step.describe()}, and this data lacks it: give it uncut, on the same axes"
                )
    return x


def alike(ours: Sequence[Step], theirs: Sequence[Step], sample_mode: int) -> bool:
    """Whether ``theirs`` change the values as a repeat of ``ours`` would, no more and no less."""
    first, second = _changes(ours, sample_mode), _changes(theirs, sample_mode)
    return len(first) == len(second) and all(
        type(a.step) is type(b.step)
        and a.step.same(b.step, a.samples)
        and (not a.step.pools(a.samples) or a.saw_what(b))
        for a, b in zip(first, second, strict=True)
    )


class _Change(NamedTuple):
    """A step that changes values, with the masks before it and the lengths of modes cut later."""

    step: Step
    samples: int
    masks: list[Any]
    cuts: dict[int, int]

    def saw_what(self, other: _Change) -> bool:
        """Whether the other saw the same entries of a sample, but for gaps of its own."""
        return self.cuts == other.cuts and all(mask in other.masks for mask in self.masks)


def _changes(steps: Sequence[Step], sample_mode: int) -> list[_Change]:
    numbered = _with_mode(steps, sample_mode)

    def cuts(start: int) -> dict[int, int]:
        return {
            step.mode: step.length
            for step, samples in reversed(numbered[start:])
            if isinstance(step, Select)
            and step.mode != samples
            and np.size(step.index) < step.length
        }

    return [
        _Change(step, samples, masks(steps[:n]), cuts(n))
        for n, (step, samples) in enumerate(numbered)
        if step.changes_values
    ]


def centred(steps: Sequence[Step], mode: int) -> bool:
    """Whether a mean was taken off across what is now this mode."""
    return any(s.centres and getattr(s, "mode", None) == n for s, n in _with_mode(steps, mode))


def divisors(steps: Sequence[Step], shape: Sequence[int]) -> dict[int, Any]:
    """For each mode that was scaled, what each slice that remains was divided by in all."""
    for step in steps:
        if isinstance(step, Lost):
            raise InputError(f"the data was {step.describe()}, so its unit is lost: {step.remedy}")
    found: dict[int, Any] = {}
    try:
        for step in steps:
            if isinstance(step, Scale):
                found[step.mode] = found.get(step.mode, 1.0) * step.sizes
            elif isinstance(step, Select) and isinstance(step.index, int):
                sizes = found.pop(step.mode, 1.0)
                found = {n - (n > step.mode): others for n, others in found.items()}
                found[0] = found.get(0, 1.0) * (sizes[step.index] if np.ndim(sizes) else sizes)
            elif isinstance(step, Select) and np.ndim(found.get(step.mode, 1.0)):
                found[step.mode] = found[step.mode][np.asarray(step.index)]
        if all(np.shape(sizes) in ((), (shape[n],)) for n, sizes in found.items()):
            return found
    except (IndexError, ValueError):
        pass
    raise InputError("the record of scaling does not fit the shape: prepare and fit the data anew")


def describe(steps: Sequence[Step]) -> list[str]:
    """Each step in a few words."""
    return [step.describe() for step in steps]


def _with_mode(steps: Sequence[Step], last: int) -> list[tuple[Step, int]]:
    """Each step with the number that a mode had before it, since a step may remove a mode."""
    pairs = []
    for step in reversed(steps):
        last += isinstance(step, Select) and isinstance(step.index, int) and step.mode <= last
        pairs.append((step, last))
    return pairs[::-1]
