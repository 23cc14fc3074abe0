"""``gpucorcon rank``."""

from __future__ import annotations

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import gpucorcon

from ..models import strongest, tables
from ..ranks import table as evidence
from ..ranks.result import RankSelection
from . import common, figures, modelling, preparation

_OPTIONS = ("max_rank", "rule", "threshold", "denominator")


def run(args: Namespace) -> None:
    x = preparation.read(args)
    folders = figures.paths(args.figures, evidence.PLOTS) + tables.reserved(args.loadings, x.ndim)
    common.reserve(args, [args.report, args.csv, *folders])
    options = common.given(args, *_OPTIONS) | modelling.model_options(args, x)
    options["sample_mode"] = preparation.sample_mode(args, x)
    with common.running(args) as running, common.progress() as progress:
        selection = gpucorcon.select_rank(x, **options, **running, progress=progress)

    document = _document(selection, x.source) if args.json else {}  # it costs the split halves
    with common.finishing(args, str(selection), document) as files:
        if args.csv is not None:
            files[Path(args.csv)] = evidence.as_csv(selection)
        if args.loadings is not None:
            files |= tables.loadings(selection.model, args.loadings)
            if selection.model is None:
                warnings.warn("there is no model, so no loadings were written", stacklevel=1)
        if args.report is not None:
            from ..ranks import report

            files[Path(args.report)] = report.page(selection)
        if args.figures is not None:
            files |= figures.files(args.figures, evidence.plots(selection), selection.plot)


def _document(selection: RankSelection, source: str) -> dict[str, Any]:
    return {
        "source": source,
        "shape": selection.shape,
        "rank": selection.rank,
        "confidence": selection.confidence,
        "plausible": list(selection.plausible),
        "strays": selection.strays,
        "candidates": selection.candidates,
        "reason": selection.reason,
        "cautions": selection.cautions,
        "strongest": strongest.names(selection.model),
        "evidence": evidence.rows(selection),
        "settings": selection.settings | {"seed": str(selection.settings["seed"])},
    }
