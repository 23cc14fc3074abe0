"""The calls that fit Tucker models."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .. import options, tucker_models
from ..algebra.stacks import NEARLY_EXACT
from ..backend.arrays import squared_norm, transpose
from ..backend.choice import BackendName
from ..backend.devices import on_input_device
from ..backend.resources import free_memory
from ..data.tensors import Input, Tensor
from ..options import Rng
from .model import TuckerModel


@on_input_device
def hosvd(
    x: Any, ranks: int | Sequence[int] | None = None, *, backend: BackendName = "auto"
) -> TuckerModel:
    """The higher-order SVD: each factor holds the leading singular vectors of one unfolding.

    Parameters
    ----------
    x
        A complete tensor that fits in memory.
    ranks
        How many vectors to keep: one number, or one for each mode. By default all are kept.
    backend
        Where to compute.

    Returns
    -------
    TuckerModel
        It unpacks as ``(core, factors)``.

    Examples
    --------
    >>> import numpy as np
    >>> model = hosvd(np.arange(1, 13).reshape((2, 2, 3), order="F"))
    >>> round(abs(float(model.core[0, 0, 0])), 6)
    25.436122
    """
    given = Input.of(x, least_modes=2)
    ranks = options.tucker_ranks(given.shape if ranks is None else ranks, given.shape)
    xp = given.backend(backend, sum(given.shape))
    tensor = given.in_memory(xp, free_memory(xp))
    tensor.require_complete("hosvd")
    return _tucker_model(tensor, tucker_models.hosvd(tensor.source.whole(), ranks))


@on_input_device
def tucker(
    x: Any,
    ranks: int | Sequence[int],
    *,
    tol: float = tucker_models.TOL,
    max_iter: int = tucker_models.MAX_ITER,
    rng: Rng = 0,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
) -> TuckerModel:
    """Fit the least-squares Tucker model, by higher-order orthogonal iteration (HOOI).

    Parameters
    ----------
    x
        The tensor. NaN and masked entries are missing.
    ranks
        The shape of the core: one number, or one for each mode.
    tol, max_iter
        The fit has converged when a sweep gains less than ``tol`` times the squared residual. It is
        stopped after ``max_iter`` sweeps.
    rng, backend, memory, client
        The seed of any random start, where to compute, a memory limit, and a Dask client.

    Returns
    -------
    TuckerModel
        It unpacks as ``(core, factors)``.

    Examples
    --------
    >>> from gpucorcon.datasets import fluorescence
    >>> core, factors = tucker(fluorescence(), (3, 3, 3))
    >>> core.shape
    (3, 3, 3)
    """
    given = Input.of(x, least_modes=2)
    options.tucker_ranks(ranks, given.shape)
    limits = options.stopping(tol, max_iter)
    tensor = given.open(given.backend(backend, sum(given.shape)), memory, client)
    source, seed = tensor.source, options.seed_of(rng)
    ranks = options.tucker_ranks(ranks, source.shape)
    return _tucker_model(tensor, tucker_models.least_squares(source, ranks, seed, *limits))


def _tucker_model(tensor: Tensor, model: tucker_models.Tucker) -> TuckerModel:
    source, total = tensor.source, tensor.source.squared_norm
    squares = total - squared_norm(model.core)
    if squares < NEARLY_EXACT * total or not source.complete:
        # The difference of the norms would be rounding error, or would count the gaps.
        if source.in_memory:
            squares = source.whole().sum_of_squares(model.expanded()[0] - source.whole().values)
        else:
            squares = source.loss(model.rank_one_terms())
    return TuckerModel(
        core=source.xp.ascontiguousarray(model.core[0]),
        factors=[tensor.widen(n, transpose(basis)[0]) for n, basis in enumerate(model.bases)],
        residual=math.sqrt(squares),
        relative_error=math.sqrt(squares / total),
        converged=model.converged,
        iterations=model.iterations,
        axes=tensor.axes,
    )
