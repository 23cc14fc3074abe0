"""The search reaches the best fit, says why it stopped, and is the same behind every call."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import explained, full, on_host, planted, with_gaps
from scipy.optimize import nnls
from tensorly import decomposition

import gpucorcon as gc
from gpucorcon.cp.constraints import NONNEGATIVE
from gpucorcon.cp.plan import Plan
from gpucorcon.cp.problem import Problem
from gpucorcon.cp.search import Search, Stop
from gpucorcon.data.tensors import Input


def search(x, plan, nonnegative=False, xp=np):
    return Search(
        Problem(Input.of(x).open(xp).source, (NONNEGATIVE,) * x.ndim * nonnegative), plan, 0
    )


@pytest.mark.parametrize(
    ("shape", "rank", "gaps", "nonnegative"),
    [
        ((10, 15, 40), 3, 0, False),
        ((34, 28, 24), 8, 0, False),
        ((90, 70, 4), 5, 0, False),
        ((14, 13, 12, 11), 3, 0, False),
        ((34, 28, 24), 3, 0.2, False),
        ((34, 28, 24), 3, 0, True),
    ],
)
def test_the_fit_is_tensorlys_from_the_truth(shape, rank, gaps, nonnegative):
    x, factors = planted(shape, rank, noise=0.02, positive=nonnegative)
    x, start = with_gaps(x, gaps), {"init": (np.ones(rank), factors), "tol": 1e-12}
    if nonnegative:
        reference = decomposition.non_negative_parafac_hals(x, rank, n_iter_max=500, **start)
    else:
        mask = np.isfinite(x) if gaps else None
        reference = decomposition.parafac(np.nan_to_num(x), rank, mask=mask, **start)
    model = gc.parafac(x, rank, nonnegative=nonnegative, rng=0)
    assert model.stopped == Stop.CONFIRMED
    assert model.explained == pytest.approx(explained(x, reference), abs=1e-6)


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_too_few_components_are_the_best_subset(seed, rank):
    """Each subset of the planted components is a local minimum, and those are all compared."""
    rng = np.random.default_rng(seed)
    weights = 1 + 0.2 * rng.random(6)
    x = full([np.linalg.qr(rng.standard_normal((n, 6)))[0] for n in (9, 12, 8)], weights)
    best = 100 * np.sum(np.sort(weights)[-rank:] ** 2) / np.sum(weights**2)
    assert gc.parafac(x, rank, rng=seed).explained == pytest.approx(best)


def test_more_rounds_find_a_fit_that_few_starts_reach():
    x, missed = planted((9, 17, 10), 5, noise=0.001, seed=919059)[0], 0
    source = Input.of(x).open(np).source
    for seed in range(20):
        assert gc.parafac(x, 4, rng=seed).explained == pytest.approx(100 - 6.311, abs=1e-3)
        missed += Search(Problem(source), Plan(3, rounds=1), seed).fit(4).explained < 93.68
    assert missed


def test_the_effort_follows_the_agreement():
    easy = search(planted((20, 15, 10), 2, noise=0.1)[0], Plan()).fit(2)
    hard = search(np.random.default_rng(0).standard_normal((12, 11, 10)), Plan(starts=4)).fit(3)
    assert (easy.starts, easy.agreement) == (10, 1)
    assert 4 < hard.starts <= 40


def test_a_model_says_why_its_search_stopped():
    x, diverging = planted((20, 15, 10), 3, noise=0.3)[0], np.zeros((2, 2, 2))
    diverging[0, 0, 1] = diverging[0, 1, 0] = diverging[1, 0, 0] = 1
    assert gc.parafac(x, 3, rng=0).stopped == Stop.CONFIRMED
    assert gc.parafac(x, 3, starts=1, rng=0).stopped == Stop.UNCONFIRMED
    assert gc.parafac(x, 3, starts=1, max_iter=1, rng=0).stopped == Stop.STEP_LIMIT
    assert gc.parafac(diverging, 2, max_iter=4, rng=0).stopped == Stop.DIVERGING


@pytest.mark.parametrize("shape", [(20, 15, 10), (40, 30, 20)])
def test_every_call_gives_one_model(shape):
    x = planted(shape, 3, noise=0.2)[0]
    model = gc.parafac(x, 3, rng=5)
    np.testing.assert_array_equal(gc.select_rank(x, rng=5).model.factors[1], model.factors[1])
    study = gc.study(x, 3, ratios=0.5, methods="gaussian", samples=2, rng=5)
    assert study.baseline[2].explained == model.explained
    np.testing.assert_allclose(gc.batched.parafac([x], 3, rng=5).weights[0], model.weights, 1e-5)


@pytest.mark.parametrize(("gaps", "nonnegative"), [(0, False), (0, True), (0.2, True)])
def test_passes_on_a_device_give_the_hosts_fit(xp, gaps, nonnegative):
    x = with_gaps(planted((34, 28, 24), 3, noise=0.1, positive=True)[0], gaps)
    there, here = (search(x, Plan(4, device_entries=0), nonnegative, where) for where in (xp, np))
    assert there.fit(3).loss == pytest.approx(here.fit(3).loss, rel=1e-7)
    scores = [one.diagnose(one.fit(3), "rank").score for one in (there, here)]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)


@pytest.mark.parametrize("starts", [2, 10])
@pytest.mark.parametrize("mode", range(3))
def test_one_nonnegative_mode_keeps_the_signs_of_the_others(mode, starts):
    for seed in range(6):
        factors = planted((32, 28, 24), 2, seed=seed)[1]
        factors[mode] = abs(factors[mode]) + 0.1
        x = full(factors) + np.random.default_rng(seed).normal(0, 0.05, (32, 28, 24))
        model = gc.parafac(x, 2, nonnegative=[mode], starts=starts, rng=seed)
        assert model.explained >= explained(x, (np.ones(2), factors))


def test_a_starting_model_leads_to_its_own_minimum(backend):
    factors = [np.linalg.qr(f)[0] for f in planted((9, 8, 7), 3)[1]]
    start = None, [f[:, 1:] + 0.02 for f in factors]
    model = gc.parafac(full(factors, [3, 2, 1]), 2, init=start, backend=backend)
    np.testing.assert_allclose(on_host(model)[0], [2, 1], rtol=1e-6)


@pytest.mark.parametrize("fixed", [(0,), (1,), (0, 2), (1, 2)])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_fixed_modes_keep_their_loadings_order_and_signs(fixed, gaps):
    x, factors = planted((20, 9, 8), 3, noise=0.3)
    x, before = with_gaps(x, gaps), [f.copy() for f in factors]
    model = gc.parafac(x, 3, init=(None, factors), fixed=fixed)
    for n in fixed:
        np.testing.assert_allclose(
            model.factors[n], factors[n] / np.linalg.norm(factors[n], axis=0)
        )
    np.testing.assert_equal(factors, before)
    residual = np.nan_to_num(x - model.reconstruct())
    for n in set(range(3)) - set(fixed):  # the gradient vanishes in the free modes
        a, b = (f for m, f in enumerate(model.factors) if m != n)
        assert abs(np.einsum("ijk,jr,kr->ir", np.moveaxis(residual, n, 0), a, b)).max() < 1e-2


def test_nonnegative_scores_for_fixed_spectra_are_scipys():
    x, (a, b, c) = planted((200, 9, 8), 4, noise=1, positive=True)
    model = gc.parafac(x, 4, init=(None, [a, b, c]), fixed=[1, 2], nonnegative=True)
    design = np.einsum("jr,kr->jkr", *model.factors[1:]).reshape(-1, 4)
    expected = [nnls(design, sample.ravel())[0] for sample in x]
    np.testing.assert_allclose(model.factors[0] * model.weights, expected, atol=1e-8)


def test_slices_that_share_patterns_of_gaps_fit_as_any_others():
    x, factors = planted((24, 9, 8), 2, noise=0.1)
    x[::2, :3, :2] = x[1::3, 5:, 6:] = np.nan
    options = {"init": (np.ones(2), factors), "mask": np.isfinite(x), "tol": 1e-13}
    reference = decomposition.parafac(np.nan_to_num(x), 2, n_iter_max=500, **options)
    assert gc.parafac(x, 2, rng=0).explained == pytest.approx(explained(x, reference), abs=1e-7)


@pytest.mark.parametrize("shape", [(20, 20, 20), (45, 35, 25)])
@pytest.mark.parametrize(("gaps", "nonnegative"), [(0, False), (0, True), (0.2, False)])
@pytest.mark.parametrize("baseline", [False, True])
def test_a_component_that_dwarfs_the_others_does_not_hide_them(shape, gaps, nonnegative, baseline):
    factors = planted(shape, 3, positive=True)[1]
    clean = full(factors) + 3000 if baseline else full(factors, [3e4, 1, 1])
    x = with_gaps(clean + np.random.default_rng(0).normal(0, 0.01, shape), gaps)
    model = gc.parafac(x, 3 + baseline, nonnegative=nonnegative, rng=0)
    assert np.nansum((x - model.reconstruct()) ** 2) < np.nansum((x - clean) ** 2)


def test_zeros_in_a_starting_model_mean_no_guess():
    x, (a, b, c) = planted((20, 9, 8), 3, noise=0.05, positive=True)
    model = gc.parafac(x, 3, init=([0, -1, 1], [a, 0 * b, 0 * c]), fixed=0, rng=0)
    assert model.explained >= explained(x, (np.ones(3), [a, b, c]))
    assert model.stopped == Stop.FROM_INIT
    np.testing.assert_allclose(model.factors[0], a / np.linalg.norm(a, axis=0))
    with pytest.raises(gc.InputError, match="column of zeros"):
        gc.parafac(x, 3, init=(None, [a, 0 * b, c]), fixed=1)
