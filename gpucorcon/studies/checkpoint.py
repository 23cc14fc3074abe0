"""A folder in which a study keeps its finished batches.

Version 1 holds ``checkpoint.json`` (the version, the settings and a fingerprint of the data) and
one ``batch-<scheme>-<first sample>.npy`` for each batch: an array (3, ranks, samples) of raw
scores, convergence and degeneracy.
"""

from __future__ import annotations

import io
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..backend.arrays import to_host
from ..backend.contraction import contract
from ..data import DenseSource, Source
from ..errors import InputError
from ..tuckers import random_bases

VERSION = 1
_MANIFEST = "checkpoint.json"


class Checkpoint:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._stored: dict[str, Any] = {}
        self.seed: int | None = None  # of the run being resumed
        path = self.folder / _MANIFEST
        if path.exists():
            try:
                self._stored = json.loads(path.read_bytes())
                version = self._stored["checkpoint_version"]
                if version == VERSION:
                    self.seed = self._stored["settings"]["seed"]
            except (ValueError, KeyError, TypeError):
                raise InputError(
                    f"{path} is not a checkpoint, or is corrupt: name another folder"
                ) from None
            if version != VERSION:
                raise InputError(f"{path} has checkpoint version {version}: upgrade gpucorcon")
        elif self.folder.is_file() or any(self.folder.glob("batch-*.npy")):
            raise InputError(
                f"{self.folder} holds other data: name a new folder for the checkpoint"
            )

    def claim(self, source: Source, settings: dict[str, Any]) -> None:
        """Record the job, or refuse one that differs from the job already recorded."""
        settings = json.loads(json.dumps(settings))
        changed = [
            name
            for name, value in settings.items()
            if self._stored and self._stored["settings"].get(name) != value
        ]
        if not changed:
            # Random projections see every entry, and agree to rounding however the data is stored.
            probes = random_bases(source, [2] * len(source.shape), 0, ())
            marks = to_host(source.project(probes)).ravel()
            if isinstance(source, DenseSource) and source.observed is not None:
                gaps = to_host(contract((~source.observed)[None].astype(float), probes)).ravel()
                marks = marks + gaps * math.sqrt(source.squared_norm / source.entries)
            if not self._stored:
                manifest = {
                    "checkpoint_version": VERSION,
                    "settings": settings,
                    "data": marks.tolist(),
                }
                self._write(_MANIFEST, json.dumps(manifest, indent=1).encode())
            elif np.linalg.norm(marks - self._stored["data"]) > 1e-11 * np.linalg.norm(marks):
                changed = ["data"]
        if changed:
            raise InputError(
                f"the checkpoint in {self.folder} was made with other {', '.join(changed)}: repeat"
                " that run's call, or name a new folder"
            )

    def saved(self, scheme: int) -> Iterator[tuple[int, np.ndarray]]:
        """The first sample and the outcome of each finished batch of one scheme."""
        for path in self.folder.glob(f"batch-{scheme}-*.npy"):
            try:
                yield int(path.stem.rpartition("-")[2]), np.load(path, allow_pickle=False)
            except (ValueError, EOFError):
                raise InputError(
                    f"{path} is corrupt: delete it to compute that batch again"
                ) from None

    def save(self, scheme: int, start: int, outcome: np.ndarray) -> None:
        buffer = io.BytesIO()
        np.save(buffer, outcome)
        self._write(f"batch-{scheme}-{start}.npy", buffer.getvalue())

    def _write(self, name: str, content: bytes) -> None:
        partial = self.folder / f".{name}.{os.getpid()}"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.folder / name)
        except OSError as error:
            raise InputError(
                f"cannot write the checkpoint ({error}): name another folder"
            ) from None
