"""Files with one matrix for each sample: in a folder, picked by a pattern, or listed."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from gpucorcon.errors import InputError
from gpucorcon.files import aqualog, excel, netcdf, samples, text
from gpucorcon.files.common import listing, option, reading
from gpucorcon.labels import LabeledTensor

_SUFFIXES = text.SUFFIXES + excel.SUFFIXES


def contents(folder: Path) -> list[Path]:
    """The samples in a folder or, if it has none of its own, in its subfolders."""
    for pattern in ("*", "**/*"):
        found = _visible(folder, pattern)
        texts, books, runs = (
            [file for file in found if file.name.lower().endswith(suffixes)]
            for suffixes in (text.SUFFIXES, excel.SUFFIXES, ".cdf")
        )
        if files := max(texts or books, runs, key=len):
            return files
    raise InputError(
        f"the folder has no {listing([*_SUFFIXES, '.cdf'])} files, and is no Zarr store"
        + (f"; {_advice(found[0])}" if found else "")
    )


def _advice(file: Path) -> str:
    """What to do with a file that cannot be a sample."""
    if file.suffix.lower() == ".sp":
        return (
            "PerkinElmer's file for each scan is not supported, so put each sample's scans side "
            "by side in one matrix, and save that as .csv"
        )
    return f"read {file.name} alone or, if such files hold text, give them the extension .txt"


def is_pattern(path: Path) -> bool:
    return bool(re.search(r"[*?[]", str(path))) and not os.path.exists(path)


def matches(pattern: Path) -> list[Path]:
    """The files that a pattern picks: only those that can be samples, if there are any."""
    root = next(parent for parent in pattern.parents if os.path.isdir(parent))
    found = _visible(root, str(pattern.relative_to(root)))
    if not found:
        raise InputError("no file has this name or matches this pattern; letter case counts")
    runs = [file for file in found if file.suffix.lower() == ".cdf"]
    return max([file for file in found if is_sample(file)], runs, key=len) or found


def is_sample(file: Path) -> bool:
    """Whether a file is of a kind that can hold one sample's matrix."""
    return file.name.lower().endswith(_SUFFIXES)


def kind(file: Path) -> str:
    """What the ending of an Aqualog's file says that it holds."""
    return aqualog.name(_stem(file.name)).kind


def read(
    files: list[Path],
    decimal: str | None = None,
    encoding: str | None = None,
    axes: str | None = None,
    header: int | None = None,
    sheet: str | None = None,
) -> LabeledTensor:
    """Stack the files. An ending that all have, such as PEM, is no part of their names."""
    places = _places(files)
    if all(file.name.lower().endswith(netcdf.SUFFIXES) for file in files):
        return netcdf.read_runs(files, _names(places), places)
    for file in files:
        if not is_sample(file):
            raise InputError(f"{file.name} is no kind of file that is stacked; {_advice(file)}")

    def parts() -> Iterator[samples.Part]:
        for file, name, place in zip(files, _names(places), places, strict=True):
            with reading(place):
                if not file.name.lower().endswith(excel.SUFFIXES):
                    found = text.Sheet.read(file, decimal, encoding)
                elif len(sheets := excel.sheets(file, sheet, decimal)) == 1:
                    (found,) = sheets.values()
                else:
                    raise InputError(
                        f"has the sheets {listing(list(sheets))}; name one with {option('sheet')}"
                    )
            yield samples.Part(name, place, found, kind(file) != "other")

    return samples.stack(parts(), axes, header)


def _places(files: list[Path]) -> list[str]:
    """The files' paths from the folder that holds them all."""
    root = os.path.commonpath([os.path.dirname(os.path.abspath(file)) for file in files])
    places = (os.path.abspath(file)[len(root) :].lstrip(os.sep) for file in files)
    return [place.replace(os.sep, "/") for place in places]


def _visible(root: Path, pattern: str) -> list[Path]:
    names = sorted(glob.glob(pattern, root_dir=root, recursive=True), key=_natural_order)
    paths = (root / name for name in names)
    return [p for p in paths if not p.name.lower().startswith(("~", "readme")) and p.is_file()]


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """Sort s2 before s10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)], name


def _stem(name: str) -> str:
    return os.path.splitext(re.sub(r"(?i)\.gz$", "", name))[0]


def _names(places: list[str]) -> list[str]:
    """The files' names, with their subfolders or extensions only if those tell them apart."""
    stems = [_stem(place) for place in places]
    parts = [aqualog.name(stem) for stem in stems]
    if len({part.ending for part in parts}) == 1:
        stems = [part.sample for part in parts]
    for names in ([stem.rpartition("/")[2] for stem in stems], stems):
        if len(set(names)) == len(names):
            return names
    return places


def check_one_kind(folder: Path, files: list[Path]) -> None:
    """Refuse to take a sample's blank or absorbance for another sample."""
    endings = defaultdict(set)
    for file in files:
        if (name := aqualog.name(_stem(file.name))).ending:
            endings[name.sample].add(file.name[len(name.sample) :])
    mixed = Counter(ending for found in endings.values() if len(found) > 1 for ending in found)
    if mixed:
        likely = max(sorted(mixed), key=lambda end: ("PEM" in end, "Sample" in end or "SEM" in end))
        pattern = folder / ("*" if files[0].parent == folder else "**/*")
        raise InputError(
            f"each sample has several files, which end in {listing(sorted(mixed))}; pick one kind "
            f"with a pattern, such as '{pattern}{likely}', or in a command add --correct"
        )
