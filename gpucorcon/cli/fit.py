"""``gpucorcon fit``."""

from __future__ import annotations

import textwrap
import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import gpucorcon

from .. import options
from ..backend.arrays import to_host
from ..cp.specification import Specification
from ..eem import openfluor, peaks
from ..errors import InputError
from ..labels import LabeledTensor
from ..models import file, strongest, summary, tables
from ..models.diagnosis import PLOTS, Diagnosis
from ..models.model import CPModel
from ..preparation import scatter
from ..preparation.repeat import describe
from . import common, figures, modelling, preparation


def run(args: Namespace) -> None:
    x = preparation.read(args)
    mode = preparation.sample_mode(args, x)
    _check(args, x, mode)
    folders = [*figures.paths(args.figures, PLOTS), *tables.reserved(args.loadings, x.ndim)]
    common.reserve(args, [args.save, args.report, args.csv, args.openfluor, *folders])
    args.seed = seed = options.seed_of(args.seed)
    with common.running(args) as running:
        settings = modelling.model_options(args, x)
        model = _fit(x, args.rank, settings, running)
        header = _header(args, x, {**settings, **running, "sample_mode": mode})
    model = replace(model, sample_mode=mode)
    found = Diagnosis(
        model, x, args.memory, args.denominator or "rank", settings.get("entry_weights")
    )
    settings |= common.given(args, "entry_weights")  # the file's name in place of its values
    settings |= {"denominator": found.denominator, "seed": str(seed)}

    with common.finishing(args, _text(found, seed), _document(found, x.source, settings)) as files:
        if args.save is not None:
            files[Path(args.save)] = file.text(model)
        if args.csv is not None:
            files[Path(args.csv)] = _samples(model, found, args.fmax)
        if args.openfluor is not None:
            files[Path(args.openfluor)] = openfluor.text(model, header)
        if args.loadings is not None:
            files |= tables.loadings(model, args.loadings)
        if args.report is not None:
            from ..models import report

            files[Path(args.report)] = report.page(found, args.sample, settings)
        if args.figures is not None:
            from ..models.plot import draw, kinds

            files |= figures.files(
                args.figures, kinds(found), lambda k: draw(found, k, args.sample)
            )


def _fit(x: LabeledTensor, rank: int, settings: dict[str, Any], running: dict[str, Any]) -> CPModel:
    if "varying" not in settings:
        return gpucorcon.parafac(x, rank, **settings, **running)
    own = {name: value for name, value in settings.items() if name != "starts"}
    Specification.of(x, **own)  # refuses what PARAFAC2 cannot be combined with
    taken = {n: v for n, v in (settings | running).items() if n not in ("loss", "client")}
    return gpucorcon.parafac2(x, rank, **taken)


def _check(args: Namespace, x: LabeledTensor, mode: int) -> None:
    """Refuse before the fit what would fail after it."""
    if args.varying is not None and (mode or args.fmax or args.openfluor is not None):
        raise InputError("--varying needs the runs in the first mode, and no --fmax or --openfluor")
    if args.fmax and args.csv is None:
        raise InputError("--fmax needs --csv FILE to write to; add it")
    if args.fmax:
        peaks.require_uncentred(x.preparation)
    if args.sample is not None:
        x.axes[mode].find(args.sample, x.shape[mode])
    if (args.fmax or args.openfluor is not None) and x.ndim != 3:
        raise InputError("--fmax and --openfluor need samples, emission and excitation alone")
    for name, _ in args.openfluor_line:
        options.one_of(name, "OpenFluor field", openfluor.FIELDS)
        if args.openfluor is None:
            raise InputError("--openfluor-line needs --openfluor FILE to write to; add it")
    if args.openfluor is not None:
        for n in {0, 1, 2} - {mode}:
            scatter.wavelengths(x.axes[n])


def _header(args: Namespace, x: LabeledTensor, settings: dict[str, Any]) -> dict[str, Any]:
    """The lines of OpenFluor's header. Split halves give the validation, unless it was typed."""
    if args.openfluor is None:
        return {}
    header: dict[str, Any] = {"name": Path(args.openfluor).stem, **dict(args.openfluor_line)}
    if "validation" not in header:
        shared = {name: value for name, value in settings.items() if name != "starts"}
        shared.setdefault("loss", "squares")
        try:
            header["validation"] = gpucorcon.split_half(x, args.rank, **shared)
        except InputError as error:
            warnings.warn(f"OpenFluor's validation line is left empty: {error}", stacklevel=1)
    return header


def _samples(model: CPModel, found: Diagnosis, fmax: bool) -> str:
    mode = peaks.sample_mode(model) if fmax else model.sample_mode
    columns = (
        tables.by_component(peaks.fmax(model), "Fmax")
        if fmax
        else tables.by_component(to_host(model.scores), "score")
    )
    one = found.influence[mode]
    return tables.labeled(one.axis, columns | {"leverage": one.leverage, "RMS residual": one.rms})


def _text(found: Diagnosis, seed: int) -> str:
    def rows(entries: dict[str, str]) -> list[str]:
        width = max(map(len, entries)) + 2
        indent = " " * width
        return [
            textwrap.fill(name.ljust(width) + value, 100, subsequent_indent=indent)
            for name, value in entries.items()
        ]

    model = found.model
    lines = [f"{summary.heading(model)}, seed {seed}", "", *rows(summary.facts(found))]
    lines += [
        *strongest.lines(model),
        "",
        "Above the limits of leverage or residuals:",
        *rows(summary.outliers(found.influence)),
    ]
    return "\n".join(lines + [f"Caution: {caution}" for caution in summary.cautions(model)])


def _document(found: Diagnosis, source: str, settings: dict[str, Any]) -> dict[str, Any]:
    model = found.model
    names = ("shape", "rank", "explained", "converged", "degenerate", "overfactored", "stopped")
    return {
        "source": source,
        **{name: getattr(model, name) for name in names},
        "corcondia": found.consistency.score if found.scorable else np.nan,
        "weights": to_host(model.weights),
        "strongest": strongest.names(model),
        "cautions": summary.cautions(model),
        "outliers": [mode.outliers for mode in found.influence],
        "preparation": describe(model.preparation),
        "settings": settings,
    }
