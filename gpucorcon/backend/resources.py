"""How many cores and how much memory a job may use, and running tasks within them."""

from __future__ import annotations

import functools
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
U = TypeVar("U")

CACHE_BYTES = 2**20
"""Working set for steps that read their data a few times in a row: one core's L2 cache."""

BATCH_BYTES = 24 * 2**20
"""Working set for a batch of iterative fits on one core: about an L3 cache."""


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _cgroup(name: str) -> list[int]:
    """The numbers in one of this container's limit files; none where it sets no limit."""
    path = Path("/sys/fs/cgroup", name)
    words = path.read_text().split() if path.exists() else []
    return [] if "max" in words else [int(word) for word in words]


def cores() -> int:
    """The cores this process may use.

    BLAS's thread count already reflects CPU affinity, ``OMP_NUM_THREADS`` and threadpoolctl.
    """
    import psutil

    allowed = [pool["num_threads"] for pool in _blas().info()] or [psutil.cpu_count() or 1]
    if quota := _cgroup("cpu.max"):
        allowed.append(-(-quota[0] // quota[1]))
    return max(1, min(allowed))


def free_memory(xp: ModuleType = np) -> int:
    """Bytes that new arrays of this namespace can take."""
    if xp is not np:
        return xp.cuda.runtime.memGetInfo()[0] + xp.get_default_memory_pool().free_bytes()
    return _free_host_memory(int(time.monotonic()))


@functools.lru_cache(maxsize=1)
def _free_host_memory(second: int) -> int:
    """Asked once a second at most, since asking takes longer than a small job."""
    import psutil

    free = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        free += [limit - (used.rss - used.shared) for limit in _cgroup("memory.max")]
        for kind, taken in ((psutil.RLIMIT_DATA, used.data), (psutil.RLIMIT_AS, used.vms)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - taken)
    return max(0, min(free))


def batch_size(xp: ModuleType, item_bytes: float, cpu_bytes: float = BATCH_BYTES) -> int:
    """How many items to work on at once: a cache's worth on the CPU, a quarter of a GPU."""
    room = cpu_bytes if xp is np else free_memory(xp) / 4
    return max(1, int(room // item_bytes))


def in_batches(work: Callable[[slice], T], count: int, size: int) -> list[T]:
    """``work`` on consecutive slices of ``range(count)``, halving them when memory runs out."""
    done: list[T] = []
    start = 0
    while start < count:
        size = min(size, count - start)
        try:
            done.append(work(slice(start, start + size)))
            start += size
        except MemoryError:  # CuPy's OutOfMemoryError is one
            if size == 1:
                raise
            size //= 2
    return done


def parallel_map(work: Callable[[T], U], tasks: Iterable[T], threads: int) -> Iterator[U]:
    """``map`` on ``threads`` threads, each with a single-threaded BLAS, a few tasks ahead."""
    if threads == 1:
        yield from map(work, tasks)
        return
    pending: deque[Future[U]] = deque()
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        try:
            for task in tasks:
                pending.append(pool.submit(work, task))
                if len(pending) > 4 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
