"""The fits found so far for each of some tensors, and which of them are best."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..backend.arrays import Array, namespace
from . import components
from .fits import TIE, Fits
from .plan import Plan


def agree(fits: Fits, best: Fits, plan: Plan) -> Array:
    """Whether each fit is the same as its counterpart in ``best``, or as good."""
    alike = components.likeness(fits.loadings, best.loadings) > plan.same_components
    return alike | (fits.loss <= best.loss + plan.same_loss * abs(best.loss))


class Pool(NamedTuple):
    fits: Fits
    slots: Array
    """A row for each tensor, with the indices of its fits. A shorter row is padded with -1."""

    @classmethod
    def of(cls, fits: Fits, tensors: int) -> Pool:
        """From as many fits in a row for each tensor."""
        return cls(fits, namespace(fits.loss).arange(len(fits.loss)).reshape(tensors, -1))

    def plus(self, rows: Array, fits: Fits) -> Pool:
        """With more fits for the tensors in these rows."""
        xp, new = namespace(self.slots), Pool.of(fits, len(rows)).slots
        slots = xp.full((len(self.slots), new.shape[1]), -1)
        slots[rows] = new + len(self.fits.loss)
        return Pool(Fits.join([self.fits, fits]), xp.concatenate([self.slots, slots], axis=1))

    def only(self, rows: Array) -> Pool:
        return Pool(self.fits, self.slots[rows])

    def best_few(self, loss: Array, most: int, plan: Plan) -> Pool:
        """The fits that differ from each other and could still win by this loss, best first."""
        xp, loadings = namespace(loss), self.fits.loadings
        loss, rows = xp.where(self.slots < 0, np.inf, loss[self.slots]), xp.arange(len(self.slots))
        chosen: list[Array] = []
        while True:
            least = loss.min(axis=1, keepdims=True)
            first = (loss <= least + TIE * abs(least)).argmax(axis=1)
            best = self.slots[rows, first]
            chosen.append(xp.where(least[:, 0] < np.inf, best, -1) if chosen else best)
            if len(chosen) == most:
                break
            loss[rows, first] = np.inf
            if len(chosen) == 1:
                loss[~(loss <= least + plan.finalist_margin * abs(least))] = np.inf
            left = (loss < np.inf).nonzero()
            if not len(left[0]):
                break
            pair = (
                [mode[items] for mode in loadings] for items in (self.slots[left], best[left[0]])
            )
            alike = components.likeness(*pair) > plan.same_components
            if bool(alike.all()):
                break
            loss[left] = xp.where(alike, np.inf, loss[left])
        return Pool(self.fits, xp.stack(chosen, axis=1))

    def first(self) -> Fits:
        return self.fits.take(self.slots[:, 0])

    def confirmations(self, plan: Plan) -> Array:
        """How many of each tensor's fits, which must be equally many, agree with its best."""
        best = self.best_few(self.fits.loss, 1, plan).slots.repeat(self.slots.shape[1])
        found = agree(self.fits.take(self.slots.ravel()), self.fits.take(best), plan)
        return found.reshape(self.slots.shape).sum(axis=1)
