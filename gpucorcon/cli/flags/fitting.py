"""The options that say which model to fit, and how to score it."""

from __future__ import annotations

from .. import values
from . import AddOption


def model(add: AddOption) -> None:
    add(
        "--nonnegative",
        action="store_const",
        const=True,
        help="keep the loadings of every mode non-negative",
    )
    add(
        "--nonnegative-modes",
        dest="nonnegative",
        type=values.modes,
        metavar="MODES",
        help="the same for some modes, by name or counting from 0, such as 1,2",
    )


def denominator(add: AddOption) -> None:
    add(
        "--denominator",
        choices=("rank", "core"),
        help="divide CORCONDIA's misfit by the rank (default) or, as N-way does, by the core",
    )
