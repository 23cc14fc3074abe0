"""Orthogonal, unimodal and weighted fits, against literal algorithms."""

import itertools

import numpy as np
import pytest
import scipy.sparse
import xarray
from hypothesis import given
from hypothesis import strategies as st
from references import corcondia, explained, full, on_host, planted, with_gaps
from scipy.optimize import isotonic_regression

import gpucorcon as gc
from gpucorcon.cli import main
from gpucorcon.cp.least_squares.one_peak import one_peak


def peaks(noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    profiles = np.exp(-0.5 * ((np.arange(30.0)[:, None] - [9, 15, 20]) / 3) ** 2)
    factors = [rng.random((12, 3)), profiles, rng.random((9, 3))]
    return full(factors) + noise * rng.standard_normal((12, 30, 9)), factors


def every_cut(y, w, nonnegative):
    """The best of all rising heads with falling tails."""
    fits = [
        np.r_[
            isotonic_regression(y[:cut], weights=w[:cut]).x,
            isotonic_regression(y[cut:], weights=w[cut:], increasing=False).x,
        ]
        for cut in range(1, len(y))
    ]
    fits = np.clip(fits or [y], 0 if nonnegative else -np.inf, None)
    return fits[((fits - y) ** 2 @ w).argmin()]


def has_one_peak(factor):
    steps = np.diff(factor, axis=0)
    return not (np.logical_or.accumulate(steps < -1e-12) & (steps > 1e-12)).any()


def by_columns(x, w, factors, project, sweeps=300):
    """Weighted least squares, one column of one mode at a time. Returns the loss."""
    x, factors = np.nan_to_num(x), [f.copy() for f in factors]
    for _, n, r in itertools.product(range(sweeps), range(3), range(factors[0].shape[1])):
        factors[n][:, r] = 0
        other = np.outer(*(f[:, r] for m, f in enumerate(factors) if m != n))
        residual, own = (np.moveaxis(a, n, 0) for a in (x - full(factors), w))
        energy = (own * other**2).sum(axis=(1, 2))
        factors[n][:, r] = project(n, (own * residual * other).sum(axis=(1, 2)) / energy, energy)
    return (w * (x - full(factors)) ** 2).sum()


def loss(x, w, model):
    return np.nansum(w * (x - full(on_host(model)[1], on_host(model)[0])) ** 2)


@given(st.integers(1, 14), st.booleans(), st.integers(0))
def test_one_peak_is_the_best_of_every_cut(length, nonnegative, seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(-3, 6, (2, 3, length)) * 0.1, rng.random((2, 3, length)) + 0.01
    found = one_peak(values, weights, nonnegative)
    for fit, y, w in zip(*(a.reshape(6, -1) for a in (found, values, weights)), strict=True):
        assert has_one_peak(fit)
        assert (fit - y) ** 2 @ w == pytest.approx((every_cut(y, w, nonnegative) - y) ** 2 @ w)


@pytest.mark.parametrize(("gaps", "nonnegative"), [(0, False), (0.2, True)])
def test_a_unimodal_fit_reaches_the_literal_one_from_the_truth(backend, gaps, nonnegative):
    x, factors = peaks()
    x = with_gaps(x, gaps)

    def project(mode, y, w):
        return every_cut(y, w, nonnegative) if mode == 1 else y.clip(0) if nonnegative else y

    model = gc.parafac(x, 3, unimodal=1, nonnegative=nonnegative, rng=0, backend=backend)
    assert has_one_peak(on_host(model)[1][1])
    assert not nonnegative or min(f.min() for f in on_host(model)[1]) >= 0
    assert model.explained == pytest.approx(explained(x, model))
    assert loss(x, 1, model) <= by_columns(x, np.isfinite(x), factors, project, 60) * (1 + 1e-7)


def test_a_trough_is_a_peak_with_negative_scores():
    x = -peaks(0.01)[0]
    model = gc.parafac(x, 3, unimodal=1, rng=0)
    assert model.explained > 99.5
    assert has_one_peak(model.factors[1])


@pytest.mark.parametrize("constraint", [{"unimodal": 1}, {"orthogonal": 1}])
def test_a_constrained_mode_may_be_the_only_one_that_is_not_fixed(constraint):
    x = peaks()[0]
    whole = gc.parafac(x, 3, **constraint, rng=0)
    start = None, [whole.factors[0], 0 * whole.factors[1], whole.factors[2]]
    model = gc.parafac(x, 3, init=start, fixed=[0, 2], **constraint, rng=0)
    assert model.explained == pytest.approx(whole.explained, abs=1e-4)


@pytest.mark.parametrize("shape", [(12, 30, 9), (12, 1, 1), (30, 9), (9,)])
@pytest.mark.parametrize(("gaps", "nonnegative"), [(0, False), (0.2, True)])
def test_a_weighted_fit_is_the_literal_one(shape, gaps, nonnegative):
    x, factors = peaks()
    x, weights = with_gaps(x, gaps), np.random.default_rng(1).lognormal(3, 1, shape)
    before, w = weights.copy(), weights * np.isfinite(x)
    model = gc.parafac(x, 3, entry_weights=weights, nonnegative=nonnegative, rng=0)
    least = by_columns(x, w, factors, lambda n, y, w: y.clip(0) if nonnegative else y, 150)
    assert loss(x, w, model) <= least * (1 + 1e-7)
    assert model.explained == pytest.approx(100 * (1 - loss(x, w, model) / np.nansum(w * x**2)))
    np.testing.assert_array_equal(weights, before)


def test_a_weight_of_zero_is_a_gap_whatever_the_entry_holds(backend):
    x = with_gaps(peaks()[0], 0.2)
    x[3] = np.nan
    options = {"rng": 0, "backend": backend}
    with pytest.warns(UserWarning, match="wholly missing"):
        gappy, weighted = (
            gc.parafac(x, 3, **options),
            gc.parafac(np.nan_to_num(x, nan=np.inf), 3, entry_weights=7 * (x == x), **options),
        )
    np.testing.assert_allclose(on_host(weighted)[1][0], on_host(gappy)[1][0], atol=1e-9)


def test_the_weighted_core_is_the_literal_one():
    """Weights by slice are a scaling of the slices, and a weight of 2 is an entry given twice."""
    x = peaks(0.3)[0]
    w = np.random.default_rng(0).lognormal(0, 1, x.shape)
    found = gc.select_rank(x, entry_weights=w, max_rank=3, rng=0).at(3)
    weights, factors = found.model
    factors = [f * weights ** (1 / 3) for f in factors]
    design = np.kron(np.kron(factors[0], factors[1]), factors[2]) * np.sqrt(w).reshape(-1, 1)
    core = np.linalg.lstsq(design, (np.sqrt(w) * x).ravel())[0]
    expected = 100 * (1 - ((core - full([np.eye(3)] * 3).ravel()) ** 2).sum() / 3)
    assert found.evidence[2].corcondia == pytest.approx(expected, abs=1e-6)
    assert expected != pytest.approx(corcondia(x, *found.model), abs=1e-3)


def test_labelled_weights_follow_their_names_and_labels():
    x = xarray.DataArray(peaks()[0][:9], {"sample": list("abcdefghi")}, ("sample", "time", "nm"))
    w = xarray.DataArray(np.arange(1.0, 10) ** 2, {"sample": list("abcdefghi")})
    plain = gc.parafac(x, 2, entry_weights=w.values[:, None, None], rng=0)
    assert gc.parafac(x, 2, entry_weights=w[::-1], rng=0).explained == plain.explained
    with pytest.raises(gc.InputError, match="sample"):
        gc.parafac(x, 2, entry_weights=w[1:])


def procrustes(x, w, factors, sweeps=400):
    """Mode 0 orthogonal, on the data filled in from the model as far as its weights allow."""
    (a, b, c), x = factors, np.nan_to_num(x)
    for _ in range(sweeps):
        y = full([a, b, c]) + w / w.max() * (x - full([a, b, c]))
        u, _, vt = np.linalg.svd(np.einsum("ijk,jr,kr->ir", y, b, c), full_matrices=False)
        a = u @ vt
        b = np.einsum("ijk,ir,kr->jr", y, a, c) / (c**2).sum(axis=0)
        c = np.einsum("ijk,ir,jr->kr", y, a, b) / (b**2).sum(axis=0)
    return (w * (x - full([a, b, c])) ** 2).sum()


@pytest.mark.parametrize(("gaps", "spread"), [(0, 0), (0.3, 0), (0.1, 0.4)])
@pytest.mark.parametrize("shape", [(12, 9, 8), (4, 70, 65)])
def test_an_orthogonal_fit_reaches_the_literal_one_from_the_truth(shape, gaps, spread):
    x, factors = planted(shape, 3, noise=0.3)
    x, weights = with_gaps(x, gaps), np.random.default_rng(0).lognormal(0, spread, shape)
    model = gc.parafac(x, 3, orthogonal=0, entry_weights=weights, rng=0)
    np.testing.assert_allclose(model.factors[0].T @ model.factors[0], np.eye(3), atol=1e-10)
    w = weights * np.isfinite(x)
    assert loss(x, w, model) <= procrustes(x, w, factors, 150) * (1 + 1e-7)


@pytest.mark.parametrize(
    ("name", "mode", "best"),
    [("tv", 1, [42.7316, 51.0733, 53.8200]), ("kojima_girls", 0, [30.0893, 38.3257, 45.8902])],
)
def test_orthogonal_fits_of_real_data(data_dir, name, mode, best):
    x = np.load(data_dir / "more_ranks" / f"{name}.npz")["x"]
    found = [gc.parafac(x, rank, orthogonal=mode, rng=0).explained for rank in (2, 3, 4)]
    np.testing.assert_allclose(found, best, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"orthogonal": 0, "nonnegative": True}, "both orthogonal and nonnegative"),
        ({"orthogonal": 1, "unimodal": [1]}, "both orthogonal and unimodal"),
        ({"orthogonal": [0, 1]}, "takes one mode"),
        ({"orthogonal": 2}, "room for only 2"),
        ({"unimodal": "time"}, "the modes are mode 0, mode 1, mode 2"),
        ({"entry_weights": np.ones(5)}, "do not fit a 6x5x2"),
        ({"entry_weights": np.ones((1, 6, 5, 2))}, "do not fit a 6x5x2"),
        ({"entry_weights": [1, -1]}, "0 or more"),
        ({"entry_weights": [0, 0]}, "every entry weight is 0"),
    ],
)
def test_a_mix_with_no_meaning_is_refused_by_name(options, words):
    with pytest.raises(gc.InputError, match=words):
        gc.parafac(planted((6, 5, 2), 3)[0], 3, **options)


def test_weights_are_refused_where_they_could_not_hold():
    x = peaks()[0]
    with pytest.raises(gc.InputError, match="in memory, and dense"):
        gc.parafac(scipy.sparse.coo_array(x), 2, entry_weights=np.arange(1, 10))
    with pytest.raises(gc.InputError, match="NaN before centring"):
        gc.parafac(gc.center(x), 2, entry_weights=np.arange(9))


@pytest.mark.parametrize("seed", range(4))
def test_nonnegative_scores_never_turn_fixed_spectra_over(seed):
    x, (a, b, c) = peaks(0.01)
    start = None, [np.random.default_rng(seed).standard_normal(a.shape), b, c]
    model = gc.parafac(x, 3, init=start, fixed=[1, 2], nonnegative=True)
    np.testing.assert_allclose(model.factors[1], b / np.linalg.norm(b, axis=0))
    assert model.explained >= explained(x, (np.ones(3), [a, b, c]))


def test_the_commands_take_constraints_and_weights(tmp_path, monkeypatch):
    """The weights are cut as the data is, and the saved model predicts under them."""
    monkeypatch.chdir(tmp_path)
    x = peaks()[0]
    w = np.random.default_rng(0).lognormal(0, 1, x.shape)
    np.save("x.npy", x)
    np.save("w.npy", w)
    data = "x.npy --exclude 2 --entry-weights w.npy"
    fit = f"fit {data} --slice :,::-1 --rank 3 --unimodal 1 --orthogonal 2 --seed 0 --save m.json"
    assert main(fit.split()) == 0
    assert main(f"predict m.json {data} --csv p.csv".split()) == 0
    x, w = (np.delete(a[:, ::-1], 2, axis=0) for a in (x, w))
    model, saved = (
        gc.parafac(x, 3, unimodal=1, orthogonal=2, entry_weights=w, rng=0),
        gc.CPModel.load("m.json"),
    )
    assert (saved.unimodal, saved.orthogonal) == ((1,), 2)
    assert saved.explained == pytest.approx(model.explained)
    scores = np.loadtxt("p.csv", delimiter=",", skiprows=1)[:, 1:4]
    np.testing.assert_allclose(scores, saved.scores, atol=1e-6)
