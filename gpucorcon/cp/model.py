"""The PARAFAC model that users get back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..algebra.products import reconstruct
from ..backend.arrays import Array
from ..backend.devices import on_input_device
from ..data.tensors import Tensor
from ..labels import Axis, Step
from ..pair import Pair
from . import components
from .problem import Problem
from .search import Fit


@dataclass(frozen=True, eq=False)
class CPModel(Pair):
    """A PARAFAC model. Unpacks as ``(weights, factors)``.

    Components come largest first. Each factor has unit-length columns, whose sums are
    non-negative in every mode but the first unconstrained one.
    """

    weights: Array = field(repr=False)
    factors: list[Array] = field(repr=False)
    explained: float
    """Percent of the observed entries' sum of squares."""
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

    @classmethod
    def of(cls, fit: Fit, problem: Problem, tensor: Tensor) -> CPModel:
        """A search's fit in the caller's terms: with labels, and on the job's backend."""
        xp, norm = problem.source.xp, problem.source.squared_norm
        weights, factors = components.standard_form(
            fit.loadings, problem.nonnegative, problem.fixed
        )
        return cls(
            weights=xp.asarray(weights[0]),
            factors=[xp.asarray(tensor.widen(n, f[0]), order="C") for n, f in enumerate(factors)],
            explained=fit.explained,
            converged=fit.converged,
            degenerate=fit.degenerate,
            overfactored=fit.degenerate or bool(components.redundant(fit.loadings, norm)[0]),
            iterations=fit.iterations,
            axes=tensor.axes,
            nonnegative=tuple(n for n, flag in enumerate(problem.nonnegative) if flag),
            stopped=fit.stopped.value,
            preparation=tensor.preparation,
        )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))

    @property
    def rank(self) -> int:
        return len(self.weights)

    @on_input_device
    def reconstruct(self) -> Array:
        """The tensor that the model describes."""
        first, *others = self.factors
        return reconstruct([f.T[None] for f in (first * self.weights, *others)])[0]
