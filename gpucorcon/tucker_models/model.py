"""The Tucker model that users get back."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .. import options
from ..backend.arrays import Array
from ..backend.contraction import contract
from ..backend.devices import on_input_device
from ..labels import Axis
from ..unpacking import UnpacksAsPair


@dataclass(frozen=True, eq=False)
class TuckerModel(UnpacksAsPair):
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

    @on_input_device
    def reconstruct(self) -> Array:
        """The tensor that the model describes.

        Returns
        -------
        array
            Of the data's shape, with any gaps filled in.

        Examples
        --------
        >>> import gpucorcon
        >>> gpucorcon.tucker(gpucorcon.datasets.fluorescence(), 3).reconstruct().shape
        (120, 60, 12)
        """
        return contract(self.core[None], [factor[None] for factor in self.factors])[0]

    @on_input_device
    def eigenmodes(self, mode: options.Mode = -1) -> Array:
        """The core, expanded in all modes but one. For an RGB image, these are its eigenimages.

        Parameters
        ----------
        mode
            The mode that stays compressed, by number or name.

        Returns
        -------
        array
            Of the data's shape, but with the model's rank as the length of ``mode``.

        Examples
        --------
        >>> import gpucorcon
        >>> gpucorcon.tucker(gpucorcon.datasets.fluorescence(), 3).eigenmodes().shape
        (120, 60, 3)
        """
        kept = options.mode(mode, self.axes)
        matrices = [None if n == kept else factor[None] for n, factor in enumerate(self.factors)]
        return contract(self.core[None], matrices)[0]
