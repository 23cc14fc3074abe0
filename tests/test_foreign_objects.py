"""Other libraries' tensors and models, and a mask by whichever route it comes."""

from collections import deque

import numpy as np
import pandas as pd
import pytest

import gpucorcon
from gpucorcon import InputError, LabeledTensor
from gpucorcon.labels import default_axes

da = pytest.importorskip("dask.array")
xr = pytest.importorskip("xarray")

RNG = np.random.default_rng(0)
FACTORS = [RNG.integers(1, 9, (n, 2)).astype(float) for n in (7, 6, 5)]
X = np.einsum("ir,jr,kr->ijk", *FACTORS)
GAPS = RNG.random(X.shape) < 0.1


def lazy(m):
    return da.from_array(m, chunks=(3, 6, 2))


class Store:
    """An array on disk whose blocks come back masked, as a netCDF4 variable's do."""

    def __init__(self, m):
        self.m, self.shape, self.dtype = m, m.shape, m.dtype

    def __getitem__(self, key):
        return self.m[key]


ROUTES = {
    "array": lambda m: m,
    "dask": lazy,
    "dask that declares no mask": lambda m: lazy(m).map_blocks(
        lambda block: block, meta=np.empty((0, 0, 0), m.dtype)
    ),
    "slices": list,
    "rows": lambda m: [list(matrix) for matrix in m],
    "entries": lambda m: tuple(deque(list(row) for row in matrix) for matrix in m),
    "tolist": lambda m: m.tolist(),
    "dask slices": lambda m: list(lazy(m)),
    "xarray": xr.DataArray,
    "xarray of dask": lambda m: xr.DataArray(lazy(m)),
    "dataset": lambda m: xr.Dataset({"x": (("a", "b", "c"), m)}),
    "labeled": lambda m: LabeledTensor(m, default_axes(3)),
    "labeled dask": lambda m: LabeledTensor(lazy(m), default_axes(3))[:],
    "labeled slices": lambda m: list(LabeledTensor(m, default_axes(3))),
    "asarray": lambda m: np.asarray(LabeledTensor(m, default_axes(3))),
    "asarray of dask": lambda m: np.asarray(LabeledTensor(lazy(m), default_axes(3))),
    "store": Store,
    "part of a store": lambda m: LabeledTensor(Store(m), default_axes(3))[:],
    "nullable frames": lambda m: [pd.DataFrame(matrix).convert_dtypes() for matrix in m],
}


@pytest.mark.parametrize("dtype", [float, int])
@pytest.mark.parametrize("route", ROUTES)
def test_a_mask_is_kept(route, dtype):
    x = ROUTES[route](np.ma.array(np.where(GAPS, 1e9, X).astype(dtype), mask=GAPS))
    expected = np.where(GAPS, np.nan, X)
    np.testing.assert_equal(gpucorcon.unfold(x, 1), gpucorcon.unfold(expected, 1))
    assert gpucorcon.corcondia(x, (None, FACTORS)) == pytest.approx(100)
    with pytest.raises(InputError, match="item 0 of the stack holds NaN"):
        gpucorcon.batched.parafac([x], 1)


def test_pyttb_objects():
    ttb = pytest.importorskip("pyttb")
    x = np.where(GAPS, 0, X)
    model = ttb.ktensor(FACTORS, np.array([2.0, 1.0]))
    expected = gpucorcon.corcondia(x, ([2, 1], FACTORS))
    for tensor in (ttb.tensor(x), ttb.tensor(x).to_sptensor()):
        assert gpucorcon.corcondia(tensor, model) == pytest.approx(expected)
    assert gpucorcon.corcondia(model, model) == pytest.approx(100)
    with pytest.raises(InputError, match="all zeros"):
        gpucorcon.parafac(ttb.sptensor(shape=(3, 3, 3)), 1)


def test_a_tensortools_model():
    members = {"__module__": "tensortools.tensors", "factors": FACTORS, "full": lambda _: X}
    model = type("KTensor", (), members)()
    assert gpucorcon.corcondia(model, model) == pytest.approx(100)


def test_what_cannot_be_one_tensor_says_what_to_pass():
    with pytest.raises(InputError, match=r"dataset\['eem'\]"):
        gpucorcon.parafac(xr.Dataset({"ph": ("a", X[:, 0, 0]), "eem": (tuple("abc"), X)}), 1)
    with pytest.raises(InputError, match=r"column 'site'.*load"):
        gpucorcon.unfold(pd.DataFrame({"site": ["a"], "value": [1.0]}), 0)
    table = xr.DataArray(X).to_dataframe("v").reset_index().convert_dtypes()
    with pytest.raises(InputError, match=r"load\(frame\)"):
        gpucorcon.parafac(table, 1)
    tensor = table.set_index(["dim_0", "dim_1", "dim_2"])["v"].to_xarray()
    assert gpucorcon.corcondia(tensor, (None, FACTORS)) == pytest.approx(100)


def test_labelled_slices_in_different_orders_are_not_stacked():
    frame = pd.DataFrame(np.arange(6.0).reshape(2, 3), columns=["Fz", "Cz", "Pz"])
    assert gpucorcon.center([frame, frame.set_axis([2, 3])]).shape == (2, 2, 3)
    x = gpucorcon.datasets.fluorescence(shape=(2, 8, 6))
    for slices in ([frame, frame[["Cz", "Fz", "Pz"]]], [frame, frame[::-1]], [x[0], x[1, ::-1]]):
        with pytest.raises(gpucorcon.InputError, match=r"slices 0 and 1 .* orders"):
            gpucorcon.center(slices)
