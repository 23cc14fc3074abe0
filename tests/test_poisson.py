"""The Poisson loss, against its literal formulas on dense arrays."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.sparse import coo_array
from scipy.special import xlogy

import gpucorcon
from gpucorcon import InputError, corcondia, parafac, select_rank, split_half
from gpucorcon.cli import main
from gpucorcon.cp.poisson import fibres


def rates(weights, factors):
    letters = "ijkl"[: len(factors)]
    return np.einsum(",".join(["r", *(f"{c}r" for c in letters)]), weights, *factors)


def deviance(x, m, axis=None):
    return 2 * np.nansum(xlogy(x, x) - xlogy(x, m) - x + m, axis=axis)


def planted(shape=(24, 20, 9), rank=3, events=2500, seed=0):
    rng = np.random.default_rng(seed)
    factors = [rng.dirichlet(np.full(length, 0.4), rank).T for length in shape]
    return rng.poisson(rates(np.full(rank, events / rank), factors)).astype(float)


def with_gaps(x, share=0.3):
    return np.where(np.random.default_rng(1).random(x.shape) < share, np.nan, x)


def fit(x, rank=3, **options):
    return parafac(x, rank, **{"loss": "poisson", "rng": 0, "starts": 4} | options)


X = planted()


@pytest.fixture(scope="module")
def model():
    return fit(X)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 7), min_size=3, max_size=4), st.floats(0.02, 3), st.integers(1, 40))
def test_one_pass_shares_out_the_counts(shape, mean, block):
    rng = np.random.default_rng(0)
    x, factors = rng.poisson(mean, shape) * 1.0, [rng.random((n, 3)) + 0.1 for n in shape]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fibres, "_BLOCK", block)
        misfit, shares = fibres.Fibres(x.nonzero(), x[x > 0], shape).allot(factors)
    parts = np.stack([rates(weights, factors) for weights in np.eye(3)], axis=-1)
    assert misfit == pytest.approx(xlogy(x, x / parts.sum(-1)).sum())
    allotted = x[..., None] * parts / parts.sum(-1, keepdims=True)
    for mode, found in enumerate(shares):
        others = tuple(n for n in range(x.ndim) if n != mode)
        np.testing.assert_allclose(found, allotted.sum(others))


@pytest.mark.parametrize(
    "x",
    [X, with_gaps(X, 0.6), planted(events=10**6), planted((9, 8, 12, 5))],
    ids=["sparse", "gaps", "dense", "four modes"],
)
def test_a_general_optimiser_cannot_improve_the_fit(x):
    found = fit(x)
    left = deviance(x, rates(*found))
    assert found.converged
    assert found.explained == pytest.approx(100 - 100 * left / deviance(x, np.nanmean(x)))

    def loss(flat):
        factors = np.split(flat.reshape(-1, 3) ** 2, np.cumsum(x.shape)[:-1])
        m = rates(np.ones(3), factors)
        slope, modes = np.nan_to_num(2 - 2 * x / m), range(x.ndim)
        others = ([a for k in modes if k != n for a in (factors[k], [k, 9])] for n in modes)
        slopes = [np.einsum(slope, modes, *rest, [n, 9]) for n, rest in enumerate(others)]
        return deviance(x, m), 2 * flat * np.concatenate(slopes).ravel()

    start = np.concatenate(found.factors) * found.weights ** (1 / x.ndim) + 0.01
    assert minimize(loss, start.ravel() ** 0.5, jac=True, method="L-BFGS-B").fun > left - 0.05


def test_rank_one_is_the_product_of_the_margins():
    margins = [X.sum(axes)[:, None] for axes in ((1, 2), (0, 2), (0, 1))]
    np.testing.assert_allclose(rates(*fit(X, 1)), rates([X.sum() ** -2], margins), atol=1e-6)


def test_storage_changes_nothing(model, tmp_path):
    dask = pytest.importorskip("dask.array")
    np.save(tmp_path / "x.npy", X.astype(np.uint8))
    forms = [coo_array(X), np.load(tmp_path / "x.npy", mmap_mode="r"), dask.from_array(X, 13)]
    for x in forms:
        found = select_rank(x, max_rank=1, starts=2, rng=0, memory=130_000)
        assert found.settings["loss"] == "poisson"
        assert fit(x, memory=130_000).explained == pytest.approx(model.explained)


def test_the_model_is_on_the_backend(backend, model):
    found = fit(X, backend=backend)
    assert type(found.weights).__module__.split(".")[0] != "numpy" or backend == "numpy"
    assert corcondia(X, found, backend=backend) == pytest.approx(corcondia(X, model), abs=0.01)


def test_a_vast_sparse_tensor_is_never_dense(model):
    small = coo_array(X)
    x = coo_array((small.data, tuple(100 * c for c in small.coords)), shape=(3000,) * 3)
    found = fit(x, starts=2, memory="50MB")
    np.testing.assert_allclose(found.weights, model.weights, rtol=1e-3)
    assert corcondia(x, found) > 99
    assert found.influence(x)[0].residuals.argmax() % 100 == 0


def test_fixed_modes_keep_their_zeros(model):
    factors = [np.where(f > 1e-4, f, 0) for f in model.factors]
    found = fit(X, init=(None, [0 * factors[0], *factors[1:]]), fixed=[1, 2])
    np.testing.assert_allclose(found.factors[1], factors[1], atol=1e-7)
    assert (found.factors[1] == 0).sum() == (factors[1] == 0).sum() > 0
    np.testing.assert_allclose(found.weights, model.weights, rtol=1e-3)


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_core_consistency_is_that_of_the_likeliest_core(gaps):
    rng = np.random.default_rng(2)
    factors = [rng.dirichlet(np.full(n, 0.5), 3).T for n in (8, 7, 6)]
    factors = [10 * f / np.linalg.norm(f, axis=0) for f in factors]
    target = np.einsum("pq,qr->pqr", np.eye(3), np.eye(3)).ravel()
    design = np.kron(np.kron(*factors[:2]), factors[2])
    x = with_gaps(rng.poisson(design @ (target + 0.3 * rng.random(27))) * 1.0, gaps)
    known, core = np.isfinite(x), np.ones(27)
    for _ in range(5000):  # the paper's multiplicative steps
        core *= design[known].T @ (x[known] / (design[known] @ core)) / design[known].sum(axis=0)
    score = corcondia(x.reshape(8, 7, 6), (None, factors), loss="poisson")
    assert score == pytest.approx(100 - 100 * ((core - target) ** 2).sum() / 3, abs=0.5)
    assert score < 90


def test_a_short_mode_does_not_lower_the_score():
    x = planted((20, 18, 2), events=20_000)
    assert corcondia(x, fit(x)) > 99


def test_a_saved_model_predicts_the_likeliest_scores(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = gpucorcon.CPModel.load(tmp_path / "model.json")
    assert loaded.loss == "poisson"
    np.testing.assert_allclose(loaded.predict(coo_array(X)), model.scores, atol=0.02)
    new = with_gaps(X[np.argsort(-X.sum((1, 2)))[:3]])
    new[2] = 0
    scores = loaded.predict(new)
    for x, found in zip(new[:2], scores, strict=False):
        best = minimize(
            lambda s, x=x: deviance(x, rates(s, model.factors[1:])), [9] * 3, bounds=[(1e-9, None)]
        )
        np.testing.assert_allclose(found, best.x, atol=0.02)
    np.testing.assert_allclose(scores[2], 0, atol=1e-5)
    np.testing.assert_allclose(loaded.predict(np.zeros(X.shape[1:])), 0, atol=1e-5)


def test_slices_are_judged_by_pearson_residuals_and_deviance():
    x = with_gaps(planted(events=20_000))
    x[5] = np.random.default_rng(0).permutation(x[5].ravel()).reshape(x[5].shape)
    found = fit(x)
    m, first = rates(*found), found.influence(x)[0]
    np.testing.assert_allclose(first.residuals, np.nansum((x - m) ** 2 / m, (1, 2)), 1e-4, 1e-3)
    assert "residual" in first.outliers["5"]
    source = gpucorcon.data.tensors.Input.of(x).open(np).source
    loadings = [f.T[None] for f in (found.scores, *found.factors[1:])]
    total = deviance(x, np.nanmean(x, (1, 2), keepdims=True), (1, 2))
    expected = 100 - 100 * deviance(x, m, (1, 2)) / np.where(total > 0, total, np.nan)
    np.testing.assert_allclose(found.objective.explained(source, loadings, 0), expected, atol=1e-3)


def test_halves_of_the_counts_pass_only_the_planted_rank():
    x = with_gaps(planted(events=20_000), 0.1)
    right, extra = (split_half(x, rank, loss="poisson", splits=1, rng=0) for rank in (3, 4))
    assert (right.passed, extra.passed) == (True, False)
    assert right.sample_mode is None
    assert len(right.plot().axes) == 3 * 3


@pytest.mark.parametrize("burst", [1, 4])
def test_the_rank_of_counts_even_in_bursts(burst):
    found = select_rank(coo_array(burst * X), starts=4, rng=0)
    assert found.rank == 3
    assert str(found).startswith("Poisson PARAFAC models")
    assert 0.3 < found.evidence[3].gain < 1.3


def test_counts_at_one_rate_have_no_structure():
    x = np.random.default_rng(0).poisson(0.1, (30, 25, 12))
    assert select_rank(x, starts=2, rng=0).rank == 0


@pytest.mark.parametrize(
    ("x", "options", "loss"),
    [
        (X > 0, {}, "poisson"),
        (with_gaps(X, 0.7), {"nonnegative": True}, "poisson"),
        (X, {"loss": "squares"}, "squares"),
        (X + 1, {}, "squares"),
        (X + 1, {"loss": "poisson"}, "poisson"),
        (X / 2, {}, "squares"),
        (np.concatenate([X, -X[:1]]), {}, "squares"),
        (X, {"orthogonal": 0}, "squares"),
        (X, {"rule": "threshold"}, "squares"),
    ],
)
def test_which_loss_is_chosen(x, options, loss):
    assert select_rank(x, max_rank=1, starts=1, rng=0, **options).model.loss == loss


@pytest.mark.parametrize("form", [np.array, coo_array])
@pytest.mark.parametrize(("value", "words"), [(-1, "negative"), (0.5, "not a whole number")])
def test_other_values_are_refused(value, words, form, model):
    x = X.copy()
    x[20, 3, 4] = value
    for call in (fit, model.predict, lambda x: select_rank(x, loss="poisson")):
        with pytest.raises(InputError, match=rf"\(20, 3, 4\) is {words}"):
            call(form(x))


@pytest.mark.parametrize(
    ("call", "options", "words"),
    [
        (fit, {"unimodal": [1]}, "unimodal"),
        (fit, {"orthogonal": 0}, "orthogonal"),
        (fit, {"entry_weights": np.arange(1.0, 10)}, "entry weights"),
        (select_rank, {"varying": 1}, "varying"),
        (select_rank, {"rule": "threshold"}, "threshold"),
        (split_half, {"rank": 2, "groups": range(24)}, "groups"),
        (fit, {"loss": "gamma"}, "squares"),
    ],
)
def test_mixes_without_meaning_are_refused_by_name(call, options, words):
    with pytest.raises(InputError, match=words):
        call(X, **{"loss": "poisson"} | options)


def test_from_a_log_to_names(tmp_path, capsys):
    log, saved = str(tmp_path / "log.csv"), str(tmp_path / "model.json")
    gpucorcon.datasets.messages().to_csv(log, index=False)
    reading = [log, "--count", "--period", "day"]
    assert main(["rank", *reading, "--starts", "4", "--seed", "0"]) == 0
    text = capsys.readouterr().out
    assert "Poisson" in text
    assert "Answer: 5 components" in text
    assert "sender    design-" in text
    options = ["--rank", "5", "--loss", "poisson", "--starts", "4", "--seed", "0", "--save", saved]
    assert main(["fit", *reading, *options]) == 0
    assert "of the deviance" in capsys.readouterr().out
    assert main(["predict", saved, *reading]) == 0


def test_the_school_has_ten_classes(data_dir):
    x = gpucorcon.load(data_dir / "school_contacts.csv.gz", count=True)
    found = fit(x, 13, starts=3)
    classes = np.array([label[:2] for label in x.axes[0].values])
    for name in (f"{year}{letter}" for year in "12345" for letter in "AB"):
        members = classes == name
        assert (members @ found.factors[0]).max() > 0.7 * members.sum() ** 0.5


def test_a_later_log_may_lack_names_and_hold_new_ones():
    log = gpucorcon.datasets.messages()
    x = gpucorcon.load(log, count=True, period="day")
    found, day = fit(x, 5), log[log.time >= "2024-01-26"]
    later = gpucorcon.load(day, count=True, period="day")
    assert later.shape[0] < x.shape[0]
    expected = found.factors[2][-1:] * found.weights
    np.testing.assert_allclose(found.predict(later, mode="time"), expected, atol=0.01)
    day = day.iloc[[0, *range(len(day))]].copy()
    day.iloc[0, 0] = "visitor"
    with pytest.warns(UserWarning, match="never seen their sender, such as visitor"):
        scores = found.predict(gpucorcon.load(day, count=True, period="day"), mode="time")
    np.testing.assert_allclose(scores, expected, atol=0.01)
    with pytest.raises(InputError, match="time has 20 values"):
        found.predict(later, mode="sender")


def test_counts_that_fit_exactly():
    blocks = np.zeros((12, 12, 6))
    blocks[:4, :4], blocks[4:8, 4:8, :3] = 3, 2
    for x, rank in ((np.full((4, 5, 6), 3), 1), (blocks, 2)):
        found = select_rank(x, loss="poisson", starts=3, rng=0)
        assert (found.rank, found.confidence) == (rank, 1)
        assert found.model.explained == pytest.approx(100)
