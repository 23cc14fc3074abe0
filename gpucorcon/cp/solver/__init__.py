"""The least-squares solver: a batch of fits, each from its own start and with its own end."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...algebra.stacks import DenseStack, Stack
from ...backend import cost
from ...backend.arrays import Array, move, namespace
from ...backend.fusion import fusable, in_kernel
from ..constraints import FIXED, FREE, Constraints
from ..fits import Fits
from .descent import Descent, descend, take
from .gauss_newton import GaussNewton
from .point import Task
from .sweeps import HISTORY, Sweeps

_CHEAP_SYSTEM = 100  # unknowns up to which a Gauss-Newton step costs about as much as a sweep
_LARGEST_SYSTEM = 1300
_ENTRIES_A_FIT = 10_000  # that take as long to step as one fit's own small systems


def fit(
    stack: Stack,
    starts: Sequence[Array],
    constraints: Constraints,
    tol: float,
    max_iter: int,
    race: bool = False,
) -> Fits:
    """Fit PARAFAC from ``starts``, which the constraints must allow.

    With ``race`` only the best fit is wanted, and those that fall behind may be given up.
    """
    task = Task(stack, tuple(constraints[n] for n in stack.order))
    fits = _fit(task, [starts[n] for n in stack.order], tol, max_iter, race)
    return fits._replace(loadings=[fits.loadings[stack.order.index(n)] for n in range(len(starts))])


def _fit(task: Task, starts: Sequence[Array], tol: float, max_iter: int, race: bool) -> Fits:
    stack, (solved, *start) = task.stack, starts
    if task.constraints[0].exact and set(task.constraints[1:]) == {FIXED}:  # one solve is the fit
        point = task.at(start)
        steps = namespace(solved).zeros(len(solved), dtype=int)
        return Fits([point.solved, *task.split(point.rest)], point.loss, steps == 0, steps)
    plain = stack.complete and set(task.constraints) == {FREE}
    sweeps = min(max_iter, sweeps_first(stack.shape, solved.shape[1])) if plain else max_iter
    if isinstance(stack, DenseStack):
        xp, tensors = namespace(stack.unfolded), stack.unfolded.reshape(-1, *stack.shape)
        arguments = (tensors, stack.squared_norms, start, tol, max_iter, race)
        if plain and (fused := in_kernel(gauss_newton_fits, *arguments)):
            return Fits(*fused)
        entries = len(start[0]) * (tensors[0].size + _ENTRIES_A_FIT)
        if xp is not np and entries <= cost.HOST_ENTRIES:
            task, starts = Task(stack.on(np), task.constraints), [move(r, np) for r in starts]
            return _fit(task, starts, tol, max_iter, race).on(xp)
        if sweeps == 0:
            return Fits(*gauss_newton_fits(*arguments))
    result = descend(
        task,
        task.at(start, None if task.constraints[0].exact else solved),
        Sweeps if sweeps else GaussNewton,
        tol,
        sweeps or max_iter,
        race and sweeps in (0, max_iter),  # no fit is given up before its Gauss-Newton steps
    )
    if 0 < sweeps < max_iter and len(slow := namespace(start[0]).flatnonzero(~result.converged)):
        point, steps = take(result.point, slow), max_iter - sweeps
        more = descend(task.take(slow), point, GaussNewton, tol, steps, race)
        for field, values in zip(result.point, more.point, strict=True):
            field[slow] = values
        result.converged[slow] = more.converged
        result.iterations[slow] += more.iterations
    return _fits(task, result)


@fusable
def gauss_newton_fits(
    tensors: Array,
    squared_norms: Array,
    start: Sequence[Array],
    tol: float,
    max_iter: int,
    race: bool = False,
) -> tuple[list[Array], Array, Array, Array]:
    """The fields of :class:`Fits` for complete tensors, one for each start or one for all."""
    unfolded = tensors.reshape(*tensors.shape[:2], -1)
    task = Task(DenseStack(unfolded, tensors.shape[1:], squared_norms), (FREE,) * (len(start) + 1))
    return _fits(task, descend(task, task.at(start), GaussNewton, tol, max_iter, race))


def working_bytes(shape: Sequence[int], rank: int, dense: bool = True) -> int:
    """About how much memory one fit takes besides its tensor."""
    system = min(_unknowns(shape, rank), _LARGEST_SYSTEM) ** 2
    partial = rank * math.prod(shape) // max(shape) if dense else 0
    history = 0 if dense and _unknowns(shape, rank) <= _CHEAP_SYSTEM else 5 * HISTORY
    return 8 * (2 * system + 2 * partial + (8 + history) * rank * sum(shape))


def _unknowns(shape: Sequence[int], rank: int) -> int:
    return (len(shape) - 1) * rank**2


def sweeps_first(shape: Sequence[int], rank: int) -> int:
    """As many sweeps as take the time of the forty or so Gauss-Newton steps they may save."""
    unknowns = _unknowns(shape, rank)
    if unknowns <= _CHEAP_SYSTEM:
        return 0
    if unknowns > _LARGEST_SYSTEM:
        return 2**62
    sweep = 4 * rank * math.prod(shape) + 2e6
    return math.ceil(40 * (unknowns**3 + 400 * unknowns**2) / sweep)


def _fits(task: Task, result: Descent) -> Fits:
    point = result.point
    return Fits(
        [point.solved, *task.split(point.rest)], point.loss, result.converged, result.iterations
    )
