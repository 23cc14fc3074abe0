"""Streaming host blocks to the backend."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from .arrays import Array


@functools.cache
def _side_stream(xp: ModuleType, device: int) -> Any:
    """One for each device, since CuPy reuses freed memory only on the stream that took it."""
    return xp.cuda.Stream(non_blocking=True)


def prefetched(xp: ModuleType, blocks: Iterable[np.ndarray]) -> Iterator[Array]:
    """Each block in the namespace ``xp``; on a GPU, read and sent while the last one computes.

    The caller's work on one block is queued on the current stream and returns at once, so the
    next block travels on a stream of its own in the meantime.
    """
    if xp is np:
        yield from blocks
        return
    sending, computing = _side_stream(xp, xp.cuda.runtime.getDevice()), xp.cuda.get_current_stream()
    for block in blocks:
        with sending:
            sent = xp.asarray(block, order="K", blocking=True)
        # The caller lets go of the last block next. Its memory returns to the sending stream's
        # pool, so the work that reads it must be done by then.
        computing.synchronize()
        yield sent
    computing.synchronize()
