"""Fluorescence excitation-emission matrices, from raw exports to Fmax and OpenFluor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import options
from ..preparation.scatter import mask_scatter
from .correction import correct, matrices
from .openfluor import export_openfluor
from .peaks import fmax

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["correct", "export_openfluor", "fmax", "mask_scatter", "plot"]


def plot(
    x: Any,
    *,
    modes: Sequence[options.Mode] | None = None,
    emission: Any = None,
    excitation: Any = None,
) -> Figure:
    """Every sample's contours, to check the corrections and the mask before any fit.

    Each sample is coloured up to its own peak, for which scatter does not count.

    Parameters
    ----------
    x
        Up to 400 excitation-emission matrices, their modes in any order.
    modes, emission, excitation
        As for :func:`mask_scatter`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from gpucorcon import datasets
    >>> len(plot(datasets.lakes()[:3]).axes)
    3
    """
    from .contours import draw

    return draw(*matrices(x, modes, emission, excitation))
