"""Running tasks on several cores, with workers that never outlive the caller."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeVar

from .resources import blas

T = TypeVar("T")
U = TypeVar("U")

_WATCH_SECONDS = 0.2


def parallel_map(
    work: Callable[[T], U], tasks: Iterable[T], workers: int, *, processes: bool = False
) -> Generator[U]:
    """``map`` on several workers, each with a single-threaded BLAS.

    Threads share the interpreter's lock, which small array operations hold a third of the time.
    Processes do not, but take a moment to start, once, and need ``work`` to be picklable.
    """
    if workers == 1:
        yield from map(work, tasks)
        return
    from multiprocessing import parent_process

    from joblib import Parallel, delayed, parallel_config

    pool: dict[str, Any] = {"backend": "threading"}
    # A worker of someone else's pool keeps to threads. It may be forbidden to have children, and
    # if it has any, it waits at its exit until they have been idle for five minutes.
    if processes and parent_process() is None:
        pool = {"backend": "loky", "inner_max_num_threads": 1}
        pool |= {"initializer": _end_with, "initargs": (os.getpid(),)}
    with parallel_config(**pool):
        run = Parallel(workers, return_as="generator", batch_size=1)
    with blas().limit(limits=1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*tasks", module="joblib")  # left undone by Ctrl-C
        yield from run(delayed(work)(task) for task in tasks)


def cluster_map(work: Callable[[T], U], tasks: Iterable[T], client: Any) -> Generator[U]:
    """``map`` on a Dask client's workers, which are sent only a few tasks ahead."""
    ahead, running = 4 * max(1, sum(client.nthreads().values())), deque[Any]()
    try:
        for task in tasks:
            running.append(submit(client, work, task))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        client.cancel(list(running))


def submit(client: Any, function: Any, *arguments: Any) -> Any:
    """The future of one call on a Dask client's workers."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(function, *arguments, pure=False)


def _end_with(caller: int) -> None:
    """End this worker when the process ``caller`` ends, even by a signal.

    Once all workers are gone, joblib's resource tracker frees the memory that they shared.
    """
    import psutil

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(caller)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
