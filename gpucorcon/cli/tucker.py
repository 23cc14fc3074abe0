"""``gpucorcon tucker``."""

from __future__ import annotations

import io
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gpucorcon

from ..backend.arrays import to_host
from ..errors import InputError
from ..files import is_image
from ..labels import LabeledTensor, shape_text
from ..options import tucker_ranks
from ..reporting import output
from ..reporting.text import number, table
from ..tucker_models.model import TuckerModel
from . import common, preparation

Ranks = tuple[int, ...]


def run(args: Namespace) -> None:
    if args.hosvd and (extra := common.given(args, "memory", "scheduler")):
        raise InputError(f"--{next(iter(extra))} does not apply to --hosvd; leave one of them out")
    x = preparation.read(args)
    picture = (
        args.file is not None
        and is_image(args.file)
        and _is_picture(x)
        and not (args.center or args.scale)
    )
    wanted = list(dict.fromkeys(_ranks(ranks, x.shape, picture) for ranks in args.ranks))
    paths = [] if args.out is None else [Path(args.out, n) for n in _names(wanted, x, picture)]
    stale = [] if args.out is None else [p for p in _pictures(args.out, wanted) if p not in paths]
    common.reserve(args, paths + stale)
    models = []
    with common.running(args) as running, common.progress() as progress:
        for ranks in wanted:
            if args.hosvd:
                models.append(gpucorcon.hosvd(x, ranks, **common.given(args, "backend")))
            else:
                models.append(gpucorcon.tucker(x, ranks, **running))
            progress(len(models), len(wanted))

    method = "HOSVD" if args.hosvd else "HOOI"
    text = f"Tucker models of a {shape_text(x.shape)} tensor, by {method}\n\n"
    text += table([_line(model) for model in models])
    document = {"source": x.source, "shape": x.shape, "method": method.lower()}
    with common.finishing(args, text, document | {"models": list(map(_row, models))}) as files:
        if paths:
            files |= zip(paths, _contents(models, x, picture), strict=True)
            files |= dict.fromkeys(stale)


def _pictures(folder: str, wanted: list[Ranks]) -> list[Path]:
    """The pictures that an earlier run made of the models that this one replaces."""
    patterns = ("approximation_{}.png", "eigenmode_{}_*.png")
    names = [pattern.format(shape_text(ranks)) for ranks in wanted for pattern in patterns]
    found = [path for name in names for path in sorted(Path(folder).expanduser().glob(name))]
    return [Path(folder, path.name) for path in found if output.is_our_picture(path)]


def _is_picture(x: LabeledTensor) -> bool:
    """Whether a tensor that was read from an image, and sliced, is one grey or colour picture."""
    names = [axis.name for axis in x.axes]
    channels = names == ["row", "column", "channel"] and x.shape[2] in (1, 3, 4)
    return channels or names == ["row", "column"]


def _ranks(ranks: Ranks, shape: Ranks, picture: bool) -> Ranks:
    """One rank serves every mode that is long enough, and two keep all of a picture's channels."""
    if len(ranks) == 1:
        ranks = tuple(min(ranks[0], size) for size in shape)
    elif len(ranks) == 2 and picture:
        ranks += shape[2:]
    return tuple(tucker_ranks(ranks, shape))


def _row(model: TuckerModel) -> dict[str, Any]:
    names = ("compression", "relative_error", "residual", "explained", "converged", "iterations")
    return {"ranks": model.core.shape} | {name: getattr(model, name) for name in names}


def _line(model: TuckerModel) -> dict[str, str]:
    return {
        "ranks": shape_text(model.core.shape),
        "compression": f"{number(model.compression, 2)}%",
        "error": f"{100 * model.relative_error:.3g}%",
        "residual": f"{model.residual:.5g}",
        "explained": f"{number(model.explained, 3)}%",
        "converged": "yes" if model.converged else "no",
    }


def _names(wanted: list[Ranks], x: LabeledTensor, picture: bool) -> Iterator[str]:
    """The names of the files, in the order of :func:`_contents`."""
    for ranks in wanted:
        stem = shape_text(ranks)
        yield f"model_{stem}.npz"
        if picture:
            yield f"approximation_{stem}.png"
        if picture and x.ndim == 3:
            yield from (f"eigenmode_{stem}_{n + 1}.png" for n in range(ranks[2]))
    yield "overview.png"


def _contents(models: list[TuckerModel], x: LabeledTensor, picture: bool) -> Iterator[bytes]:
    from ..reporting import figures
    from ..tucker_models import plot as tucker_plot

    for model in models:
        arrays: dict[str, Any] = {f"factor_{n}": to_host(f) for n, f in enumerate(model.factors)}
        archive = io.BytesIO()
        np.savez(archive, core=to_host(model.core), **arrays)
        yield archive.getvalue()
        if picture:
            yield tucker_plot.approximation(x, model)
        if picture and x.ndim == 3:
            yield from tucker_plot.eigenimages(model)
    yield figures.render(tucker_plot.overview(x, models, picture), "png")
