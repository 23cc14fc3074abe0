"""The calls that fit and score a PARAFAC model."""

from __future__ import annotations

from typing import Any

from .. import options
from ..backend.choice import BackendName
from ..data.tensors import Input
from ..options import Nonnegative, Rng
from . import consistency
from .consistency import Denominator
from .given import model_loadings, require_finite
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
