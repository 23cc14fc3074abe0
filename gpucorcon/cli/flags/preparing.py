"""The options that prepare a tensor."""

from __future__ import annotations

import argparse

from .. import values
from . import AddOption


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("preparation, in this order").add_argument
    samples(add, "as the names tell, or else 0")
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
        type=values.modes,
        metavar="EM,EX",
        help="the emission and excitation modes, if the data does not tell",
    )
    add("--center", type=values.modes, metavar="MODES", help="centre across these modes")
    add("--scale", type=values.modes, metavar="MODES", help="scale within these modes")


def samples(add: AddOption, default: str) -> None:
    add(
        "--sample-mode",
        type=values.mode,
        metavar="MODE",
        help=f"the samples' mode (default: {default})",
    )
    add("--exclude", action="append", metavar="NAMES", help="samples to leave out, such as a1,b7")
