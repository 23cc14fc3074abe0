"""The loop that every fit runs: propose, keep what is better, retire what has converged."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...backend.arrays import Array, namespace
from ...backend.linalg import EPS
from .gauss_newton import GaussNewton
from .point import Point, Task, evaluate
from .sweeps import Sweeps

_MEMORY = 0.7  # weight of the earlier steps in a fit's pace


class Descent(NamedTuple):
    """Where each fit ended."""

    point: Point
    converged: Array
    iterations: Array


def descend(
    task: Task,
    point: Point,
    rule: type[GaussNewton | Sweeps],
    tol: float,
    max_iter: int,
    race: bool = False,
) -> Descent:
    """Step by ``rule`` until a step is worth less than ``tol`` times the loss.

    A ``race`` is among starts for one tensor. It also ends, unconverged, each fit that at its
    recent pace would not catch up with a converged one in the steps that are left.
    """
    xp = namespace(point.loss)
    count = len(point.loss)
    result = Descent(
        Point(*(field.copy() for field in point)),
        xp.zeros(count, dtype=bool),
        xp.zeros(count, dtype=int),
    )
    state, fits, running = rule.begin(point), xp.arange(count), xp.ones(count, dtype=bool)
    pace, to_beat = xp.zeros(count), np.inf
    for iteration in range(1, max_iter + 1):
        with np.errstate(all="ignore"):  # a step that overflows has a NaN loss and is rejected
            proposal, state = state.propose(task, point)
            trial = evaluate(task, task.split(proposal), point.lead)
            rounding = 16 * EPS * task.stack.squared_norms
            gain = point.loss - trial.loss
            accepted = (gain >= -rounding) & (trial.loss >= -1e3 * rounding)
            converged, state = state.review(gain, accepted, tol * point.loss + rounding)
        point = trial if bool(accepted.all()) else trial.where(accepted, point)

        over = converged if iteration < max_iter else running
        if race:
            pace = xp.where(accepted, _MEMORY * pace + (1 - _MEMORY) * gain, pace)
            if to_beat < np.inf:
                over = over | (point.loss - to_beat > pace * (max_iter - iteration))
        if not len(ended := (running & over).nonzero()[0]):
            continue
        for field, values in zip(result.point, point, strict=True):
            field[fits[ended]] = values[ended]
        result.converged[fits[ended]] = converged[ended]
        result.iterations[fits[ended]] = iteration
        running[ended] = False
        if race:
            to_beat = float(xp.where(result.converged, result.point.loss, np.inf).min())
        left = xp.flatnonzero(running)
        if not len(left):
            break
        if len(left) <= 0.8 * len(fits):  # dropping fits copies their tensors, so wait for a few
            task = replace(task, stack=task.stack.take(left))
            point, state = point.take(left), rule(*(field[left] for field in state))
            fits, running, pace = fits[left], running[left], pace[left]
    return result
