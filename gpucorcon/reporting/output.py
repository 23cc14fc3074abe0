"""Writing files: never over an existing one unasked, and a set of them whole or not at all."""

from __future__ import annotations

import os
import secrets
import stat
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeAlias

from ..errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]
Files: TypeAlias = Mapping[Path, str | bytes | None]
"""What each path is to hold. ``None`` marks a file of an earlier set, which is to go."""

SOFTWARE = "gpucorcon"
"""Written into each PNG file, so that a later run can tell it from a picture of the user's."""


def check(path: PathLike, overwrite: bool) -> Path:
    """Refuse a path that :func:`write` would refuse, without touching the disk."""
    file = Path(path).expanduser()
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


def write_all(files: Files, overwrite: bool) -> list[Path]:
    """Put a whole set of files in place, or leave things as they were. Returns those written.

    Every new file reaches the disk under a hidden name first. Then all the old ones step aside
    before any new one takes its place, so not even a power cut mixes two sets. They stay in
    sight, as ``NAME.….old``, until the new set is whole.
    """
    contents = {check(path, overwrite): content for path, content in files.items()}
    # A link is written through, but it is the link that goes when its file is not wanted.
    targets = {f: f if c is None else Path(os.path.realpath(f)) for f, c in contents.items()}
    staged = {file: _hidden(targets[file]) for file, c in contents.items() if c is not None}
    alone = len(contents) == len(staged) == 1  # one rename replaces one file
    aside = {f: _aside(t) for f, t in targets.items() if os.path.lexists(t) and not alone}
    try:
        with ExitStack() as undo:
            for file, content in contents.items():
                if content is not None:
                    undo.callback(_remove, staged[file])
                    _stage(staged[file], content, targets[file])
            for file, old in aside.items():
                undo.callback(_restore, old, targets[file])
                targets[file].replace(old)
            for file, new in staged.items():
                if not alone:
                    undo.callback(_remove, targets[file])
                new.replace(targets[file])
            undo.pop_all()
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
    for old in aside.values():
        _remove(old)
    for folder in {target.parent for target in targets.values()}:
        _sync(folder)
    return list(staged)


def head(path: Path, size: int = 4096) -> bytes:
    """The start of a file, by which to tell an earlier output from a file of the user's."""
    with suppress(OSError):
        if path.expanduser().is_file():
            with path.expanduser().open("rb") as file:
                return file.read(size)
    return b""


def is_our_picture(path: Path) -> bool:
    return f"Software\0{SOFTWARE}".encode() in head(path)


def _hidden(target: Path) -> Path:
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(8)}.new")


def _aside(target: Path) -> Path:
    return target.with_name(f"{target.name[:40]}.{secrets.token_hex(4)}.old")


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


def _restore(old: Path, target: Path) -> None:
    with suppress(FileNotFoundError):  # it never stepped aside
        old.replace(target)


def _sync(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network drives cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
