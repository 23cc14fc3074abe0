"""What a fitted model holds. Everything that measures, shows or saves one reads this record."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..backend.arrays import Array, move, namespace, to_host
from ..backend.devices import on_input_device
from ..cp.objective import Loss, Objective
from ..cp.specification import LOSSES
from ..cp.varying.objective import Parafac2
from ..labels import Axis, Step
from ..unpacking import UnpacksAsPair
from . import profiles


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
    varying: int | None = field(default=None, repr=False)
    """Of a PARAFAC2 model, the mode whose factor is a list, with a matrix for each sample."""
    own_times: tuple[np.ndarray, ...] = field(default=(), repr=False)
    """Each sample's labels in that mode, if they are numbers that its axis cannot hold."""

    @property
    def objective(self) -> Objective:
        """The loss that was fitted."""
        return Parafac2(self.varying) if self.varying else LOSSES[self.loss]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the tensor that was fitted."""
        return tuple(max(map(len, f)) if isinstance(f, list) else len(f) for f in self.factors)

    @property
    @on_input_device
    def scores(self) -> Array:
        """The sample mode's loadings times the weights, on the scale that ``predict`` gives.

        With a varying mode they are the peak areas.
        """
        if self.varying:
            found = profiles.areas(
                self.elutions, self.spectra, self.times, profiles.step(self.times)
            )
            return move(found, namespace(self.weights))
        return self.factors[self.sample_mode] * self.weights

    @property
    def spectra(self) -> np.ndarray:
        """The last factor that is the same for every sample, in host memory."""
        return to_host(self.factors[1 if self.varying == 2 else -1])

    @functools.cached_property
    def elutions(self) -> list[np.ndarray]:
        """Each sample's profiles in the varying mode, at their full size and in host memory."""
        amounts = to_host(self.factors[0]) * to_host(self.weights)
        own = self.factors[self.varying] if self.varying else []
        return [to_host(run) * sizes for run, sizes in zip(own, amounts, strict=False)]

    @property
    def times(self) -> Sequence[np.ndarray]:
        """The time of each of those profiles' rows, or without labels its index."""
        axis = self.axes[self.varying or 1]
        return self.own_times or [profiles.places(axis, len(run)) for run in self.elutions]

    @property
    def by_index(self) -> list[Array]:
        """The factors as one matrix for each mode: in a varying mode, the mean profiles."""
        return [profiles.mean(self.elutions) if isinstance(f, list) else f for f in self.factors]
