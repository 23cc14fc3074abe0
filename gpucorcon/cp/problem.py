"""What is to be fitted: data, an objective, and a constraint for each mode."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..backend.arrays import Array
from ..backend.resources import in_batches
from ..data import Source
from .consistency import Consistency
from .constraints import FREE, ORTHOGONAL, Constraints
from .fits import Fits
from .objective import SQUARES, Objective


@dataclass(frozen=True)
class Problem:
    source: Source
    constraints: Constraints = ()
    """One for each mode. Leave them out to make every mode free."""
    objective: Objective = SQUARES
    filled: Source | None = None
    """The tensor with its gaps roughly filled, if that is at hand, to find starts from."""

    def __post_init__(self) -> None:
        if not self.constraints:
            object.__setattr__(self, "constraints", (FREE,) * len(self.source.shape))

    @property
    def plain(self) -> bool:
        """Whether it is least squares with no weight or constraint, so that any basis serves."""
        return self.objective is SQUARES and self.source.complete and {*self.constraints} == {FREE}

    @property
    def nonnegative(self) -> tuple[bool, ...]:
        return tuple(constraint.nonnegative for constraint in self.constraints)

    @property
    def largest_rank(self) -> int:
        """That of the model. An orthogonal mode has no more loadings than its length."""
        modes = zip(self.source.shape, self.constraints, strict=True)
        most = self.objective.largest_rank(self.source)
        return min([most, *(n for n, c in modes if c is ORTHOGONAL)])

    @property
    def total(self) -> float:
        """The loss with no component."""
        return self.objective.total(self.source)

    def descend(self, starts: Sequence[Array], tol: float, steps: int) -> Fits:
        """Fit from as many starts at a time as memory allows."""
        source, each = self.source, self.objective.working_bytes(self.source, starts[0].shape[1])
        source.require(each, "one PARAFAC fit", "use a lower rank")

        def some(items: slice) -> Fits:
            part = [rows[items] for rows in starts]
            return self.objective.descend(source, self.constraints, part, tol, steps)

        return Fits.join(in_batches(some, len(starts[0]), max(1, source.memory // 2 // each)))

    def consistency(self, loadings: Sequence[Array], denominator: str) -> Consistency:
        return self.objective.consistency(self.source, list(loadings), denominator)
