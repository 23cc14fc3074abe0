"""Doing to new samples what was done to those of a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..labels import LabeledTensor, Select, Step
from .scaling import Scale


def repeat(steps: Sequence[Step], x: LabeledTensor, sample_mode: int) -> LabeledTensor:
    """Means and sizes that came from the old samples are reused; a sample's own are found anew."""
    pooled = False
    for step, samples in zip(steps, _sample_modes(steps, sample_mode), strict=True):
        if pooled and isinstance(step, Select) and step.mode != samples and not step.fits(x):
            raise InputError(
                f"the model's samples were centred or scaled before mode {step.mode} was cut: give"
                f" the new ones uncut, with {step.length} values there"
            )
        x, pooled = step.repeat(x, samples), pooled or step.pools(samples)
    return x


def rescaled_alike(steps: Sequence[Step], others: Sequence[Step], sample_mode: int) -> bool:
    """Whether `others` change the values as a repeat of `steps` would."""
    pairs = zip(steps, _sample_modes(steps, sample_mode), strict=True)
    ours = [(step, samples) for step, samples in pairs if step.changes_values]
    theirs = [step for step in others if step.changes_values]
    return len(ours) == len(theirs) and all(
        type(step) is type(other) and step.same(other, samples)
        for (step, samples), other in zip(ours, theirs, strict=True)
    )


def rescales(steps: Sequence[Step]) -> bool:
    """Whether any step changes values, rather than leaving some out."""
    return any(step.changes_values for step in steps)


def divisors(steps: Sequence[Step], shape: Sequence[int]) -> dict[int, Any]:
    """For each mode that was scaled, what each slice that remains was divided by in all."""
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


def _sample_modes(steps: Sequence[Step], last: int) -> list[int]:
    """The number that the sample mode had before each step, since a step may remove a mode."""
    modes = []
    for step in reversed(steps):
        last += isinstance(step, Select) and isinstance(step.index, int) and step.mode <= last
        modes.append(last)
    return modes[::-1]
