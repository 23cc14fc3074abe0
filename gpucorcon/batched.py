"""The mode product, pseudoinverse, fit and score for stacks, whose first axis is the batch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import options
from .algebra.stacks import DenseStack
from .backend import linalg
from .backend.arrays import Array, inner, namespace
from .backend.choice import BackendName
from .backend.cost import Job
from .backend.devices import on_input_device
from .backend.resources import batch_size, cores
from .backend.workers import parallel_map
from .cp import components, consistency, stack_trials
from .cp.consistency import Denominator
from .cp.constraints import FREE, NONNEGATIVE
from .cp.fits import Fits
from .cp.given import model_loadings, require_finite
from .cp.plan import Plan
from .cp.stages import search
from .data.tensors import Input
from .errors import InputError
from .options import Modes, Rng
from .unfolding import multiply, operands

__all__ = ["CPStack", "corcondia", "mode_product", "parafac", "pinv"]


@dataclass(frozen=True, eq=False)
class CPStack:
    """The fields of a :class:`~gpucorcon.CPModel`, each with a leading batch axis."""

    weights: Array = field(repr=False)
    factors: list[Array] = field(repr=False)
    explained: Array
    converged: Array
    degenerate: Array
    iterations: Array

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))


def _finite(given: Input, backend: str, work: Job | float) -> Array:
    xp = given.backend(backend, work)
    stack = given.array(xp)
    bad = xp.flatnonzero(~xp.isfinite(stack).all(axis=tuple(range(1, stack.ndim))))
    if len(bad):
        raise InputError(
            f"item {int(bad[0])} of the stack holds NaN or infinite values: drop it, or pass it"
            " alone to the call for one tensor"
        )
    return stack


@on_input_device
def mode_product(tensors: Any, matrices: Any, mode: int, *, backend: BackendName = "auto") -> Array:
    """Multiply one mode of each tensor by its own matrix.

    Parameters
    ----------
    tensors, matrices
        Two stacks of the same length. Either may have length one, and then serves for all.
    mode
        The mode to multiply, not counting the batch axis.
    backend
        Where to compute.

    Returns
    -------
    array
        The stack of products.

    Examples
    --------
    >>> mode_product(np.ones((1, 4, 5, 6)), np.ones((100, 2, 5)), 1).shape
    (100, 4, 2, 6)
    """
    first, second = operands(Input.of(tensors, 2), Input.of(matrices, 3), backend)
    if len({len(first), len(second)} - {1}) > 1:
        raise InputError(
            f"there are {len(first)} tensors and {len(second)} matrices: give as many of each, or"
            " one"
        )
    return multiply(first, second, mode)


@on_input_device
def pinv(matrices: Any, *, backend: BackendName = "auto") -> Array:
    """The pseudoinverse of each matrix.

    Parameters
    ----------
    matrices
        A stack. Singular values count as zero below the largest, times the longer side, times the
        precision of its type.
    backend
        Where to compute.

    Returns
    -------
    array
        The stack of pseudoinverses, in float64.

    Examples
    --------
    >>> pinv([[[2.0], [0.0]]]).tolist()
    [[[0.5, 0.0]]]
    """
    given = Input.of(matrices, 3)
    eps = np.finfo(given.data.dtype if given.data.dtype.kind == "f" else np.float64).eps
    stack = _finite(given, backend, 20 * min(given.shape[-2:]))
    inverses = linalg.pinv(
        stack.reshape(-1, *stack.shape[-2:]), max(float(eps), linalg.EPS) * max(stack.shape[-2:])
    )
    return inverses.reshape(*stack.shape[:-2], *inverses.shape[1:])


@on_input_device
def parafac(
    tensors: Any,
    rank: int,
    *,
    starts: int = 5,
    nonnegative: Modes = False,
    tol: float = Plan.tol,
    max_iter: int = Plan.max_iter,
    rng: Rng = None,
    backend: BackendName = "auto",
) -> CPStack:
    """Fit a PARAFAC model to each tensor, as :func:`gpucorcon.parafac` does to one.

    Parameters
    ----------
    tensors
        A stack of complete tensors.
    rank
        The number of components.
    starts
        The starts in one round. A tensor whose starts disagree gets more rounds.
    nonnegative, tol, max_iter
        As for one tensor.
    rng, backend
        The seed, and where to compute.

    Returns
    -------
    CPStack
        It unpacks as ``(weights, factors)``, each with the batch as its first axis.

    Examples
    --------
    >>> weights, factors = parafac(np.ones((20, 4, 3, 3)), 1, rng=0)
    >>> weights.shape, round(float(weights[0, 0]), 6)
    ((20, 1), 6.0)
    """
    given = Input.of(tensors, 4)
    shape = given.shape[1:]
    rank, starts, seed = (
        options.rank(rank, shape),
        options.starts(starts),
        options.seed_of(rng),
    )
    constrained = options.mode_flags(nonnegative, given.axes[1:], "nonnegative")
    constraints = tuple(NONNEGATIVE if flag else FREE for flag in constrained)
    plan = Plan.converging(starts, *options.stopping(tol, max_iter))
    job = stack_trials.job(
        shape, rank, starts * given.shape[0], batches=3, plain=not any(constrained)
    )
    stack = _finite(given, backend, job)
    xp, count = namespace(stack), len(stack)
    threads = cores() if xp is np else 1
    size = min(batch_size(xp, stack_trials.bytes_each(shape, rank, plan)), -(-count // threads))

    def some(first: int) -> Fits:
        part = DenseStack.of(stack[first : first + size])
        return search(stack_trials.StackTrials(part, plan, seed, constraints), rank, plan).best

    fits = Fits.join(list(parallel_map(some, range(0, count, size), min(threads, count))))
    loadings, norms = fits.loadings, inner(stack, stack)
    norms += norms == 0
    return CPStack(
        *components.standard_form(loadings, constraints),
        explained=100 * (1 - xp.maximum(fits.loss, 0.0) / norms),
        converged=fits.converged,
        degenerate=components.degenerate(loadings),
        iterations=fits.iterations,
    )


@on_input_device
def corcondia(
    tensors: Any, models: Any, *, denominator: Denominator = "rank", backend: BackendName = "auto"
) -> Array:
    """The core consistency of each tensor's model.

    Parameters
    ----------
    tensors
        A stack of complete tensors.
    models
        ``(weights, factors)``, each with the batch as its first axis.
    denominator
        As for :func:`gpucorcon.corcondia`.
    backend
        Where to compute.

    Returns
    -------
    array
        One score for each tensor.

    Examples
    --------
    >>> tensors = np.ones((2, 4, 3, 3))
    >>> corcondia(tensors, parafac(tensors, 1, rng=0)).round(6).tolist()
    [100.0, 100.0]
    """
    given = Input.of(tensors, 4)
    stack = _finite(given, backend, 0)
    loadings = model_loadings(models, stack.shape[1:], namespace(stack), stack.shape[:1])
    require_finite(loadings)
    short = consistency.short_modes(stack.shape[1:], loadings[0].shape[1])
    return consistency.scores(stack, loadings, short, options.denominator(denominator))
