"""PARAFAC, its core consistency, Tucker models and compression of one tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ..algebra.sources import DenseSource
from ..backend.arrays import Array, move, squared_norm, transpose
from ..backend.choice import BackendName
from ..backend.resources import free_memory
from ..errors import InputError
from ..models import consistency
from ..models import tucker as tuckers
from ..models.compression import METHODS, Method, Ratio, Scheme, rows_for
from ..models.consistency import Denominator
from ..models.parafac import MAX_ITER, STARTS, TOL, Fitter
from ..models.results import Compressed, CPModel, TuckerModel
from . import options
from .options import Nonnegative, Rng
from .tensors import Input, Tensor


def parafac(
    x: Any,
    rank: int,
    *,
    starts: int = STARTS,
    nonnegative: Nonnegative = False,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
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
    fitter = Fitter(tensor.source, options.seed_of(rng), starts, constrained, *limits, scan=False)
    return tensor.restore(fitter.model(fitter.fit(rank), tensor.axes))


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


def hosvd(
    x: Any, ranks: int | Sequence[int] | None = None, *, backend: BackendName = "auto"
) -> TuckerModel:
    """The higher-order SVD: each factor holds the leading singular vectors of one unfolding.

    Without ``ranks`` nothing is truncated.

    >>> model = hosvd(np.arange(1, 13).reshape((2, 2, 3), order="F"))
    >>> round(abs(float(model.core[0, 0, 0])), 6)
    25.436122
    """
    given = Input.of(x, least_modes=2)
    ranks = options.tucker_ranks(given.shape if ranks is None else ranks, given.shape)
    xp = given.backend(backend, sum(given.shape))
    tensor = given.in_memory(xp, free_memory(xp))
    tensor.require_complete("hosvd")
    assert isinstance(tensor.source, DenseSource)
    return _tucker_model(tensor, tuckers.hosvd(tensor.source, ranks))


def tucker(
    x: Any,
    ranks: int | Sequence[int],
    *,
    tol: float = tuckers.TOL,
    max_iter: int = tuckers.MAX_ITER,
    rng: Rng = 0,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
) -> TuckerModel:
    """The least-squares Tucker model, by higher-order orthogonal iteration (HOOI).

    It starts from the truncated HOSVD or, where that would be slow, from a random sketch that
    ``rng`` seeds. NaN and masked entries are missing.

    >>> from gpucorcon.datasets import fluorescence
    >>> core, factors = tucker(fluorescence(), (3, 3, 3))
    >>> core.shape
    (3, 3, 3)
    """
    given = Input.of(x, least_modes=2)
    options.tucker_ranks(ranks, given.shape)
    limits = options.positive(tol, "tol"), options.whole(max_iter, "max_iter")
    tensor = given.open(given.backend(backend, sum(given.shape)), memory, client)
    source, seed = tensor.source, options.seed_of(rng)
    ranks = options.tucker_ranks(ranks, source.shape)
    return _tucker_model(tensor, tuckers.least_squares(source, ranks, seed, *limits))


def _tucker_model(tensor: Tensor, model: tuckers.Tucker) -> TuckerModel:
    source, total = tensor.source, tensor.source.squared_norm
    squares = max(0.0, total - squared_norm(model.core))
    if isinstance(source, DenseSource) and (squares < 1e-8 * total or not source.complete):
        error = model.expanded()[0] - source.values  # the difference of norms would be rounding
        squares = squared_norm(error if source.observed is None else error * source.observed)
    return TuckerModel(
        core=source.xp.ascontiguousarray(model.core[0]),
        factors=[tensor.widen(n, transpose(basis)[0]) for n, basis in enumerate(model.bases)],
        residual=math.sqrt(squares),
        relative_error=math.sqrt(squares / total),
        converged=model.converged,
        iterations=model.iterations,
        axes=tensor.axes,
    )


def compress(
    x: Any,
    ratio: Ratio,
    *,
    method: Method = "orthonormal",
    samples: int = 1,
    rng: Rng = None,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
) -> Compressed:
    """Compressions of ``x``, stacked, with their matrices: those a study with this seed uses.

    ``ratio`` is the fraction kept of every mode longer than 16, or a tuple with one entry for
    each mode, where ``None`` leaves the mode alone.

    >>> compress(np.ones((268, 44, 7)), 0.2, samples=5).tensors.shape
    (5, 54, 9, 7)
    """
    given = Input.of(x)
    rows = rows_for(given.shape, options.ratio(ratio, len(given.shape)))
    options.one_of(method, "method", METHODS)
    samples = options.whole(samples, "samples")
    xp = given.backend(backend, 2 * samples * min((new for new in rows if new), default=0))
    tensor = given.open(xp, memory, client)
    tensor.require_complete("compress")
    scheme = Scheme(given.shape, rows, method, options.seed_of(rng), xp.__name__)
    needed = 16 * samples * (math.prod(scheme.shape) + scheme.matrix_entries)
    tensor.source.require(
        needed, f"keeping {samples} compressions", "use fewer samples or a smaller ratio"
    )
    matrices = scheme.draw(tensor.source, 0, samples)
    tensors = tensor.source.project(matrices)
    return Compressed(
        xp.array(xp.broadcast_to(tensors, (samples, *scheme.shape)), order="C"), matrices
    )
