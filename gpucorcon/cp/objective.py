"""The loss that a fit lowers, with all else that the search and the rank rule must know of it."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..algebra.loadings import mttkrp, unit
from ..algebra.spectra import gain_of_noise
from ..backend.arrays import Array, dot
from ..data import Source
from ..options import largest_rank
from . import consistency, solver
from .consistency import Consistency
from .constraints import FIXED, FREE, NONNEGATIVE, Constraints
from .fits import Fits

Loss = Literal["squares", "poisson"]
Normal = Callable[[Sequence[int]], list[Array]]
"""Draws a batch of standard normal loadings for modes of the given lengths."""


class Objective(ABC):
    """The defaults are those of any model that has one loading for each index of each mode."""

    loss: Loss = "squares"
    """The option that asks for it."""
    title = "PARAFAC"
    """What its models are called."""
    measure = "sum of squares"
    """What a model explains a share of."""
    negligible = 0.0
    """A loss that means an exact fit, whatever the total."""
    has_proxy = False
    """Whether the tensor in its strongest directions can stand in for it."""
    draws_fits = False
    """Whether its starts are fits to a small problem already, so that short trials do."""
    regroups = False
    """Whether it has its own way out of a local minimum, :meth:`regroup`, in place of swaps."""
    shows_extra_components = True
    """Whether one component too many lowers the core consistency, or makes twins of two."""
    halves_samples = True
    """Whether a split half is half of the samples. If not, :meth:`halved` makes it."""

    @abstractmethod
    def total(self, source: Source) -> float:
        """The loss with no component, of which a fit explains a share."""

    @abstractmethod
    def descend(
        self, source: Source, constraints: Constraints, starts: list[Array], tol: float, steps: int
    ) -> Fits:
        """Fit from each start. Only the best is wanted, so one that falls behind may stop early."""

    @abstractmethod
    def working_bytes(self, source: Source, rank: int) -> int:
        """About how much memory one start takes."""

    @abstractmethod
    def consistency(self, source: Source, loadings: list[Array], denominator: str) -> Consistency:
        """The core consistency of one model, a batch of one."""

    @abstractmethod
    def noise_gain(self, source: Source, loadings: list[Array], loss: float) -> float:
        """What one more component would gain if this fit, of this loss, had left only noise."""

    def implied(self, constraints: Constraints) -> Constraints:
        """The caller's constraints, with any that the loss needs."""
        return constraints

    def draw(self, source: Source, constraints: Constraints, normal: Normal) -> list[Array]:
        """Random starts that the constraints allow."""
        return [c.draw(rows) for c, rows in zip(constraints, normal(source.shape), strict=True)]

    def regroup(
        self, source: Source, fit: Fits, rng: np.random.Generator, tol: float, steps: int
    ) -> Fits:
        """A quick fit from a random rearrangement of one fit's components."""
        return fit

    def merged(self, source: Source, loadings: list[Array]) -> list[Array] | None:
        """A start with one component fewer, if the objective can pool the two most alike."""
        return None

    def residuals(self, source: Source, loadings: list[Array]) -> list[Array]:
        """For each mode, one model's sum of squared residuals in each slice."""
        return source.slice_losses(loadings)

    def explained(self, source: Source, loadings: list[Array], mode: int) -> Array:
        """The percentage of each slice of one mode that a model explains."""
        nothing = [0 * rows for rows in loadings]
        left, total = (self.residuals(source, each)[mode] for each in (loadings, nothing))
        return 100 - 100 * left / np.where(total > 0, total, np.nan)

    def halved(self, source: Source, rng: np.random.Generator) -> tuple[Source, Source]:
        """Two independent tensors of the same shape, each with half of the evidence."""
        raise NotImplementedError

    def extended(
        self, source: Source, constraints: Constraints, loadings: list[Array], mode: int
    ) -> list[Array]:
        """A model of other slices of one mode, with scores for these and all else held."""
        scores = NONNEGATIVE if constraints[mode].nonnegative else FREE
        held = tuple(scores if n == mode else FIXED for n in range(len(loadings)))
        ones = np.ones((*loadings[mode].shape[:2], source.shape[mode]))
        start = [ones if n == mode else rows for n, rows in enumerate(loadings)]
        return self.descend(source, held, start, 1e-9, 200).loadings

    def by_index(self, loadings: list[Array]) -> list[Array]:
        """The loadings as one value for each index of each mode, to compare and to show."""
        return loadings

    def identities(self, loadings: list[Array]) -> list[Array]:
        """The loadings by which a component is known again at another rank."""
        return loadings

    def largest_rank(self, source: Source) -> int:
        return largest_rank(source.shape)

    def judged_loss(self, source: Source, loadings: list[Array], loss: float) -> float:
        """The loss by which one fit's rank is compared with the others."""
        return loss

    def freedom(self, source: Source, rank: int) -> int:
        """Observations beyond the model's parameters."""
        return source.observations - rank * (sum(source.shape) - len(source.shape) + 1)

    def least_seen(self, source: Source, loadings: list[Array]) -> Array:
        """How much of each fit's most hidden component is observed, where 1 is a fair share."""
        share = source.observations / math.prod(source.shape)
        if source.observed is None or share == 1:
            return np.ones(len(loadings[0]))
        squares = [unit(rows) ** 2 for rows in loadings]
        seen = dot(mttkrp(source.observed.astype(float), squares, 0), squares[0])
        return seen.min(axis=1) / share


@dataclass(frozen=True)
class Squares(Objective):
    """The sum of squared residuals, under the source's weights."""

    has_proxy = True

    def total(self, source: Source) -> float:
        return source.squared_norm

    def descend(
        self, source: Source, constraints: Constraints, starts: list[Array], tol: float, steps: int
    ) -> Fits:
        # The first mode is solved at every step, so it should be one that has an exact solution.
        exact = any(c.exact for c in constraints)
        stack = source.stack([not c.exact if exact else c is FIXED for c in constraints])
        return solver.fit(stack, starts, constraints, tol, steps, race=True)

    def working_bytes(self, source: Source, rank: int) -> int:
        return solver.working_bytes(source.shape, rank, source.in_memory)

    def consistency(self, source: Source, loadings: list[Array], denominator: str) -> Consistency:
        return consistency.diagnose(source, loadings, denominator)

    def noise_gain(self, source: Source, loadings: list[Array], loss: float) -> float:
        freedom = self.freedom(source, loadings[0].shape[1])
        return gain_of_noise(source.shape) * loss / max(1, freedom)


SQUARES = Squares()
