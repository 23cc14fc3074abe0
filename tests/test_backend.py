import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import planted
from scipy import stats

import gpucorcon as gc
from gpucorcon.backend import choice, linalg, random, resources
from gpucorcon.backend.arrays import to_host
from gpucorcon.backend.contraction import contract, plan
from gpucorcon.backend.status import gpu_status


@given(st.data())
def test_contraction_equals_einsum_for_any_layout(data):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 5, 17]), min_size=1, max_size=4))
    order = data.draw(st.permutations(range(len(shape))))
    batch = st.sampled_from([1, 3])
    rng = np.random.default_rng(0)
    x = rng.standard_normal((data.draw(batch), *(shape[n] for n in order)))
    x = expected = x.transpose(0, *(1 + np.argsort(order)))
    matrices = []
    for mode, length in enumerate(shape):
        rows = data.draw(st.sampled_from([None, 1, 4]))
        matrices.append(rows and rng.standard_normal((data.draw(batch), rows, length)))
        if rows:
            product = np.einsum(
                "bji,bi...->bj...", matrices[-1], np.moveaxis(expected, mode + 1, 1)
            )
            expected = np.moveaxis(product, 1, mode + 1)
    np.testing.assert_allclose(contract(x, matrices), expected, atol=1e-10)


def test_plan_starts_with_the_cheapest_large_reduction():
    assert plan((268, 44, 7), (134, 22, None)).order == (1, 0)
    assert plan((100, 100, 100), (90, 2, 50)).order[0] == 1


@pytest.mark.parametrize("count", [4, 20])
@pytest.mark.parametrize("shape", [(134, 3), (7, 7), (3, 50), (40, 1)])
@pytest.mark.parametrize("condition", [1, 4, 1e3, 1e4, 1e5, 1e10])
def test_pinv_keeps_lapacks_accuracy(xp, count, shape, condition):
    u, s, vt = np.linalg.svd(
        np.random.default_rng(0).standard_normal((count, *shape)), full_matrices=False
    )
    a = u * np.geomspace(1, 1 / condition, s.shape[1]) @ vt
    expected = np.linalg.pinv(a)
    found = to_host(gc.batched.pinv(xp.asarray(a)))
    assert np.abs(found - expected).max() <= 1e-14 * condition * np.abs(expected).max()
    for projector in (a @ found, found @ a):
        assert np.abs(projector - projector.mT).max() <= 1e-14 * condition


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_pinv_of_a_long_stack_finds_each_matrix_that_needs_care(dtype):
    a = np.random.default_rng(0).standard_normal((6, 100, 90, 4))
    a[0, 5], a[1, 7, :, 3], a[2, 9, :, 0] = 0, 2 * a[1, 7, :, 2], 1e-20 * a[2, 9, :, 0]
    a[3, :, :, 1] *= 1e-6  # below the cut-off of float32 only
    if dtype is np.float64:
        a[4, 1] *= 1e-170
        a[5, 2] *= 1e170
    a = a.astype(dtype).reshape(-1, 90, 4)
    expected = np.linalg.pinv(a.astype(float), 90 * np.finfo(dtype).eps)
    errors = np.abs(gc.batched.pinv(a) - expected).max(axis=(1, 2))
    assert (errors <= 1e-9 * np.abs(expected).max(axis=(1, 2))).all()


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_pinv_of_singular_matrices_uses_the_precision_of_the_input(backend, dtype):
    rng = np.random.default_rng(0)
    a = rng.standard_normal((3, 50, 2)) @ rng.standard_normal((3, 2, 4))
    a[0] = 0
    found = to_host(gc.batched.pinv(a.astype(dtype), backend=backend))
    np.testing.assert_allclose(found, np.linalg.pinv(a, 1e-10), atol=100 * np.finfo(dtype).eps)


def test_a_singular_system_spoils_only_itself(xp):
    a = xp.asarray(np.array([np.eye(2) * 2, np.zeros((2, 2)), np.eye(2) * 4]))
    found = to_host(linalg.inverse(a))
    np.testing.assert_allclose(found[::2], [np.eye(2) / 2, np.eye(2) / 4])


@pytest.mark.parametrize("shape", [(1, 5), (2, 4), (7, 7), (22, 44), (134, 268), (90, 90)])
def test_orthonormal_rows_are_the_q_of_a_qr(xp, shape):
    gaussian = np.random.default_rng(0).standard_normal((8, *shape))
    rows = to_host(linalg.orthonormalize(xp.asarray(gaussian)))
    q, r = np.linalg.qr(gaussian.mT)
    np.testing.assert_allclose(rows, q.mT * np.sign(r.diagonal(0, 1, 2))[..., None], atol=1e-10)
    assert np.abs(rows @ rows.mT - np.eye(shape[0])).max() < 1e-13


def test_draws_are_independent_standard_normals(xp):
    values = to_host(random.normal(xp, 1, (2,), (2, 100_001)))
    other = to_host(random.normal(xp, 1, (3,), (2, 100_001)))
    assert stats.kstest(values.ravel(), "norm").pvalue > 0.001
    assert stats.kurtosis(values.ravel()) == pytest.approx(0, abs=0.04)
    correlations = np.corrcoef([*values, *other, *values**2]) - np.eye(6)
    assert np.abs(correlations).max() < 0.025


def test_batches_shrink_when_memory_runs_out():
    def work(items):
        if items.stop - items.start > 3:
            raise MemoryError
        return list(range(10))[items]

    assert resources.in_batches(work, 10, 10) == [[0, 1], [2, 3], [4, 5], [6, 7], [8, 9]]


def test_cores_follow_the_blas_limit():
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        assert resources.cores() == 1


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    gpu_status.cache_clear()
    yield
    gpu_status.cache_clear()


def test_without_cupy_auto_falls_back_and_cupy_names_the_fix(no_cupy):
    assert choice.choose("auto") is np
    with pytest.raises(gc.BackendError, match=r"pip install.*cuda13"):
        gc.parafac(np.ones((3, 3, 3)), 1, backend="cupy")


def test_auto_keeps_small_work_on_the_cpu_and_gpu_arrays_on_the_gpu(standin):
    x = planted((6, 5, 4), 2)[0]
    assert isinstance(gc.parafac(x, 2).weights, np.ndarray)
    assert isinstance(gc.parafac(standin.asarray(x), 2).weights, standin.ndarray)
    assert choice.choose("auto", work=1e12) is standin


def test_importing_loads_nothing_heavy():
    code = "import sys, gpucorcon as g; assert 'numpy' not in sys.modules; g.study, g.parafac;"
    code += "assert not {'cupy', 'scipy', 'pandas', 'matplotlib', 'dask'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("side", [1, 3, 8])
def test_many_definite_matrices_are_inverted_and_a_singular_one_spoils_no_other(side):
    rows = np.random.default_rng(0).standard_normal((150, 2, side, 12))
    rows[7, 1] = 0
    grams, sound = rows @ rows.mT, rows.any(axis=(2, 3))
    found = linalg.definite_inverse(grams)
    np.testing.assert_allclose(found[sound], np.linalg.inv(grams[sound]), rtol=1e-9, atol=1e-12)
    np.testing.assert_array_equal(grams, rows @ rows.mT)
