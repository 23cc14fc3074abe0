"""Marks the array functions that a CUDA kernel can replace."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def fusable(function: Callable[P, T]) -> Callable[P, T]:
    return function
