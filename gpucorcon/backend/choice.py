"""Choosing between NumPy and CuPy."""

from __future__ import annotations

import functools
import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Literal

import numpy as np

from ..errors import BackendError, InputError

BackendName = Literal["auto", "numpy", "cupy"]

GPU_WORTHWHILE = 2e9
"""Operations below which ``auto`` stays on the CPU: about 30 ms of one core's matrix products."""

_INSTALL = 'from the gpucorcon checkout run pip install ".[cuda13]" (or ".[cuda12]")'


@dataclass(frozen=True)
class GpuStatus:
    """Whether CuPy can compute here. ``detail`` names the card, or the obstacle and its fix."""

    usable: bool
    detail: str


@functools.cache
def gpu_status() -> GpuStatus:
    """Try the driver, the compiler, cuBLAS, cuSOLVER and cuRAND once.

    ``import cupy`` and ``cupy.is_available()`` both succeed when the CUDA libraries are absent,
    so only real work tells.
    """
    try:
        import cupy
    except ImportError:
        return GpuStatus(False, f"CuPy is not installed or cannot be imported: {_INSTALL}")
    try:
        card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    except Exception as error:
        fix = "install an NVIDIA driver that supports this CuPy (in Docker, add --gpus all)"
        return GpuStatus(False, f"CuPy finds no usable GPU ({_first_line(error)}): {fix}")
    try:
        eye = cupy.eye(2)
        float(
            cupy.linalg.solve(
                eye @ eye + eye, cupy.random.RandomState(0).standard_normal((2, 2))
            ).sum()
        )
    except Exception as error:
        return GpuStatus(
            False, f"the CUDA libraries do not load ({_first_line(error)}): {_INSTALL}"
        )
    return GpuStatus(True, card["name"].decode())


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def choose(backend: str, *, resident: bool = False, work: float = np.inf) -> ModuleType:
    """The namespace for about ``work`` operations, on data ``resident`` on a GPU or not."""
    if backend not in ("auto", "numpy", "cupy"):
        raise InputError(f"unknown backend {backend!r}: use 'auto', 'numpy' or 'cupy'")
    if backend == "numpy":
        return np
    if backend == "auto" and not resident and (work < GPU_WORTHWHILE or not gpu_status().usable):
        return np
    if not gpu_status().usable:
        raise BackendError(f"{gpu_status().detail}; or choose the 'numpy' backend")
    return importlib.import_module("cupy")
