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
    """Whether ``GPUCORCON_KERNELS=1`` asks for the kernels, which have not yet run on a GPU."""
    return os.environ.get("GPUCORCON_KERNELS") == "1"


def fusable(function: Callable[P, T]) -> Callable[P, T]:
    """Offer calls whose first argument is on a GPU to the launcher of the same name.

    A launcher returns ``None`` to decline, and then ``function`` runs. It is also the result's
    ``__wrapped__``.
    """
    first = function.__code__.co_varnames[0]

    @functools.wraps(function)
    def dispatch(*args: P.args, **kwargs: P.kwargs) -> T:
        if namespace(args[0] if args else kwargs.get(first)) is not np and kernels_enabled():
            from . import launch

            result = getattr(launch, function.__name__)(*args, **kwargs)
            if result is not None:
                return result
        return function(*args, **kwargs)

    return dispatch
