"""The call that runs a compression study."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from .. import options
from ..backend.choice import BackendName
from ..backend.devices import on_input_device
from ..cp import consistency
from ..cp.consistency import Denominator
from ..data.tensors import Input
from ..errors import InputError
from ..options import Progress, Ratio, Rng
from . import cluster, cost
from .checkpoint import opened
from .compression import METHODS, VERSION, Method
from .design import Design
from .result import Study
from .run import run

MOST_SAMPLES = 10_000_000


@on_input_device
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

    Every rank, method and ratio gets its own compressed tensors, each with its own PARAFAC fit.

    Parameters
    ----------
    x
        The tensor, with three or more modes. NaN marks a missing value.
    ranks
        The numbers of components to study.
    ratios
        The fractions to keep of every mode longer than 16. This is a list of ratios, so one ratio
        with an entry for each mode goes inside it: ``ratios=[(0.5, 0.5, None)]``.
    methods
        Any of ``"gaussian"``, ``"orthonormal"``, ``"tucker"`` and ``"randomized"``.
    samples
        Compressions in each cell, up to ten million. The two Tucker methods take at most 10.
    denominator
        ``"rank"`` for the published score, or ``"core"`` for that of the N-way toolbox.
    rng
        A seed or a NumPy generator. The default is a fresh seed, which the result records.
    backend
        ``"numpy"``, ``"cupy"``, or ``"auto"`` for a GPU where it pays.
    memory
        What the call may allocate, in bytes or as a size such as ``"2GB"``.
    client
        A Dask client whose workers share the samples.
    checkpoint
        A folder that keeps finished batches. The same call resumes from it.
    progress
        Called with the number of samples done and their total.

    Returns
    -------
    Study
        The score of every sample, and the uncompressed fits to compare them with.

    Examples
    --------
    >>> from gpucorcon.datasets import fluorescence
    >>> result = study(fluorescence(), 3, ratios=0.5, methods="orthonormal", samples=20, rng=0)
    >>> bool(result.scores(3, "orthonormal", 0.5).min() > 95)
    True
    """
    given = Input.of(x)
    wanted = _ranks(ranks, given.shape)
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
    if samples > MOST_SAMPLES:
        raise InputError(
            f"samples is {samples:,}, and a study takes at most {MOST_SAMPLES:,}: a few thousand"
            " settle the quartiles"
        )
    seed = options.seed_of(rng)

    with contextlib.nullcontext() if checkpoint is None else opened(checkpoint) as store:
        if store and store.seed is not None and rng is None:
            seed = options.seed_of(store.seed)
        design = Design(
            shape=given.shape,
            ranks=_distinct(wanted),
            methods=_distinct(names),
            ratios=_distinct(fractions),
            denominator=denominator,
            seed=seed,
            backend="numpy",
            samples=samples,
            gaps=False,
            version=store.version if store else VERSION,
        )
        if store and backend == "auto":
            backend = store.backend
        work = cost.job(design)
        xp = given.backend("numpy" if client else backend, work)
        stream, on_workers = (
            cluster.stream_backend(client, backend, work) if client else (xp.__name__, backend)
        )
        source = given.open(xp, memory, client).source
        options.rank(max(wanted), source.shape)  # again, without wholly missing slices
        design = replace(design, shape=source.shape, backend=stream, gaps=not source.complete)
        return run(
            source,
            design,
            client=client,
            workers_backend=on_workers,
            checkpoint=store,
            progress=progress,
        )


def _ranks(ranks: Any, shape: Sequence[int]) -> list[int]:
    if isinstance(ranks, range):  # a longer one holds a rank that is refused
        ranks = ranks[: options.HIGHEST_RANK + 1]
    wanted = [options.rank(rank, shape) for rank in options.several(ranks, "ranks")]
    consistency.require_scorable(len(shape), max(wanted))
    return wanted


def _distinct(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))
