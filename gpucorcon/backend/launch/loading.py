"""Finding, compiling and starting the kernels in ``kernels/``."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..devices import card

WARP = 32
MAX_WARPS = 8

_PACKAGE = Path(__file__).parents[2]
FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"
"""Inside the package in a wheel, and beside it in a checkout."""


class Launch(NamedTuple):
    """Work that is ready to be queued, and the constants that its kernel is compiled for."""

    constants: dict[str, int]
    start: Callable[[], Any]
    """Queues the work, and returns what the array function would."""


def source(filename: str) -> str:
    """A file with its headers pasted in, as CuPy's disk cache does not notice a changed header."""
    text = (FOLDER / filename).read_text(encoding="utf-8")
    return re.sub(r'^#include "(.+)"$', lambda line: source(line[1]), text, flags=re.MULTILINE)


def options(**constants: int) -> tuple[str, ...]:
    """The compiler's options for a kernel specialised on ``constants``."""
    return ("--std=c++17", *(f"-D{name}={value}" for name, value in constants.items()))


def shared_capacity(xp: ModuleType) -> int:
    """How many float64 values fit the shared memory of one block on the current device."""
    return card(xp).shared_bytes // 8


@functools.cache
def _kernel(xp: ModuleType, device: int, name: str, flags: tuple[str, ...]) -> Any:
    kernel = xp.RawModule(code=source(f"{name}.cu"), options=flags).get_function(name)
    kernel.max_dynamic_shared_size_bytes = card(xp).shared_bytes
    return kernel


def all_float64(*arrays: Array) -> bool:
    """Whether the arrays are of the kernels' type, and none is empty."""
    return all(array.dtype == np.float64 and array.size for array in arrays)


def prepare(
    xp: ModuleType,
    name: str,
    arguments: Sequence[Any],
    result: Any,
    *,
    blocks: int,
    warps: int,
    shared: int = 0,
    **constants: int,
) -> Launch:
    """A kernel that fills ``result``, with ``shared`` float64 values of shared memory a block.

    Arrays must be in C order, since a kernel sees only their address. Integers go as C ints.
    """

    def start() -> Any:
        kernel = _kernel(xp, xp.cuda.runtime.getDevice(), name, options(**constants))
        values = tuple(np.int32(a) if isinstance(a, int | np.integer) else a for a in arguments)
        kernel((blocks,), (warps * WARP,), values, shared_mem=8 * shared)
        return result

    return Launch(constants, start)
