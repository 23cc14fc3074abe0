"""The options that prepare a tensor."""

from __future__ import annotations

import argparse

from .. import values
from . import AddOption


def add_to(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("preparation, in this order").add_argument
    measured(add, "as the names tell, or else 0")
    add("--mask-scatter", action="store_true", help="set scatter in fluorescence data to missing")
    for name, default in (("Rayleigh", 15), ("Raman", 10)):
        text = f"nm to mask on each side of {name} scatter, or BELOW:ABOVE; two for its two orders"
        add(
            f"--{name.lower()}",
            type=values.widths,
            metavar="NM",
            help=f"{text} (default: {default})",
        )
    add(
        "--below",
        choices=("zero", "gaps", "keep"),
        help="what the mask puts where emission is below excitation (default: zero, past signal)",
    )
    add("--zero-below", dest="below", action="store_const", const="zero", help="as --below zero")
    add("--beyond", action="store_const", const=True, help="mask all past second-order Rayleigh")
    add("--log-ratio", type=values.mode, metavar="MODE", help="centred log ratios over this mode")
    add("--pseudocount", type=float, metavar="N", help="added first (default: 0.5 for counts)")
    add("--center", type=values.modes, metavar="MODES", help="centre across these modes")
    add("--scale", type=values.modes, metavar="MODES", help="scale within these modes")


def measured(add: AddOption, sample_mode: str) -> None:
    """What belongs to these samples alone, so that no model can repeat it."""
    for name in ("emission", "excitation"):
        add(
            f"--{name}",
            type=values.wavelengths,
            metavar="NM",
            help=f"the {name} wavelengths, if the files lack them: FIRST:LAST:STEP, or a list",
        )
    add(
        "--spectral-modes",
        type=values.modes,
        metavar="EM,EX",
        help="the emission and excitation modes, if the data does not tell",
    )
    add(
        "--sample-mode",
        type=values.mode,
        metavar="MODE",
        help=f"the samples' mode (default: {sample_mode})",
    )
    add("--exclude", action="append", metavar="NAMES", help="samples to leave out, such as a1,b7")
    add(
        "--between",
        type=values.between,
        action="append",
        default=[],
        metavar="MODE=LOW:HIGH",
        help="the labels to keep, such as emission=300:600; it can be repeated",
    )
    add(
        "--correct",
        action="store_const",
        const=True,
        help="correct an Aqualog's raw samples with the blanks and absorbance in their folder",
    )
    add(
        "--blank",
        metavar="FILES",
        help="blanks to subtract: files, or their name among the samples",
    )
    add("--absorbance", metavar="FILES", help="spectra that correct the inner filter effect")
    add("--path-length", type=float, metavar="CM", help="of the absorbance cell (default: 1)")
    add("--dilution", metavar="N", help="times diluted: a number, or a file of names and numbers")
    add(
        "--raman-area",
        metavar="AREA",
        help="what to divide by, given as --dilution is, or none (default: the blank's)",
    )
