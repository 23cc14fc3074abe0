"""Tensors on disk, in Dask and sparse give what the same tensor gives in memory."""

import tracemalloc

import dask.array
import h5py
import numpy as np
import pytest
import scipy.sparse
import sparse
import zarr
from references import explained, full, on_host, planted

import gpucorcon as gc
from gpucorcon.backend.arrays import to_host
from gpucorcon.cp.plan import Plan
from gpucorcon.cp.problem import Problem
from gpucorcon.cp.search import Search
from gpucorcon.data.tensors import Input
from gpucorcon.studies.compression import METHODS

X, FACTORS = planted((70, 64, 60), 3, noise=0.2)
MEMORY = 3 * X.nbytes  # too little to load it


class Counted:
    def __init__(self, data):
        self.data, self.shape, self.dtype, self.read, self.largest = (
            data,
            data.shape,
            data.dtype,
            0,
            0,
        )

    def __getitem__(self, key):
        block = self.data[key]
        self.read += block.size
        self.largest = max(self.largest, block.nbytes)
        return block


@pytest.fixture(params=["npy", "fortran", "hdf5", "zarr", "dask", "scipy", "pydata"])
def stored(request, tmp_path):
    match request.param:
        case "npy" | "fortran":
            np.save(tmp_path / "x.npy", X if request.param == "npy" else np.asfortranarray(X))
            yield np.load(tmp_path / "x.npy", mmap_mode="r")
        case "hdf5":
            with h5py.File(tmp_path / "x.h5", "w") as file:
                yield file.create_dataset("x", data=X, chunks=(32, 32, 25))
        case "zarr":
            yield zarr.create_array(str(tmp_path / "x.zarr"), data=X, chunks=(35, 33, 60))
        case "dask":
            yield dask.array.from_array(X, chunks=(30, 40, 60))
        case "scipy":
            yield scipy.sparse.coo_array(X)
        case "pydata":
            yield sparse.COO(
                np.indices(X.shape).reshape(3, -1),
                X.ravel(),
                X.shape,
                has_duplicates=False,
                sorted=True,
            )


def test_every_call_agrees_with_memory(stored):
    options = {"rng": 0, "memory": MEMORY}
    model = gc.parafac(stored, 3, **options)
    assert model.explained == pytest.approx(explained(X, gc.parafac(X, 3, rng=0)), abs=1e-9)
    assert gc.corcondia(stored, model, memory=MEMORY) == pytest.approx(gc.corcondia(X, model))
    assert gc.tucker(stored, 3, **options).residual == pytest.approx(gc.tucker(X, 3).residual)
    np.testing.assert_allclose(
        *(gc.compress(x, 0.1, samples=2, **options).tensors for x in (stored, X)), atol=1e-10
    )


@pytest.mark.parametrize("form", [Counted, scipy.sparse.coo_array])
def test_workflows_agree_with_memory(backend, form):
    x = planted((30, 28, 26), 3, noise=0.2)[0]
    options = {"rng": 0, "backend": backend}
    ours, theirs = (gc.LabeledTensor(y, gc.labels.default_axes(3)) for y in (form(x), x))
    with pytest.MonkeyPatch.context() as patch:  # stream it although it would fit
        patch.setattr("gpucorcon.data.tensors.LOADED_SHARE", 0)
        studies = [
            gc.study(y, 3, ratios=0.4, methods=METHODS, samples=4, **options)
            for y in (ours, theirs)
        ]
        found, expected = (gc.select_rank(y, max_rank=4, **options) for y in (ours, theirs))
    for a, b in zip(*(study.cells for study in studies), strict=True):
        np.testing.assert_allclose(a.scores, b.scores, rtol=1e-7)
    assert found.rank == expected.rank == 3
    np.testing.assert_allclose(found.residuals, expected.residuals, rtol=1e-6)
    np.testing.assert_allclose(to_host(found.model.weights), to_host(expected.model.weights))


def test_rough_fits_of_a_large_tensor_share_a_few_reads_in_small_blocks():
    x = Counted(X)
    search = Search(Problem(Input.of(x).open(np, MEMORY).source), Plan(large=1000), 0)
    fits = [search.rough(rank) for rank in range(1, 7)]
    scores = [search.diagnose(fit, "rank").score for fit in fits]
    assert x.read <= 6 * X.size
    assert x.largest <= MEMORY / 16
    model = None, [rows[0].T for rows in fits[2].loadings]
    assert fits[2].explained == pytest.approx(explained(X, (np.ones(3), model[1])))
    assert fits[2].explained == pytest.approx(gc.parafac(X, 3, rng=0).explained, abs=1e-5)
    assert scores[2] == pytest.approx(gc.corcondia(X, model))


def test_one_pass_serves_many_compressions():
    x = Counted(X)
    gc.compress(x, 0.1, samples=100, rng=0, memory=MEMORY)
    assert x.read == X.size


def test_a_huge_sparse_tensor_is_never_made_dense():
    rng, shape = np.random.default_rng(0), (3000, 3000, 2000)
    blocks = [
        np.meshgrid(*(rng.choice(n, 10, replace=False) for n in shape), indexing="ij")
        for _ in range(2)
    ]
    values = [
        full(rng.uniform(1, 2, (3, 10, 1))) + 0.1 * rng.standard_normal((10, 10, 10))
        for _ in blocks
    ]
    x = scipy.sparse.coo_array(
        (np.ravel(values), tuple(np.stack(blocks, axis=1).reshape(3, -1))), shape=shape
    )
    tracemalloc.start()
    found = gc.select_rank(x, max_rank=3, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.rank == 2
    assert peak < 200e6


def test_sparse_duplicates_are_summed_in_a_copy_and_four_ways_work():
    dense = planted((6, 5, 4, 7), 2, noise=0.1, positive=True)[0]
    coords = tuple(np.tile(index.ravel(), 2) for index in np.indices(dense.shape))
    x = scipy.sparse.coo_array((np.tile(dense.ravel() / 2, 2), coords))
    model = gc.parafac(x, 2, nonnegative=True, rng=0)
    assert explained(dense, on_host(model)) == pytest.approx(
        gc.parafac(dense, 2, nonnegative=True, rng=0).explained
    )
    assert x.nnz == 2 * dense.size


def test_a_job_that_cannot_fit_is_refused_before_any_read():
    x = Counted(np.broadcast_to(1.0, (4000, 4000, 4000)))
    for call in (
        lambda: gc.study(x, 3, memory="2GB"),
        lambda: gc.compress(x, 0.5, memory="2GB"),
        lambda: gc.tucker(x, 2000, memory="2GB"),
    ):
        with pytest.raises(gc.TooLargeError, match=r"needs about [\d,]+ MB and 2,000 MB.*smaller"):
            call()
    with pytest.raises(gc.TooLargeError, match="use tucker"):
        gc.hosvd(x, 2)
    assert x.read == 0


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "whole tensor in memory"), (np.inf, "infinite")]
)
def test_bad_values_on_disk_are_found_in_the_first_pass(value, message):
    x = X.copy()
    x[-1, -1, -1] = value
    with pytest.raises(gc.InputError, match=message):
        gc.parafac(Counted(x), 2, memory=MEMORY)


def test_a_small_sparse_tensor_with_a_long_last_mode_takes_little_memory():
    x = planted((4, 4, 5000), 2)[0]
    sparse_x = scipy.sparse.coo_array(x * (np.arange(5000) % 10 == 0))
    gc.parafac(sparse_x, 2, rng=0)  # imports
    tracemalloc.start()
    model = gc.parafac(sparse_x, 2, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.explained == pytest.approx(100)
    assert peak < 20 * x.nbytes
