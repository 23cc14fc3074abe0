"""``gpucorcon peaks``."""

from __future__ import annotations

import warnings
from argparse import Namespace
from pathlib import Path

from .. import options
from ..data.ragged import runs_of
from ..errors import InputError
from ..peaks import intervals, report
from ..peaks.survey import TABLES, Survey
from ..reporting.text import table
from . import common, preparation

_REPORT = "report.html"


def run(args: Namespace) -> None:
    spans = args.intervals
    if isinstance(spans, str):
        args.interval_file = path = Path(spans).expanduser()
        if not path.is_file():
            raise InputError(
                f"{path} is no file: name one, or give intervals such as 1.5-1.8,3-3.2"
            )
        intervals.listed(path, decimal=args.decimal)  # refuses a faulty list before the runs load
    common.reserve(args, [Path(args.out, name) for name in (*TABLES, _REPORT)])
    x = preparation.without_samples(common.read(args), args.exclude, 0)
    varying = runs_of(x, args.varying).varying or 1
    if isinstance(spans, str):
        spans = intervals.listed(path, x.axes[varying].title, args.decimal)
    args.seed = options.seed_of(args.seed)
    settings = common.given(args, "max_rank", "starts") | {"nonnegative": not args.signed}
    with common.running(args) as running, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "no rank for")  # told below, by the interval's number
        survey = Survey.of(x, varying, spans, **settings, **running)
    for interval in survey.intervals:
        if interval.error:
            warnings.warn(f"interval {interval.number} failed: {interval.error}", stacklevel=1)
    settings |= {"varying": x.axes[varying].name, "seed": str(args.seed)}
    text = f"{report.heading(survey)}\n\n{table([report.line(one) for one in survey.intervals])}"
    rows = [one.row() for one in survey.intervals]
    document = {"source": x.source, "shape": x.shape, "intervals": rows, "settings": settings}
    with common.finishing(args, text, document) as files:
        files |= {Path(args.out, name): content for name, content in survey.tables().items()}
        files[Path(args.out, _REPORT)] = report.page(survey, settings)
