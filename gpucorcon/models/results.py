"""The fitted models that users get back."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..algebra.products import reconstruct
from ..backend.arrays import Array
from ..backend.contraction import contract
from ..labels import Axis


class _Pair:
    """Unpacks and indexes as a pair, which is what TensorLy's functions expect."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError

    def __getitem__(self, index: int) -> Any:
        return tuple(self)[index]

    def __len__(self) -> int:
        return 2


@dataclass(frozen=True, eq=False)
class CPModel(_Pair):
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

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))

    @property
    def rank(self) -> int:
        return len(self.weights)

    def reconstruct(self) -> Array:
        """The tensor that the model describes."""
        first, *others = self.factors
        return reconstruct([f.T[None] for f in (first * self.weights, *others)])[0]


@dataclass(frozen=True, eq=False)
class TuckerModel(_Pair):
    """A Tucker model with orthonormal factors. Unpacks as ``(core, factors)``."""

    core: Array = field(repr=False)
    factors: list[Array] = field(repr=False)
    residual: float
    """Frobenius norm of the error over the observed entries, in the data's units."""
    relative_error: float
    """``residual`` as a fraction of the data's norm."""
    converged: bool
    iterations: int
    axes: tuple[Axis, ...] = field(repr=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.core, self.factors))

    @property
    def explained(self) -> float:
        """Percent of the observed entries' sum of squares."""
        return 100 * (1 - self.relative_error**2)

    @property
    def compression(self) -> float:
        """Percent of the tensor's entries saved by storing the core and factors instead."""
        stored = self.core.size + sum(factor.size for factor in self.factors)
        return 100 * (1 - stored / math.prod(len(factor) for factor in self.factors))

    def reconstruct(self) -> Array:
        """The tensor that the model describes."""
        return contract(self.core[None], [factor[None] for factor in self.factors])[0]

    def eigenmodes(self, mode: int = -1) -> Array:
        """The core expanded in all modes but ``mode``: for an RGB image, its eigenimages."""
        kept = range(len(self.factors))[mode]
        matrices = [None if n == kept else factor[None] for n, factor in enumerate(self.factors)]
        return contract(self.core[None], matrices)[0]


@dataclass(frozen=True, eq=False)
class Compressed:
    """Compressions of one tensor. Unpacks as ``(tensors, matrices)``.

    ``tensors[s]`` is the tensor multiplied in each mode n by ``matrices[n][s]``; ``matrices[n]``
    is ``None`` for a mode that was left alone.
    """

    tensors: Array
    matrices: list[Array | None]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.tensors, self.matrices))
