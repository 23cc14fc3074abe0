"""A folder of figures, in which none is left from an earlier model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..models import diagnosis
from ..ranks import table
from ..reporting import output


def format_of(path: str) -> str:
    if (suffix := Path(path).suffix[1:].lower()) not in ("png", "pdf", "svg"):
        raise InputError(f"cannot tell the format of {path}; end it in .png, .pdf or .svg")
    return suffix


def paths(folder: str | None, kinds: Iterable[str]) -> list[Path]:
    """The files of these figures, and those of other kinds that an earlier run left there."""
    if folder is None:
        return []
    known = (Path(folder, f"{kind}.png") for kind in (*diagnosis.PLOTS, *table.PLOTS))
    wanted = [Path(folder, f"{kind}.png") for kind in kinds]
    return list(dict.fromkeys([*wanted, *filter(output.is_our_picture, known)]))


def files(folder: str, kinds: Iterable[str], draw: Callable[[Any], Any]) -> output.Files:
    from ..reporting.figures import render

    drawn = {Path(folder, f"{kind}.png"): render(draw(kind), "png") for kind in kinds}
    return drawn | {path: None for path in paths(folder, ()) if path not in drawn}
