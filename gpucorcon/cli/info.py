"""``gpucorcon info``."""

from __future__ import annotations

import platform
from argparse import Namespace
from importlib import metadata

from .. import __version__
from ..backend.choice import choose, gpu_status
from ..backend.fusion import kernels_enabled
from ..backend.resources import cores, free_memory
from . import common

_PACKAGES = (
    *("numpy", "scipy", "opt_einsum", "matplotlib", "pandas"),
    *("cupy", "cupy-cuda12x", "cupy-cuda13x", "distributed", "h5py", "netCDF4", "zarr"),
)


def run(args: Namespace) -> None:
    gpu = gpu_status()
    reason = f"{gpu.detail} is usable; small jobs stay on the CPU" if gpu.usable else gpu.detail
    versions = {"gpucorcon": __version__, "python": platform.python_version()}
    versions |= {n: found.version for n in _PACKAGES for found in metadata.distributions(name=n)}
    backend = "cupy" if gpu.usable else "numpy"
    memory = free_memory()
    gpu_memory = free_memory(choose("cupy")) if gpu.usable else None
    kernels = gpu.usable and kernels_enabled()

    lines = {
        "backend": backend,
        "why": reason,
        "fused kernels": "on" if kernels else "off",
        "cores": cores(),
        "free memory": f"{memory / 1e9:.1f} GB"
        + ("" if gpu_memory is None else f", and {gpu_memory / 1e9:.1f} GB on the GPU"),
        **versions,
    }
    document = {
        "backend": backend,
        "reason": reason,
        "fused_kernels": kernels,
        "cores": cores(),
        "free_memory": memory,
        "free_gpu_memory": gpu_memory,
        "versions": versions,
    }
    common.show(args, "\n".join(f"{name:15}{value}" for name, value in lines.items()), document)
