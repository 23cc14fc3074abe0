"""Writing files: never over an existing one unasked, and never halfway."""

from __future__ import annotations

import os
import secrets
from pathlib import Path
from typing import TypeAlias

from ..errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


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
    """Write a whole file or none of it, making its folder if need be."""
    file = check(path, overwrite)
    target = Path(os.path.realpath(file))
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content if isinstance(content, bytes) else _encode(content))
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
    return file


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")  # labels from file names may hold lone surrogates
