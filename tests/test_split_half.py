"""Split halves, and the pairing of two models' components."""

import itertools

import numpy as np
import pytest
import scipy.sparse
import xarray
from references import planted, with_gaps

import gpucorcon as gc

X, FACTORS = planted((21, 15, 10), 3, noise=0.1, positive=True)


def cosine(a, b):
    return abs(a @ b) / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize(("gaps", "nonnegative"), [(0, False), (0.2, True)])
def test_the_planted_rank_passes_and_one_more_fails(backend, gaps, nonnegative):
    x, options = with_gaps(X, gaps), {"nonnegative": nonnegative, "rng": 0, "backend": backend}
    right, over = gc.split_half(x, 3, **options), gc.split_half(x, 4, splits=2, **options)
    assert (right.passed, over.passed) == (True, False)
    assert right.congruence.shape == (6, 3, 3)
    assert right.congruence.min() > 0.95
    assert "Rank 3 passes: 6 of 6" in str(right)
    assert len({sides.tobytes() for sides in right.halves}) == 6
    assert set(right.halves.sum(axis=1)) <= {10, 11}


def test_each_half_is_its_own_least_squares_model_in_the_order_of_the_whole():
    found, whole = gc.split_half(X, 3, splits=1, rng=0), gc.parafac(X, 3, rng=0)
    models = [gc.parafac(X[found.halves[0] == half], 3, rng=1) for half in (0, 1)]
    order = gc.congruence(whole, models[0], return_pairs=True)[1]
    expected = gc.congruence(*models, ignore=0)[1:, order]
    np.testing.assert_allclose(found.congruence[0, 1:], expected, atol=1e-4)
    np.testing.assert_allclose(found.factors[1][0, 0], models[0].factors[1][:, order], atol=2e-3)


def test_groups_stay_together_and_expose_a_component_that_one_site_lacks():
    scores, sites = FACTORS[0].copy(), np.array(["lake"] * 9 + ["river"] * 12)
    scores[sites == "lake", 0] = 0
    x = np.einsum("ir,jr,kr->ijk", scores, *FACTORS[1:])
    x += 0.01 * x.std() * np.random.default_rng(0).standard_normal(x.shape)
    by_site = gc.split_half(x, 3, groups=sites, rng=0)
    assert by_site.halves.tolist() == [(sites == "river").tolist()]
    assert (by_site.passed, gc.split_half(x, 3, rng=0).passed) == (False, True)
    quarters = gc.split_half(x, 3, groups=np.arange(21) % 4, rng=0).halves
    assert len(quarters) == 3
    np.testing.assert_array_equal(quarters[:, :17], quarters[:, 4:])


def test_most_means_more_than_half():
    found = gc.split_half(X, 3, rng=0)
    verdicts = []
    for split in range(4):
        found.congruence[split, 2, 1] = 0.94
        verdicts.append(found.passed)
    assert verdicts == [True, True, False, False]


def test_labels_a_missing_sample_and_the_plot():
    values = X.transpose(1, 2, 0).copy()
    values[..., 4] = np.nan
    x = xarray.DataArray(values, dims=("em", "ex", "sample"), coords={"em": np.arange(15) + 300})
    with pytest.warns(UserWarning, match="wholly missing"):
        found = gc.split_half(x, 3, splits=2, sample_mode=2, groups=np.arange(21) // 2, rng=0)
    assert np.argwhere(found.halves < 0).tolist() == [[0, 4], [1, 4]]
    panels = found.plot().axes
    assert [panel.get_xlabel() for panel in panels[-2:]] == ["em", "ex"]
    np.testing.assert_equal(panels[2].lines[2].get_data(), (x.em, found.factors[0][0, 1, :, 1]))


def test_the_plot_joins_a_long_mode_only_along_a_scale():
    rng = np.random.default_rng(0)
    x = np.einsum("i,j,k->ijk", 1 + rng.random(8), rng.random(200), np.hanning(200))
    panels = gc.split_half(x, 1, splits=1, rng=0).plot().axes
    assert [panel.lines[1].get_linestyle() for panel in panels] == ["None", "-"]


def test_a_half_of_zeros_fails():
    x = np.zeros((30, 28, 26))
    x[3, 4, 5] = 2
    assert not gc.split_half(x, 1, loss="squares", rng=0).congruence.any()
    assert gc.select_rank(x, rng=0).rank == 1


def test_the_samples_are_found_by_name():
    x = xarray.DataArray(X.transpose(1, 2, 0), dims=("emission", "excitation", "sample"))
    assert gc.split_half(x, 3, splits=1, rng=0).halves.shape == (1, 21)
    assert gc.select_rank(x, max_rank=3, rng=0).leverage.shape == (21,)


def test_sparse_input_gives_the_same():
    dense, sparse = (gc.split_half(x, 3, splits=2, rng=0) for x in (X, scipy.sparse.coo_array(X)))
    np.testing.assert_allclose(sparse.congruence, dense.congruence, atol=1e-6)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X[:3], {}, "two halves need 4"),
        (X, {"groups": [1, 2]}, "each of the 21 samples"),
        (X, {"groups": ["a"] * 21}, "fewer than 2 samples"),
        (X, {"splits": 0}, "at least 1"),
        (X, {"splits": 10**9}, "limit is 1,000"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(gc.InputError, match=message):
        gc.split_half(x, 2, **options)


@pytest.mark.parametrize("seed", range(5))
def test_congruence_pairs_as_well_as_any_permutation(seed):
    rng = np.random.default_rng(seed)
    a, b = ([rng.standard_normal((n, 4)) for n in (5, 6, 3)] for _ in range(2))

    def table(order):
        return np.array(
            [
                [cosine(f[:, i], g[:, j]) for i, j in enumerate(order)]
                for f, g in zip(a, b, strict=True)
            ]
        )

    best = max(itertools.permutations(range(4)), key=lambda order: table(order).prod(axis=0).sum())
    values, pairs = gc.congruence((None, a), (rng.random(4), b), return_pairs=True)
    assert tuple(pairs) == best
    np.testing.assert_allclose(values, table(best))


def test_congruence_of_models_with_other_samples_ranks_and_gaps():
    fewer = [-3 * factor[:, [2, 0]] for factor in FACTORS]
    fewer[0], fewer[1][4] = fewer[0][:5], np.nan
    values, pairs = gc.congruence((None, FACTORS), (None, fewer), return_pairs=True)
    assert pairs.tolist() == [1, -1, 0]
    np.testing.assert_allclose(values, [[np.nan] * 3, [1, np.nan, 1], [1, np.nan, 1]])
    with pytest.raises(gc.InputError, match="3 and 2 modes"):
        gc.congruence((None, FACTORS), (None, FACTORS[1:]))
    with pytest.raises(gc.InputError, match="no mode is left"):
        gc.congruence((None, FACTORS), (None, fewer), ignore=[1, 2])
