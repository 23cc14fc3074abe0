"""The call that selects a rank."""

from __future__ import annotations

from typing import Any, Literal

from .. import options
from ..backend.choice import BackendName
from ..backend.devices import on_input_device
from ..cp.consistency import Denominator
from ..cp.plan import Plan
from ..cp.problem import Problem
from ..cp.search import Search
from ..data.tensors import Input
from ..errors import InputError
from ..options import Nonnegative, Progress, Rng
from . import selection
from .result import RankSelection


def _require_three_modes(shape: tuple[int, ...]) -> None:
    if sum(length > 1 for length in shape) < 3:
        raise InputError(
            f"the data, of shape {shape}, has fewer than three modes longer than 1, so PARAFAC is"
            " not unique: add samples, or use PCA"
        )


@on_input_device
def select_rank(
    x: Any,
    *,
    max_rank: int = 8,
    starts: int = Plan.starts,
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
    starts, constrained = options.starts(starts), options.nonnegative(nonnegative, modes)
    tensor = given.open(given.backend(backend, 200 * max_rank**2), memory, client)
    _require_three_modes(tensor.source.shape)  # again, without wholly missing slices
    search = Search(Problem(tensor.source, constrained), Plan(starts), options.seed_of(rng))
    record = selection.run(search, settings, tensor, progress)
    evidence = record.evidence
    by_sample = {
        name: tensor.widen(settings.sample_mode, getattr(record, name))
        for name in ("leverage", "residuals")
        if record.rank
    }
    model = evidence[record.rank - 1].model if record.rank else None
    return RankSelection(
        **{**vars(record), "shape": given.shape, "evidence": evidence, "model": model, **by_sample}
    )
