"""Starts that are skipped or given up never cost the best fit."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import explained, full, planted, with_gaps
from tensorly import decomposition

import gpucorcon as gc
from gpucorcon.cp import solver
from gpucorcon.cp.clarity import clear_fit
from gpucorcon.cp.starts import fit_from, leaders, random_starts
from gpucorcon.data import DenseSource


def source(x):
    return DenseSource(x, 10**9)


@pytest.fixture
def batches(monkeypatch):
    """The number of starts in each call of the solver."""
    sizes, fit = [], solver.fit

    def counted(stack, start, **options):
        sizes.append(len(start[0]))
        return fit(stack, start, **options)

    monkeypatch.setattr(solver, "fit", counted)
    return sizes


@pytest.mark.parametrize(
    ("shape", "rank", "gaps", "nonnegative"),
    [
        ((20, 15, 10), 2, 0, False),
        ((10, 15, 40), 3, 0, False),
        ((30, 25, 20), 8, 0, False),
        ((40, 30, 4), 5, 0, False),
        ((12, 10, 9, 8), 3, 0, False),
        ((30, 25, 20), 3, 0.2, False),
        ((30, 25, 20), 3, 0, True),
    ],
)
def test_a_clear_tensor_takes_one_start(backend, batches, shape, rank, gaps, nonnegative):
    x, factors = planted(shape, rank, noise=0.02, positive=nonnegative)
    x, start = with_gaps(x, gaps), {"init": (np.ones(rank), factors), "tol": 1e-12}
    if nonnegative:
        reference = decomposition.non_negative_parafac_hals(x, rank, n_iter_max=500, **start)
    else:
        mask = np.isfinite(x) if gaps else None
        reference = decomposition.parafac(np.nan_to_num(x), rank, mask=mask, **start)
    model = gc.parafac(x, rank, nonnegative=nonnegative, rng=0, backend=backend)
    assert set(batches) == {1}
    assert model.converged
    assert model.explained == pytest.approx(explained(x, reference), abs=1e-6)


def unclear():
    rng = np.random.default_rng(0)
    x, factors = planted((20, 15, 10), 3, noise=0.05)
    orthogonal = [np.linalg.qr(factor)[0] for factor in factors]
    overlapping = [factors[0][:, [0, 0, 2]], *factors[1:]]
    yield pytest.param(x, 4, id="overfactored")
    yield pytest.param(full(orthogonal, [1, 1.01, 1.02]), 2, id="any two of three components")
    yield pytest.param(full(overlapping) + 0.05 * rng.standard_normal(x.shape), 3, id="overlap")
    yield pytest.param(planted((20, 3, 3), 4, noise=0.01)[0], 4, id="two short modes")


@pytest.mark.parametrize(("x", "rank"), list(unclear()))
def test_a_tensor_with_rival_fits_takes_every_start(batches, x, rank):
    gc.parafac(x, rank, starts=7, rng=0)
    assert max(batches) == 7


def test_a_constraint_that_changes_the_components_brings_in_every_start(batches):
    gc.parafac(planted((30, 25, 20), 3, noise=0.02)[0], 3, nonnegative=True, starts=8, rng=0)
    assert max(batches) > 4


@given(
    st.lists(st.integers(4, 12), min_size=3, max_size=4).map(tuple),
    st.integers(1, 4),
    st.integers(-1, 1),
    st.sampled_from([0.01, 0.1, 0.3]),
    st.integers(0, 1000),
)
def test_no_random_start_beats_a_clear_fit(shape, rank, extra, noise, seed):
    tensor = source(planted(shape, max(1, rank + extra), noise, seed)[0])
    if fit := clear_fit(tensor, rank, seed, 1e-9, 60):
        rivals = fit_from(tensor, random_starts(tensor, rank, 12, seed), (), 1e-9, 100)
        assert fit.loss[0] <= rivals.loss.min() * (1 + 1e-7)


def test_a_race_gives_up_a_diverging_start_and_keeps_the_winner():
    tensor = source(np.random.default_rng(2).standard_normal((6, 6, 6)))
    starts = random_starts(tensor, 3, 10, 0)
    patient, raced = (fit_from(tensor, starts, (), 1e-9, 300, race) for race in (False, True))
    assert raced.loss.min() == pytest.approx(patient.loss.min(), rel=1e-9)
    assert raced.converged[raced.loss.argmin()]
    assert raced.iterations.sum() < 0.7 * patient.iterations.sum()
    assert not raced.converged[raced.loss > 1.0001 * patient.loss].any()


def test_fits_are_grouped_whatever_the_order_and_signs_of_their_components():
    first, second = (planted((9, 8, 7), 3, seed=seed)[1] for seed in (0, 1))
    pairs = zip(first, second, strict=True)
    loadings = [np.stack([a.T, b.T, -a.T[::-1], b.T]) for a, b in pairs]
    assert leaders(loadings, np.array([3.0, 1.0, 2.0, 4.0])).tolist() == [2, 1, 2, 1]


@pytest.mark.parametrize("starts", [2, 10])
@pytest.mark.parametrize("mode", range(3))
def test_one_nonnegative_mode_keeps_the_signs_of_the_others(backend, mode, starts):
    for seed in range(8):
        factors = planted((22, 18, 14), 2, seed=seed)[1]
        factors[mode] = abs(factors[mode]) + 0.1
        x = full(factors) + np.random.default_rng(seed).normal(0, 0.05, (22, 18, 14))
        model = gc.parafac(x, 2, nonnegative=[mode], starts=starts, rng=seed, backend=backend)
        assert model.explained >= explained(x, (np.ones(2), factors))
