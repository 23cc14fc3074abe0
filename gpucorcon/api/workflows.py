"""The compression study and rank selection."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from ..backend.choice import BackendName
from ..errors import InputError
from ..models.compression import METHODS, Method, Ratio
from ..models.consistency import Denominator
from ..models.parafac import STARTS, Fitter
from ..results import RankSelection, Study
from ..workflows import cluster, selection
from ..workflows import study as studies
from ..workflows.checkpoint import Checkpoint
from ..workflows.study import Progress
from . import options
from .options import Nonnegative, Rng
from .tensors import Input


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


def _require_three_modes(shape: tuple[int, ...]) -> None:
    if sum(length > 1 for length in shape) < 3:
        raise InputError(
            f"the data, of shape {shape}, has fewer than three modes longer than 1, so PARAFAC is"
            " not unique: add samples, or use PCA"
        )


def select_rank(
    x: Any,
    *,
    max_rank: int = 8,
    starts: int = STARTS,
    nonnegative: Nonnegative = False,
    rule: Literal["evidence", "threshold"] = "evidence",
    threshold: float = 50.0,
    denominator: Denominator = "rank",
    sample_mode: int = 0,
    rng: Rng = None,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
    progress: Progress | None = None,
) -> RankSelection:
    """Recommend a number of PARAFAC components, with the evidence for every rank.

    The default rule takes the highest rank whose last component explains more than noise would
    and whose core is consistent: CORCONDIA of at least ``threshold``, or no further from
    superdiagonal than noise would make it. ``rule="threshold"`` takes the highest rank with
    CORCONDIA of at least ``threshold``. Rank 0 means no trilinear structure.

    >>> from gpucorcon.datasets import fluorescence
    >>> select_rank(fluorescence(rank=3), max_rank=4, rng=0).rank
    3
    """
    given = Input.of(x)
    modes = len(given.shape)
    _require_three_modes(given.shape)
    settings = selection.Settings(
        max_rank=options.whole(max_rank, "max_rank"),
        rule=options.one_of(rule, "rule", ("evidence", "threshold")),
        threshold=options.positive(threshold, "threshold", below=100),
        denominator=options.denominator(denominator),
        sample_mode=options.mode(sample_mode, modes, "sample_mode"),
    )
    starts, constrained = options.whole(starts, "starts"), options.nonnegative(nonnegative, modes)
    tensor = given.open(given.backend(backend, 200 * max_rank**2), memory, client)
    _require_three_modes(tensor.source.shape)  # again, without wholly missing slices
    fitter = Fitter(tensor.source, options.seed_of(rng), starts, constrained, tally=True)
    record = selection.run(fitter, settings, tensor.axes, progress)

    evidence = tuple(replace(item, model=tensor.restore(item.model)) for item in record.evidence)
    by_sample = {
        name: tensor.widen(settings.sample_mode, getattr(record, name))
        for name in ("leverage", "residuals")
        if record.rank
    }
    model = evidence[record.rank - 1].model if record.rank else None
    return RankSelection(
        **{**vars(record), "shape": given.shape, "evidence": evidence, "model": model, **by_sample}
    )
