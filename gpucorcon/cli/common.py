"""The steps that the commands share: read the tensor, reserve the outputs, run, and print."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .. import datasets, files, preparation
from ..errors import BackendError, InputError
from ..files import request
from ..labels import LabeledTensor
from ..reporting import output
from ..reporting.progress import progress as progress
from ..reporting.text import jsonable

_CONNECT_SECONDS = 10


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """The options among ``names`` that were typed."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def read(args: Namespace) -> LabeledTensor:
    index = None if args.slice is None else files.parse_slice(args.slice)
    options = given(args, *request.OPTIONS, "decimal", "encoding", "axes", "header", "sheet")
    if args.file is not None:
        x = preparation.load(args.file, **options)
    elif options:
        raise InputError(f"--{next(iter(options))} applies only to a FILE; leave it out")
    else:
        x = getattr(datasets, args.dataset or "fluorescence")()
    return x if index is None else x[index]


def reserve(args: Namespace, paths: Iterable[output.PathLike | None]) -> None:
    """Refuse, before any work is done, an output that could not be written after it."""
    taken: dict[Path, str] = {}
    for name in ("file", "blank", "absorbance", "dilution", "raman_area", "interval_file"):
        with suppress(InputError):  # reading reports an input that is wrong or absent
            taken |= dict.fromkeys(map(_real, files.inputs(getattr(args, name, ()))), "the input")
    if hasattr(args, "model"):
        taken[_real(args.model)] = "the model"
    for path in paths:
        if path is None:
            continue
        real = _real(path)
        if real in taken:
            raise InputError(f"{path} is also {taken[real]}; choose another name")
        output.check(path, args.force)
        if any(taken.get(folder) == "another output" for folder in real.parents):
            raise InputError(f"{path} would be inside another output file; choose another name")
        taken |= dict.fromkeys(real.parents, "the folder of another output")
        taken[real] = "another output"


def _real(path: output.PathLike) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


@contextmanager
def running(args: Namespace) -> Iterator[dict[str, Any]]:
    """The library's options for where and how to run, with any cluster connected."""
    options = {"rng": args.seed, **given(args, "backend", "memory")}
    if args.scheduler is None:
        yield options
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise BackendError('--scheduler needs Dask: pip install "dask[distributed]"') from error
    try:
        client = Client(args.scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise BackendError(f"no Dask scheduler answers at {args.scheduler}: {error}") from error
    with client:
        yield options | {"client": client}


def show(args: Namespace, text: str, document: dict[str, Any]) -> None:
    print(json.dumps(jsonable(document), indent=2, allow_nan=False) if args.json else text)


@contextmanager
def finishing(
    args: Namespace, text: str, document: dict[str, Any]
) -> Iterator[dict[Path, str | bytes | None]]:
    """Collect the outputs and write them as one set. The result is printed even if that fails."""
    outputs: dict[Path, str | bytes | None] = {}
    written: list[Path] = []
    try:
        yield outputs
        written = output.write_all(outputs, args.force)
    finally:
        show(args, text, document | {"files": written})
    sys.stdout.flush()
    for path, content in outputs.items():
        verb = "Removed the earlier" if content is None else "Wrote"
        print(f"{verb} {path.expanduser()}", file=sys.stderr)
