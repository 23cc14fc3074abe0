"""Fluorescence excitation-emission matrices: scatter, Fmax, and the OpenFluor database."""

from __future__ import annotations

import datetime
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import __version__, options
from .algebra.loadings import without
from .backend.arrays import to_host
from .cp.given import host_factors
from .cp.stokes import caution, without_false_peaks
from .errors import InputError
from .labels import Step, preparation_of
from .models.model import CPModel
from .preparation import repeat, scatter
from .preparation.scatter import mask_scatter
from .reporting import output
from .reporting.text import inert, printable

__all__ = ["export_openfluor", "fmax", "mask_scatter"]

_FIELDS = (
    *("name", "creator", "email", "doi", "reference", "unit", "toolbox", "date", "fluorometer"),
    *("nSample", "constraints", "validation", "methods", "preprocess", "sources", "ecozones"),
    "description",
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def fmax(model: CPModel, x: Any = None) -> np.ndarray:
    """Each component's fluorescence at its peak in each sample, in the unit of the data.

    It is the sample's score times the peaks of the component's emission and excitation loadings.
    Whatever ``scale`` divided the data by is multiplied back. A peak that would emit below its
    excitation is false, and does not count.

    Parameters
    ----------
    model
        A model of samples, emission and excitation, in any order. Its data must not be centred.
    x
        New samples to predict, as for :meth:`CPModel.predict`, in place of the model's own.

    Returns
    -------
    numpy.ndarray
        Of shape (samples, rank).

    Examples
    --------
    >>> from gpucorcon import datasets, parafac
    >>> x = datasets.fluorescence(shape=(4, 20, 8), rank=1, noise=0)
    >>> np.allclose(fmax(parafac(x, 1, rng=0))[:, 0], x.data.max(axis=(1, 2)))
    True
    """
    samples = sample_mode(model)
    if x is None:
        require_uncentred(model.preparation)
        factors = _unscaled(model)
        return factors.pop(samples) * to_host(model.weights) * _peaks(factors)
    return at_peaks(model, to_host(model.predict(x, samples)), x)


def at_peaks(model: CPModel, scores: np.ndarray, x: Any) -> np.ndarray:
    """The Fmax of the scores that were predicted for ``x``."""
    require_uncentred(model.preparation)
    samples = sample_mode(model)
    shape = [len(scores) if n == samples else size for n, size in enumerate(model.shape)]
    if repeat.rescales(preparation_of(x)) and x.ndim < len(shape):
        raise InputError("a scaled sample must keep its mode: pass x[i : i + 1], not x[i]")
    sizes = repeat.divisors(preparation_of(x), shape).get(samples, 1.0)
    return scores * np.reshape(sizes, (-1, 1)) * _peaks(without(_unscaled(model), samples))


def require_uncentred(steps: Sequence[Step]) -> None:
    if any(step.name == "center" for step in steps):
        raise InputError("a model of centred data has no Fmax: use its scores, or do not centre")


def _peaks(spectra: list[np.ndarray]) -> np.ndarray:
    first, second = (f[np.nanargmax(np.abs(f), axis=0), range(f.shape[1])] for f in spectra)
    return first * second


def export_openfluor(
    model: CPModel,
    path: output.PathLike,
    *,
    modes: tuple[int, int] | None = None,
    overwrite: bool = False,
    **details: str,
) -> None:
    """Write a model's spectra as the text file that openfluor.org takes.

    The loadings have unit length, and are interpolated to the nearest whole nanometres.

    Parameters
    ----------
    model
        A model of samples, emission and excitation, with wavelengths in nm.
    path
        The file to write.
    modes
        The emission mode and the excitation mode, if neither names nor spectra tell.
    overwrite
        Replace the file if it exists.
    **details
        Lines of the header: ``name``, ``creator``, ``email``, ``doi``, ``reference``, ``unit``,
        ``fluorometer``, ``validation``, ``methods``, ``preprocess``, ``sources``, ``ecozones`` and
        ``description``.

    Examples
    --------
    >>> import tempfile
    >>> from gpucorcon import datasets, parafac
    >>> model = parafac(datasets.fluorescence(shape=(9, 20, 8)), 1, rng=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export_openfluor(model, f"{folder}/lakes.txt", unit="RU")
    """
    output.write(path, openfluor_text(model, {"name": Path(path).stem} | details, modes), overwrite)


def openfluor_text(model: CPModel, details: dict[str, str], modes: Any = None) -> str:
    for name in details:
        options.one_of(name, "OpenFluor field", _FIELDS)
    samples, factors = sample_mode(model), _unscaled(model)
    emission, excitation = _spectral_modes(model, modes)
    today = datetime.date.today()
    header = dict.fromkeys(_FIELDS, "") | {
        "toolbox": f"gpucorcon {__version__}",
        "date": f"{today.day:02}-{_MONTHS[today.month - 1]}-{today.year}",
        "nSample": str(np.isfinite(factors[samples][:, 0]).sum()),
        "constraints": "nonnegativity" if model.nonnegative else "unconstrained",
        "preprocess": ", ".join(repeat.describe(model.preparation)),
    }
    legend = "# Excitation/Emission (Ex, Em), wavelength (nm), component[n] (intensity)"
    lines = ["#\t", "# Fluorescence Model\t", "#\t"]
    lines += [f"{name}\t{inert(printable(str(v)))}" for name, v in (header | details).items()]
    lines += ["#\t", f"{legend}\t", "#\t"]
    for word, mode in (("Ex", excitation), ("Em", emission)):
        grid, loadings = _whole_nm(scatter.wavelengths(model.axes[mode]), factors[mode])
        for nm, row in zip(grid, loadings, strict=True):
            lines.append("".join([f"{word}\t{nm:.0f}\t", *(f"{value:z.8f}\t" for value in row)]))
    return "\n".join(lines) + "\n"


def _whole_nm(wavelengths: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = [n for n in np.argsort(wavelengths) if np.isfinite(factor[n]).all()]
    grid = np.unique(np.floor(wavelengths[order] + 0.5))
    loadings = np.column_stack([np.interp(grid, wavelengths[order], c) for c in factor[order].T])
    lengths = np.linalg.norm(loadings, axis=0)
    return grid, loadings / np.where(lengths > 0, lengths, 1)


def _unscaled(model: CPModel) -> list[np.ndarray]:
    sizes = repeat.divisors(model.preparation, model.shape)
    factors, false = without_false_peaks(model.axes, host_factors(model))
    for n in false:
        warnings.warn(f"{caution(n)} The peak is left out here.", stacklevel=3)
    return [factor * np.reshape(sizes.get(n, 1.0), (-1, 1)) for n, factor in enumerate(factors)]


def sample_mode(model: CPModel) -> int:
    """The mode that is neither emission nor excitation."""
    if not isinstance(model, CPModel) or len(model.factors) != 3:
        raise InputError("pass a CPModel with three modes: samples, emission and excitation")
    try:
        return 3 - sum(_spectral_modes(model, None))
    except InputError:
        return model.sample_mode


def _spectral_modes(model: CPModel, modes: Any) -> tuple[int, int]:
    sizes = [np.nan_to_num(np.abs(factor)) for factor in host_factors(model)]
    weights = to_host(model.weights)
    return scatter.spectral_modes(model.axes, lambda a, b: sizes[a] * weights @ sizes[b].T, modes)
