import numpy as np
import pytest
import tensorly as tl
from hypothesis import given
from hypothesis import strategies as st
from references import full, on_host, planted, with_gaps
from tensorly.decomposition import tucker as tensorly_tucker

import gpucorcon as gc
from gpucorcon.algebra import spectra
from gpucorcon.backend.arrays import to_host

TUTORIAL = np.arange(1, 13).reshape((2, 2, 3), order="F")
shapes = st.lists(st.integers(1, 6), min_size=2, max_size=5).map(tuple)


def test_tutorial_mode_product(backend):
    y = to_host(gc.mode_product(TUTORIAL, [[1, 3], [2, 4]], 0, backend=backend))
    slices = [[[7, 15], [10, 22]], [[23, 31], [34, 46]], [[39, 47], [58, 70]]]
    np.testing.assert_array_equal(y.transpose(2, 0, 1), slices)


def test_tutorial_hosvd(backend):
    model = gc.hosvd(TUTORIAL, backend=backend)
    core, factors = on_host(model)
    expected = [
        [[0.6632348, 0.7484114], [0.7484114, 0.6632348]],
        [[0.6157085, 0.7879740], [0.7879740, 0.6157085]],
        [
            [0.2067359, 0.8891533, 0.4082483],
            [0.5182887, 0.2543818, 0.8164966],
            [0.8298416, 0.3803896, 0.4082483],
        ],
    ]
    for factor, values in zip(factors, expected, strict=True):
        np.testing.assert_allclose(abs(factor), values, atol=1e-7)
    rows = [
        [25.43612, 0.005752, 0.002073, 1.5352, 0, 0],
        [0.01132, 0.190090, 0.758965, 0.1858, 0, 0],
    ]
    np.testing.assert_allclose(abs(gc.unfold(core, 0)), rows, atol=5e-5)
    assert model.residual < 1e-12


def test_tutorial_compression_and_eigenmodes():
    image = np.random.default_rng(0).random((256, 256, 3))
    model = gc.hosvd(image, (128, 128, 3))
    assert model.compression == pytest.approx(41.66, abs=0.01)
    assert model.residual == pytest.approx(np.linalg.norm(image - model.reconstruct()))
    np.testing.assert_allclose(model.eigenmodes() @ model.factors[2].T, model.reconstruct())


@given(shapes, st.data())
def test_unfolding_folds_back_and_carries_the_mode_product(shape, data):
    mode, rng = data.draw(st.integers(0, len(shape) - 1)), np.random.default_rng(0)
    x, matrix = rng.random(shape), rng.random((3, shape[mode]))
    np.testing.assert_array_equal(
        gc.unfold(x, mode), np.moveaxis(x, mode, 0).reshape(shape[mode], -1, order="F")
    )
    np.testing.assert_array_equal(gc.fold(gc.unfold(x, mode), mode, shape), x)
    np.testing.assert_allclose(
        gc.mode_product(x, matrix, mode), tl.tenalg.mode_dot(x, matrix, mode)
    )


@given(shapes, st.data())
def test_factors_are_orthonormal_and_hooi_is_no_worse_than_its_start(shape, data):
    x = np.random.default_rng(1).standard_normal(shape)
    ranks = [data.draw(st.integers(1, n)) for n in shape]
    for model in (gc.hosvd(x, ranks), gc.tucker(x, ranks)):
        for factor in model.factors:
            np.testing.assert_allclose(factor.T @ factor, np.eye(factor.shape[1]), atol=1e-10)
        assert model.residual == pytest.approx(
            np.linalg.norm(x - tl.tucker_to_tensor(tuple(model))), abs=1e-7
        )
    np.testing.assert_allclose(gc.hosvd(x).reconstruct(), x, atol=1e-10)


@pytest.mark.parametrize(
    ("shape", "ranks"), [((30, 20, 10), [4, 3, 3]), ((9, 8, 7, 6), [3, 3, 2, 2])]
)
def test_hooi_matches_tensorly(backend, shape, ranks):
    x = planted(shape, 5, noise=0.2)[0]
    reference = tl.tucker_to_tensor(tensorly_tucker(x, ranks, tol=1e-12, n_iter_max=500))
    model = gc.tucker(x, ranks, backend=backend)
    assert model.converged
    assert model.residual == pytest.approx(np.linalg.norm(x - reference), rel=1e-5)


def test_truncation_resolves_singular_values_that_a_gram_matrix_loses():
    _, factors = planted((20, 15, 10), 3)
    x = tl.cp_to_tensor(([1, 1e-6, 1e-11], factors))
    assert gc.hosvd(x, 3).relative_error < 1e-14


def test_gaps_are_recovered_from_the_observed_entries(backend):
    x = planted((15, 12, 10), 3)[0]
    model = gc.tucker(with_gaps(x, 0.3), 3, backend=backend)
    assert model.converged
    np.testing.assert_allclose(to_host(model.reconstruct()), x, atol=1e-6)


def test_float32_products_stay_float32_and_models_are_float64():
    x = planted((8, 7, 6), 2, noise=0.1)[0].astype(np.float32)
    assert gc.mode_product(x, np.eye(8, dtype=np.float32), 0).dtype == np.float32
    np.testing.assert_array_equal(gc.tucker(x, 2).core, gc.tucker(x.astype(float), 2).core)


SPECTRA = {
    "decaying": 1 / np.arange(1, 401),
    "repeated": np.r_[np.ones(30), 0.9 / np.arange(1, 371)],
    "flat": np.ones(400),
    "rank-deficient": np.r_[3, 2, 1, np.zeros(397)],
    "tiny": 1e-60 / np.arange(1, 401),
}


@pytest.mark.parametrize("spectrum", SPECTRA.values(), ids=SPECTRA)
@pytest.mark.parametrize("rotated", [False, True])
def test_a_few_vectors_of_a_long_mode_are_the_leading_ones(spectrum, rotated):
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((400, 400)))[0]
    x = (turn if rotated else np.eye(400)) * spectrum
    factor = gc.hosvd(x, (32, 400)).factors[0]
    np.testing.assert_allclose(factor.T @ factor, np.eye(32), atol=1e-12)
    found = np.linalg.norm(factor.T @ x, axis=1)
    np.testing.assert_allclose(found, spectrum[:32], atol=1e-12 * spectrum[0])


@pytest.mark.parametrize("order", "CF")
def test_unfolding_by_slabs_gives_the_singular_vectors(monkeypatch, order):
    monkeypatch.setattr(spectra, "_SLABS_FROM", 0)
    x = np.asarray(planted((70, 50, 9, 11), 4, noise=0.1)[0], order=order)
    for mode, factor in enumerate(gc.hosvd(x, 3).factors):
        expected = np.linalg.svd(gc.unfold(x, mode), full_matrices=False)[0][:, :3]
        np.testing.assert_allclose(abs(factor.T @ expected), np.eye(3), atol=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_the_strongest_of_many_like_components_are_kept(seed):
    weights = np.linspace(1.3, 1, 20)
    x = full([np.linalg.qr(f)[0] for f in planted((45, 42, 40), 20)[1]], weights)
    best = (weights[:2] ** 2).sum() / (weights**2).sum()
    assert 1 - gc.tucker(x, 2, rng=seed).relative_error ** 2 == pytest.approx(best)
    assert gc.parafac(x, 2, rng=seed).explained == pytest.approx(100 * best)


def test_small_ranks_of_a_low_rank_tensor_match_tensorly(backend):
    x = planted((60, 50, 44), 2, noise=0.1)[0]
    reference = tl.tucker_to_tensor(tensorly_tucker(x, [2, 2, 2], tol=1e-12))
    np.testing.assert_allclose(
        to_host(gc.tucker(x, 2, backend=backend).reconstruct()), reference, atol=1e-6
    )


def test_a_mode_kept_whole_is_turned_to_its_singular_vectors(backend):
    x = planted((20, 18, 3), 6, noise=0.2)[0]
    model = gc.tucker(x, (5, 4, 3), backend=backend)
    reference = tl.tucker_to_tensor(tensorly_tucker(x, [5, 4, 3], tol=1e-12, n_iter_max=500))
    assert np.linalg.norm(x - to_host(model.reconstruct())) == pytest.approx(
        np.linalg.norm(x - reference), rel=1e-5
    )
    slices = gc.unfold(to_host(model.core), 2)
    np.testing.assert_allclose(
        slices @ slices.T, np.diag(np.linalg.svdvals(slices) ** 2), atol=1e-8
    )


@pytest.mark.parametrize("known", [1, 6])
def test_a_mode_longer_than_the_others_together_gets_a_whole_basis(backend, known):
    x = planted((60, 2, 3), known, noise=0)[0]
    core, factors = gc.hosvd(x, backend=backend)
    long = to_host(factors[0])
    np.testing.assert_allclose(long.T @ long, np.eye(60), atol=1e-13)
    np.testing.assert_allclose(to_host(core)[known:], 0, atol=1e-12)


@pytest.mark.parametrize("method", ["tucker", "randomized"])
@pytest.mark.parametrize("noise", [0, 0.01, 0.3])
def test_a_tucker_sample_does_not_depend_on_how_many_are_drawn(method, noise):
    x = planted((30, 25, 20), 5, noise=noise)[0]
    *fewer, most = (gc.compress(x, 0.2, method=method, samples=n, rng=0) for n in (1, 12, 20))
    for found in fewer:
        count = len(found.tensors)
        np.testing.assert_allclose(found.tensors, most.tensors[:count], atol=1e-8)
        np.testing.assert_allclose(found.matrices[0], most.matrices[0][:count], atol=1e-8)
