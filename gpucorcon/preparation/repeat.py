"""Doing to new samples what was done to those of a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..algebra.loadings import without
from ..errors import InputError
from ..labels import LabeledTensor, Step, shape_text
from . import scaling, scatter

_NUMBERS = {"center": "means", "scale": "sizes"}  # the steps that change values, and with what


def repeat(steps: Sequence[Step], x: LabeledTensor, sample_mode: int) -> LabeledTensor:
    """Means and sizes that came from the old samples are reused; a sample's own are found anew."""
    whole = False  # a step has used a mean or a size that depends on every entry of a sample
    for step, samples in zip(steps, _sample_modes(steps, sample_mode), strict=True):
        settings, mode = step.settings, step.settings.get("mode", 0)
        if step.name == "mask_scatter":
            x = _mask(x, settings)
        elif step.name == "select":
            x = x if mode == samples else _select(x, whole, **settings)
        elif not _is_shared(step, samples):
            x, whole = (scaling.center if step.name == "center" else scaling.scale)(x, mode), True
        elif step.name == "center":
            _require(without(x.shape, mode), settings["means"], "centred")
            x = scaling.subtract(x, mode, settings["means"])
        else:
            _require(x.shape[mode : mode + 1], settings["sizes"], "scaled")
            x = scaling.divide(x, mode, settings["sizes"])
    return x


def rescaled_alike(steps: Sequence[Step], others: Sequence[Step], sample_mode: int) -> bool:
    """Whether `others` centre and scale as a repeat of `steps` would."""
    pairs = zip(steps, _sample_modes(steps, sample_mode), strict=True)
    ours = [(step, samples) for step, samples in pairs if step.name in _NUMBERS]
    theirs = [step for step in others if step.name in _NUMBERS]

    def alike(step: Step, samples: int, other: Step) -> bool:
        if (step.name, step.settings["mode"]) != (other.name, other.settings["mode"]):
            return False
        a, b = (one.settings[_NUMBERS[step.name]] for one in (step, other))
        return not _is_shared(step, samples) or (
            a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=0, equal_nan=True)
        )

    return len(ours) == len(theirs) and all(alike(*a, b) for a, b in zip(ours, theirs, strict=True))


def _is_shared(step: Step, samples: int) -> bool:
    """Whether the means or sizes come from all the samples together, and not from each alone."""
    return (step.name == "center") == (step.settings["mode"] == samples)


def rescales(steps: Sequence[Step]) -> bool:
    """Whether any step changes values, rather than leaving some out."""
    return any(step.name in _NUMBERS for step in steps)


def divisors(steps: Sequence[Step], shape: Sequence[int]) -> dict[int, Any]:
    """For each mode that was scaled, what each slice that remains was divided by in all."""
    found: dict[int, Any] = {}
    try:
        for step in steps:
            mode, index = step.settings.get("mode", 0), step.settings.get("index")
            if step.name == "scale":
                found[mode] = found.get(mode, 1.0) * step.settings["sizes"]
            elif step.name == "select" and isinstance(index, int):
                sizes = found.pop(mode, 1.0)
                found = {n - (n > mode): others for n, others in found.items()}
                found[0] = found.get(0, 1.0) * (sizes[index] if np.ndim(sizes) else sizes)
            elif step.name == "select" and np.ndim(found.get(mode, 1.0)):
                found[mode] = found[mode][np.asarray(index)]
        if all(np.shape(sizes) in ((), (shape[n],)) for n, sizes in found.items()):
            return found
    except (IndexError, ValueError):
        pass
    raise InputError("the record of scaling does not fit the shape: prepare and fit the data anew")


def describe(steps: Sequence[Step]) -> list[str]:
    """Each step in a few words."""
    words = []
    for step in steps:
        settings = step.settings
        if step.name == "select":
            kept = 1 if isinstance(settings["index"], int) else len(settings["index"])
            length = settings["length"]
            verb = "reordered" if kept == length > 1 else f"kept {kept} of {length} in"
            words.append(f"{verb} mode {settings['mode']}")
        elif step.name == "mask_scatter":
            rayleigh, raman = (
                "/".join(dict.fromkeys(f"{width:g}" for width in settings["bands"][name]))
                for name in ("rayleigh", "raman")
            )
            more = ", zeros below" * (settings["bands"]["below"] == "zero")
            more += ", all beyond" * settings["bands"]["beyond"]
            words.append(f"masked scatter (Rayleigh {rayleigh} nm, Raman {raman} nm{more})")
        else:
            verb = "centred across" if step.name == "center" else "scaled within"
            words.append(f"{verb} mode {settings['mode']}")
    return words


def _sample_modes(steps: Sequence[Step], last: int) -> list[int]:
    """The number that the sample mode had before each step, since a step may remove a mode."""
    modes = []
    for step in reversed(steps):
        last += isinstance(step.settings.get("index"), int) and step.settings["mode"] <= last
        modes.append(last)
    return modes[::-1]


def _mask(x: LabeledTensor, settings: dict[str, Any]) -> LabeledTensor:
    modes = scatter.named_modes(x.axes) or settings.get("modes")
    bare = modes is not None and all(n < x.ndim and x.axes[n].values is None for n in modes)
    given: dict[str, Any] = {n: settings.get(n) for n in ("emission", "excitation") if bare}
    return scatter.mask_scatter(x, modes=modes, **settings["bands"], **given)


def _select(
    x: LabeledTensor, whole: bool, mode: int, modes: int, length: int, index: Any
) -> LabeledTensor:
    if x.ndim != modes or x.shape[mode] != length:
        if whole:
            raise InputError(
                f"the model's samples were centred or scaled before mode {mode} was cut: give the"
                f" new ones uncut, with {length} values there"
            )
        return x  # cut already, or on another grid; the check of the axes decides
    if isinstance(index, int):
        return x[(slice(None),) * mode + (index,)]
    if not isinstance(index, range):
        return x.take(index, mode)
    stop = None if index.stop < 0 else index.stop
    return x[(slice(None),) * mode + (slice(index.start, stop, index.step),)]


def _require(shape: Sequence[int], stored: np.ndarray, done: str) -> None:
    if tuple(shape) != stored.shape:
        raise InputError(
            f"the model's data was {done} with {shape_text(stored.shape)} values, and the new data"
            f" has {shape_text(shape)} there: measure it on the same axes"
        )
