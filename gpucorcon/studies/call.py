"""The call that runs a compression study."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import options
from ..backend.choice import BackendName
from ..cp.consistency import Denominator
from ..data.tensors import Input
from ..errors import InputError
from ..options import Progress, Ratio, Rng
from . import cluster
from . import run as studies
from .checkpoint import Checkpoint
from .compression import METHODS, Method
from .result import Study


def study(
    x: Any,
    ranks: int | Iterable[int],
    *,
    ratios: float | Iterable[Ratio] = (0.5, 0.2, 0.08, 0.04),
    methods: Method | Iterable[Method] = ("gaussian", "orthonormal", "tucker"),
    samples: int = 1000,
    denominator: Denominator = "rank",
    rng: Rng = None,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Study:
    """The distribution of CORCONDIA under compression (Tsitsikas & Papalexakis).

    Every rank, method and ratio gets ``samples`` compressed tensors, at most 10 for the Tucker
    methods, each with its own PARAFAC fit. ``ratios`` is a list of ratios, so one ratio with an
    entry for each mode goes inside it: ``ratios=[(0.5, 0.5, None)]``.

    ``checkpoint`` names a folder that keeps finished batches; the same call resumes from it.
    ``progress`` is called with the samples done and their total.

    >>> from gpucorcon.datasets import fluorescence
    >>> result = study(fluorescence(), 3, ratios=0.5, methods="orthonormal", samples=20, rng=0)
    >>> bool(result.scores(3, "orthonormal", 0.5).min() > 95)
    True
    """
    given = Input.of(x)
    wanted = [options.rank(rank, given.shape) for rank in options.several(ranks, "ranks")]
    ratios = options.several(ratios, "ratios")
    if any(ratio is None for ratio in ratios):
        raise InputError(
            f"ratios is a list of ratios: for one ratio by mode write ratios=[{tuple(ratios)}]"
        )
    fractions = [options.ratio(ratio, len(given.shape)) for ratio in ratios]
    names = [
        options.one_of(name, "method", METHODS) for name in options.several(methods, "methods")
    ]
    samples = options.whole(samples, "samples")
    options.denominator(denominator)
    store = None if checkpoint is None else Checkpoint(checkpoint)
    seed = options.seed_of(store.seed if store and rng is None else rng)

    work = 100 * samples * len(fractions)
    xp = given.backend("numpy" if client else backend, work)
    stream, on_workers = (
        cluster.stream_backend(client, backend, work * np.prod(given.shape, dtype=float))
        if client
        else (xp.__name__, backend)
    )
    source = given.open(xp, memory, client).source
    options.rank(max(wanted), source.shape)  # again, without wholly missing slices
    grid = _distinct(wanted), _distinct(names), _distinct(fractions)
    design = studies.Design(source.shape, *grid, samples, denominator, seed, stream)
    record = studies.run(
        source,
        design,
        client=client,
        workers_backend=on_workers,
        checkpoint=store,
        progress=progress,
    )
    return Study(**vars(record))


def _distinct(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))
