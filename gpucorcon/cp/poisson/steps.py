"""Steps up the Poisson likelihood: expectation-maximisation, with momentum in the logarithms.

One pass over the stored counts gives a model's deviance and its successor in all modes at once.
A model here is one array, (all the modes' indices end to end, rank).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...algebra.loadings import hadamard, mttkrp, without
from ...backend.arrays import per_item, transpose
from ...backend.linalg import EPS
from .fibres import Fibres

FLOOR = 1e-8
"""The least that a loading may be, as a share of its column's mean. A step multiplies it, so from
zero it could never return."""


class Point(NamedTuple):
    """Every field has one item for each fit."""

    model: np.ndarray
    successor: np.ndarray
    """Where a plain step leads."""
    loss: np.ndarray


@dataclass(frozen=True)
class Deviance:
    """The loss of a tensor of counts. ``observed`` is 0 in its gaps, if it has any, and else 1."""

    fibres: Fibres
    observed: np.ndarray | None = None
    fixed: Sequence[int] = ()

    def split(self, models: np.ndarray) -> list[np.ndarray]:
        """Each mode's factors, as views."""
        return [models[..., part, :] for part in self.fibres.parts]

    def sums(self, models: np.ndarray) -> np.ndarray:
        """The column sums, (batch, mode, rank)."""
        return np.add.reduceat(models, [part.start for part in self.fibres.parts], axis=1)

    def floored(self, models: np.ndarray, share: float = FLOOR) -> np.ndarray:
        """Raise the loadings to the floor, in place."""
        for factors in self.split(models):
            least = share * factors.mean(axis=1, keepdims=True)
            np.maximum(factors, np.maximum(least, 1e-60), out=factors)
        return models

    def exposures(self, models: np.ndarray) -> list[np.ndarray]:
        """For each mode, the counts that a loading of 1 would lead one to expect."""
        modes = range(len(self.fibres.shape))
        if self.observed is None:
            sums = list(self.sums(models).swapaxes(0, 1))
            return [hadamard(without(sums, n))[:, None] for n in modes]
        loadings = [transpose(factors) for factors in self.split(models)]
        return [transpose(mttkrp(self.observed, loadings, n)) for n in modes]

    def expected(self, models: np.ndarray) -> list[np.ndarray]:
        """One model's expected count in each slice of each mode."""
        pairs = zip(self.split(models), self.exposures(models), strict=True)
        return [(factors * exposure)[0].sum(axis=1) for factors, exposure in pairs]

    def evaluate(self, proposal: np.ndarray, near: Point | None = None) -> Point:
        successor, misfit = np.empty(proposal.shape), np.empty(len(proposal))
        for item, model in enumerate(proposal):
            misfit[item], shares = self.fibres.allot(self.split(model))
            np.concatenate(shares, out=successor[item])
        old, new, exposures = self.split(proposal), self.split(successor), self.exposures(proposal)
        expected = (old[0] * exposures[0]).sum(axis=1, keepdims=True)
        surplus = new[0].sum(axis=1, keepdims=True) / np.maximum(expected, 1e-300)
        free = [n for n in range(len(old)) if n not in self.fixed]
        for n in free:  # each mode would make up a component's size, and only one may
            new[n] /= np.maximum(exposures[n] * (1 if n == free[0] else surplus), 1e-300)
        self.floored(successor)
        for n in self.fixed:
            new[n][...] = old[n]
        loss = 2 * (misfit + expected.sum(axis=(1, 2)) - self.fibres.total)
        return Point(proposal, successor, loss)

    def rounding(self, loss: np.ndarray) -> np.ndarray:
        return 64 * EPS * (self.fibres.total + abs(loss))

    def take(self, items: np.ndarray) -> Deviance:
        return self


class Momentum(NamedTuple):
    """Nesterov's method, which starts afresh whenever a step is rejected."""

    previous: np.ndarray
    """The successor of the point before."""
    run: np.ndarray
    """Steps accepted in a row."""
    stride: np.ndarray
    """How much of a plain step is taken. All of it gains, unless there are gaps."""
    quiet: np.ndarray
    """Steps in a row with a negligible gain."""

    @classmethod
    def begin(cls, point: Point) -> Momentum:
        counts = np.zeros(len(point.loss), dtype=int)
        return cls(point.successor, counts, np.ones(len(counts)), counts)

    def propose(self, task: Deviance, point: Point) -> tuple[np.ndarray, Momentum]:
        end = point.successor
        if (self.stride < 1).any():
            end = point.model * (end / point.model) ** per_item(self.stride, end)
        proposal = task.floored(end * (end / self.previous) ** per_item(self.pull, end))
        scales = task.sums(end) / task.sums(proposal)  # the components' sizes take no momentum
        for n, factors in enumerate(task.split(proposal)):
            factors *= scales[:, n, None]
        return proposal, self._replace(previous=end)

    @property
    def pull(self) -> np.ndarray:
        return self.run / (self.run + 3)

    def review(
        self, gain: np.ndarray, accepted: np.ndarray, negligible: np.ndarray
    ) -> tuple[np.ndarray, Momentum]:
        """Which fits have converged."""
        quiet = (self.quiet + np.where(accepted, 1, -gain <= negligible)) * ~(gain > negligible)
        stride = np.where(accepted | (self.run > 0), self.stride, self.stride / 2)
        return quiet >= 3, Momentum(self.previous, (self.run + 1) * accepted, stride, quiet)
