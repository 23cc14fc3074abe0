"""Chromatograms: ANDI files, and runs whose time axes differ a little."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import netcdf_file

from gpucorcon.errors import InputError, TooLargeError
from gpucorcon.files import load

SECONDS = 120 + 0.5 * np.arange(80)
SPECTRUM = {43: 1.0, 57: 0.5, 71: 0.25}


def peak(seconds):
    return 1000 * np.exp(-0.5 * ((seconds - 140) / 3) ** 2)


def write_andi(path, seconds, scans, scale=1.0, between=0, **changed):
    """Write scans of (mass, intensity) points, with `between` other entries after each."""
    pytest.importorskip("netCDF4")
    points = np.array([p for scan in scans for p in [*scan, *[(1, 9)] * between]], float)
    counts = np.array([len(scan) for scan in scans])
    variables = {
        "scan_acquisition_time": ("d", "scan_number", seconds),
        "scan_index": ("i", "scan_number", np.r_[0, np.cumsum(counts + between)[:-1]]),
        "point_count": ("i", "scan_number", counts),
        "mass_values": ("f", "point_number", points[:, 0] / scale),
        "intensity_values": ("f", "point_number", points[:, 1]),
    }
    with netcdf_file(path, "w") as file:
        file.createDimension("point_number", None)
        file.createDimension("scan_number", len(scans))
        for name, (kind, dimension, values) in variables.items():
            file.createVariable(name, kind, (dimension,))[:] = changed.get(name, values)
        file.variables["mass_values"].scale_factor = scale
    return path


def write_run(path, seconds=SECONDS, spectrum=SPECTRUM):
    scans = [
        [(m + 0.1, share * height) for m, share in spectrum.items()] for height in peak(seconds)
    ]
    return write_andi(path, seconds, scans)


@pytest.mark.parametrize(("scale", "between"), [(1, 0), (0.05, 0), (1, 2)])
def test_points_are_summed_at_unit_mass(tmp_path, scale, between):
    scans = [[(39.9, 1), (40.2, 2), (42.4, 5)], [], [(40.6, 7)]]
    x = load(write_andi(tmp_path / "007.CDF", [60, 90, 120], scans, scale, between))
    np.testing.assert_array_equal(x, [[[3, 0, 5], [0, 0, 0], [0, 7, 0]]])
    assert [(axis.title, axis.values.tolist()) for axis in x.axes] == [
        ("run", ["007"]),
        ("time (min)", [1, 1.5, 2]),
        ("mass (m/z)", [40, 41, 42]),
    ]


def test_runs_get_one_time_axis_and_every_mass(tmp_path):
    write_run(tmp_path / "r1.cdf")
    write_run(tmp_path / "r2.cdf", SECONDS[:-1] + 0.2, {35: 2.0})
    write_run(tmp_path / "r10.cdf", 119.9 + 0.503 * np.arange(80))
    (tmp_path / "intervals.csv").write_text("start,end\n2.1,2.5\n")
    x = load(tmp_path)
    assert x.axes[0].values.tolist() == ["r1", "r2", "r10"]
    np.testing.assert_allclose(60 * x.axes[1].values, SECONDS[1:-1])
    expected = np.zeros((3, 78, 37))
    expected[1, :, 0] = 2 * peak(SECONDS[1:-1])
    for mass, share in SPECTRUM.items():
        expected[::2, :, mass - 35] = share * peak(SECONDS[1:-1])
    np.testing.assert_allclose(x, expected, atol=8)
    np.testing.assert_allclose(x.data.sum(axis=1), expected.sum(axis=1), rtol=1e-3)
    np.testing.assert_array_equal(load(tmp_path / "r*"), x)


@pytest.mark.parametrize("seconds", [SECONDS[:50], SECONDS[::2], SECONDS + 30, SECONDS[:1]])
def test_a_run_of_another_method_is_named(tmp_path, seconds):
    for name in ("r1", "r2"):
        write_run(tmp_path / f"{name}.cdf")
    write_run(tmp_path / "wash.cdf", seconds)
    with pytest.raises(InputError, match=r"wash\.cdf has \d+ times.* pattern"):
        load(tmp_path)
    assert load(tmp_path / "r*.cdf").shape == (2, 80, 29)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"scan_index": [0, 5]}, "do not fit"),
        ({"point_count": [1, -9999]}, "do not fit"),
        ({"scan_acquisition_time": [-9999, -9999]}, "do not rise"),
        ({"mass_values": [40, np.nan]}, "no mass"),
        ({"mass_values": [40, 1e15]}, "declares"),
    ],
)
def test_damaged_runs_are_refused(tmp_path, changed, message):
    path = write_andi(tmp_path / "a.cdf", [1, 2], [[(40, 1)], [(41, 2)]], **changed)
    with pytest.raises((InputError, TooLargeError), match=message):
        load(path)


def test_a_truncated_run_is_refused(tmp_path):
    write_run(tmp_path / "a.cdf")
    (tmp_path / "b.cdf").write_bytes((tmp_path / "a.cdf").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"b\.cdf: .*truncated"):
        load(tmp_path)


def test_other_netcdf_files_are_read_alone(tmp_path):
    write_run(tmp_path / "a.cdf")
    with netcdf_file(tmp_path / "b.cdf", "w") as file:
        file.createDimension("n", 2)
        file.createVariable("x", "d", ("n",) * 3)[:] = 1
    with pytest.raises(InputError, match=r"b\.cdf: is not an ANDI file.*alone.*pattern"):
        load(tmp_path)
    assert (load(tmp_path / "b.cdf").shape, load(tmp_path / "a*").shape) == ((2,) * 3, (1, 80, 29))


def write_texts(folder, axes, corner):
    for name, axis in zip("abc", axes, strict=True):
        values = np.outer(peak(60 * axis), [1, 2, 3])
        pd.DataFrame(values, axis, [220, 254, 280]).to_csv(
            folder / f"{name}.csv", index_label=corner
        )


@pytest.mark.parametrize(("corner", "size"), [("", 80), ("Time (min)", 30), ("RT", 30)])
def test_text_runs_get_one_time_axis(tmp_path, corner, size):
    minutes = SECONDS[:size] / 60
    write_texts(tmp_path, [minutes + 0.002, minutes, minutes[:-1] - 0.003], corner)
    x = load(tmp_path)
    assert x.shape[1] >= size - 3
    expected = np.outer(peak(60 * x.axes[1].values), [1, 2, 3])
    np.testing.assert_allclose(x, [expected] * 3, atol=12)


@pytest.mark.parametrize("corner", ["", "nm"])
def test_wavelengths_are_never_interpolated(tmp_path, corner):
    nm = np.arange(250.0, 450)
    write_texts(tmp_path, [nm, nm, nm + 0.3], corner)
    with pytest.raises(
        InputError, match=r"differ in the axis.*2 of c.csv has 250.3 in place of 250;"
    ):
        load(tmp_path)
