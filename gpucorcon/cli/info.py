"""``gpucorcon info``."""

from __future__ import annotations

import platform
import textwrap
from argparse import Namespace
from importlib import metadata

from .. import __version__
from ..backend import cost
from ..backend.devices import card
from ..backend.fusion import kernels_enabled
from ..backend.resources import cores, free_memory
from ..backend.status import gpu_status, require_cupy
from . import common

_PACKAGES = (
    *("numpy", "scipy", "opt_einsum", "matplotlib", "pandas"),
    *("cupy", "cupy-cuda12x", "cupy-cuda13x", "distributed", "h5py", "netCDF4", "zarr"),
    *("openpyxl", "pyarrow", "rdata", "mat-io", "tifffile"),
)


def run(args: Namespace) -> None:
    gpu = gpu_status()
    reason = f"{gpu.detail} is usable" if gpu.usable else gpu.detail
    versions = {"gpucorcon": __version__, "python": platform.python_version()}
    versions |= {n: found.version for n in _PACKAGES for found in metadata.distributions(name=n)}
    backend = "cupy" if gpu.usable else "numpy"
    memory = free_memory()
    gpu_memory = free_memory(require_cupy()) if gpu.usable else None
    kernels = gpu.usable and kernels_enabled()
    auto = _auto_rule() if gpu.usable else "computes on the CPU"

    lines = {
        "backend": backend,
        "why": reason,
        "auto": textwrap.fill(auto, 85).replace("\n", "\n" + " " * 15),
        "fused kernels": "on" if kernels else "off",
        "cores": cores(),
        "free memory": f"{memory / 1e9:.1f} GB"
        + ("" if gpu_memory is None else f", and {gpu_memory / 1e9:.1f} GB on the GPU"),
        **versions,
    }
    document = {
        "backend": backend,
        "reason": reason,
        "auto": auto,
        "fused_kernels": kernels,
        "cores": cores(),
        "free_memory": memory,
        "free_gpu_memory": gpu_memory,
        "versions": versions,
    }
    common.show(args, "\n".join(f"{name:15}{value}" for name, value in lines.items()), document)


def _auto_rule() -> str:
    """The figures behind ``backend="auto"`` on this machine."""
    rate = card(require_cupy()).float64_rate
    cpu = 1 / cost.Job(products=1).cpu_seconds(cores())
    rule = "keeps GPU arrays on their GPU and sparse tensors on the CPU. Other work goes to the GPU"
    return (
        f"{rule} only if it is expected to finish sooner there. It assumes {cpu / 1e9:,.0f} GFLOP/s"
        f" in float64 products on the CPU and {cost.GPU_PRODUCT_SHARE * rate / 1e9:,.0f} on the"
        f" GPU. The GPU is also charged {cost.START:g} s to start,"
        f" {cost.COMPILE / cost.JOBS_PER_COMPILE:g} s towards compiling, {cost.CALL * 1e6:g} us a"
        f" call, {cost.WAIT * 1e6:g} us a wait, and uploads at {cost.UPLOAD_RATE / 1e9:g} GB/s."
    )
