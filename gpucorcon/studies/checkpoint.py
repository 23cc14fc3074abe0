"""A folder in which a study keeps its finished batches, as ``docs/study-format.md`` describes."""

from __future__ import annotations

import contextlib
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..backend.choice import BackendName
from ..data import Source
from ..data.snapshot import fingerprint, unchanged
from ..errors import InputError
from ..reporting import output
from .compression import VERSION

_MANIFEST = "checkpoint.json"
_LOCK = ".lock"


@contextlib.contextmanager
def opened(path: output.PathLike) -> Iterator[Checkpoint]:
    """The checkpoint in a folder, for this study alone.

    The lock is the operating system's, so it ends with the process however that ends.
    """
    from filelock import FileLock, Timeout

    folder = Path(path).expanduser()
    with contextlib.ExitStack() as stack:
        try:
            output.check(folder / _MANIFEST, overwrite=True)
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / _LOCK, timeout=0))
        except Timeout:
            raise InputError(
                f"another study is using the checkpoint in {folder}: wait for it to end, or name"
                " another folder"
            ) from None
        except (OSError, InputError) as error:
            raise InputError(
                f"cannot keep a checkpoint in {folder} ({error}): name another folder"
            ) from None
        yield Checkpoint(folder)


class Checkpoint:
    """``version`` and ``seed`` are those of the run being resumed, if there is one."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.version = folder, VERSION
        self.seed: int | None = None
        self._settings: dict[str, Any] = {}
        path = folder / _MANIFEST
        if not path.exists():
            if any(folder.glob("batch-*.npy")):
                raise InputError(f"{folder} holds other data: name a new folder for the checkpoint")
            return
        try:
            stored = json.loads(path.read_bytes())
            self.version = stored["checkpoint_version"]
            if known := self.version in range(1, VERSION + 1):
                self._settings, self.seed = stored["settings"], stored["settings"]["seed"]
                self._marks = np.array(stored["data"], dtype=float)
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is not a checkpoint, or is corrupt: name another folder"
            ) from None
        if not known:
            raise InputError(f"{path} has checkpoint version {self.version}: upgrade gpucorcon")

    @property
    def backend(self) -> BackendName:
        """What ``auto`` stands for: in a resumed run, the backend that drew its samples."""
        drawn = self._settings.get("backend")
        return drawn if drawn in ("numpy", "cupy") else "auto"

    def claim(self, source: Source, settings: dict[str, Any]) -> None:
        """Record the job, or refuse one that differs from the job already recorded."""
        if not self._settings:
            marks = fingerprint(source).tolist()
            manifest = {"checkpoint_version": VERSION, "settings": settings, "data": marks}
            output.write(self.folder / _MANIFEST, json.dumps(manifest, indent=1), overwrite=True)
            return
        wanted = json.loads(json.dumps(settings))
        changed = [name for name, value in wanted.items() if self._settings.get(name) != value]
        if changed or not unchanged(self._marks, fingerprint(source)):
            raise InputError(
                f"the checkpoint in {self.folder} was made with other"
                f" {', '.join(changed) or 'data'}: repeat that run's call, or name a new folder"
            )

    def restore(self, scheme: int, results: np.ndarray) -> None:
        """Copy one scheme's finished batches into its array (3, ranks, samples)."""
        for path in self.folder.glob(f"batch-{scheme}-*.npy"):
            try:
                start, rank = map(int, [*path.stem.split("-"), "0"][2:4])
                outcome = np.load(path, allow_pickle=False)
                _, ranks, samples = outcome.shape
                place = results[:, rank : rank + ranks, start : start + samples]
                place[...] = outcome.reshape(place.shape)
            except (OSError, ValueError, EOFError):
                raise InputError(
                    f"{path} is corrupt: delete it to compute that batch again"
                ) from None

    def save(self, scheme: int, rank: int, start: int, outcome: np.ndarray) -> None:
        """Keep an outcome that begins at this position among the ranks and among the samples."""
        buffer = io.BytesIO()
        np.save(buffer, outcome)
        name = f"batch-{scheme}-{start}-{rank}.npy" if rank else f"batch-{scheme}-{start}.npy"
        output.write(self.folder / name, buffer.getvalue(), overwrite=True)
