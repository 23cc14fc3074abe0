"""The options that prepare a tensor for a fit."""

from __future__ import annotations

from argparse import Namespace

import gpucorcon

from .. import options
from ..errors import InputError
from ..labels import LabeledTensor
from ..preparation import scatter
from . import common


def read(args: Namespace) -> LabeledTensor:
    """The input, less the samples left out, then masked, centred and scaled, in that order."""
    bands = common.given(args, "rayleigh", "raman", "zero_below", "beyond", "spectral_modes")
    if bands and not args.mask_scatter:
        raise InputError(f"--{next(iter(bands)).replace('_', '-')} needs --mask-scatter; add it")
    x = common.read(args)
    x = without_samples(x, args.exclude, sample_mode(args, x))
    if args.mask_scatter:
        bands["below"] = "zero" if bands.pop("zero_below", False) else True
        x = gpucorcon.eem.mask_scatter(x, modes=bands.pop("spectral_modes", None), **bands)
    for mode in args.center or ():
        x = gpucorcon.center(x, mode)
    for mode in args.scale or ():
        x = gpucorcon.scale(x, mode)
    return x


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
