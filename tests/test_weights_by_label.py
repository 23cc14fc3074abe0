"""Entry weights stay with their entries, however either is labelled, ordered or cut."""

import numpy as np
import pandas as pd
import pytest

import gpucorcon as gc
from gpucorcon.cli import main

RNG = np.random.default_rng(0)
X, W = RNG.random((2, 5, 5, 5)) ** [[[[1]]], [[[4]]]]
AXES = (
    gc.Axis("sample", list("abcde")),
    gc.Axis("time", [1, 2, 4, 8, 16]),
    gc.Axis("depth", [10.0, 20, 30, 40, 50]),
)


def explained(x, weights):
    return pytest.approx(gc.parafac(x, 1, entry_weights=weights, rng=0).explained)


def test_pandas_weights_go_by_their_labels():
    x, (samples, times, depths) = gc.LabeledTensor(X, AXES), (axis.values for axis in AXES)
    by_sample = pd.Series(W[:, 0, 0], pd.Index(samples, name="sample"))
    by_cell = pd.DataFrame(W[0], times, depths).rename_axis("time")
    for weights, plain in (
        (by_sample[::-1], W[:, :1, :1]),
        (by_cell.iloc[::-1, ::-1], W[0]),
        (pd.DataFrame(W[0]), W[0]),
    ):
        assert gc.parafac(x, 1, entry_weights=weights, rng=0).explained == explained(X, plain)


def test_xarray_weights_name_a_mode_that_has_only_its_number():
    pytest.importorskip("xarray")
    weights = gc.center(W).to_xarray().var(["mode 1", "mode 2"])
    found = gc.parafac(X, 1, entry_weights=weights, rng=0).explained
    assert found == explained(X, weights.values[:, None, None])


@pytest.mark.parametrize("shape", [(2, 5, 5, 5), (5, 1), (1, 5, 1, 5)])
def test_a_files_weights_are_cut_as_the_data_is(shape, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, w = np.stack([X, W]), np.random.default_rng(1).lognormal(0, 2, shape)
    np.save("x.npy", x)
    np.save("w.npy", w)
    line = "fit x.npy --slice 1,:,::-1 --exclude 2 --entry-weights w.npy --rank 1 --save m.json"
    assert main(line.split()) == 0
    x, w = (np.delete(a[1, :, ::-1], 2, axis=0) for a in np.broadcast_arrays(x, w))
    assert gc.CPModel.load("m.json").explained == explained(x, w)


def test_predict_turns_a_files_weights_as_it_turns_the_data(tmp_path, monkeypatch):
    pytest.importorskip("xarray")
    monkeypatch.chdir(tmp_path)
    x = gc.LabeledTensor(X, AXES)
    model = gc.parafac(x[:, 1:], 1, rng=0)
    model.save("m.json")
    new = x.to_xarray().transpose("depth", "sample", "time")[::-1].drop_vars("sample")
    new.rename("x").to_netcdf("x.nc", engine="scipy")
    np.save("w.npy", W.transpose(2, 0, 1)[::-1])
    assert main(["predict", "m.json", "x.nc", "--entry-weights", "w.npy", "--csv", "p.csv"]) == 0
    w, component = W[:, 1:], np.outer(*model.factors[1:])
    expected = (w * X[:, 1:] * component).sum(axis=(1, 2)) / (w * component**2).sum(axis=(1, 2))
    np.testing.assert_allclose(np.loadtxt("p.csv", delimiter=",", skiprows=1)[:, 1], expected)
