"""What a run on a GPU works on and with, found without a network or an optional package."""

import os
import platform
from pathlib import Path

import numpy as np
import scipy

import gpucorcon
from gpucorcon.backend.resources import cores
from gpucorcon.backend.status import gpu_status, require_cupy


def sugar(small=False):
    """The sugar tensor if its file is at hand, or else one like it, and which of the two it is."""
    folder = os.environ.get("GPUCORCON_DATA")
    if not small and folder and Path(folder, "sugar.mat").expanduser().exists():
        return "sugar", np.asarray(gpucorcon.datasets.sugar())
    shape = (40, 18, 4) if small else (268, 44, 7)
    reason = "for a trial run" if small else "since GPUCORCON_DATA holds no sugar.mat"
    name = f"simulated, {'×'.join(map(str, shape))}, {reason}"
    return name, np.asarray(gpucorcon.datasets.fluorescence(shape=shape))


def machine():
    versions = {"NumPy": np, "SciPy": scipy, "CuPy": require_cupy()}
    return {
        "GPU": gpu_status().detail,
        "CPU": f"{platform.machine()}, {cores()} cores",
        "Python": platform.python_version(),
        **{name: module.__version__ for name, module in versions.items()},
    }
