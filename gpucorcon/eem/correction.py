"""Blanks, the inner filter effect, Raman units and dilution."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .. import options
from ..backend.arrays import move, namespace
from ..backend.devices import on_input_device
from ..data.unwrap import with_labels
from ..errors import InputError
from ..labels import Axis, LabeledTensor, Select, shape_text
from ..preparation import scatter
from ..preparation.corrections import Correction
from ..preparation.loaded import labeled, on_host, values
from . import partners
from .partners import LEAVE_OUT, listed

_ROUNDING = 0.5 + 1e-3  # nm: one file may have whole nanometres where another has decimals
_MOST_ABSORBANCE = 1.5  # at excitation and emission together, in 1 cm; past it the formula fails
_RAMAN_EXCITATION = 350.0
_RAMAN_NEAR = 5.0  # nm from that excitation, within which another may stand in
_RAMAN_PEAK = np.array([378.0, 424.0])  # its emission, as drEEM integrates it
_BASELINE = 3.0  # nm at each end of the peak, whose mean the baseline passes through


@on_input_device
def correct(
    x: Any,
    *,
    blank: Any = None,
    absorbance: Any = None,
    dilution: Any = None,
    raman: Any = True,
    path_length: float = 1.0,
    modes: Sequence[options.Mode] | None = None,
    emission: Any = None,
    excitation: Any = None,
) -> LabeledTensor:
    """Correct raw fluorescence for the inner filter effect, blanks, the lamp and dilution.

    Each entry becomes ``(x * 10**((A_ex + A_em) / 2) - blank) / area * dilution``, with whichever
    terms are given. Blanks, spectra and numbers find their samples by name.

    Parameters
    ----------
    x
        Excitation-emission matrices as they were measured, their modes in any order.
    blank
        One blank for all samples, one named as each sample, or one for each folder: a tensor, or
        the name of the blanks among the samples of ``x``, which may be a pattern.
    absorbance
        Each sample's absorbance spectrum, as sample x wavelength. Wavelengths outside its range
        are left out, and cells that absorb too much become gaps, each with a warning.
    dilution
        How many times each sample was diluted: one number, one for each, or a mapping from names.
    raman
        Where there is a blank, divide by the area of its Raman peak at an excitation of 350 nm,
        which gives Raman units. Or give areas of your own, in the forms that ``dilution`` takes.
    path_length
        The cm of the cell in which absorbance was measured. Fluorescence is taken to be from 1 cm.
    modes, emission, excitation
        As for :func:`mask_scatter`.

    Returns
    -------
    LabeledTensor
        A corrected copy, without any blanks that were among the samples.

    Examples
    --------
    >>> from gpucorcon import datasets
    >>> correct(datasets.lakes(), blank="blank").shape
    (40, 61, 21)
    """
    tensor, pair = matrices(x, modes, emission, excitation)
    mode, own_areas = 3 - sum(pair), not isinstance(raman, bool | np.bool_ | None)
    in_raman_units = own_areas or (bool(raman) and blank is not None)
    step = Correction(
        blank is not None, absorbance is not None, in_raman_units, dilution is not None
    )
    if not step.describe():
        raise InputError("there is nothing to correct with: give a blank, absorbance or dilution")
    _require_raw(tensor, "the samples")
    if isinstance(blank, str):
        tensor, blank = partners.without_blanks(tensor, blank, mode)

    # All that follows is laid out as sample x emission x excitation.
    samples, size = tensor.axes[mode], tensor.shape[mode]
    gain, offset, factors = np.ones((1, 1, 1)), np.zeros((1, 1, 1)), np.ones(size)
    if dilution is not None:
        factors = partners.numbers(dilution, samples, size, "dilution")
        if factors.min() < 1:
            raise InputError(
                f"a dilution is {factors.min():g}: give how many times a sample was diluted, such"
                " as 10 for one part in ten, and 1 for none"
            )
    if own_areas:
        factors = factors / partners.numbers(raman, samples, size, "Raman area")
    if blank is not None:
        blanks = _blanks(blank, tensor, pair)
        owners = partners.blanks(samples, size, blanks.axes[0], blanks.shape[0])
        if in_raman_units and not own_areas:
            factors = factors / _raman_areas(blanks, owners)
    if absorbance is not None:
        tensor, gain = _inner_filter(tensor, pair, absorbance, path_length)
    if blank is not None:
        rows, columns = (_places(tensor.axes[n], blanks.axes[k]) for k, n in enumerate(pair, 1))
        offset = blanks.data[np.ix_(np.array(owners), rows, columns)]

    entries, order = values(tensor, "correct"), np.argsort([mode, *pair])
    gain, offset, factors = (
        move(term.transpose(order), namespace(entries))
        for term in (gain, offset, factors[:, None, None])
    )
    data = (entries * gain - offset) * factors
    return replace(tensor, data=data, preparation=(*tensor.preparation, step))


def matrices(
    x: Any, modes: Any, emission: Any, excitation: Any
) -> tuple[LabeledTensor, tuple[int, int]]:
    """:func:`scatter.identified`, for a tensor with one further mode, that of the samples."""
    tensor = labeled(x)
    if tensor.ndim != 3:
        raise InputError(
            f"the data is {shape_text(tensor.shape)}: give it three modes, for samples, emission"
            " and excitation, even if there is one sample"
        )
    return scatter.identified(tensor, modes, emission, excitation)


def _require_raw(x: LabeledTensor, what: str) -> None:
    if done := [step.describe() for step in x.preparation if not isinstance(step, Select)]:
        raise InputError(
            f"{what} have been changed ({'; '.join(done)}): correct first, and all in one call"
        )


def _labeled(x: Any) -> LabeledTensor:
    tensor = labeled(x)
    return replace(tensor, axes=with_labels(x)[1] or ()) if hasattr(x, "iloc") else tensor


def _numeric(axis: Axis) -> Axis:
    """pandas reads the wavelengths in a header as text."""
    if axis.values is not None and axis.values.dtype.kind == "U":
        with suppress(ValueError):
            return replace(axis, values=axis.values.astype(float))
    return axis


def _blanks(blank: Any, x: LabeledTensor, pair: tuple[int, int]) -> LabeledTensor:
    """As blank x emission x excitation. Modes that are not named lie as those of ``x`` do."""
    given = _labeled(blank)
    _require_raw(given, "the blanks")
    data, axes, mode = on_host(given), list(given.axes), 3 - sum(pair)
    if given.ndim == 2:
        data = np.expand_dims(data, mode)
        axes.insert(mode, Axis("sample", np.array(["the blank"])))
    if data.ndim != 3:
        raise InputError(f"the blank is {shape_text(given.shape)}: give one matrix for each blank")
    theirs = scatter.named_modes(axes) or pair
    for ours, n in zip(pair, theirs, strict=True):
        axes[n] = _numeric(axes[n])
        if axes[n].values is None and data.shape[n] == x.shape[ours]:
            axes[n] = x.axes[ours]
        elif not scatter.in_nm(axes[n]):
            raise InputError(
                f"the blank has no {x.axes[ours].name} wavelengths in nm: give one that has them,"
                f" or one without labels that has the samples' {x.shape[ours]} values there"
            )
    order = (3 - sum(theirs), *theirs)
    return LabeledTensor(data.transpose(order), tuple(axes[n] for n in order))


def _places(ours: Axis, theirs: Axis) -> np.ndarray:
    """Where the blank has each of the samples' wavelengths, perhaps rounded."""
    wanted, held = scatter.wavelengths(ours), scatter.wavelengths(theirs)
    nearest = np.abs(wanted[:, None] - held).argmin(axis=1)
    if (np.abs(wanted - held[nearest]) > _ROUNDING).any() or len(set(nearest)) < len(set(wanted)):
        raise InputError(
            f"the samples have {len(wanted)} {ours.name} wavelengths from {wanted.min():g} to"
            f" {wanted.max():g} nm, and some are not among the blank's {len(held)} from"
            f" {held.min():g} to {held.max():g} nm: measure the blank as the samples were or, if"
            " only its range is shorter, cut them with between (--between)"
        )
    return nearest


def _raman_areas(blanks: LabeledTensor, owners: list[int]) -> np.ndarray:
    """Interpolated to 350 nm from the excitations near it."""
    emission, excitation = map(scatter.wavelengths, blanks.axes[1:])
    near = [
        n for n in np.argsort(excitation) if abs(excitation[n] - _RAMAN_EXCITATION) <= _RAMAN_NEAR
    ]
    used, places = np.unique(owners, return_inverse=True)
    areas = np.full(len(used), np.nan)
    if near:
        found = [_area(emission, excitation[n], blanks.data[used, :, n]) for n in near]
        areas[:] = [
            np.interp(_RAMAN_EXCITATION, excitation[near], row) for row in np.array(found).T
        ]
    if len(bad := used[~(areas > 0)]):
        names = blanks.axes[0].labels(blanks.shape[0])
        raise InputError(
            f"found no Raman peak in {listed([names[n] for n in bad])}, at an excitation of 350 nm"
            " and emission from 378 to 424 nm: give a blank of water that has it uncut, or an area"
            " as raman= (--raman-area), or keep the unit with raman=False (--raman-area none)"
        )
    return areas[places]


def _area(emission: np.ndarray, excitation: float, scans: np.ndarray) -> np.ndarray:
    """Each scan's Raman peak above a straight baseline, or NaN if the scans do not cover it."""
    lines = scatter.raman_line(np.array([_RAMAN_EXCITATION, excitation]))
    low, high = _RAMAN_PEAK + lines[1] - lines[0]
    inside = [n for n in np.argsort(emission) if low <= emission[n] <= high]
    if len(inside) < 5 or emission.min() > low + _BASELINE or emission.max() < high - _BASELINE:
        return np.full(len(scans), np.nan)
    nm, scans = emission[inside], scans[:, inside]
    ends = nm <= nm[0] + _BASELINE, nm >= nm[-1] - _BASELINE
    (x0, y0), (x1, y1) = ((nm[e].mean(), scans[:, e].mean(axis=1, keepdims=True)) for e in ends)
    return np.asarray(np.trapezoid(scans - y0 - (y1 - y0) * (nm - x0) / (x1 - x0), nm))


def _inner_filter(
    x: LabeledTensor, pair: tuple[int, int], absorbance: Any, path_length: float
) -> tuple[LabeledTensor, np.ndarray]:
    """The part of ``x`` that the spectra cover, and what to multiply it by."""
    mode = 3 - sum(pair)
    names = x.axes[mode].labels(x.shape[mode])
    nm, spectra = _spectra(absorbance, x.axes[mode], len(names))
    spectra = spectra / options.positive(path_length, "path_length")
    x = _covered(x, pair, nm)
    emission, excitation = (scatter.wavelengths(x.axes[n]) for n in pair)
    emitted, absorbed = (
        np.array([np.interp(grid, nm, spectrum) for spectrum in spectra])
        for grid in (emission, excitation)
    )
    total = emitted[:, :, None] + absorbed[:, None, :]
    lit = emission[:, None] > excitation
    lost = ~(total <= _MOST_ABSORBANCE)  # a gap in a spectrum too
    if hopeless := [name for name, cells in zip(names, lost[:, lit], strict=True) if cells.all()]:
        raise InputError(
            f"the absorbance of {listed(hopeless)} is missing or too high to correct at every"
            f" wavelength: give it as optical density, with its path_length= (--path-length), or"
            f" {LEAVE_OUT}"
        )
    if dark := [name for name, cells in zip(names, lost[:, lit], strict=True) if cells.any()]:
        warnings.warn(
            f"Too much absorbance to correct, or none measured, in part of {listed(dark)}: cells"
            f" where it is over {_MOST_ABSORBANCE} at excitation and emission together are now"
            " gaps. Dilute such samples and measure them again.",
            stacklevel=4,
        )
    return x, 10 ** (np.where(lost, np.nan, total) / 2)


def _spectra(absorbance: Any, samples: Axis, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Rising wavelengths, and each sample's absorbance at them."""
    given = _labeled(absorbance)
    modes = [n for n, axis in enumerate(given.axes) if scatter.in_nm(_numeric(axis))]
    if given.ndim != 2 or not modes:
        raise InputError(
            "absorbance needs a spectrum for each sample, with wavelengths in nm: load it from one"
            " file for each sample, with a column of wavelengths and one of absorbance"
        )
    along = max(modes, key=lambda n: (given.axes[n].name != samples.name, n))
    rows = partners.each(samples, size, given.axes[1 - along], given.shape[1 - along], "absorbance")
    nm = scatter.wavelengths(_numeric(given.axes[along]))
    order = np.argsort(nm)
    return nm[order], np.moveaxis(on_host(given), along, 1)[rows][:, order]


def _covered(x: LabeledTensor, pair: tuple[int, int], nm: np.ndarray) -> LabeledTensor:
    low, high = nm[0] - _ROUNDING, nm[-1] + _ROUNDING
    grids = {x.axes[n].name: scatter.wavelengths(x.axes[n]) for n in pair}
    inside = {name: (low <= grid) & (grid <= high) for name, grid in grids.items()}
    covers = f"absorbance was measured from {nm[0]:g} to {nm[-1]:g} nm"
    if not all(kept.any() for kept in inside.values()):
        raise InputError(f"{covers}: measure it over the samples' emission and excitation")
    if cut := [name for name, kept in inside.items() if not kept.all()]:
        warnings.warn(
            f"The {covers}, so {' and '.join(cut)} outside that range cannot be corrected, and is"
            " left out.",
            stacklevel=5,
        )
    return x.between(**dict.fromkeys(cut, (low, high)))
