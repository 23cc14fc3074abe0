"""The options that find a sample's blank, absorbance and dilution, and correct it with them."""

from __future__ import annotations

import warnings
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import gpucorcon

from .. import files
from ..errors import InputError
from ..files import folder, text
from ..files.common import listing, reading
from ..labels import Axis, LabeledTensor
from . import common


def asked(args: Namespace) -> bool:
    return bool(common.given(args, "correct", "blank", "absorbance", "dilution", "raman_area"))


def corrected(args: Namespace, cut: Callable[[LabeledTensor], LabeledTensor]) -> LabeledTensor:
    """``cut`` acts once the blanks are set apart, since their Raman peak must stay whole."""
    from ..eem import correction, partners

    found = _files(args)
    sorted_out = found["sample"] != _inputs(args.file) and found["sample"]
    x = _matrices(args, found["sample"]) if sorted_out else load(args, args.file)
    x, pair = correction.matrices(x, args.spectral_modes, args.emission, args.excitation)
    mode = 3 - sum(pair)
    names = x.axes[mode].labels(x.shape[mode])
    paths = (
        dict(zip(names, found["sample"], strict=True)) if len(names) == len(found["sample"]) else {}
    )
    settings = common.given(args, "path_length")
    blank = None
    if among := [name for name, path in paths.items() if path in found["blank"]]:
        x, blank = x.drop(among, mode), x.take([names.index(name) for name in among], mode)
        found["blank"] = [paths[name] for name in among]
    elif found["blank"]:
        blank = _matrices(args, found["blank"])
    elif args.blank is not None:
        try:
            x, blank = partners.without_blanks(x, args.blank, mode)
        except InputError as error:
            raise InputError(f"--blank names no file, and {error}") from error
        labels = blank.axes[mode].labels(blank.shape[mode])
        found["blank"] = [paths[name] for name in labels if paths]
    x, _ = correction.matrices(cut(x), None, None, None)
    if blank is not None:
        kept = {name: paths[name] for name in x.axes[mode].labels(x.shape[mode]) if name in paths}
        settings["blank"] = _by_folder(blank, found["blank"], kept)
    if found["absorbance"]:
        spelling = common.given(args, "decimal", "encoding")
        settings["absorbance"] = files.load(found["absorbance"], **spelling)
    if args.dilution is not None:
        settings["dilution"] = _numbers(args, args.dilution)
    if args.raman_area is not None:
        off = args.raman_area.lower() == "none"
        settings["raman"] = False if off else _numbers(args, args.raman_area)
    return gpucorcon.eem.correct(x, **settings)


def _files(args: Namespace) -> dict[str, list[Path]]:
    """The files of each kind. The samples keep any blanks that are stored among them."""
    own = files.kinds(args.file) if args.file is not None else {}
    if "processed" in own and "sample" not in own and (args.correct or args.blank is not None):
        raise InputError(
            "these files have had their blank subtracted: give the raw ones, which end in SEM or"
            " Waterfall Plot Sample, or leave out --correct and --blank"
        )
    if args.correct and not ("sample" in own and {"blank", "absorbance"} & set(own)):
        raise InputError(
            "--correct needs an Aqualog's folder, with its raw samples and their blanks or"
            " absorbance: for other files, give --blank and --absorbance in its place"
        )
    found = {k: _real(own.get(k, [])) if args.correct else [] for k in ("blank", "absorbance")}
    if args.absorbance is not None:
        found["absorbance"] = _of_kind(args.absorbance, "absorbance")
    if args.blank is not None:
        found["blank"] = _of_kind(args.blank, "blank") if _inputs(args.blank) else []
    apart = {*found["absorbance"], *_inputs(args.dilution), *_inputs(args.raman_area)}
    every = [path for path in _inputs(args.file) if path not in apart]
    if "sample" not in own:
        return found | {"sample": every}
    strays = [
        path.name for path in _real(own.get("other", [])) if path not in {*apart, *found["blank"]}
    ]
    if strays:
        warnings.warn(f"not named as an Aqualog's, so not read: {listing(strays)}", stacklevel=1)
    return found | {"sample": _real(own["sample"])}


def _real(paths: list[Path]) -> list[Path]:
    """Spelled so that one file is equal to itself. A link keeps its name, which is the sample's."""
    return [path.parent.resolve() / path.name for path in paths]


def _inputs(path: Any) -> list[Path]:
    with suppress(InputError):
        return _real(files.inputs(path))
    return []


def _of_kind(path: str, kind: str) -> list[Path]:
    return _real(files.kinds(path).get(kind) or files.inputs(path))


def load(args: Namespace, file: Any) -> LabeledTensor:
    """Unsliced."""
    return common.read(Namespace(**vars(args) | {"file": file, "slice": None}))


def _matrices(args: Namespace, paths: list[Path]) -> LabeledTensor:
    """Even a single file is read as a sample's matrix, unless the options are a table's."""
    if len(paths) > 1 or not folder.is_sample(paths[0]) or common.given(args, "variable", "modes"):
        return load(args, paths)
    with reading(paths[0]):
        options = common.given(args, "decimal", "encoding", "axes", "header", "sheet")
        return folder.read(paths, **options)


def _by_folder(blank: LabeledTensor, own: list[Path], paths: dict[str, Path]) -> LabeledTensor:
    """Where the samples' folders have one blank each, a copy of it under each sample's name."""
    homes = {path.parent: n for n, path in enumerate(own)}
    places = {name: homes[path.parent] for name, path in paths.items() if path.parent in homes}
    if not places or not len(homes) == len(own) == blank.shape[0] > 1:
        return blank
    if lacking := [name for name in paths if name not in places]:
        raise InputError(
            f"there is no blank in the folder of {listing(lacking)}: put one there, or leave them"
            " out with --exclude"
        )
    axes = (Axis("sample", np.array(list(places))), *blank.axes[1:])
    return replace(blank, data=blank.data[list(places.values())], axes=axes)


def _numbers(args: Namespace, given: str) -> float | dict[str, float]:
    """One number, or a file with a row for each sample: its name, and its number."""
    with suppress(ValueError):
        return float(given)
    with reading(given):
        if not (path := Path(given).expanduser()).is_file():
            raise InputError("no such file; give one number, or a file of names and numbers")
        sheet = text.Sheet.read(path, args.decimal, args.encoding)
        pairs = zip(sheet.lines, sheet.rows, strict=True)
        rows = [(line, [cell for cell in row if cell]) for line, row in pairs]
        while len(rows) > 1 and not any(map(text.is_number, rows[0][1][1:])):
            del rows[0]  # a title, or the header
        last = {row[0]: line for line, row in rows}
        for line, row in rows:
            if len(row) != 2 or last[row[0]] != line:
                raise InputError(
                    f"line {line} does not have two cells, or its name comes again; give each"
                    " sample one line, with its name and its number"
                )
        found = sheet.numbers([row[1] for _, row in rows], [line for line, _ in rows])
    return dict(zip(last, found.tolist(), strict=True))
