"""Cutting a study's samples into batches, and sharing them among threads, processes or Dask."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from ..backend.resources import batch_room, cores
from ..backend.workers import parallel_map
from . import cluster
from .compression import RANDOM_METHODS, Scheme
from .sampling import Batch, Sampler

_BATCH_BYTES = 96 * 2**20  # large, for each batch ends with many steps of a few slow fits
_LEAST_BATCH = 50  # below this, Python's overhead outweighs another core
_PROCESS_FITS = 3000  # from here on, worker processes repay their start
_PROCESS_ENTRIES = 2**23  # a larger tensor keeps threads busy in BLAS, and is not worth copying


def outcomes(
    sampler: Sampler, missing: dict[Scheme, np.ndarray], client: Any, workers_backend: str
) -> Generator[tuple[Batch, np.ndarray]]:
    """Compute the samples that ``missing`` flags, and yield each batch with its outcome."""
    source = sampler.source
    threads = cores() if source.xp is np and source.in_memory else 1
    workers = sum(client.nthreads().values()) if client else threads
    if client and workers_backend == "cupy":
        batch_bytes = cluster.gpu_batch_bytes(client)
    else:
        batch_bytes = batch_room(source.xp, _BATCH_BYTES)
    batches = [
        batch
        for scheme, flags in missing.items()
        for batch in _batches(sampler, scheme, flags, workers, len(missing), batch_bytes)
    ]
    batches.sort(key=lambda batch: batch.start - batch.stop)  # short ones last, to fill the gaps
    if client:
        return cluster.outcomes(client, sampler, batches, workers_backend)
    room = source.memory // (3 * max(map(sampler.bytes_each, missing)))
    threads = max(1, min(threads, len(batches), room))
    entries = len(sampler.sources) * source.entries
    due = len(sampler.models) * sum(batch.stop - batch.start for batch in batches)
    apart = threads > 1 and in_processes(due, entries)
    job = sampler.on(np) if apart else sampler
    return parallel_map(functools.partial(_run, job), batches, threads, processes=apart)


def in_processes(fits: int, entries: int) -> bool:
    """Whether that many fits, from a tensor of that size, are better shared among processes."""
    return fits >= _PROCESS_FITS and entries <= _PROCESS_ENTRIES


def _run(sampler: Sampler, batch: Batch) -> tuple[Batch, np.ndarray]:
    return batch, sampler.run(batch)


def _batches(
    sampler: Sampler, scheme: Scheme, missing: np.ndarray, workers: int, schemes: int, room: float
) -> Iterator[Batch]:
    """Cut the samples still missing into batches that suit the memory and keep all workers busy."""
    source, each = sampler.source, sampler.bytes_each(scheme)
    size = max(1, source.memory // (4 * each * workers))
    if scheme.method in RANDOM_METHODS:
        if source.in_memory:
            size = min(size, max(1, int(room // each)))
        if workers > 1:
            size = min(size, max(_LEAST_BATCH, len(missing) // -(-2 * workers // schemes)))
    edges = np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2)
    for first, last in edges:
        cuts = np.linspace(first, last, -(-(last - first) // size) + 1).round().astype(int)
        yield from (Batch(scheme, start, stop) for start, stop in itertools.pairwise(cuts.tolist()))
