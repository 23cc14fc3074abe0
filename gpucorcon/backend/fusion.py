"""Marks the array functions that a CUDA kernel can replace, and chooses between the two."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np

from .arrays import namespace

P = ParamSpec("P")
T = TypeVar("T")


def kernels_enabled() -> bool:
    """They are, unless ``GPUCORCON_KERNELS=0``."""
    return os.environ.get("GPUCORCON_KERNELS") != "0"


def fusable(function: Callable[P, T]) -> Callable[P, T]:
    """Offer calls whose first argument is on a GPU to the launcher of the same name.

    ``function`` runs if the launcher declines, or if its kernel failed its check on this card.
    It is also the result's ``__wrapped__``.
    """
    first = function.__code__.co_varnames[0]

    @functools.wraps(function)
    def dispatch(*args: P.args, **kwargs: P.kwargs) -> T:
        xp = namespace(args[0] if args else kwargs.get(first))
        if xp is not np and kernels_enabled():
            from . import launch

            launcher = getattr(launch, function.__name__)
            ready = launcher(*args, **kwargs)
            if ready and launch.trusted(xp, launcher, function, ready.constants):
                return ready.start()
        return function(*args, **kwargs)

    return dispatch
