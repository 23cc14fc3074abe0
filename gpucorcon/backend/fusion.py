"""Marks the array functions that a CUDA kernel can replace, and chooses between the two."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

import numpy as np

from .arrays import namespace

P = ParamSpec("P")
T = TypeVar("T")

_USUAL_SHARED_BYTES = 163 * 1024  # an A100's; the later cards that are fast in float64 have more


def kernels_enabled() -> bool:
    """They are, unless ``GPUCORCON_KERNELS=0``."""
    return os.environ.get("GPUCORCON_KERNELS") != "0"


def fusable(function: Callable[P, T]) -> Callable[P, T]:
    """Offer calls whose first argument is on a GPU to the launcher of the same name.

    ``function`` runs if the launcher declines, or if its kernel failed its check on this card.
    It is also the result's ``__wrapped__``.
    """

    @functools.wraps(function)
    def dispatch(*args: P.args, **kwargs: P.kwargs) -> T:
        result = in_kernel(dispatch, *args, **kwargs)
        return function(*args, **kwargs) if result is None else result

    return dispatch


def in_kernel(fused: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T | None:
    """The result of a :func:`fusable` function if its kernel takes the call, and else ``None``."""
    given = args[0] if args else next(iter(kwargs.values()))
    xp = namespace(given[0] if isinstance(given, list | tuple) else given)
    if xp is np or not kernels_enabled():
        return None
    from . import launch

    launcher = getattr(launch, fused.__name__)
    ready = launcher(*args, **kwargs)
    if ready and launch.trusted(xp, launcher, inspect.unwrap(fused), ready.constants):
        return ready.start()
    return None


def fits_in_kernel(shape: Sequence[int], rank: int) -> bool:
    """Whether the fit kernel should take tensors of this shape, on a card not yet looked at."""
    from .launch.parafac import fit_memory

    sides = sorted(shape, reverse=True)
    return kernels_enabled() and fit_memory(sides, rank) <= _USUAL_SHARED_BYTES // 8
