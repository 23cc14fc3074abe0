"""How many cores and how much memory a job may use."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

CACHE_BYTES = 2**20
"""Working set for steps that read their data a few times in a row: one core's L2 cache."""

BATCH_BYTES = 24 * 2**20
"""Working set for a batch of iterative fits on one core: about an L3 cache."""


@functools.cache
def blas() -> Any:
    """threadpoolctl's handle on the BLAS libraries in this process."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@functools.cache
def repacks_small_products() -> bool:
    """Whether BLAS lacks kernels for small matrices, as OpenBLAS does without AVX-512."""
    kinds = {pool.get("architecture") for pool in blas().info()}
    return bool(kinds - {None, "SkylakeX", "Cooperlake", "SapphireRapids"})


def _container_limit() -> list[int]:
    """This container's memory limit, if it has one."""
    path = Path("/sys/fs/cgroup/memory.max")
    return (
        [int(word) for word in path.read_text().split() if word != "max"] if path.exists() else []
    )


def cores() -> int:
    """The cores this process may use.

    BLAS's thread count reflects ``OMP_NUM_THREADS`` and threadpoolctl; joblib knows containers.
    """
    allowed = min((pool["num_threads"] for pool in blas().info()), default=sys.maxsize)
    if allowed == 1:
        return 1
    from joblib import cpu_count

    return min(allowed, cpu_count())


def free_memory(xp: ModuleType = np) -> int:
    """Bytes that new arrays of this namespace can take."""
    if xp is np:
        return _free_host_memory(int(time.monotonic()))
    pool = xp.get_default_memory_pool()
    free, limit = xp.cuda.runtime.memGetInfo()[0] + pool.free_bytes(), pool.get_limit()
    return max(0, min(free, limit - pool.used_bytes())) if limit else free


@functools.lru_cache(maxsize=1)
def _free_host_memory(second: int) -> int:
    """Asked once a second at most, since asking takes longer than a small job."""
    import psutil

    free = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        free += [limit - (used.rss - used.shared) for limit in _container_limit()]
        for kind, taken in ((psutil.RLIMIT_DATA, used.data), (psutil.RLIMIT_AS, used.vms)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - taken)
    return max(0, min(free))


def batch_room(xp: ModuleType, cpu_bytes: float = BATCH_BYTES) -> float:
    """The bytes to work on at once: a cache's worth on the CPU, a quarter of a GPU."""
    return cpu_bytes if xp is np else free_memory(xp) / 4


def batch_size(xp: ModuleType, item_bytes: float, cpu_bytes: float = BATCH_BYTES) -> int:
    """How many items fit the :func:`batch_room`, and at least one."""
    return max(1, int(batch_room(xp, cpu_bytes) // item_bytes))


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
