"""Whether CuPy can compute on this machine, and if not, what to do about it."""

from __future__ import annotations

import functools
import importlib
from dataclasses import dataclass
from types import ModuleType

from ..errors import BackendError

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
    except Exception:  # a CuPy built for another CUDA can fail in many ways
        return GpuStatus(False, f"CuPy is not installed or cannot be imported: {_INSTALL}")
    try:
        if not cupy.cuda.runtime.driverGetVersion():
            fix = "install one if this machine has an NVIDIA GPU (in Docker, add --gpus all)"
            return GpuStatus(False, f"CuPy is installed but finds no NVIDIA driver: {fix}")
        card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())
    except Exception as error:
        fix = "install an NVIDIA driver that supports this CuPy (in Docker, add --gpus all)"
        return GpuStatus(False, f"CuPy finds no usable GPU ({first_line(error)}): {fix}")
    try:
        draw = cupy.random.RandomState(0).standard_normal((2, 2))
        float(cupy.linalg.solve(draw @ draw, draw).sum())
    except Exception as error:
        return GpuStatus(False, f"the CUDA libraries do not load ({first_line(error)}): {_INSTALL}")
    return GpuStatus(True, card["name"].decode())


def require_cupy() -> ModuleType:
    """CuPy, or an error that says why it cannot compute."""
    if not gpu_status().usable:
        raise BackendError(f"{gpu_status().detail}; or choose the 'numpy' backend")
    return importlib.import_module("cupy")


def require_alive(error: Exception) -> None:
    """After ``error`` on the GPU, refuse to go on if the card has stopped answering.

    An illegal address in a kernel makes every later CUDA call fail until the process ends.
    """
    try:
        importlib.import_module("cupy").cuda.runtime.deviceSynchronize()
    except RuntimeError as lasting:
        raise BackendError(
            f"the GPU cannot be used again in this process ({first_line(lasting)}): restart with"
            " the environment variable GPUCORCON_KERNELS=0, which turns the fused kernels off"
        ) from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
