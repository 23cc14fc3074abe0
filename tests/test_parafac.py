import numpy as np
import pytest
import references
import tensorly as tl
import xarray
from hypothesis import given
from hypothesis import strategies as st
from references import explained, on_host, planted, with_gaps
from scipy.optimize import nnls
from tensorly import decomposition

import gpucorcon as gc
from gpucorcon.backend.arrays import to_host
from gpucorcon.cp.least_squares.rows import solve_mode


@pytest.mark.parametrize(
    ("shape", "rank"),
    [
        ((20, 15, 10), 3),
        ((4, 60, 9), 2),
        ((20, 15, 3), 4),
        ((8, 7, 6, 5), 3),
        ((5, 4, 6, 4, 3), 2),
        ((20, 18, 16), 9),
        ((9, 1, 7), 1),
    ],
)
def test_fit_is_as_good_as_converged_tensorly_from_the_truth(backend, shape, rank):
    x, factors = planted(shape, rank, noise=0.1)
    reference = decomposition.parafac(
        x, rank, init=(np.ones(rank), factors), tol=1e-12, n_iter_max=2000
    )
    model = gc.parafac(x, rank, rng=0, backend=backend)
    assert model.converged
    assert not model.overfactored
    assert model.explained == pytest.approx(explained(x, model), abs=1e-9)
    assert model.explained == pytest.approx(explained(x, reference), abs=1e-6)


@given(st.lists(st.integers(4, 12), min_size=3, max_size=4), st.integers(1, 4), st.integers(0, 99))
def test_exact_tensors_are_recovered_in_standard_form(shape, rank, seed):
    x = planted(shape, rank, seed=seed)[0]
    weights, factors = model = gc.parafac(x, rank, rng=seed)
    np.testing.assert_allclose(model.reconstruct(), x, atol=1e-5)
    np.testing.assert_allclose(tl.cp_to_tensor((weights, factors)), x, atol=1e-5)
    assert (np.diff(weights) <= 0).all()
    assert all(np.allclose(np.linalg.norm(f, axis=0), 1) for f in factors)
    assert all((f.sum(axis=0) >= 0).all() for f in factors[1:])


@pytest.mark.parametrize("shape", [(2, 3, 4), (10, 10, 10), (3, 3, 3, 3)])
@pytest.mark.parametrize("nonnegative", [False, True])
def test_constant_tensor_at_rank_two_is_finite_and_overfactored(backend, shape, nonnegative):
    model = gc.parafac(np.ones(shape), 2, nonnegative=nonnegative, rng=0, backend=backend)
    assert model.overfactored
    np.testing.assert_allclose(to_host(model.reconstruct()), 1, atol=1e-6)
    assert np.isfinite(gc.corcondia(np.ones(shape), model, backend=backend))


def test_a_tensor_with_no_best_fit_is_reported_degenerate():
    x = np.zeros((2, 2, 2))
    x[0, 0, 1] = x[0, 1, 0] = x[1, 0, 0] = 1  # rank 3, but a limit of rank-2 tensors
    model = gc.parafac(x, 2, rng=0)
    assert model.degenerate
    assert model.explained == pytest.approx(explained(x, model), abs=1e-4)
    assert model.explained > 99.9


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.float32, np.float16, ">f8"])
def test_any_real_type_gives_the_fit_of_its_float64_copy(dtype):
    x = np.arange(24).reshape(3, 4, 2)
    expected = gc.parafac(x.astype(float), 2, rng=0)
    np.testing.assert_array_equal(gc.parafac(x.astype(dtype), 2, rng=0).weights, expected.weights)


def test_memory_layout_does_not_matter():
    x = planted((12, 30, 9), 3, noise=0.1)[0]
    expected = gc.parafac(x, 3, rng=0).reconstruct()
    for same in (
        np.asfortranarray(x),
        np.repeat(x, 2, axis=1)[:, ::2],
        x[::-1].copy()[::-1],
        x.tolist(),
    ):
        np.testing.assert_allclose(gc.parafac(same, 3, rng=0).reconstruct(), expected, atol=1e-5)


def test_one_gap_barely_changes_the_answer_and_masks_mean_the_same(backend):
    x = planted((20, 15, 10), 3, noise=0.1)[0]
    holed = x.copy()
    holed[3, 4, 5] = np.nan
    whole, model = (gc.parafac(y, 3, rng=0, backend=backend) for y in (x, holed))
    assert model.explained == pytest.approx(whole.explained, abs=0.01)
    assert gc.corcondia(holed, model) == pytest.approx(gc.corcondia(x, whole), abs=0.01)
    masked = np.ma.array(np.nan_to_num(holed, nan=1e9), mask=np.isnan(holed))
    assert gc.parafac(masked, 3, rng=0, backend=backend).explained == pytest.approx(model.explained)


@pytest.mark.parametrize("shape", [(20, 15, 10), (6, 20, 7, 5)])
def test_gaps_are_predicted(backend, shape):
    x = planted(shape, 3)[0]
    model = gc.parafac(with_gaps(x, 0.4), 3, rng=0, backend=backend)
    np.testing.assert_allclose(to_host(model.reconstruct()), x, atol=1e-4)


def test_a_wholly_missing_slice_is_named_and_gets_nan_loadings(backend):
    x = planted((6, 10, 8), 2, noise=0.05)[0]
    holed = xarray.DataArray(
        x.copy(), dims=("sample", "em", "ex"), coords={"sample": list("abcdef")}
    )
    holed[2] = np.nan
    with pytest.warns(UserWarning, match=r"sample is wholly missing at index 2 \(c\)"):
        model = gc.parafac(holed, 2, rng=0, backend=backend)
    scores = to_host(model.factors[0])
    assert np.isnan(scores[2]).all()
    expected = gc.parafac(np.delete(x, 2, axis=0), 2, rng=0)
    np.testing.assert_allclose(np.delete(scores, 2, axis=0), expected.factors[0], atol=1e-6)
    with pytest.warns(UserWarning, match="wholly missing"):
        assert gc.corcondia(holed, model) == pytest.approx(100, abs=1e-3)
    assert [axis.name for axis in model.axes] == ["sample", "em", "ex"]


@given(
    st.integers(1, 24), st.sampled_from([0.1, 0.5, 0.9]), st.sampled_from([1, 1e-3]), st.integers(0)
)
def test_nonnegative_rows_match_scipy(rank, positive, apart, seed):
    """With few zeros or many, a good guess and a poor one, and two columns nearly alike."""
    rng = np.random.default_rng(seed)
    designs = rng.random((2, 40, rank))
    designs[..., -1] = designs[..., 0] + apart * designs[..., -1]
    truth = rng.random((2, rank, 150)) * (rng.random((2, rank, 150)) < positive)
    data = designs @ truth + 0.05 * rng.standard_normal((2, 40, 150))
    expected = [[nnls(a, column)[0] for column in b.T] for a, b in zip(designs, data, strict=True)]
    for near in (truth, None):
        found = solve_mode((designs.mT @ data, None), designs.mT @ designs, True, near)
        assert found.min() >= 0
        np.testing.assert_allclose(found.mT, expected, atol=1e-9 / apart**2)


def test_nonnegative_rows_of_a_singular_design_fit_the_data():
    rng = np.random.default_rng(0)
    design = np.exp(-(((np.linspace(0, 1, 60)[:, None] - rng.random(40)) / 0.08) ** 2))
    truth = rng.random((40, 200)) * (rng.random((40, 200)) < 0.1)
    data = design @ truth + 0.05 * rng.standard_normal((60, 200))
    found = solve_mode(((design.T @ data)[None], None), (design.T @ design)[None], True, None)[0]
    best = [nnls(design, column)[1] for column in data.T]
    assert found.min() >= 0
    np.testing.assert_allclose(np.linalg.norm(design @ found - data, axis=0), best, rtol=1e-6)


def test_nonnegative_fit_is_as_good_as_tensorly(backend):
    x = planted((20, 15, 10), 3, noise=0.3, positive=True)[0]
    reference = decomposition.non_negative_parafac_hals(x, 3, tol=1e-10, n_iter_max=300)
    model = gc.parafac(x, 3, nonnegative=True, rng=0, backend=backend)
    assert all((factor >= 0).all() for factor in on_host(model)[1])
    assert explained(x, model) >= explained(x, reference) - 1e-7


@pytest.mark.parametrize("free", [0, 1, 2])
def test_only_the_chosen_modes_are_constrained(free):
    factors = planted((10, 25, 8), 3, positive=True)[1]
    factors[free] -= 0.4
    x = references.full(factors)
    model = gc.parafac(x, 3, nonnegative=[n for n in range(3) if n != free], rng=0)
    assert [(factor >= 0).all() for factor in model.factors] == [n != free for n in range(3)]
    np.testing.assert_allclose(model.reconstruct(), x, atol=1e-5)


def test_negative_data_under_nonnegativity_explains_nothing():
    model = gc.parafac(-np.ones((4, 5, 6)), 2, nonnegative=True, rng=0)
    assert model.explained == pytest.approx(0)
    assert model.overfactored


def test_bad_tensors_do_not_spoil_their_batch(backend):
    good = [planted((5, 12, 6), 2, noise=0.1, seed=seed)[0] for seed in range(3)]
    diverging = np.zeros((5, 12, 6))
    diverging[0, 0, 1] = diverging[0, 1, 0] = diverging[1, 0, 0] = 1
    stack = np.array([*good, np.zeros((5, 12, 6)), np.ones((5, 12, 6)), diverging])
    fits = gc.batched.parafac(stack, 2, rng=0, backend=backend)
    np.testing.assert_allclose(
        to_host(fits.explained)[:3], [gc.parafac(x, 2, rng=0).explained for x in good]
    )
    assert to_host(fits.converged)[:3].all()
    assert to_host(fits.degenerate)[5]
    assert all(np.isfinite(to_host(factor)).all() for factor in fits.factors)
    np.testing.assert_allclose(
        to_host(gc.batched.corcondia(stack, fits, backend=backend))[:3], 100, atol=1e-3
    )


def test_too_few_iterations_are_reported():
    assert not gc.parafac(planted((20, 15, 10), 4, noise=0.5)[0], 6, max_iter=2, rng=0).converged
