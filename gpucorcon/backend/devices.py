"""What the current GPU is, and making the one that holds the input current."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from .arrays import on_gpu
from .status import require_alive, require_cupy

P = ParamSpec("P")
T = TypeVar("T")

_FLOAT64_LANES = {(6, 0): 32, (7, 0): 32, (8, 0): 32, (9, 0): 64, (10, 0): 64}
"""Float64 units in a multiprocessor, by compute capability. Other cards have about two."""

_CLOCK = 1.5e9  # CUDA 13 no longer lists a card's own among its properties


class Card(NamedTuple):
    """The facts about a GPU that decide what runs on it."""

    name: str
    memory: int
    shared_bytes: int
    """The most shared memory that one block can have."""
    float64_rate: float
    """Operations a second, at a nominal clock and without tensor cores."""


def card(xp: ModuleType) -> Card:
    """The current device."""
    return _card(xp, xp.cuda.runtime.getDevice())


@functools.cache
def _card(xp: ModuleType, device: int) -> Card:
    facts = xp.cuda.runtime.getDeviceProperties(device)
    lanes = _FLOAT64_LANES.get((facts["major"], facts["minor"]), 2)
    return Card(
        facts["name"].decode(),
        facts["totalGlobalMem"],
        max(facts["sharedMemPerBlock"], facts.get("sharedMemPerBlockOptin", 0)),
        2 * lanes * facts["multiProcessorCount"] * _CLOCK,
    )


def on_input_device(call: Callable[P, T]) -> Callable[P, T]:
    """Run ``call`` with the GPU current that holds the first GPU array among its arguments.

    CuPy computes and allocates on the current device, wherever the operands are. A kernel's fault
    shows only at some later call into CuPy, so it is explained here too.
    """

    @functools.wraps(call)
    def selected(*args: P.args, **kwargs: P.kwargs) -> T:
        device = _device_of((*args, *kwargs.values()))
        try:
            if device is None:
                return call(*args, **kwargs)
            with require_cupy().cuda.Device(device):
                return call(*args, **kwargs)
        except RuntimeError as error:
            if type(error).__module__.startswith("cupy"):
                require_alive(error)
            raise

    return selected


def _device_of(values: Iterable[Any]) -> int | None:
    """Looks inside models, labelled tensors and xarray's arrays, and at the start of a list."""
    for value in values:
        if value is None or isinstance(value, np.ndarray | int | float | str | type):
            continue
        if on_gpu(value):
            return int(value.__dlpack_device__()[1])
        if isinstance(value, list | tuple):
            parts = value[:2]
        elif dataclasses.is_dataclass(value):
            parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
        else:  # xarray's public ``data`` would read a whole file
            parts = [getattr(getattr(value, "variable", None), "_data", None)]
        if (device := _device_of(parts)) is not None:
            return device
    return None
