"""``gpucorcon study``."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

import gpucorcon

from ..errors import InputError
from ..studies import file, summary
from ..studies import table as study_table
from ..studies.result import Study
from . import common, figures, preparation


def run(args: Namespace) -> None:
    if args.figure_rank is not None and (args.figure is None or args.figure_rank not in args.ranks):
        raise InputError("--figure-rank needs --figure, and must be one of --ranks")
    suffix = None if args.figure is None else figures.format_of(args.figure)
    common.reserve(args, [args.save, args.csv, args.figure])
    x = preparation.read(args)
    options = common.given(args, "ratios", "methods", "samples", "denominator", "checkpoint")
    with common.running(args) as running, common.progress() as progress:
        study = gpucorcon.study(x, args.ranks, **options, **running, progress=progress)

    document = _document(study, x.source) if args.json else {}  # it fits more ranks
    with common.finishing(args, str(study), document) as files:
        if args.save is not None:
            files[Path(args.save)] = file.text(study)
        if args.csv is not None:
            files[Path(args.csv)] = study_table.as_csv(study)
        if suffix is not None:
            from ..reporting.figures import render

            files[Path(args.figure)] = render(study.plot(args.figure_rank), suffix)


def _document(study: Study, source: str) -> dict[str, Any]:
    safe = [
        {"rank": rank, "method": method, "ratio": study.safe_ratio(rank, method)}
        for rank in study.ranks
        for method in study.methods
    ]
    return {"source": source, **file.head(study), "cells": summary.rows(study), "safe_ratios": safe}
