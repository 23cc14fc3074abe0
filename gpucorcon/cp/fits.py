"""A batch of fits, as every objective returns them."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

from ..backend.arrays import Array, move, namespace, per_item

TIE = 1e-7
"""The share of a loss within which the earlier fit wins, so that rounding never chooses."""


class Fits(NamedTuple):
    """Loadings are (batch, rank, length) for each mode, with the magnitudes in any of them."""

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
        better = rivals.loss < self.loss[items] - TIE * xp.abs(self.loss[items])
        for own, new in zip(
            [*self.loadings, *self[1:]], [*rivals.loadings, *rivals[1:]], strict=True
        ):
            own[items] = xp.where(per_item(better, new), new, own[items])
