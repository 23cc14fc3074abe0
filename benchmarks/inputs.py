"""The tensors that are timed, by name."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest
import tensorly.datasets
from matplotlib import cbook, image

import gpucorcon

from . import planted


def _kinetic():
    data = tensorly.datasets.load_kinetic()
    x = np.where(data.missing_values_position, np.nan, data.tensor)
    return x[~np.isnan(x).all(axis=(1, 2, 3))]


def _from_data_folder(name):
    path = Path(os.environ.get("GPUCORCON_DATA", ""), name)
    if not path.exists():
        pytest.skip(f"GPUCORCON_DATA has no {name}")
    return np.load(path)["x"]


def _photograph():
    with cbook.get_sample_data("grace_hopper.jpg") as file:
        return image.imread(file)[:512, :512] / 255.0


_REAL = {
    "sugar": gpucorcon.datasets.sugar,
    "sugar with gaps": lambda: gpucorcon.datasets.sugar(complete=False),
    "amino": gpucorcon.datasets.amino,
    "drEEM tutorial": lambda: _from_data_folder("dreem_tutorial.npz"),
    "chromatograms": lambda: _from_data_folder("known_rank/hplc_all4.npz"),
    "COVID-19 serology": lambda: tensorly.datasets.load_covid19_serology().tensor,
    "IL-2 with gaps": lambda: tensorly.datasets.load_IL2data().tensor,
    "kinetic with gaps": _kinetic,
    "Indian Pines": lambda: tensorly.datasets.load_indian_pines().tensor,
    "512x512x3 photograph": _photograph,
}


@functools.lru_cache(maxsize=2)
def tensor(name, rank=5):
    """Real data, or a planted tensor such as "60x60x60", "60x60x60 F" or "60x60x60 with gaps"."""
    if name in _REAL:
        return np.ascontiguousarray(_REAL[name](), dtype=float)
    rng = np.random.default_rng(2027)
    x = planted.tensor(rng, tuple(map(int, name.split()[0].split("x"))), rank, congruence=0.5)
    if name.endswith("with gaps"):
        x[rng.random(x.shape) < 0.2] = np.nan
    return np.asfortranarray(x) if name.endswith(" F") else x
