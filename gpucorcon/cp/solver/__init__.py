"""The one PARAFAC solver: a batch of fits, each from its own start and with its own end."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ...algebra.stacks import DenseStack, Stack
from ...backend import cost
from ...backend.arrays import Array, move, namespace, per_item
from ...backend.fusion import fusable, in_kernel
from .descent import Descent, descend
from .gauss_newton import GaussNewton
from .point import Task, evaluate
from .sweeps import HISTORY, Sweeps

_CHEAP_SYSTEM = 100  # unknowns up to which a Gauss-Newton step costs about as much as a sweep
_LARGEST_SYSTEM = 1300
_ENTRIES_A_FIT = 10_000  # that take as long to step as one fit's own small systems


class Fits(NamedTuple):
    """A batch of fits. The lead loadings, which come first, carry the magnitudes."""

    loadings: list[Array]
    loss: Array
    converged: Array
    iterations: Array

    def take(self, items: Array) -> Fits:
        return Fits([rows[items] for rows in self.loadings], *(a[items] for a in self[1:]))

    def on(self, xp: ModuleType) -> Fits:
        return Fits([move(rows, xp) for rows in self.loadings], *(move(a, xp) for a in self[1:]))

    @staticmethod
    def join(parts: Sequence[Fits]) -> Fits:
        """Several batches as one."""
        if len(parts) == 1:
            return parts[0]
        xp = namespace(parts[0].loss)
        loadings, *others = zip(*parts, strict=True)
        return Fits(
            [xp.concatenate(mode) for mode in zip(*loadings, strict=True)],
            *map(xp.concatenate, others),
        )

    def improve(self, items: Array, rivals: Fits) -> None:
        """Replace the fits at ``items`` by those of their ``rivals`` that are clearly better."""
        xp = namespace(self.loss)
        better = rivals.loss < self.loss[items] - 1e-7 * xp.abs(self.loss[items])
        for own, new in zip(
            [*self.loadings, *self[1:]], [*rivals.loadings, *rivals[1:]], strict=True
        ):
            own[items] = xp.where(per_item(better, new), new, own[items])


def fit_from(
    stack: Stack,
    starts: Sequence[Array],
    tol: float,
    max_iter: int,
    race: bool = False,
    *,
    nonnegative: Sequence[bool] = (),
    fixed: Sequence[bool] = (),
) -> Fits:
    """:func:`fit`, with loadings and flags in the tensors' own order of modes."""
    fits = fit(
        stack,
        [starts[n] for n in stack.order[1:]],
        nonnegative=[nonnegative[n] for n in stack.order] if nonnegative else (),
        fixed=[fixed[n] for n in stack.order] if fixed else (),
        tol=tol,
        max_iter=max_iter,
        race=race,
    )
    return fits._replace(loadings=in_own_order(stack, fits.loadings))


def in_own_order(stack: Stack, by_mode: Sequence[Array]) -> list[Array]:
    """Something for each mode, from lead first back to the tensors' own order."""
    return [by_mode[stack.order.index(n)] for n in range(len(by_mode))]


def fit(
    stack: Stack,
    start: Sequence[Array],
    *,
    nonnegative: Sequence[bool] = (),
    fixed: Sequence[bool] = (),
    tol: float,
    max_iter: int,
    race: bool = False,
) -> Fits:
    """Fit PARAFAC from ``start``, the loadings of every mode but the lead.

    With ``race`` only the best fit is wanted, and those that fall behind may be given up.
    """
    neither = (False,) * len(stack.shape)
    task = Task(stack, tuple(nonnegative) or neither, tuple(fixed) or neither)
    plain = stack.complete and not any(nonnegative) and not any(fixed)
    sweeps = min(max_iter, sweeps_first(stack.shape, start[0].shape[1])) if plain else max_iter
    if isinstance(stack, DenseStack):
        xp, tensors = namespace(stack.unfolded), stack.unfolded.reshape(-1, *stack.shape)
        arguments = (tensors, stack.squared_norms, start, tol, max_iter, race)
        if plain and (fused := in_kernel(gauss_newton_fits, *arguments)):
            return Fits(*fused)
        entries = len(start[0]) * (tensors[0].size + _ENTRIES_A_FIT)
        if xp is not np and entries <= cost.HOST_ENTRIES:
            flags = {"nonnegative": nonnegative, "fixed": fixed}
            start = [move(rows, np) for rows in start]
            return fit(stack.on(np), start, tol=tol, max_iter=max_iter, race=race, **flags).on(xp)
        if sweeps == 0:
            return Fits(*gauss_newton_fits(*arguments))
    result = descend(
        task,
        evaluate(task, start),
        Sweeps if sweeps else GaussNewton,
        tol,
        sweeps or max_iter,
        race and sweeps in (0, max_iter),  # no fit is given up before its Gauss-Newton steps
    )
    if 0 < sweeps < max_iter and len(slow := namespace(start[0]).flatnonzero(~result.converged)):
        remaining = replace(task, stack=stack.take(slow))
        point, steps = result.point.take(slow), max_iter - sweeps
        more = descend(remaining, point, GaussNewton, tol, steps, race)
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
    task = Task(DenseStack(unfolded, tensors.shape[1:], squared_norms), (False,) * (len(start) + 1))
    point = evaluate(task, start)
    return _fits(task, descend(task, point, GaussNewton, tol, max_iter, race))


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
        [point.lead, *task.split(point.rest)], point.loss, result.converged, result.iterations
    )
