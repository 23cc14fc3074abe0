"""The calls that fit and score a PARAFAC model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from .. import options
from ..backend.arrays import Array, move, transpose
from ..backend.choice import BackendName
from ..data.tensors import Input
from ..errors import InputError
from ..options import Nonnegative, Rng
from . import consistency
from .consistency import Denominator
from .model import CPModel
from .plan import Plan
from .problem import Problem
from .search import Search


def parafac(
    x: Any,
    rank: int,
    *,
    starts: int = Plan.starts,
    nonnegative: Nonnegative = False,
    tol: float = Plan.tol,
    max_iter: int = Plan.max_iter,
    rng: Rng = None,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
) -> CPModel:
    """The least-squares PARAFAC model, x ≈ Σ_r w_r a_r ∘ b_r ∘ c_r …, from several starts.

    The other starts are skipped if the first gives a fit that is clearly the best.
    NaN and masked entries are missing. ``nonnegative`` is ``True`` for all modes, or the modes
    to constrain. A fit has converged when a step gains less than ``tol`` times the loss.

    >>> from gpucorcon.datasets import fluorescence
    >>> model = parafac(fluorescence(noise=0), 3, rng=0)
    >>> round(model.explained, 6), model.converged
    (100.0, True)
    """
    given = Input.of(x)
    rank, starts = options.rank(rank, given.shape), options.whole(starts, "starts")
    constrained = options.nonnegative(nonnegative, len(given.shape))
    limits = options.positive(tol, "tol"), options.whole(max_iter, "max_iter")
    tensor = given.open(given.backend(backend, 100 * rank), memory, client)
    options.rank(rank, tensor.source.shape)  # again, without wholly missing slices
    problem = Problem(tensor.source, constrained)
    fit = Search(problem, Plan(starts, *limits), options.seed_of(rng)).fit(rank)
    return CPModel.of(fit, problem, tensor)


def corcondia(
    x: Any,
    model: Any,
    *,
    denominator: Denominator = "rank",
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
) -> float:
    """The core consistency of a PARAFAC model, 100 (1 - ‖G - I‖² / R) (Bro & Kiers 2003).

    G is the least-squares Tucker core for the model's balanced loadings, over the observed
    entries, and I the superdiagonal of ones. ``denominator="core"`` divides by ‖G‖² instead, as
    the N-way toolbox does. ``model`` is any ``(weights, factors)``; weights may be ``None``.

    >>> from gpucorcon.datasets import fluorescence
    >>> x = fluorescence(rank=3)
    >>> corcondia(x, parafac(x, 3, rng=0)) > 99
    True
    """
    given = Input.of(x)
    options.denominator(denominator)
    xp = given.backend(backend, 0)
    loadings = [rows[None] for rows in model_loadings(model, given.shape, xp)]
    tensor = given.open(xp, memory, client)
    for mode, kept in tensor.kept.items():
        loadings[mode] = loadings[mode][..., xp.asarray(kept)]
    require_finite(loadings)
    return consistency.diagnose(tensor.source, loadings, denominator).score


def model_loadings(
    model: Any, shape: Sequence[int], xp: ModuleType, batch: tuple[int, ...] = ()
) -> list[Array]:
    """A caller's ``(weights, factors)`` as loadings, with the weights in the first mode."""
    try:
        weights, factors = model
        factors = [Input.of(factor, least_modes=2).array(xp) for factor in factors]
    except (TypeError, ValueError):
        raise InputError(
            "the model must be a pair (weights, list of real factor matrices); weights may be None"
        ) from None
    rank = factors[0].shape[-1] if factors else 0
    found, expected = [f.shape for f in factors], [(*batch, length, rank) for length in shape]
    if found != expected:
        raise InputError(f"the factors have shapes {found}, but this tensor needs {expected}")
    if weights is not None:
        weights = move(weights, xp, np.float64)
        if weights.shape != (*batch, rank):
            raise InputError(f"the weights need shape {(*batch, rank)}, not {weights.shape}")
        factors[0] = factors[0] * weights[..., None, :]
    return [transpose(factor) for factor in factors]


def require_finite(arrays: Sequence[Array]) -> None:
    if not all(math.isfinite(float(abs(array).max())) for array in arrays):
        raise InputError("the model holds NaN or infinite values: fit it again")
