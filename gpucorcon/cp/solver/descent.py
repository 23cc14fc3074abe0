"""The loop that every fit runs: propose, keep what is better, retire what has converged."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from ...backend.arrays import Array, namespace, per_item

_MEMORY = 0.7  # weight of the earlier steps in a fit's pace


class Landscape(Protocol):
    """A loss to descend. Its points are named tuples of stacks, one of which is ``loss``."""

    def evaluate(self, proposal: Array, near: Any) -> Any:
        """The point at a proposal that was made from the point ``near``."""

    def rounding(self, loss: Array) -> Array:
        """The error in each loss."""

    def take(self, items: Array) -> Landscape:
        """The same for some of the fits."""


class Descent(NamedTuple):
    """Where each fit ended."""

    point: Any
    converged: Array
    iterations: Array


def take(stacks: Any, items: Array) -> Any:
    """Some items of a named tuple of stacks."""
    return type(stacks)(*(field[items] for field in stacks))


def descend(
    task: Landscape,
    point: Any,
    rule: Any,
    tol: float,
    max_iter: int,
    race: bool = False,
) -> Descent:
    """Step by ``rule`` until a step is worth less than ``tol`` times the loss.

    A rule is a named tuple of stacks too, with ``begin``, ``propose`` and ``review``.

    A ``race`` is among starts for one tensor. It also ends, unconverged, each fit that at its
    recent pace would not catch up with a converged one in the steps that are left.
    """
    xp = namespace(point.loss)
    count = len(point.loss)
    result = Descent(
        type(point)(*(field.copy() for field in point)),
        xp.zeros(count, dtype=bool),
        xp.zeros(count, dtype=int),
    )
    state, fits, running = rule.begin(point), xp.arange(count), xp.ones(count, dtype=bool)
    pace, to_beat = xp.zeros(count), np.inf
    for iteration in range(1, max_iter + 1):
        with np.errstate(all="ignore"):  # a step that overflows has a NaN loss and is rejected
            proposal, state = state.propose(task, point)
            trial = task.evaluate(proposal, point)
            rounding = task.rounding(point.loss)
            gain = point.loss - trial.loss
            accepted = (gain >= -rounding) & (trial.loss >= -1e3 * rounding)
            converged, state = state.review(gain, accepted, tol * point.loss + rounding)
        if not bool(accepted.all()):
            pairs = zip(trial, point, strict=True)
            trial = type(point)(*(xp.where(per_item(accepted, a), a, b) for a, b in pairs))
        point = trial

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
            task, point, state = task.take(left), take(point, left), take(state, left)
            fits, running, pace = fits[left], running[left], pace[left]
    return result
