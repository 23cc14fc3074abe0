"""Which blank, absorbance spectrum or number belongs to each sample."""

from __future__ import annotations

import fnmatch
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.unwrap import with_labels
from ..errors import InputError
from ..files.common import listing, option
from ..labels import Axis, LabeledTensor
from ..reporting.text import printable

LEAVE_OUT = "leave them out with drop (--exclude)"

_KIND = r"(?:abs|absorbance|uv|blank|eem|sample)"
_AROUND_NAME = re.compile(rf"^{_KIND}[ _.-]+(?=.)|(?<=.)[ _.-]+{_KIND}$")


def listed(names: Sequence[str]) -> str:
    return listing([printable(name) for name in names])


def without_blanks(x: LabeledTensor, name: str, mode: int) -> tuple[LabeledTensor, LabeledTensor]:
    """The samples, and apart from them the blanks that have this name or match this pattern."""
    labels = x.axes[mode].labels(x.shape[mode])
    found = [
        n
        for n, label in enumerate(labels)
        if name in (label, _file(label)) or fnmatch.fnmatch(_file(label).lower(), name.lower())
    ] or x.axes[mode].find(name, len(labels))
    return x.drop([labels[n] for n in found], mode), x.take(found, mode)


def blanks(samples: Axis, size: int, theirs: Axis, count: int) -> list[int]:
    """For each sample, the blank with its name, or the one in its folder, or the only one."""
    names, others = samples.labels(size), theirs.labels(count)
    folders = [_folder(other) for other in others]
    if count == 1 and not (folders[0] and folders[0] in map(_folder, names)):
        return [0] * size
    alone = {folders[n]: n for n in _unique(folders)}
    found = _by_name(samples, size, theirs, count)
    found = [
        alone.get(_folder(name), alone.get("")) if n is None else n
        for name, n in zip(names, found, strict=True)
    ]
    return _complete(
        found,
        names,
        f"the blanks are {listed(others)}, and none belongs to",
        "give one blank, or one named as each sample, or keep one of the same name in each"
        f" sample's folder and give that name as {option('blank')}",
    )


def each(samples: Axis, size: int, theirs: Axis, count: int, what: str) -> list[int]:
    """For each sample, the place of its name among ``theirs``."""
    return _complete(
        _by_name(samples, size, theirs, count),
        samples.labels(size),
        f"there is {what} for {listed(theirs.labels(count))}, but none for",
        f"give each of them one under its own name, or {LEAVE_OUT}",
    )


def numbers(given: Any, samples: Axis, size: int, what: str) -> np.ndarray:
    """One number for all, one for each in order, or a mapping from names, as one for each."""
    if hasattr(given, "dims") or isinstance(given, LabeledTensor):
        given, axes = with_labels(given)
        if axes and len(axes) == 1 and axes[0].values is not None:
            given = np.asarray(given)[each(samples, size, axes[0], len(given), f"a {what}")]
    elif hasattr(given, "items"):
        pairs = list(given.items())
        theirs = Axis(what, np.array([str(name) for name, _ in pairs]))
        given = [pairs[n][1] for n in each(samples, size, theirs, len(pairs), f"a {what}")]
    values = np.asarray(given)
    if values.dtype.kind not in "iuf" or values.shape not in ((), (size,)):
        raise InputError(
            f"give the {what} as one number, as {size} in the samples' order, or as a mapping from"
            " each sample's name to its own"
        )
    values = np.broadcast_to(values.astype(float), size)
    if len(bad := np.flatnonzero(~(np.isfinite(values) & (values > 0)))):
        names = samples.labels(size)
        raise InputError(
            f"the {what} of {listed([names[n] for n in bad])} is {values[bad[0]]:g}: give a"
            " number above 0"
        )
    return values


def _by_name(samples: Axis, size: int, theirs: Axis, count: int) -> list[int | None]:
    """Names match as they are, or else but for case, a word such as "abs", or a lost folder."""
    if theirs.values is None and count == size:
        return list(range(size))
    names, others = samples.labels(size), theirs.labels(count)
    found: dict[int, int] = {}
    has_folders = any(map(_folder, names)) and any(map(_folder, others))
    for key in (str, _plain, *([] if has_folders else [lambda name: _plain(_file(name))])):
        ours, keys = [key(name) for name in names], [key(other) for other in others]
        places = {keys[n]: n for n in _unique(keys)}
        found = {n: places[ours[n]] for n in _unique(ours) if ours[n] in places} | found
    return [found.get(n) for n in range(size)]


def _complete(found: list[int | None], names: list[str], lack: str, remedy: str) -> list[int]:
    if unmatched := [name for name, n in zip(names, found, strict=True) if n is None]:
        raise InputError(f"{lack} {listed(unmatched)}: {remedy}")
    return [n for n in found if n is not None]


def _unique(keys: Sequence[str]) -> list[int]:
    counts = Counter(keys)
    return [n for n, key in enumerate(keys) if counts[key] == 1]


def _plain(name: str) -> str:
    return f"{_folder(name)}/{_AROUND_NAME.sub('', _file(name).strip().casefold())}"


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


def _file(name: str) -> str:
    return name.rpartition("/")[2]
