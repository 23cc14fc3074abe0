"""The options that say which model to fit, and how to score it."""

from __future__ import annotations

from .. import values
from . import AddOption


def model(add: AddOption) -> None:
    add(
        "--loss",
        choices=("squares", "poisson"),
        help="least squares, or the likelihood of counts (default: fit takes squares, and rank"
        " takes poisson for counts that are mostly zero)",
    )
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
    add(
        "--varying",
        type=values.mode,
        metavar="MODE",
        help="fit PARAFAC2, for peaks that drift along this mode",
    )
    add("--unimodal", type=values.modes, metavar="MODES", help="give these loadings one peak each")
    add(
        "--orthogonal", type=values.mode, metavar="MODE", help="keep one mode's loadings orthogonal"
    )
    entry_weights(add)


def entry_weights(add: AddOption) -> None:
    add("--entry-weights", metavar="FILE", help="the inverse of each entry's variance; 0 is a gap")


def denominator(add: AddOption) -> None:
    add(
        "--denominator",
        choices=("rank", "core"),
        help="divide CORCONDIA's misfit by the rank (default) or, as N-way does, by the core",
    )
