"""``gpucorcon rank``."""

from __future__ import annotations

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import gpucorcon

from ..present import output
from ..ranks import loadings
from ..ranks import table as evidence
from ..ranks.result import RankSelection
from . import common

_OPTIONS = ("max_rank", "starts", "nonnegative", "rule", "threshold", "denominator", "sample_mode")


def run(args: Namespace) -> None:
    x = common.read(args)
    kinds = () if args.figures is None else evidence.PLOTS
    figures = {kind: Path(args.figures, f"{kind}.png") for kind in kinds}
    tables = [] if args.loadings is None else loadings.paths(args.loadings, x.ndim)
    common.reserve(args, [args.report, args.csv, *figures.values(), *tables])
    options = common.given(args, *_OPTIONS)
    with common.running(args) as running, common.progress() as progress:
        selection = gpucorcon.select_rank(x, **options, **running, progress=progress)

    with common.finishing(args, str(selection), _document(selection, x.source)) as written:
        if args.csv is not None:
            written.append(output.write(args.csv, evidence.as_csv(selection), args.force))
        if tables and selection.rank == 0:
            warnings.warn("there is no model, so no loadings were written", stacklevel=1)
        elif tables:
            written += selection.export_loadings(args.loadings, overwrite=args.force)
        if args.report is not None:
            selection.report(args.report, overwrite=args.force)
            written.append(Path(args.report))
        if figures:
            from ..present.figures import render

            for kind in evidence.plots(selection):
                picture = render(selection.plot(kind), "png")
                written.append(output.write(figures[kind], picture, args.force))


def _document(selection: RankSelection, source: str) -> dict[str, Any]:
    return {
        "source": source,
        "shape": selection.shape,
        "rank": selection.rank,
        "reason": selection.reason,
        "cautions": selection.cautions,
        "evidence": evidence.rows(selection),
        "settings": selection.settings | {"seed": str(selection.settings["seed"])},
    }
