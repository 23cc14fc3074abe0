"""The options that prepare a tensor for a fit."""

from __future__ import annotations

from argparse import Namespace

import gpucorcon

from .. import files, options
from ..errors import InputError
from ..labels import LabeledTensor
from ..preparation import scatter
from . import common, corrections


def read(args: Namespace) -> LabeledTensor:
    """The input as :func:`corrected` gives it, then masked, centred and scaled, in that order."""
    bands = common.given(args, "rayleigh", "raman", "below", "beyond")
    if bands and not args.mask_scatter:
        raise InputError(f"--{next(iter(bands))} needs --mask-scatter; add it")
    x = corrected(args, args.exclude)
    if args.mask_scatter:
        bands["below"] = {"gaps": True, "keep": False}.get(args.below, args.below)
        x = gpucorcon.eem.mask_scatter(x, **bands)
    if args.log_ratio is not None:
        x = gpucorcon.log_ratio(x, args.log_ratio, pseudocount=args.pseudocount)
    elif args.pseudocount is not None:
        raise InputError("--pseudocount needs --log-ratio; add it")
    for mode in args.center or ():
        x = gpucorcon.center(x, mode)
    for mode in args.scale or ():
        x = gpucorcon.scale(x, mode)
    return x


def corrected(args: Namespace, exclude: list[str] | None) -> LabeledTensor:
    """The input with its wavelengths, sliced, less these samples, cut and corrected."""

    def cut(x: LabeledTensor) -> LabeledTensor:
        x = x if args.slice is None else x[files.parse_slice(args.slice)]
        spectra = args.spectral_modes, args.emission, args.excitation
        unnamed = {name.lower() for name, _ in args.between} - {a.name.lower() for a in x.axes}
        named = {}
        if unnamed & {"emission", "excitation"} or (any(spectra) and not corrections.asked(args)):
            x, pair = scatter.identified(x, *spectra)
            named = {"emission": x.axes[pair[0]].name, "excitation": x.axes[pair[1]].name}
        x = without_samples(x, exclude, sample_mode(args, x)) if exclude else x
        for name, ends in args.between:
            x = x.between(**{named.get(name.lower(), name): ends})
        return x

    if args.path_length is not None and not (args.correct or args.absorbance):
        raise InputError("--path-length needs --absorbance; add it")
    if corrections.asked(args):
        return corrections.corrected(args, cut)
    return cut(corrections.load(args, args.file))


def sample_mode(args: Namespace, x: LabeledTensor) -> int:
    if args.sample_mode is None:
        return scatter.sample_mode(x.axes)
    return options.mode(args.sample_mode, x.axes or 1, "sample_mode")


def without_samples(x: LabeledTensor, lists: list[str] | None, mode: int) -> LabeledTensor:
    """Each of ``lists`` is one sample's name, or else names with commas between them."""
    if not lists:
        return x
    mode = options.mode(mode, x.axes, "sample_mode")
    labels = set(x.axes[mode].labels(x.shape[mode]))
    split = ([text] if text in labels else map(str.strip, text.split(",")) for text in lists)
    return x.drop([name for names in split for name in names], mode)
