"""Where an excitation-emission matrix holds scattered light rather than fluorescence."""

from __future__ import annotations

import math
import numbers
import re
import warnings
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
from . import darkness
from .loaded import labeled, values

Width = float | tuple[float, float]
"""The nm on both sides of a line, or those below it and those above it."""
Widths = float | Sequence[Width]

_WATER_SHIFT = 3400e-7  # water's O-H stretch, 3400 per cm, in reciprocal nm
_LIGHT = (150, 2500)  # nm; numbers outside it are indices, or in another unit
_STOKES = 3  # how many times brighter one side of the diagonal must be to count as emission
_DIAGONAL = 20  # nm to either side, which Rayleigh scatter lights up on both sides alike
_WORDS = ({"em", "emi", "emis", "emission"}, {"ex", "exc", "excit", "excitation"})
_NAMES = ("emission", "excitation")
_RAYLEIGH, _RAMAN = 15.0, 10.0
_GIVE = "load a file that has them, or give emission= and excitation= (--emission, --excitation)"


@on_input_device
def mask_scatter(
    x: Any,
    *,
    rayleigh: Widths = _RAYLEIGH,
    raman: Widths = _RAMAN,
    below: bool | Literal["zero"] | None = None,
    beyond: bool = False,
    modes: Sequence[options.Mode] | None = None,
    emission: Any = None,
    excitation: Any = None,
) -> LabeledTensor:
    """Set Rayleigh and water Raman scatter to NaN, and emission below excitation to 0.

    Parameters
    ----------
    x
        Excitation-emission matrices with wavelengths in nm, their modes in any order.
    rayleigh, raman
        How many nm of emission to mask on each side of the line: one number, or one each for the
        first and the second order. In place of an order's number, a pair gives the nm below the
        line and those above it, as in ``[(10, 20), 15]``. 0 leaves that line alone.
    below
        What to put where emission is below excitation. ``"zero"`` puts 0 in the cells clear of the
        Rayleigh band, and keeps the data's own zeros where they reach further. ``True`` puts NaN,
        in which a fit can grow false peaks. ``False`` leaves the cells alone. The default is
        ``"zero"``, with the band first widened downwards over any signal that the data has there.
    beyond
        Also mask the cells past the second-order Rayleigh line, where an instrument without an
        order filter sees the fluorescence a second time.
    modes
        The emission mode and the excitation mode. By default their names tell, or else the data:
        fluorescence lies to the red of its excitation.
    emission, excitation
        The wavelengths, where the data lacks them. They belong to the last two modes, in this
        order unless only the other fits, or to ``modes``.

    Returns
    -------
    LabeledTensor
        A masked copy, in which the two modes are named for what they are.

    Examples
    --------
    >>> x = np.array([[[0.001], [9], [2], [1]]])
    >>> masked = mask_scatter(x, emission=[280, 300, 334, 400], excitation=[300])
    >>> masked.data.ravel()
    array([ 0., nan, nan,  1.])
    """
    if isinstance(below, str):
        options.one_of(below, "below", ["zero"])
    bands: Bands = {
        "rayleigh": _widths(rayleigh, "rayleigh"),
        "raman": _widths(raman, "raman"),
        "below": "zero" if below is None or isinstance(below, str) else bool(below),
        "beyond": bool(beyond),
    }
    tensor, pair = identified(x, modes, emission, excitation)
    entries = values(tensor, "mask_scatter")
    xp, grids = namespace(entries), _grids(tensor.axes, pair)
    if below is None:
        bands = _over_signal(bands, entries, [grid.ravel() for grid in grids], pair)
    data = xp.where(move(_scattered(grids[0], grids[1], bands), xp), np.nan, entries)
    if bands["below"] == "zero":
        emitted, absorbed = (move(grid, xp) for grid in grids)
        # Zeros that run up from the lowest emission; a lone band of them is blanked scatter.
        first = xp.where(entries != 0, emitted, np.inf).min(axis=pair[0], keepdims=True)
        dark = emitted < absorbed - _sides(bands["rayleigh"][0])[0]
        dark = dark | (emitted < xp.minimum(first, absorbed))
        for mode in pair:  # a sample or a scan that was never measured stays missing
            dark = dark & ~xp.isnan(entries).all(axis=mode, keepdims=True)
        data[dark] = 0.0
    given = [] if emission is None and excitation is None else [grid.ravel() for grid in grids]
    return replace(tensor, data=data, preparation=(*tensor.preparation, Mask(bands, pair, *given)))


def _over_signal(
    bands: Bands, entries: Any, grids: list[np.ndarray], pair: tuple[int, int]
) -> Bands:
    """The mask with gaps wherever zeros would replace signal, which a fit pays for in components.

    A gap is right whether that signal is a dye's or the tail of the scatter.
    """
    (emission, excitation), (under, over) = grids, _sides(bands["rayleigh"][0])
    planes = entries.transpose(*(n for n in range(entries.ndim) if n not in pair), *pair)
    planes = planes.reshape(-1, len(emission), len(excitation))
    gaps = bands.copy()
    gaps["below"] = True
    clear = ~_scattered(emission[:, None], excitation, gaps)
    reach = darkness.reach(planes, emission, excitation, clear, under)
    if reach == math.inf:
        warnings.warn(
            "The data has signal as far below the excitation as it goes, so gaps were put there and"
            " not zeros. Components can grow false peaks in them. If that signal is a background,"
            ' subtract a blank first, or give below="zero" (--below zero).',
            stacklevel=4,
        )
        return gaps
    wider = bands.copy()
    wider["rayleigh"] = _widths([(reach, over), bands["rayleigh"][1]], "rayleigh")
    return wider


def identified(
    x: Any, modes: Any = None, emission: Any = None, excitation: Any = None
) -> tuple[LabeledTensor, tuple[int, int]]:
    """The tensor with its emission and excitation modes named and in nm, and those two modes."""
    tensor = labeled(x)
    if emission is not None or excitation is not None:
        tensor, modes = _with_wavelengths(tensor, (emission, excitation), modes)

    def brightness(first: int, second: int) -> np.ndarray:
        entries = values(tensor, "fluorescence work")
        xp = namespace(entries)
        others = tuple(n for n in range(tensor.ndim) if n not in (first, second))
        return to_host(xp.where(xp.isfinite(entries), xp.abs(entries), 0.0).sum(axis=others))

    pair, axes = spectral_modes(tensor.axes, brightness, modes), list(tensor.axes)
    for mode, name, words in zip(pair, _NAMES, _WORDS, strict=True):
        axis = axes[mode]
        wavelengths(axis)  # refused under the name that the caller knows
        axes[mode] = Axis(axis.name if _words(axis) & words else name, axis.values, "nm")
    return replace(tensor, axes=tuple(axes)), pair


class Bands(TypedDict):
    rayleigh: tuple[Width, Width]
    raman: tuple[Width, Width]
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
            "/".join(dict.fromkeys(map(_width_text, widths)))
            for widths in (self.bands["rayleigh"], self.bands["raman"])
        )
        more = ", zeros below" * (self.bands["below"] == "zero")
        more += ", all beyond" * self.bands["beyond"]
        return f"masked scatter (Rayleigh {rayleigh} nm, Raman {raman} nm{more})"

    def repeat(self, x: LabeledTensor, samples: int) -> LabeledTensor:
        modes = named_modes(x.axes) or self.modes
        bare = [n < x.ndim and x.axes[n].values is None for n in modes or (x.ndim, x.ndim)]
        emission = self.emission if bare[0] else None
        excitation = self.excitation if bare[1] else None
        return mask_scatter(x, modes=modes, emission=emission, excitation=excitation, **self.bands)


def masks(steps: Sequence[Step]) -> list[Bands]:
    """The bands of each scatter mask among these steps."""
    return [step.bands for step in steps if isinstance(step, Mask)]


def raman_line(excitation: np.ndarray) -> np.ndarray:
    """Where water's Raman peak lies, in nm."""
    return 1 / (1 / excitation - _WATER_SHIFT)


def _grids(axes: Sequence[Axis], modes: tuple[int, int]) -> list[np.ndarray]:
    return [np.expand_dims(wavelengths(axes[n]), without(range(len(axes)), n)) for n in modes]


def is_clear(emission: np.ndarray, excitation: np.ndarray) -> np.ndarray:
    """The cells that the default mask takes for fluorescence."""
    widths = (_RAYLEIGH, _RAYLEIGH), (_RAMAN, _RAMAN)
    bands = Bands(rayleigh=widths[0], raman=widths[1], below=True, beyond=False)
    return ~_scattered(emission, excitation, bands)


def _scattered(emission: np.ndarray, excitation: np.ndarray, bands: Bands) -> np.ndarray:
    """The cells to hide."""
    hidden = (emission < excitation) & (bands["below"] is True)
    hidden |= (emission > 2 * excitation) & bands["beyond"]
    for line, widths in ((excitation, bands["rayleigh"]), (raman_line(excitation), bands["raman"])):
        for order, (under, over) in enumerate(map(_sides, widths), start=1):
            shift = emission - order * line
            hidden |= (-under <= shift) & (shift <= over) & (under + over > 0)
    return hidden


def _sides(width: Width) -> tuple[float, float]:
    return width if isinstance(width, tuple) else (width, width)


def _width_text(width: Width) -> str:
    return f"-{width[0]:g} to +{width[1]:g}" if isinstance(width, tuple) else f"{width:g}"


def _widths(value: Any, name: str) -> tuple[Width, Width]:
    orders = [options.several(order, name) for order in options.several(value, name)]
    every = [width for sides in orders for width in sides]
    real = all(isinstance(w, numbers.Real) and not isinstance(w, bool) for w in every)
    if (
        max(map(len, [orders, *orders])) > 2
        or not real
        or not all(0 <= w < math.inf for w in every)
    ):
        raise InputError(
            f"{name} must be a width in nm, 0 or more, or one for each of two orders, each of which"
            f" may be a pair for below and above the line, not {value!r}"
        )
    pairs = [(float(sides[0]), float(sides[-1])) for sides in orders]
    found: list[Width] = [under if under == over else (under, over) for under, over in pairs]
    return found[0], found[-1]


def _with_wavelengths(
    x: LabeledTensor, given: tuple[Any, Any], modes: Any
) -> tuple[LabeledTensor, tuple[int, int]]:
    """One of the two may be None, for a mode that has its wavelengths."""
    last = (x.ndim - 2, x.ndim - 1)
    known = named_modes(x.axes) if modes is None else _checked(modes, x.axes)
    for pair in [known] if known else [last, last[::-1]]:
        if all(
            in_nm(x.axes[n]) if nm is None else np.shape(nm) == (x.shape[n],)
            for n, nm in zip(pair, given, strict=True)
        ):
            axes = list(x.axes)
            for n, name, nm in zip(pair, _NAMES, given, strict=True):
                axes[n] = axes[n] if nm is None else Axis(name, np.ravel(nm), "nm")
                if not in_nm(axes[n]):
                    raise InputError(f"give {name} in nm, from {_LIGHT[0]} to {_LIGHT[1]}")
            return replace(x, axes=tuple(axes)), pair
    raise InputError(
        "emission and excitation each need one wavelength for each index of their mode, in a tensor"
        f" of shape {x.shape}; if they are not its last two, give modes= (--spectral-modes)"
    )


def _checked(modes: Any, axes: Sequence[Axis]) -> tuple[int, int]:
    pair = [options.mode(n, axes, "each of modes") for n in options.several(modes, "modes")]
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
        raise InputError(f"{axis.title} does not hold wavelengths in nm: {_GIVE}")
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
        return _checked(modes, axes)
    if named := named_modes(axes):
        return named
    found = [n for n, axis in enumerate(axes) if in_nm(axis)]
    if len(found) < 2:
        raise InputError(f"the data lacks emission or excitation wavelengths in nm: {_GIVE}")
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
