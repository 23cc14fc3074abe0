"""Choosing between NumPy and CuPy."""

from __future__ import annotations

import math
from types import ModuleType
from typing import Literal

import numpy as np

from ..errors import InputError
from .cost import Job
from .devices import card
from .resources import cores
from .status import gpu_status, require_cupy

BackendName = Literal["auto", "numpy", "cupy"]


def choose(backend: str, *, resident: bool = False, work: Job | float = math.inf) -> ModuleType:
    """The namespace for a job, on data ``resident`` on a GPU or not.

    A number stands for a job of that many operations in matrix products.
    """
    if backend not in ("auto", "numpy", "cupy"):
        raise InputError(f"unknown backend {backend!r}: use 'auto', 'numpy' or 'cupy'")
    if backend == "numpy":
        return np
    if backend == "auto" and not resident:
        return require_cupy() if _gpu_wins(work if isinstance(work, Job) else Job(work)) else np
    return require_cupy()


def _gpu_wins(job: Job) -> bool:
    """CuPy is not even imported for a job that no card could speed up."""
    if math.isinf(job.products):
        return gpu_status().usable
    least = job.gpu_seconds()
    if job.cpu_seconds(1) <= least or (cpu := job.cpu_seconds(cores())) <= least:
        return False
    if not gpu_status().usable:
        return False
    gpu = card(require_cupy())
    return job.gpu_seconds(gpu.float64_rate, gpu.memory) < cpu
