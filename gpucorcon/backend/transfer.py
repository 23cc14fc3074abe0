"""Streaming host blocks to the backend."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from types import ModuleType

import numpy as np

from .arrays import Array


def prefetched(xp: ModuleType, blocks: Iterable[np.ndarray]) -> Iterator[Array]:
    """Each block in the namespace ``xp``; on a GPU, read and sent while the last one computes.

    The caller's work on one block is queued on the current stream and returns at once, so the
    next block travels on a stream of its own in the meantime.
    """
    if xp is np:
        yield from blocks
        return
    sending, computing = xp.cuda.Stream(non_blocking=True), xp.cuda.get_current_stream()
    in_use = None
    for block in blocks:
        with sending:
            sent = xp.asarray(block, order="K", blocking=True)
        # Memory freed here returns to the sending stream's pool, so its last reader must be done.
        computing.synchronize()
        in_use = sent
        yield in_use
    computing.synchronize()
