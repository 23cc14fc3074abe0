"""Runs of a GC-MS or LC-MS in the ANDI format (ASTM E2077), at unit mass.

A run is a NetCDF file that holds the points of all its scans end to end. Other entries may lie
between two scans, so each scan is found by its first point and its number of points.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpucorcon.errors import InputError
from gpucorcon.files import retention
from gpucorcon.files.common import check_fits
from gpucorcon.labels import Axis, LabeledTensor

TIMES = "scan_acquisition_time"
VARIABLES = (TIMES, "scan_index", "point_count", "mass_values", "intensity_values")


class Run(NamedTuple):
    minutes: np.ndarray
    lowest: int  # the mass of the first column
    values: np.ndarray


def stack(runs: list[Run], names: list[str], places: list[str]) -> LabeledTensor:
    """Move the runs into a tensor of run x time x mass. A mass that a scan lacks is zero."""
    minutes = retention.shared([run.minutes for run in runs], places)
    lowest = min(run.lowest for run in runs)
    masses = np.arange(lowest, max(run.lowest + run.values.shape[1] for run in runs), dtype=float)
    check_fits((len(runs), len(minutes), len(masses)), 4)
    data = np.zeros((len(runs), len(minutes), len(masses)), np.float32)
    while runs:  # each run's own copy is freed as the tensor fills
        run = runs.pop()
        own = data[len(runs), :, run.lowest - lowest :][:, : run.values.shape[1]]
        own[:] = retention.resample(run.values, run.minutes, minutes)
    axes = Axis("run", np.array(names)), Axis("time", minutes, "min"), Axis("mass", masses, "m/z")
    return LabeledTensor(data, axes)


def binned(variables: list[np.ndarray], unit: str) -> Run:
    """Sum a file's `VARIABLES` at each whole mass. Its times are in `unit`."""
    when, first, count, mass, height = variables
    inside = (first >= 0) & (count >= 0) & (first + count <= len(mass))
    if not (inside | (count == 0)).all() or not 0 < count.sum() <= len(mass):
        raise InputError("its scans do not fit the points that it holds; export it again")
    if not (np.isfinite(when).all() and (np.diff(when) > 0).all()):
        raise InputError("the times of its scans do not rise; export it again")
    count = count.astype(int)
    scans = np.repeat(np.arange(len(when)), count)
    points = np.arange(len(scans)) + (first - np.cumsum(count) + count)[scans].astype(int)
    whole = np.floor(mass[points] + 0.5)
    if not (np.isfinite(whole) & (whole >= 0)).all():
        raise InputError("some of its points have no mass; export it again")
    lowest, shape = int(whole.min()), (len(when), int(np.ptp(whole)) + 1)
    check_fits(shape)
    cells = scans * shape[1] + (whole - lowest).astype(int)
    values = np.bincount(cells, height[points], shape[0] * shape[1]).astype(np.float32)
    per_minute = 1 if unit.lower().startswith("min") else 60
    return Run(when.astype(float) / per_minute, lowest, values.reshape(shape))
