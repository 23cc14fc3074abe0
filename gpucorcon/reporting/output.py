"""Writing files: never over an existing one unasked, and a set of them whole or not at all."""

from __future__ import annotations

import json
import os
import secrets
import stat
import zlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ..errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
Files: TypeAlias = Mapping[Path, str | bytes | None]
"""What each path is to hold. ``None`` marks a file of an earlier set, which is to go."""

SOFTWARE = "gpucorcon"
"""Written into each PNG file, so that a later run can tell it from a picture of the user's."""


def check(path: PathLike, overwrite: bool) -> Path:
    """Refuse a path that :func:`write` would refuse."""
    file = Path(path).expanduser()
    recover(file)
    if os.path.isdir(file):
        raise InputError(f"{file} is a folder; give the name of a file")
    if os.path.lexists(file) and not overwrite:
        raise InputError(f"{file} exists; choose another name, or pass overwrite=True (--force)")
    if os.path.exists(file) and not file.is_file():
        raise InputError(f"{file} is not an ordinary file; choose another name")
    folder = next(filter(os.path.lexists, Path(os.path.realpath(file)).parents))
    if not folder.is_dir():
        raise InputError(f"cannot write {file}: {folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {file}: {folder} is not writable")
    return file


def write(path: PathLike, content: str | bytes, overwrite: bool) -> Path:
    """Write a whole file or none of it, through to the disk, making its folder if need be."""
    return write_all({Path(path): content}, overwrite)[0]


class _Place(NamedTuple):
    """One file of a set, and the names that stand beside it while the set is replaced."""

    target: Path
    token: str
    wanted: bool = True

    @property
    def new(self) -> Path:
        return self._beside(".", f"{self.token}.new")

    @property
    def old(self) -> Path:
        return self._beside("", f"{self.token}.old")

    @property
    def note(self) -> Path:
        return self._beside(".", ".set")

    def _beside(self, start: str, end: str) -> Path:
        name = self.target.name
        return self.target.with_name(f"{start}{name[:40]}.{zlib.crc32(os.fsencode(name)):x}{end}")


def write_all(files: Files, overwrite: bool) -> list[Path]:
    """Put a whole set of files in place, or leave things as they were. Returns those written.

    Every new file reaches the disk under a hidden name first. Then all the old ones step aside
    before any new one takes its place, so not even a power cut mixes two sets. Meanwhile a note
    beside each file lists the set, for :func:`recover`.
    """
    contents = {check(path, overwrite): content for path, content in files.items()}
    token = secrets.token_hex(4)
    # A link is written through, but it is the link that goes when its file is not wanted.
    places = {
        f: _Place(f if c is None else Path(os.path.realpath(f)), token, c is not None)
        for f, c in contents.items()
        if c is not None or os.path.lexists(f)
    }
    written, whole = [file for file in places if places[file].wanted], list(places.values())
    alone = len(places) == len(written) == 1  # one rename replaces one file
    try:
        with ExitStack() as undo:
            undo.callback(_put_back, whole)
            for file, content in contents.items():
                if content is not None:
                    _stage(places[file].new, content, places[file].target)
            for file in () if alone else places:
                _stage(places[file].note, _listing(whole, places[file].note), places[file].note)
            for file in () if alone else places:
                if os.path.lexists(places[file].target):
                    places[file].target.replace(places[file].old)
            for file in written:
                if not alone:
                    undo.callback(_move, places[file].target, places[file].new)
                places[file].new.replace(places[file].target)
            undo.pop_all()
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
    _finish(whole)
    return written


def recover(path: Path) -> None:
    """If a kill interrupted the replacing of this file's set, make that set whole.

    It becomes the new one if any of its files is in place already, and else the old one.
    """
    file = path.expanduser().absolute()
    for note in {_Place(f, "").note for f in (file, Path(os.path.realpath(file))) if f.name}:
        try:
            listed = json.loads(note.read_bytes())
            whole = [_Place(note.parent / name, token, wanted) for name, token, wanted in listed]
        except (OSError, ValueError, TypeError):  # there is none, or the kill cut it short
            _remove(note)
            continue
        begun = any(p.wanted and p.target.exists() and not p.new.exists() for p in whole)
        begun |= not any(p.wanted or os.path.lexists(p.target) for p in whole)  # all were to go
        try:
            (_finish if begun else _put_back)(whole)
        except OSError as error:
            raise InputError(f"cannot restore {error.filename}: {error.strerror}") from error


def head(path: Path, size: int = 4096) -> bytes:
    """The start of a file, by which to tell an earlier output from a file of the user's."""
    recover(path)
    with suppress(OSError):
        if path.expanduser().is_file():
            with path.expanduser().open("rb") as file:
                return file.read(size)
    return b""


def is_our_picture(path: Path) -> bool:
    return f"Software\0{SOFTWARE}".encode() in head(path)


def _listing(whole: Sequence[_Place], note: Path) -> str:
    """Paths are relative, so that a note in a copied folder speaks of the copy."""
    folder = Path(os.path.realpath(note.parent))
    names = (Path(os.path.realpath(place.target.parent), place.target.name) for place in whole)
    names = (Path(os.path.relpath(n, folder)) if n.drive == folder.drive else n for n in names)
    return json.dumps([(str(n), p.token, p.wanted) for n, p in zip(names, whole, strict=True)])


def _finish(whole: Sequence[_Place]) -> None:
    for place in whole:
        _move(place.new, place.target)
    for folder in {place.target.parent for place in whole}:
        _sync(folder)
    for path in [place.old for place in whole] + [place.note for place in whole]:
        _remove(path)


def _put_back(whole: Sequence[_Place]) -> None:
    """The notes go before the new files, since a note takes one that is gone to be in place."""
    for place in whole:
        _move(place.old, place.target)
    for path in [place.note for place in whole] + [place.new for place in whole]:
        _remove(path)


def _stage(path: Path, content: str | bytes, target: Path) -> None:
    """Write a new file, which is at no time open to more people than the one it will replace."""
    path.parent.mkdir(parents=True, exist_ok=True)
    old = target.stat() if target.exists() else None
    mode = 0o600 if old else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        # Labels from file names may hold lone surrogates.
        file.write(content if isinstance(content, bytes) else content.encode("utf-8", "replace"))
        file.flush()
        os.fsync(file.fileno())
    if old:
        if hasattr(os, "chown"):
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                with suppress(OSError):
                    os.chown(path, *owner)
        lost = 0 if path.stat().st_gid == old.st_gid else stat.S_IRWXG
        path.chmod(stat.S_IMODE(old.st_mode) & ~lost)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _move(source: Path, target: Path) -> None:
    """Only to a name that is vacant, so nothing that the user has put there since is lost."""
    if os.path.lexists(source) and not os.path.lexists(target):
        source.replace(target)


def _sync(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network drives cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
