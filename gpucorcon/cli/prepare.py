"""``gpucorcon prepare``."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import gpucorcon

from ..errors import InputError
from ..files import archive
from ..labels import shape_text
from ..preparation.loaded import values
from ..preparation.repeat import describe
from ..reporting.text import printable
from . import common, figures, preparation


def run(args: Namespace) -> None:
    if args.out is not None and not args.out.lower().endswith(".npz"):
        raise InputError(f"--out writes NumPy's format; end {args.out} in .npz")
    suffix = None if args.figure is None else figures.format_of(args.figure)
    common.reserve(args, [args.out, args.figure])
    x = preparation.read(args)
    steps, modes = describe(x.preparation), [axis.title for axis in x.axes]
    text = f"A {shape_text(x.shape)} tensor: {printable(' x '.join(modes))}\n"
    text += f"Preparation: {'; '.join(steps) or 'none'}"
    document = {"source": x.source, "shape": x.shape, "modes": modes, "preparation": steps}
    with common.finishing(args, text, document) as files:
        if args.out is not None:
            files[Path(args.out)] = archive.content(replace(x, data=values(x, "prepare --out")))
        if suffix is not None:
            from ..reporting.figures import render

            files[Path(args.figure)] = render(gpucorcon.eem.plot(x), suffix)
