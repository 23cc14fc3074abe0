import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices
from scipy.sparse import coo_array

from gpucorcon.errors import InputError
from gpucorcon.files import parse_slice
from gpucorcon.labels import Axis, LabeledTensor, LazyArray, default_axes

X = np.arange(120.0).reshape(4, 5, 6) % 7
GRIDS = np.indices(X.shape)
AXES = tuple(Axis(str(mode), np.arange(size), "nm") for mode, size in enumerate(X.shape))


class Store:
    """As strict as HDF5 about its indices, and counts the entries it hands out."""

    shape, dtype, chunks = X.shape, X.dtype, (2, 5, 3)
    entries = 0

    def __getitem__(self, key):
        assert all(isinstance(item, slice) and item.step > 0 for item in key)
        self.entries += X[key].size
        return X[key]


@pytest.mark.parametrize(
    "make", [X.copy, lambda: coo_array(X), Store], ids=["numpy", "coo", "disk"]
)
@given(data=st.data())
def test_slicing_twice_matches_numpy_and_keeps_axes_in_step(make, data):
    first = data.draw(basic_indices(X.shape))
    second = data.draw(basic_indices(np.shape(X[first])))
    part = LabeledTensor(make(), AXES, "here")[first][second]
    np.testing.assert_array_equal(np.asarray(part), X[first][second], strict=True)
    assert (len(part.axes), part.source) == (part.ndim, "here")
    for at, axis in enumerate(part.axes):
        grid = np.moveaxis(GRIDS[int(axis.name)][first][second], at, -1)
        assert (grid == axis.values).all()
        assert axis.unit == "nm"


def test_slicing_reads_nothing_and_indexing_only_what_is_asked():
    store = Store()
    part = LabeledTensor(store, AXES)[1, 1:, ::2]
    assert (store.entries, part.shape, part.data.chunks) == (0, (4, 3), (4, 3))
    np.testing.assert_array_equal(part.data[2:], X[1, 3:, ::2])
    assert store.entries == 6


@given(key=basic_indices((3, 5, 2)))
def test_a_lazy_array_of_scattered_indices(key):
    picks = (np.array([3, 0, 2]), range(5), np.array([1, 4]))
    np.testing.assert_array_equal(LazyArray(Store(), picks)[key], X[np.ix_(*picks)][key])


def test_a_huge_sparse_tensor_stays_sparse():
    data = coo_array(([1.0, 2.0], ([0, 9], [5, 10**8], [7, 7])), shape=(10**9,) * 3)
    part = LabeledTensor(data, default_axes(3))[1:, :, 7].data
    assert isinstance(part, coo_array)
    assert (part.shape, part.data.tolist()) == ((10**9 - 1, 10**9), [2.0])
    assert np.ravel(part.coords).tolist() == [8, 10**8]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (np.s_[:, 5], "index 5 is outside mode 1"),
        (np.s_[0, 0, 0, 0], "4 parts"),
        (np.s_[::0], "must not be 0"),
        *[(key, "slices, integers") for key in ([0, 1], None, True, (..., ...), 1.0)],
    ],
)
def test_bad_indices(key, message):
    with pytest.raises(InputError, match=message):
        LabeledTensor(X, AXES)[key]


def test_iteration_ends():
    assert [part.shape for part in LabeledTensor(X, AXES)] == [(5, 6)] * 4


@pytest.mark.parametrize(
    ("text", "index"),
    [
        (":,9:,:", np.s_[:, 9:, :]),
        (" [ -1 , ... , 2:8:3 ] ", np.s_[-1, ..., 2:8:3]),
        ("::-1,", np.s_[::-1,]),
        ("0", (0,)),
    ],
)
def test_parse_slice(text, index):
    assert parse_slice(text) == index


@pytest.mark.parametrize("text", ["", ":,,:", "1:2:3:4", "1.5", "1:end", "1-3", "print(1)"])
def test_parse_slice_refuses(text):
    with pytest.raises(InputError, match="start:stop:step"):
        parse_slice(text)
