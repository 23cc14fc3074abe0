"""The commands and their options. An option that is left out takes the library's default."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from .. import __version__
from . import values

DATASETS = ("fluorescence", "lakes", "sugar", "amino", "bread")

AddOption = Callable[..., argparse.Action]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gpucorcon: error: {message} (see {self.prog} --help)\n")


class _Files(argparse.Action):
    """One file, or the several to which a shell expanded a pattern."""

    def __call__(self, parser: Any, namespace: Any, names: Any, option: Any = None) -> None:
        setattr(namespace, self.dest, names[0] if len(names) == 1 else names)


def build() -> argparse.ArgumentParser:
    parser = _Parser(prog="gpucorcon", description="Count the PARAFAC components of a tensor.")
    parser.add_argument("--version", action="version", version=f"gpucorcon {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, add_options, purpose in (
        ("rank", _rank, "recommend a number of components, with the evidence"),
        ("fit", _fit, "fit a model of the rank you choose, to look at and to keep"),
        ("predict", _predict, "score new samples with a saved model"),
        ("study", _study, "measure how well core consistency survives compression"),
        ("tucker", _tucker, "compress an array or an image with a Tucker model"),
        ("info", _json, "show which backend runs here, and why"),
    ):
        description = f"{purpose[0].upper()}{purpose[1:]}."
        add_options(commands.add_parser(name, help=purpose, description=description))
    return parser


def _rank(parser: argparse.ArgumentParser) -> None:
    _input(parser, required=True)
    _preparation(parser)
    add = parser.add_argument_group("selection").add_argument
    add(
        "--max-rank",
        type=int,
        metavar="N",
        help="the highest rank to try (default: as the evidence needs)",
    )
    add("--starts", type=int, metavar="N", help="starts for each rank (default: 10)")
    _nonnegative(add)
    add(
        "--rule",
        choices=("evidence", "threshold"),
        help="weigh all the evidence (default), or CORCONDIA alone",
    )
    add("--threshold", type=float, metavar="SCORE", help="the CORCONDIA to reach (default: 50)")
    _denominator(add)
    _running(parser)
    add = _output(parser)
    add("--report", metavar="FILE", help="write a self-contained HTML report")
    add("--figures", metavar="FOLDER", help="write the figures as PNG files")
    add("--loadings", metavar="FOLDER", help="write the weights and loadings as CSV files")
    add("--csv", metavar="FILE", help="write the table")


def _fit(parser: argparse.ArgumentParser) -> None:
    _input(parser, required=True)
    _preparation(parser)
    add = parser.add_argument_group("model").add_argument
    add("--rank", type=int, required=True, metavar="N", help="the number of components")
    add("--starts", type=int, metavar="N", help="starts in each round of the search (default: 10)")
    _nonnegative(add)
    _denominator(add)
    _running(parser)
    add = _output(parser)
    add("--save", metavar="FILE", help="write the model, for predict and CPModel.load")
    add("--report", metavar="FILE", help="write a self-contained HTML report")
    add("--figures", metavar="FOLDER", help="write the figures as PNG files")
    add("--sample", metavar="NAME", help="the sample whose residuals to draw (default: the worst)")
    add("--loadings", metavar="FOLDER", help="write the weights and loadings as CSV files")
    _scores(add)
    add("--openfluor", metavar="FILE", help="write the spectra for the OpenFluor database")


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that fit --save wrote")
    _input(parser, required=True)
    _samples(parser.add_argument_group("preparation").add_argument, "the model's")
    _scores(_output(parser))


def _study(parser: argparse.ArgumentParser) -> None:
    _input(parser, required=False)
    _preparation(parser)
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
    _denominator(add)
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
    _input(parser, required=True)
    _preparation(parser)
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


def _input(parser: argparse.ArgumentParser, required: bool) -> None:
    group = parser.add_argument_group("input")
    source = group.add_mutually_exclusive_group(required=required)
    files = source.add_argument(
        "file",
        nargs="*",
        default=(),
        action=_Files,
        metavar="FILE",
        help="an array file, a table or an image; or a folder, a pattern or a list of matrices"
        + " (default: a simulated tensor of rank 3)" * (not required),
    )
    # A group takes only "*", but in `predict MODEL --fmax FILE` that would match before the option.
    files.nargs, files.default = "+", None
    source.add_argument("--dataset", choices=DATASETS, help="a built-in tensor in place of FILE")
    add = group.add_argument
    add("--slice", metavar="INDEX", help="the part to use, in NumPy's notation, such as :,9:,:")
    add("--variable", metavar="NAME", help="the array in a file, or a table's value column")
    add("--modes", metavar="NAMES", help="a table's index columns, such as sample,em,ex")
    add("--decimal", metavar="MARK", help="a table's decimal mark, . or ,")
    add("--encoding", metavar="NAME", help="the encoding of text that is not UTF-8")
    add(
        "--axes",
        choices=("both", "rows", "columns", "none"),
        help="which sides of a sample's matrix have labels",
    )
    add("--header", type=int, metavar="LINE", help="the line that labels a matrix's columns")
    add("--sheet", metavar="NAMES", help="the Excel sheets to read: names, or a pattern")


def _preparation(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("preparation, in this order").add_argument
    _samples(add, "as the names tell, or else 0")
    add("--mask-scatter", action="store_true", help="set scatter in fluorescence data to missing")
    for name, default in (("Rayleigh", 15), ("Raman", 10)):
        text = f"nm to mask on each side of {name} scatter, or two for its two orders"
        add(
            f"--{name.lower()}",
            type=values.widths,
            metavar="NM",
            help=f"{text} (default: {default})",
        )
    add(
        "--zero-below", action="store_const", const=True, help="zeros for emission below excitation"
    )
    add("--beyond", action="store_const", const=True, help="mask all past second-order Rayleigh")
    add(
        "--spectral-modes",
        type=values.integers,
        metavar="EM,EX",
        help="the emission and excitation modes, if the data does not tell",
    )
    add("--center", type=values.integers, metavar="MODES", help="centre across these modes")
    add("--scale", type=values.integers, metavar="MODES", help="scale within these modes")


def _samples(add: AddOption, default: str) -> None:
    add("--sample-mode", type=int, metavar="MODE", help=f"the samples' mode (default: {default})")
    add("--exclude", action="append", metavar="NAMES", help="samples to leave out, such as a1,b7")


def _scores(add: AddOption) -> None:
    add("--csv", metavar="FILE", help="write each sample's scores")
    add("--fmax", action="store_true", help="give each component's peak fluorescence, not scores")


def _nonnegative(add: AddOption) -> None:
    add(
        "--nonnegative",
        action="store_const",
        const=True,
        help="keep the loadings of every mode non-negative",
    )
    add(
        "--nonnegative-modes",
        dest="nonnegative",
        type=values.integers,
        metavar="MODES",
        help="the same for some modes, counting from 0, such as 1,2",
    )


def _denominator(add: AddOption) -> None:
    add(
        "--denominator",
        choices=("rank", "core"),
        help="divide CORCONDIA's misfit by the rank (default) or, as N-way does, by the core",
    )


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
