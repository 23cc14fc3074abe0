import numpy as np
import pytest
import references
from hypothesis import given
from hypothesis import strategies as st
from references import planted, with_gaps
from tensorly.decomposition import parafac as tensorly_parafac

import gpucorcon as gc
from gpucorcon.backend.arrays import to_host
from gpucorcon.cp.consistency import spare_entries

shapes = st.lists(st.integers(2, 7), min_size=3, max_size=4).map(tuple)
seeds = st.integers(0, 999)


@pytest.mark.parametrize("denominator", ["rank", "core"])
@pytest.mark.parametrize(
    ("shape", "gaps"),
    [
        ((9, 8, 7), 0),
        ((9, 8, 2), 0),
        ((5, 4, 6, 4), 0),
        ((9, 8, 7), 0.3),
        ((9, 8, 2), 0.2),
        ((5, 4, 6, 4), 0.3),
    ],
)
def test_score_matches_the_literal_definition(backend, shape, gaps, denominator):
    x, factors = planted(shape, 3, noise=0.3)
    x, weights = with_gaps(x, gaps), np.array([1.2, 0.7, -1.0])
    expected = references.corcondia(x, weights, factors, denominator)
    assert gc.corcondia(
        x, (weights, factors), denominator=denominator, backend=backend
    ) == pytest.approx(expected, abs=1e-7)
    if not gaps:
        stacked = weights[None], [factor[None] for factor in factors]
        found = gc.batched.corcondia(x[None], stacked, denominator=denominator, backend=backend)
        assert to_host(found)[0] == pytest.approx(expected, abs=1e-7)


@given(shapes, st.integers(1, 4), seeds, st.sampled_from([1e-12, 1, 1e12]))
def test_score_ignores_scale_order_signs_mode_order_and_units(shape, rank, seed, unit):
    x, factors = planted(shape, rank, noise=0.3, seed=seed)
    rng = np.random.default_rng(seed)
    scales = rng.choice([-100, -1, 0.01, 3], (len(shape), rank))
    order, modes = rng.permutation(rank), rng.permutation(len(shape))
    model = (unit / scales.prod(axis=0))[order], [(factors[n] * scales[n])[:, order] for n in modes]
    assert gc.corcondia(unit * x.transpose(modes), model) == pytest.approx(
        gc.corcondia(x, (None, factors)), abs=1e-6
    )


@given(shapes, st.integers(1, 5), seeds)
def test_exact_models_score_100_even_with_modes_shorter_than_the_rank(shape, rank, seed):
    x, factors = planted(shape, rank, seed=seed)
    assert gc.corcondia(x, (None, factors)) == pytest.approx(100, abs=1e-8)


def test_exact_rank_four_factors_of_a_three_slab_tensor():
    x, factors = planted((20, 15, 3), 4)
    assert gc.corcondia(x, (np.ones(4), factors)) == pytest.approx(100)


def judged_model(shape, rank, seed):
    """An exact PARAFAC tensor, and a model in the same subspaces that scores well below 100."""
    x, factors = planted(shape, rank, seed=seed)
    rng = np.random.default_rng(seed)
    return x, [f @ (np.eye(rank) + 0.2 * rng.standard_normal((rank, rank))) for f in factors]


def assert_preserved(x, factors, matrices):
    y = x
    for mode, matrix in enumerate(matrices):
        y = gc.mode_product(y, matrix, mode)
    compressed = [matrix @ factor for matrix, factor in zip(matrices, factors, strict=True)]
    assert gc.corcondia(y, (None, compressed)) == pytest.approx(
        gc.corcondia(x, (None, factors)), rel=1e-7, abs=1e-7
    )
    assert gc.corcondia(y, gc.parafac(y, factors[0].shape[1], rng=0)) == pytest.approx(
        100, abs=1e-4
    )


@given(st.integers(2, 4), st.integers(0, 3), seeds)
def test_claim_1_rowspaces_that_hold_the_fibres_preserve_the_score(rank, extra, seed):
    x, factors = judged_model((12, 10, 9), rank, seed)
    rng = np.random.default_rng(seed + 1)
    spans = [np.hstack([f, rng.standard_normal((len(f), extra))]) for f in factors]
    assert_preserved(
        x, factors, [np.linalg.qr(s @ rng.standard_normal((rank + extra,) * 2))[0].T for s in spans]
    )


@given(st.integers(2, 4), seeds)
def test_claim_2_tucker_compression_preserves_the_score(rank, seed):
    x, factors = judged_model((12, 10, 9), rank, seed)
    assert_preserved(x, factors, [factor.T for factor in gc.tucker(x, rank).factors])


@pytest.mark.parametrize(("shape", "rank"), [((8, 7, 6), 1), ((8, 7, 6), 2), ((11, 2, 7), 3)])
def test_a_core_without_spare_entries_scores_100(shape, rank):
    x = planted(shape, rank, noise=0.2)[0]
    assert spare_entries(shape, rank) == 0
    assert gc.corcondia(x, gc.parafac(x, rank, rng=0)) == pytest.approx(100, abs=1e-3)
    assert spare_entries((8, 7, 6), 3) == 6


def test_tensorly_models_are_accepted():
    x = planted((9, 8, 7), 3, noise=0.2)[0]
    model = tensorly_parafac(x, 3)
    assert gc.corcondia(x, model) == pytest.approx(references.corcondia(x, *model))


@pytest.mark.parametrize("denominator", ["rank", "core"])
def test_a_model_of_zeros_scores_0(denominator):
    x, factors = planted((6, 5, 2), 3)
    assert gc.corcondia(x, (np.zeros(3), factors), denominator=denominator) == 0
