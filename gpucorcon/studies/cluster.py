"""Spreading a study's batches over the workers of a Dask client."""

from __future__ import annotations

import operator
from collections.abc import Generator, Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ..backend.arrays import move
from ..backend.choice import choose
from ..backend.cost import Job
from ..backend.resources import batch_room
from ..backend.workers import submit
from .sampling import Batch, Sampler, Samples, Scoring, score


def stream_backend(client: Any, backend: str, work: Job) -> tuple[str, str]:
    """Whose generator draws, and what workers compute with.

    Workers with and without a GPU must draw alike, so CuPy draws only if all have one.
    """
    found = set(client.run(_backend_name, backend, work).values())
    return (
        ("cupy", "cupy") if found == {"cupy"} else ("numpy", "auto" if "cupy" in found else "numpy")
    )


def _backend_name(backend: str, work: Job) -> str:
    return choose(backend, work=work).__name__


def gpu_batch_bytes(client: Any) -> float:
    """What one batch may take on any worker's GPU, which that worker's threads share."""
    threads = client.nthreads()
    return min(room / threads.get(worker, 1) for worker, room in client.run(_gpu_room).items())


def _gpu_room() -> float:
    return batch_room(choose("cupy"))


def outcomes(
    client: Any, sampler: Sampler, batches: Sequence[Batch], backend: str
) -> Generator[tuple[Batch, np.ndarray]]:
    """Each batch with its outcome, as they finish."""
    from distributed import as_completed

    running: dict[Any, Batch] = {}
    try:
        if sampler.source.on_cluster:
            # Chunks are compressed where they live; workers fit one pass while the next is read.
            for batch in batches:
                previous = list(running)
                samples = _moved(sampler.compress(batch), np)
                parts = _split(batch, samples, sum(client.nthreads().values()))
                for part, some in parts:
                    running[
                        submit(client, _score, some, sampler.settings(batch.scheme), backend)
                    ] = part
                yield from ((running.pop(future), future.result()) for future in previous)
        else:
            # A task rather than scattered data, so that the scheduler can restore a lost copy.
            job = submit(client, Sampler.on, sampler.on(np), np)
            running = {submit(client, _run, job, batch, backend): batch for batch in batches}
        for future in as_completed(list(running), loop=client.loop):
            yield running.pop(future), future.result()
    finally:
        client.cancel(list(running))


def _split(batch: Batch, samples: Samples, parts: int) -> Iterator[tuple[Batch, Samples]]:
    count = batch.stop - batch.start
    size = -(-count // parts)
    for at in range(0, count, size):
        part = Batch(batch.scheme, batch.start + at, min(batch.start + at + size, batch.stop))
        yield part, samples.map(operator.itemgetter(slice(at, at + size)))


def _moved(samples: Samples, xp: ModuleType) -> Samples:
    return samples.map(lambda array: move(array, xp))


def _run(sampler: Sampler, batch: Batch, backend: str) -> np.ndarray:
    return sampler.on(choose(backend)).run(batch)


def _score(samples: Samples, how: Scoring, backend: str) -> np.ndarray:
    return score(_moved(samples, choose(backend)), how)
