"""The commands and their options. An option that is left out takes the library's default."""

from __future__ import annotations

import argparse
from typing import NoReturn

from .. import __version__
from . import values
from .flags import AddOption, fitting, preparing, reading


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gpucorcon: error: {message} (see {self.prog} --help)\n")


def build() -> argparse.ArgumentParser:
    parser = _Parser(prog="gpucorcon", description="Count the PARAFAC components of a tensor.")
    parser.add_argument("--version", action="version", version=f"gpucorcon {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, add_options, purpose in (
        ("prepare", _prepare, "correct and mask the data, to look at it or to keep it"),
        ("rank", _rank, "recommend a number of components, with the evidence"),
        ("fit", _fit, "fit a model of the rank you choose, to look at and to keep"),
        ("predict", _predict, "score new samples with a saved model"),
        ("peaks", _peaks, "count and measure the compounds in every interval of a chromatogram"),
        ("study", _study, "measure how well core consistency survives compression"),
        ("tucker", _tucker, "compress an array or an image with a Tucker model"),
        ("info", _json, "show which backend runs here, and why"),
    ):
        description = f"{purpose[0].upper()}{purpose[1:]}."
        add_options(commands.add_parser(name, help=purpose, description=description))
    return parser


def _prepare(parser: argparse.ArgumentParser) -> None:
    reading.add_to(parser, required=True)
    preparing.add_to(parser)
    add = _output(parser)
    add("--out", metavar="FILE", help="write the tensor as .npz, which every command reads")
    add("--figure", metavar="FILE", help="draw every sample's fluorescence, as .png, .pdf or .svg")


def _rank(parser: argparse.ArgumentParser) -> None:
    reading.add_to(parser, required=True)
    preparing.add_to(parser)
    add = parser.add_argument_group("selection").add_argument
    add(
        "--max-rank",
        type=int,
        metavar="N",
        help="the highest rank to try (default: as the evidence needs)",
    )
    add("--starts", type=int, metavar="N", help="starts for each rank (default: 10)")
    fitting.model(add)
    add(
        "--rule",
        choices=("evidence", "threshold"),
        help="weigh all the evidence (default), or CORCONDIA alone",
    )
    add("--threshold", type=float, metavar="SCORE", help="the CORCONDIA to reach (default: 50)")
    fitting.denominator(add)
    _running(parser)
    add = _output(parser)
    add("--report", metavar="FILE", help="write a self-contained HTML report")
    add("--figures", metavar="FOLDER", help="write the figures as PNG files")
    add("--loadings", metavar="FOLDER", help="write the weights and loadings as CSV files")
    add("--csv", metavar="FILE", help="write the table")


def _fit(parser: argparse.ArgumentParser) -> None:
    reading.add_to(parser, required=True)
    preparing.add_to(parser)
    add = parser.add_argument_group("model").add_argument
    add("--rank", type=int, required=True, metavar="N", help="the number of components")
    add("--starts", type=int, metavar="N", help="starts in each round of the search (default: 10)")
    fitting.model(add)
    fitting.denominator(add)
    _running(parser)
    add = _output(parser)
    add("--save", metavar="FILE", help="write the model, for predict and CPModel.load")
    add("--report", metavar="FILE", help="write a self-contained HTML report")
    add("--figures", metavar="FOLDER", help="write the figures as PNG files")
    add("--sample", metavar="NAME", help="the sample whose residuals to draw (default: the worst)")
    add("--loadings", metavar="FOLDER", help="write the weights and loadings as CSV files")
    _scores(add)
    add("--openfluor", metavar="FILE", help="write the spectra for the OpenFluor database")
    add(
        "--openfluor-line",
        type=values.named_text,
        action="append",
        default=[],
        metavar="NAME=TEXT",
        help="a line of that file's header, such as sources=lakes; it can be repeated",
    )


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that fit --save wrote")
    reading.add_to(parser, required=True)
    preparing.measured(parser.add_argument_group("preparation").add_argument, "the model's")
    fitting.entry_weights(parser.add_argument_group("model").add_argument)
    _scores(_output(parser))


def _peaks(parser: argparse.ArgumentParser) -> None:
    reading.add_to(parser, required=True)
    add = parser.add_argument_group("selection").add_argument
    add(
        "--intervals",
        type=values.spans,
        metavar="LIST",
        help="such as 1.5-1.8,3.5-3.7, or a file with a start and an end on each line (default: cut"
        " at the valleys of the summed signal)",
    )
    add("--varying", type=values.mode, default=1, metavar="MODE", help="the time (default: 1)")
    add("--exclude", action="append", metavar="NAMES", help="runs to leave out, such as a1,b7")
    add("--signed", action="store_true", help="let the profiles and the spectra go negative")
    add("--max-rank", type=int, metavar="N", help="the highest rank to try in an interval")
    add("--starts", type=int, metavar="N", help="starts for each rank (default: 10)")
    _running(parser)
    _output(parser)(
        "--out", required=True, metavar="FOLDER", help="write the tables and the report here"
    )


def _study(parser: argparse.ArgumentParser) -> None:
    reading.add_to(parser, required=False)
    preparing.add_to(parser)
    add = parser.add_argument_group("study").add_argument
    add("--ranks", type=values.integers, default=(3,), help="such as 2,4 or 1-5 (default: 3)")
    add(
        "--ratios",
        type=values.ratios,
        help="the share kept of every mode longer than 16 (default: 50%%,20%%,8%%,4%%), or of "
        "each mode, such as 50%%:20%%:none",
    )
    add(
        "--methods",
        type=values.names,
        help="any of gaussian,orthonormal,tucker,randomized (default: the first three)",
    )
    add("--samples", type=int, metavar="N", help="random compressions a cell (default: 1000)")
    fitting.denominator(add)
    add = _running(parser)
    add("--checkpoint", metavar="FOLDER", help="keep finished work here, and resume from it")
    add = _output(parser)
    add("--figure", metavar="FILE", help="write the figure, as .png, .pdf or .svg")
    add(
        "--figure-rank",
        type=int,
        metavar="N",
        help="the rank in the figure (default: the one whose score is nearest to 50)",
    )
    add("--save", metavar="FILE", help="write the study with its raw scores, as JSON")
    add("--csv", metavar="FILE", help="write the table")


def _tucker(parser: argparse.ArgumentParser) -> None:
    reading.add_to(parser, required=True)
    preparing.add_to(parser)
    add = parser.add_argument_group("model").add_argument
    add(
        "--ranks",
        type=values.core_shape,
        action="append",
        required=True,
        help="one for each mode, such as 64,64,3, or one for all; repeat it to compare models",
    )
    add("--hosvd", action="store_true", help="stop at the truncated HOSVD, without iterating")
    _running(parser)
    add = _output(parser)
    add("--out", metavar="FOLDER", help="write the models and pictures")


def _scores(add: AddOption) -> None:
    add("--csv", metavar="FILE", help="write each sample's scores")
    add("--fmax", action="store_true", help="give each component's peak fluorescence, not scores")


def _running(parser: argparse.ArgumentParser) -> AddOption:
    add = parser.add_argument_group("running").add_argument
    add("--seed", type=values.seed, metavar="N", help="makes the run repeatable")
    add("--backend", choices=("auto", "numpy", "cupy"), help="where to compute (default: auto)")
    add("--memory", type=values.memory, metavar="SIZE", help="memory to stay within, such as 2GB")
    add("--scheduler", metavar="ADDRESS", help="spread the work over this Dask cluster")
    return add


def _json(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def _output(parser: argparse.ArgumentParser) -> AddOption:
    group = parser.add_argument_group("output")
    _json(group)
    group.add_argument("--force", action="store_true", help="overwrite files that exist")
    return group.add_argument
