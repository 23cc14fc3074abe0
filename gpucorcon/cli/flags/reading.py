"""The options that say what to read."""

from __future__ import annotations

import argparse
from typing import Any

DATASETS = ("fluorescence", "lakes", "sugar", "amino", "bread")


class _Files(argparse.Action):
    """One file, or the several to which a shell expanded a pattern."""

    def __call__(self, parser: Any, namespace: Any, names: Any, option: Any = None) -> None:
        setattr(namespace, self.dest, names[0] if len(names) == 1 else names)


def add_to(parser: argparse.ArgumentParser, required: bool) -> None:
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
    add("--variable", metavar="NAME", help="the array in a file, or a table's value columns")
    add("--modes", metavar="NAMES", help="a table's index columns, such as sample,em,ex")
    add("--count", action="store_const", const=True, help="count a table's rows, as events")
    add("--repeats", choices=("sum", "mean"), help="combine rows that have the same labels")
    add("--absent", choices=("zero", "missing"), help="what a combination without a row is")
    add("--shared", metavar="NAMES", help="modes that get one set of labels, such as from,to")
    add("--period", metavar="UNIT", help="bin dates, as by hour, day, week or month")
    add("--dates", metavar="FORMAT", help="the format of a table's dates, such as %%d/%%m/%%Y")
    add("--decimal", metavar="MARK", help="a table's decimal mark, . or ,")
    add("--encoding", metavar="NAME", help="the encoding of text that is not UTF-8")
    add(
        "--axes",
        choices=("both", "rows", "columns", "none"),
        help="which sides of a sample's matrix have labels",
    )
    add("--header", type=int, metavar="LINE", help="the line that labels a matrix's columns")
    add("--sheet", metavar="NAMES", help="the Excel sheets to read: names, or a pattern")
