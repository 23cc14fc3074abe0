"""Where an excitation-emission matrix holds scattered light rather than fluorescence."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

import numpy as np

from .. import options
from ..algebra.loadings import without
from ..backend.arrays import move, namespace, to_host
from ..backend.devices import on_input_device
from ..errors import InputError
from ..labels import Axis, LabeledTensor, Step
from .loaded import labeled, values

Widths = float | tuple[float, float]

_WATER_SHIFT = 3400e-7  # water's O-H stretch, 3400 per cm, in reciprocal nm
_LIGHT = (150, 2500)  # nm; numbers outside it are indices, or in another unit
_STOKES = 3  # how many times brighter one side of the diagonal must be to count as emission
_DIAGONAL = 20  # nm to either side, which Rayleigh scatter lights up on both sides alike
_WORDS = ({"em", "emi", "emis", "emission"}, {"ex", "exc", "excit", "excitation"})


@on_input_device
def mask_scatter(
    x: Any,
    *,
    rayleigh: Widths = 15.0,
    raman: Widths = 10.0,
    below: bool | Literal["zero"] = True,
    beyond: bool = False,
    modes: tuple[int, int] | None = None,
    emission: Any = None,
    excitation: Any = None,
) -> LabeledTensor:
    """Set Rayleigh and water Raman scatter, and emission below excitation, to NaN.

    Parameters
    ----------
    x
        Excitation-emission matrices with wavelengths in nm, their modes in any order.
    rayleigh, raman
        How many nm of emission to mask on each side of the line: one number, or one each for the
        first and the second order. 0 leaves that line alone.
    below
        Mask the cells whose emission is below their excitation. ``"zero"`` sets those clear of the
        Rayleigh band to 0 instead, which keeps false peaks from growing in that large gap.
    beyond
        Also mask the cells past the second-order Rayleigh line, where an instrument without an
        order filter sees the fluorescence a second time.
    modes
        The emission mode and the excitation mode. By default their names tell, or else the data:
        fluorescence lies to the red of its excitation.
    emission, excitation
        The wavelengths, for an array without labels. They belong to the last two modes, in this
        order unless only the other fits, or to ``modes``.

    Returns
    -------
    LabeledTensor
        A masked copy, in which the two modes are named for what they are.

    Examples
    --------
    >>> masked = mask_scatter(np.ones((1, 4, 1)), emission=[280, 300, 334, 400], excitation=[300])
    >>> masked.data.ravel()
    array([nan, nan, nan,  1.])
    """
    tensor = labeled(x)
    if isinstance(below, str):
        options.one_of(below, "below", ["zero"])
    bands: Bands = {
        "rayleigh": _widths(rayleigh, "rayleigh"),
        "raman": _widths(raman, "raman"),
        "below": below if isinstance(below, str) else bool(below),
        "beyond": bool(beyond),
    }
    if emission is not None or excitation is not None:
        tensor, modes = _with_wavelengths(tensor, emission, excitation, modes)
    entries = values(tensor, "mask_scatter")
    xp = namespace(entries)

    def brightness(first: int, second: int) -> np.ndarray:
        others = tuple(n for n in range(tensor.ndim) if n not in (first, second))
        return to_host(xp.where(xp.isfinite(entries), xp.abs(entries), 0.0).sum(axis=others))

    modes = spectral_modes(tensor.axes, brightness, modes)
    axes = list(tensor.axes)
    for mode, name, words in zip(modes, ("emission", "excitation"), _WORDS, strict=True):
        axis = axes[mode]
        wavelengths(axis)  # refused under the name that the caller knows
        name = axis.name if _words(axis) & words else name
        axes[mode] = Axis(name, axis.values, "nm")
    data = xp.where(move(_scattered(axes, modes, bands), xp), np.nan, entries)
    if below == "zero":
        emitted, absorbed = _grids(axes, modes)
        dark = move(emitted < absorbed - bands["rayleigh"][0], xp)
        for mode in modes:  # a sample or a scan that was never measured stays missing
            dark = dark & ~xp.isnan(entries).all(axis=mode, keepdims=True)
        data[dark] = 0.0
    given = [] if emission is None else [wavelengths(axes[n]) for n in modes]
    steps = (*tensor.preparation, Mask(bands, modes, *given))
    return LabeledTensor(data, tuple(axes), tensor.source, steps)


class Bands(TypedDict):
    rayleigh: tuple[float, float]
    raman: tuple[float, float]
    below: bool | Literal["zero"]
    beyond: bool


@dataclass(frozen=True, eq=False)
class Mask(Step):
    """The wavelengths are kept only for data that had no labels."""

    name = "mask_scatter"
    changes_values = False

    bands: Bands
    modes: tuple[int, int] | None = None
    emission: np.ndarray | None = None
    excitation: np.ndarray | None = None

    def describe(self) -> str:
        rayleigh, raman = (
            "/".join(dict.fromkeys(f"{width:g}" for width in widths))
            for widths in (self.bands["rayleigh"], self.bands["raman"])
        )
        more = ", zeros below" * (self.bands["below"] == "zero")
        more += ", all beyond" * self.bands["beyond"]
        return f"masked scatter (Rayleigh {rayleigh} nm, Raman {raman} nm{more})"

    def repeat(self, x: LabeledTensor, samples: int) -> LabeledTensor:
        modes = named_modes(x.axes) or self.modes
        bare = modes is not None and all(n < x.ndim and x.axes[n].values is None for n in modes)
        emission, excitation = (self.emission, self.excitation) if bare else (None, None)
        return mask_scatter(x, modes=modes, emission=emission, excitation=excitation, **self.bands)


def masks(steps: Sequence[Step]) -> list[Bands]:
    """The bands of each scatter mask among these steps."""
    return [step.bands for step in steps if isinstance(step, Mask)]


def raman_line(excitation: np.ndarray) -> np.ndarray:
    """Where water's Raman peak lies, in nm."""
    return 1 / (1 / excitation - _WATER_SHIFT)


def _grids(axes: Sequence[Axis], modes: tuple[int, int]) -> list[np.ndarray]:
    return [np.expand_dims(wavelengths(axes[n]), without(range(len(axes)), n)) for n in modes]


def _scattered(axes: Sequence[Axis], modes: tuple[int, int], bands: Bands) -> np.ndarray:
    """The cells to hide, shaped to broadcast against a tensor on these axes."""
    emission, excitation = _grids(axes, modes)
    hidden = (emission < excitation) & (bands["below"] is True)
    hidden |= (emission > 2 * excitation) & bands["beyond"]
    for line, widths in ((excitation, bands["rayleigh"]), (raman_line(excitation), bands["raman"])):
        for order, width in enumerate(widths, start=1):
            hidden |= (np.abs(emission - order * line) <= width) & (width > 0)
    return hidden


def _widths(value: Any, name: str) -> tuple[float, float]:
    pair = options.several(value, name)
    real = all(isinstance(w, numbers.Real) and not isinstance(w, bool) for w in pair)
    if len(pair) > 2 or not real or not all(0 <= width < math.inf for width in pair):
        raise InputError(
            f"{name} must be a width in nm, 0 or more, or one for each of two orders, not {value!r}"
        )
    return float(pair[0]), float(pair[-1])


def _with_wavelengths(
    x: LabeledTensor, emission: Any, excitation: Any, modes: tuple[int, int] | None
) -> tuple[LabeledTensor, tuple[int, int]]:
    last = (x.ndim - 2, x.ndim - 1)
    for pair in [last, last[::-1]] if modes is None else [_checked(modes, x.ndim)]:
        if [np.shape(emission), np.shape(excitation)] == [(x.shape[n],) for n in pair]:
            axes = list(x.axes)
            axes[pair[0]] = Axis("emission", np.ravel(emission), "nm")
            axes[pair[1]] = Axis("excitation", np.ravel(excitation), "nm")
            return replace(x, axes=tuple(axes)), pair
    raise InputError(
        f"emission and excitation each need one wavelength for each index of their mode, in a"
        f" tensor of shape {x.shape}; pass modes if they are not its last two"
    )


def _checked(modes: Any, ndim: int) -> tuple[int, int]:
    pair = [options.mode(n, ndim, "each of modes") for n in options.several(modes, "modes")]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(f"modes must be the emission mode and the excitation mode, not {modes!r}")
    return pair[0], pair[1]


def _words(axis: Axis) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", axis.name)}


def in_nm(axis: Axis) -> bool:
    if axis.values is None or axis.values.dtype.kind not in "iuf":
        return False
    unit = not axis.unit or re.search("nm|nanomet|wavelength", axis.unit, re.IGNORECASE)
    return bool(unit) and bool(((axis.values >= _LIGHT[0]) & (axis.values <= _LIGHT[1])).all())


def wavelengths(axis: Axis) -> np.ndarray:
    if not in_nm(axis):
        raise InputError(
            f"{axis.title} does not hold wavelengths in nm: load a file that has them, or give"
            " mask_scatter its emission= and excitation="
        )
    return np.asarray(axis.values, dtype=np.float64)


def named_modes(axes: Sequence[Axis]) -> tuple[int, int] | None:
    """The emission and the excitation mode, if their names tell."""
    first, second = ([n for n, a in enumerate(axes) if _words(a) & words] for words in _WORDS)
    return (first[0], second[0]) if len(first) == len(second) == 1 and first != second else None


def sample_mode(axes: Sequence[Axis]) -> int:
    """The mode that is named for the samples, or else the first that is not a wavelength."""
    named = [n for n, axis in enumerate(axes) if axis.name.lower() in ("sample", "samples")]
    others = [n for n in range(len(axes)) if n not in (named_modes(axes) or ())]
    return next(iter(named + others), 0)


def spectral_modes(
    axes: Sequence[Axis], brightness: Callable[[int, int], np.ndarray], modes: Any = None
) -> tuple[int, int]:
    """The emission and the excitation mode. ``brightness`` sums the signal over all other modes."""
    if modes is not None:
        return _checked(modes, len(axes))
    if named := named_modes(axes):
        return named
    found = [n for n, axis in enumerate(axes) if in_nm(axis)]
    if len(found) < 2:
        raise InputError(
            "the data has no emission and excitation wavelengths in nm: load a file that has them,"
            " or give mask_scatter its emission= and excitation="
        )
    if len(found) == 2:
        first, second = found
        shift = wavelengths(axes[first])[:, None] - wavelengths(axes[second])
        plane = brightness(first, second)
        red, blue = plane[shift > _DIAGONAL].sum(), plane[shift < -_DIAGONAL].sum()
        if max(red, blue) > _STOKES * min(red, blue):
            return (first, second) if red > blue else (second, first)
    raise InputError(
        "cannot tell which mode is emission and which is excitation: give them in that order, as"
        f" modes=({found[-2]}, {found[-1]}) or --spectral-modes {found[-2]},{found[-1]}"
    )
