"""The ``gpucorcon`` command. NumPy and the rest load only once the arguments are understood."""

from __future__ import annotations

import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from ..errors import GpucorconError
from .parser import build

_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = build().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            importlib.import_module(f".{args.command}", __name__).run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return _PIPE_CLOSED
    except (GpucorconError, OSError) as error:
        _say("error", error)
        return 1
    except MemoryError as error:
        _say("error", f"out of memory ({error}); set a lower --memory, or take a --slice")
        return 1
    except KeyboardInterrupt:
        resumes = getattr(args, "checkpoint", None)
        _say("interrupted", "run the same command to resume" if resumes else "stopped at Ctrl-C")
        return _INTERRUPTED
    return 0


def _say(kind: str, message: object) -> None:
    from tqdm import tqdm

    line = " ".join(str(message).splitlines())
    tqdm.write(f"gpucorcon: {kind}: {line}", file=sys.stderr)  # steps around a progress bar


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say("warning", message)
