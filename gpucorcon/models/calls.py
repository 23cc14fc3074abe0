"""The calls that fit and score a PARAFAC model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import options
from ..backend.arrays import Array
from ..backend.choice import BackendName
from ..backend.devices import on_input_device
from ..cp.consistency import Denominator
from ..cp.constraints import FIXED
from ..cp.given import model_loadings, require_finite
from ..cp.objective import SQUARES, Loss
from ..cp.plan import VARYING, Plan
from ..cp.search import Search
from ..cp.specification import Specification, objective_for
from ..data.tensors import Input, Tensor
from ..errors import InputError
from ..options import Modes, Rng
from . import gate
from .diagnosis import Diagnosis
from .model import CPModel


@on_input_device
def parafac(
    x: Any,
    rank: int,
    *,
    loss: Loss = "squares",
    starts: int = Plan.starts,
    nonnegative: Modes = False,
    unimodal: Modes = False,
    orthogonal: options.Mode | None = None,
    entry_weights: Any = None,
    init: Any = None,
    fixed: Modes = (),
    tol: float = Plan.tol,
    max_iter: int = Plan.max_iter,
    rng: Rng = None,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
) -> CPModel:
    """Fit the PARAFAC model, x ≈ Σ_r w_r a_r ∘ b_r ∘ c_r …

    Parameters
    ----------
    x
        The tensor, with three or more modes. NaN and masked entries are missing.
    rank
        The number of components.
    loss
        ``"squares"`` for least squares, or ``"poisson"`` for the maximum likelihood of counts. That
        makes every loading non-negative.
    starts
        The starts in one round. There are up to six rounds, until four fifths of that number
        have found the best fit.
    nonnegative
        ``True`` to keep all loadings non-negative, or the modes to constrain.
    unimodal
        The modes whose loadings each rise to one peak and then fall.
    orthogonal
        One mode whose loadings are orthogonal. It prevents a degenerate model.
    entry_weights
        The inverse of each entry's variance, in any shape that broadcasts to ``x``. 0 is a gap.
    init
        A model to start from, in place of the random starts: any ``(weights, factors)``.
        Give zeros for loadings that you have no guess at.
    fixed
        Modes to hold at the loadings of ``init``. The components then keep its order. The other
        modes may be new ones, of any length.
    tol, max_iter
        A fit has converged when a step gains less than ``tol`` times the loss. It is stopped after
        ``max_iter`` steps.
    rng, backend, memory, client
        The seed, where to compute, a memory limit, and a Dask client.

    Returns
    -------
    CPModel
        It unpacks as ``(weights, factors)``, and its ``stopped`` says why the search ended.

    Examples
    --------
    >>> from gpucorcon.datasets import fluorescence
    >>> model = parafac(fluorescence(noise=0), 3, rng=0)
    >>> round(model.explained, 6), model.stopped
    (100.0, 'converged, and more than one start found this fit')
    """
    asked = Specification.of(
        x,
        nonnegative=nonnegative,
        unimodal=unimodal,
        orthogonal=orthogonal,
        fixed=fixed,
        entry_weights=entry_weights,
        loss=loss,
    )
    rank = options.rank(rank, asked.given.shape)
    plan = Plan(options.starts(starts), *options.stopping(tol, max_iter))
    held = [constraint is FIXED for constraint in asked.constraints]
    if any(held) and (init is None or all(held)):
        raise InputError("fixed needs a model as init, and must leave at least one mode free")
    start = None if init is None else _starting_loadings(init, asked.given, rank, held)
    tensor, problem = asked.open(backend, 100 * rank, memory, client, rank)
    search = Search(problem, plan, options.seed_of(rng))
    fit = search.fit(rank) if start is None else search.refine(_for_source(start, tensor))
    return CPModel.of(fit, problem, tensor)


@on_input_device
def parafac2(
    x: Any,
    rank: int,
    *,
    varying: options.Mode = 1,
    nonnegative: Modes = False,
    starts: int = Plan.starts,
    tol: float = VARYING.tol,
    max_iter: int = VARYING.max_iter,
    rng: Rng = None,
    backend: BackendName = "auto",
    memory: int | str | None = None,
) -> CPModel:
    """Fit PARAFAC2, in which each run has its own profiles in one mode, as drifting peaks do.

    Parameters
    ----------
    x
        The runs: a tensor of three modes with the runs first, or a list of matrices that may differ
        in length. NaN and masked entries are missing.
    rank
        The number of components. A baseline is one.
    varying
        The mode that drifts, 1 or 2, such as the retention time.
    nonnegative
        ``True`` to keep the profiles and the spectra non-negative, or one of their modes. The
        scores always are.
    starts, tol, max_iter
        As for :func:`parafac`, with up to two rounds of starts.
    rng, backend, memory
        The seed, where to compute, and a memory limit.

    Returns
    -------
    CPModel
        Its ``factors[varying]`` is a list with a matrix for each run, and its ``scores`` are the
        peak areas.

    Examples
    --------
    >>> from gpucorcon.datasets import chromatograms
    >>> weights, (runs, profiles, spectra) = parafac2(chromatograms(), 3, rng=0)
    >>> runs.shape, len(profiles), profiles[0].shape, spectra.shape
    ((20, 3), 20, (60, 3), (40, 3))
    """
    if varying is None:
        raise InputError("varying must name the mode that drifts: if none does, use parafac")
    asked = Specification.of(x, nonnegative=nonnegative, varying=varying)
    rank = options.rank(rank, asked.given.shape)
    plan = Plan(options.starts(starts), *options.stopping(tol, max_iter))
    tensor, problem = asked.open(backend, 0, memory, None, rank)
    return CPModel.of(Search(problem, plan, options.seed_of(rng)).fit(rank), problem, tensor)


def _starting_loadings(init: Any, given: Input, rank: int, fixed: Sequence[bool]) -> list[Array]:
    """The solver finds the sizes for itself, so only the weights' signs count, in a free mode."""
    weights, factors = gate.to_start(init, given, fixed)
    model_loadings((weights, factors), given.shape, np)  # checks the shapes
    if factors[0].shape[1] != rank:
        raise InputError(f"init has {factors[0].shape[1]} components: pass that as the rank")
    if not all(f.any(axis=0).all() for f, held in zip(factors, fixed, strict=True) if held):
        raise InputError("a fixed mode of init has a column of zeros: drop that component")
    if weights is not None:
        free = fixed.index(False)
        factors[free] = factors[free] * np.where(weights < 0, -1.0, 1.0)
    return [factor.T for factor in factors]


def _for_source(loadings: Sequence[Array], tensor: Tensor) -> list[Array]:
    require_finite(cut := tensor.narrow(loadings))
    return cut


@on_input_device
def corcondia(
    x: Any,
    model: Any,
    *,
    loss: Loss | None = None,
    denominator: Denominator = "rank",
    entry_weights: Any = None,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
) -> float:
    """The core consistency of a PARAFAC model, 100 (1 - ‖G - I‖² / R) (Bro & Kiers 2003).

    G is the least-squares Tucker core for the model's balanced loadings, over the observed
    entries, and I the superdiagonal of ones.

    Parameters
    ----------
    x
        The tensor. NaN and masked entries are missing.
    model
        Any ``(weights, factors)``, where the weights may be ``None``. A CPModel is matched to
        ``x`` by its labels, and ``x`` must be prepared as its data was.
    loss
        By default that of a CPModel, and else ``"squares"``. With ``"poisson"``, G is the
        non-negative core of greatest likelihood (Papalexakis 2016).
    denominator
        ``"rank"`` divides by R, as published. ``"core"`` divides by ‖G‖², as N-way does.
    entry_weights
        Those of ``x``, as for :func:`parafac`. By default, the ones that a CPModel keeps.
    backend, memory, client
        Where to compute, a memory limit, and a Dask client.

    Returns
    -------
    float
        100 for a perfectly trilinear model. There is no lower bound.

    Examples
    --------
    >>> from gpucorcon.datasets import fluorescence
    >>> x = fluorescence(rank=3)
    >>> corcondia(x, parafac(x, 3, rng=0)) > 99
    True
    """
    options.denominator(denominator)
    if isinstance(model, CPModel) and model.varying:
        return Diagnosis(model, x, memory, denominator).consistency.score
    own = model.objective if isinstance(model, CPModel) else SQUARES
    objective = objective_for(loss, {}) or own
    model, given = gate.to_score(model, x, entry_weights)
    xp = given.backend(backend, 0)
    loadings = model_loadings(model, given.shape, xp)
    tensor = given.open(xp, memory, client)
    return objective.consistency(tensor.source, _for_source(loadings, tensor), denominator).score
