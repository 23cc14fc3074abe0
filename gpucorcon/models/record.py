"""What a fitted model holds. Everything that measures, shows or saves one reads this record."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..backend.arrays import Array
from ..cp.objective import Loss, Objective
from ..cp.specification import LOSSES
from ..labels import Axis, Step
from ..unpacking import UnpacksAsPair


@dataclass(frozen=True, eq=False)
class ModelRecord(UnpacksAsPair):
    """Every field is saved, as its annotation says. A new one needs a default, for older files."""

    weights: Array = field(repr=False)
    factors: list[Array] = field(repr=False)
    explained: float
    """Percent of the observed entries' sum of squares, or for the Poisson loss their deviance."""
    converged: bool
    degenerate: bool
    """Two components largely cancel, or one lies in the gaps; an optimum may not exist."""
    overfactored: bool
    """Degenerate, or a component could be dropped without changing the fit."""
    iterations: int
    axes: tuple[Axis, ...] = field(repr=False)
    nonnegative: tuple[int, ...] = ()
    """The modes that were kept non-negative."""
    stopped: str = field(default="", repr=False)
    """Why the search ended, in words."""
    preparation: tuple[Step, ...] = field(default=(), repr=False)
    """The slicing, masking, centring and scaling that the data had."""
    sample_mode: int = field(default=0, repr=False)
    """The mode that predictions and plots take for the samples, unless told otherwise."""
    unimodal: tuple[int, ...] = field(default=(), repr=False)
    """The modes whose loadings were kept to one peak."""
    orthogonal: int | None = field(default=None, repr=False)
    """The mode whose loadings were kept orthogonal."""
    weighted: bool = field(default=False, repr=False)
    """Whether the fit had entry weights."""
    entry_weights: np.ndarray | None = field(default=None, repr=False)
    """Those weights, to broadcast to the data, unless they varied along every mode."""
    loss: Loss = field(default="squares", repr=False)

    @property
    def objective(self) -> Objective:
        """The loss that was fitted."""
        return LOSSES[self.loss]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the tensor that was fitted."""
        return tuple(len(factor) for factor in self.factors)

    @property
    def scores(self) -> Array:
        """The sample mode's loadings times the weights, on the scale that ``predict`` gives."""
        return self.factors[self.sample_mode] * self.weights
