"""Versioned JSON files: what the saved formats share."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..errors import InputError
from ..fields import plain
from .output import PathLike

T = TypeVar("T")


@dataclass(frozen=True)
class Format:
    """A kind of file: what it holds, its newest version, and the method that writes it."""

    noun: str
    version: int
    writer: str

    def text(self, fields: dict[str, Any]) -> str:
        """Strict JSON, in which every float reads back exactly."""
        document = {"format": f"gpucorcon-{self.noun}", "version": self.version, **fields}
        return json.dumps(plain(document), allow_nan=False) + "\n"

    def read(self, path: PathLike, parse: Callable[[dict[str, Any]], T]) -> T:
        """``parse`` of the file's document, with any fault told in terms of the file."""
        file = Path(path).expanduser()
        try:
            content = file.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from error
        return self.parse(content, file, parse)

    def parse(self, content: bytes, file: Path, parse: Callable[[dict[str, Any]], T]) -> T:
        """The same, for a document that is a part of a file."""
        try:
            document = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{file} is not a saved {self.noun}, or was cut short: {error}"
            ) from error
        if not isinstance(document, dict) or document.get("format") != f"gpucorcon-{self.noun}":
            raise InputError(
                f"{file} is not a saved {self.noun}; give a file that {self.writer} wrote"
            )
        if type(version := document.get("version")) is not int:
            raise InputError(f"{file} is damaged: its version, {version!r:.40}, is no whole number")
        if version not in range(1, self.version + 1):
            raise InputError(
                f"{file} is in version {version!r} of the {self.noun} format, and this gpucorcon"
                f" reads version {self.version}; upgrade gpucorcon"
            )
        try:
            return parse(document)
        except KeyError as error:
            raise InputError(f"{file} is damaged: {error} is missing") from error
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"{file} is damaged: {error}") from error
