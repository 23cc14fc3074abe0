"""A model's spectra as the file that the OpenFluor database takes."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__, options
from ..errors import InputError
from ..labels import Select
from ..models.model import CPModel
from ..preparation import scatter
from ..preparation.corrections import Correction
from ..ranks.halves import SAME, SplitHalf
from ..reporting import output
from ..reporting.text import printable
from .peaks import sample_mode, spectral_modes, unscaled

FIELDS = (
    *("name", "creator", "email", "doi", "reference", "unit", "toolbox", "date", "fluorometer"),
    *("nSample", "constraints", "validation", "methods", "preprocess", "sources", "ecozones"),
    "description",
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def export_openfluor(
    model: CPModel,
    path: output.PathLike,
    *,
    modes: Sequence[options.Mode] | None = None,
    overwrite: bool = False,
    **details: str | SplitHalf,
) -> None:
    """Write a model's spectra as the text file that openfluor.org takes.

    The loadings have unit length, and are interpolated to an even grid of whole nanometres.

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
        ``description``. ``validation`` may be the result of :func:`gpucorcon.split_half`.

    Examples
    --------
    >>> import tempfile
    >>> from gpucorcon import datasets, parafac
    >>> model = parafac(datasets.fluorescence(shape=(9, 20, 8)), 1, rng=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export_openfluor(model, f"{folder}/lakes.txt", unit="RU")
    """
    output.write(path, text(model, {"name": Path(path).stem, **details}, modes), overwrite)


def text(model: CPModel, details: Mapping[str, Any], modes: Any = None) -> str:
    for name in details:
        options.one_of(name, "OpenFluor field", FIELDS)
    sample_mode(model)
    emission, excitation = spectral_modes(model, modes)
    samples, factors, today = 3 - emission - excitation, unscaled(model), datetime.date.today()
    raman = any(isinstance(step, Correction) and step.raman for step in model.preparation)
    constraints = {
        "nonnegativity": model.nonnegative,
        "unimodality": model.unimodal,
        "orthogonality": model.orthogonal is not None,
    }
    header = dict.fromkeys(FIELDS, "") | {
        "unit": "RU" * raman,
        "toolbox": f"gpucorcon {__version__}",
        "date": f"{today.day:02}-{_MONTHS[today.month - 1]}-{today.year}",
        "nSample": str(np.isfinite(factors[samples][:, 0]).sum()),
        "constraints": ", ".join(word for word, used in constraints.items() if used)
        or "unconstrained",
        "preprocess": "; ".join(dict.fromkeys(_preprocess(model, samples))),
    }
    for name, value in details.items():
        header[name] = _validation(value, model) if isinstance(value, SplitHalf) else str(value)
    legend = "# Excitation/Emission (Ex, Em), wavelength (nm), component[n] (intensity)"
    lines = ["#\t", "# Fluorescence Model\t", "#\t"]
    lines += [f"{name}\t{printable(value)}" for name, value in header.items()]
    lines += ["#\t", f"{legend}\t", "#\t"]
    for word, mode in (("Ex", excitation), ("Em", emission)):
        grid, loadings = _on_even_grid(scatter.wavelengths(model.axes[mode]), factors[mode])
        for nm, row in zip(grid, loadings, strict=True):
            lines.append("".join([f"{word}\t{nm:.0f}\t", *(f"{value:z.8f}\t" for value in row)]))
    return "\n".join(lines) + "\n"


def _validation(halves: SplitHalf, model: CPModel) -> str:
    if halves.rank != model.rank:
        raise InputError(
            f"the split halves have {halves.rank} components and the model has {model.rank}: split"
            " at the model's rank"
        )
    return (
        f"{'validated' if halves.passed else 'not validated'} by split-half analysis: in"
        f" {(halves.worst >= SAME).sum()} of {len(halves.worst)} random splits, all spectra of the"
        f" two halves agree to a Tucker congruence of {SAME}"
    )


def _preprocess(model: CPModel, samples: int) -> Iterator[str]:
    """The steps, with wavelengths and names in place of indices and the modes' numbers."""
    cuts = [step for step in model.preparation if isinstance(step, Select)]
    last_removal = max(
        (model.preparation.index(cut) for cut in cuts if isinstance(cut.index, int)), default=-1
    )
    names = ["samples" if n == samples else axis.name for n, axis in enumerate(model.axes)]
    for n, step in enumerate(model.preparation):
        if n <= last_removal:  # the modes had other numbers then
            yield step.describe()
        elif not isinstance(step, Select):
            yield re.sub(r"mode (\d)", lambda found: names[int(found[1])], step.describe())
        elif step.mode != samples:
            nm = scatter.wavelengths(model.axes[step.mode])
            yield f"{names[step.mode]} limited to {nm.min():.0f}-{nm.max():.0f} nm"


def _on_even_grid(wavelengths: np.ndarray, factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The grid's step is the data's finest, in whole nm."""
    order = [n for n in np.argsort(wavelengths) if np.isfinite(factor[n]).all()]
    known = wavelengths[order]
    step = max(1, round(min(np.diff(np.unique(wavelengths)), default=1)))
    grid = np.arange(np.floor(known[0] + 0.5), np.floor(known[-1] + 0.5) + 1, step)
    loadings = np.column_stack([np.interp(grid, known, column) for column in factor[order].T])
    lengths = np.linalg.norm(loadings, axis=0)
    return grid, loadings / np.where(lengths > 0, lengths, 1)
