"""The loop that every fit runs: propose, keep what is better, retire what has converged."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...backend.arrays import Array, namespace
from ...backend.linalg import EPS
from .gauss_newton import GaussNewton
from .point import Point, Problem, evaluate
from .sweeps import Sweeps


class Descent(NamedTuple):
    """Where each fit ended."""

    point: Point
    converged: Array
    iterations: Array


def descend(
    problem: Problem, point: Point, rule: type[GaussNewton | Sweeps], tol: float, max_iter: int
) -> Descent:
    """Step by ``rule`` until a step is worth less than ``tol`` times the loss."""
    xp = namespace(point.loss)
    count = len(point.loss)
    result = Descent(
        Point(*(field.copy() for field in point)),
        xp.zeros(count, dtype=bool),
        xp.zeros(count, dtype=int),
    )
    state, fits, running = rule.begin(point), xp.arange(count), xp.ones(count, dtype=bool)
    for iteration in range(1, max_iter + 1):
        with np.errstate(all="ignore"):  # a step that overflows has a NaN loss and is rejected
            proposal, state = state.propose(problem, point)
            trial = evaluate(problem, problem.split(proposal), point.lead)
            rounding = 16 * EPS * problem.stack.squared_norms
            gain = point.loss - trial.loss
            accepted = (gain >= -rounding) & (trial.loss >= -1e3 * rounding)
            converged, state = state.review(gain, accepted, tol * point.loss + rounding)
        point = trial if bool(accepted.all()) else trial.where(accepted, point)

        ended = xp.flatnonzero(running & (converged | (iteration == max_iter)))
        if not len(ended):
            continue
        for field, values in zip(result.point, point, strict=True):
            field[fits[ended]] = values[ended]
        result.converged[fits[ended]] = converged[ended]
        result.iterations[fits[ended]] = iteration
        running[ended] = False
        left = xp.flatnonzero(running)
        if not len(left):
            break
        if len(left) <= 0.8 * len(fits):  # dropping fits copies their tensors, so wait for a few
            problem = replace(problem, stack=problem.stack.take(left))
            point, state = point.take(left), rule(*(field[left] for field in state))
            fits, running = fits[left], running[left]
    return result
