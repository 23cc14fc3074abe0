"""Fluorescence from real instruments: drEEM's corrections, and no false peaks by default."""

import numpy as np
import pytest

import gpucorcon
from gpucorcon import eem
from gpucorcon.cli import main


def test_one_command_corrects_an_aqualogs_folder_as_dreem_does(data_dir, tmp_path):
    cuts = ["--between", "emission=300:600", "--between", "excitation=:450"]
    out = tmp_path / "x.npz"
    assert main(["prepare", str(data_dir / "aqualog_raw"), "--correct", *cuts, f"--out={out}"]) == 0
    ours, theirs = gpucorcon.load(out), np.load(data_dir / "dreem_dom32.npz")
    np.testing.assert_allclose(ours.axes[1].values, theirs["emission"], atol=0.051)
    for found, expected in zip(ours.data, theirs["x"][[0, 1, 6, 10]], strict=True):
        bright = expected > 0.1 * np.nanmax(expected)
        np.testing.assert_allclose(found[bright], expected[bright], rtol=0.02)


def highest_lobe(x, rank):
    """Of any component, clear of the Rayleigh band, in which a true peak's flank may lie."""
    model = gpucorcon.parafac(eem.mask_scatter(x), rank, nonnegative=True, rng=0)
    maps = np.einsum("jr,kr->rjk", *model.factors[1:])
    below = x.axes[1].values[:, None] < x.axes[2].values - 15
    return (maps[:, below].max(axis=1) / maps.max(axis=(1, 2))).max()


@pytest.mark.parametrize(("name", "rank"), [("dreem_tutorial", 5), ("dreem_dom32", 4)])
def test_no_real_component_emits_below_its_excitation(data_dir, name, rank):
    assert highest_lobe(gpucorcon.load(data_dir / f"{name}.npz"), rank) < 0.15


def test_nor_does_one_of_the_simulated_lakes():
    lakes = gpucorcon.datasets.lakes()
    assert highest_lobe(lakes, 4) < 0.15
    assert highest_lobe(lakes.drop(["blank", "lake17"]), 3) < 0.15
