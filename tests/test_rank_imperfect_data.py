"""Ranks of data that is tiny, spoilt or without a sharp rank, however it is stored or modelled."""

import itertools
import pickle

import numpy as np
import pytest
import scipy.sparse
import xarray
from references import full, planted
from scipy.ndimage import gaussian_filter1d

import gpucorcon as gc
from gpucorcon.ranks import halves, reduction

X = planted((16, 14, 10), 2, noise=0.05, positive=True)[0]


def falling(shape, count, power, seed=0):
    """Very many components, whose sizes fall as a power of their number."""
    factors = planted(shape, count, seed=seed)[1]
    factors = [f / np.linalg.norm(f, axis=0) for f in factors]
    return full([factors[0] * np.arange(1, count + 1) ** -power, *factors[1:]])


def test_gains_that_fall_slowly_leave_a_choice_and_the_scan_ends():
    x = falling((20, 16, 8), 80, 0.8)
    found = gc.select_rank(x, rng=0)
    assert 0 < found.rank < len(found.evidence) < 20
    assert found.rank in found.plausible
    assert len(found.plausible) > 1
    assert sum(found.evidence[r - 1].confidence for r in found.plausible) >= 0.9
    assert "leaves a choice" in " ".join(str(found).split())
    assert f"Rank {found.rank + 1} adds" in found.reason
    assert gc.select_rank(x, max_rank=9, rng=0).rank < 9


def test_a_sharp_rank_is_called_clear():
    found = gc.select_rank(X, rng=0)
    assert found.plausible == range(2, 3)
    assert "Plausible: only 2. The data has a clear rank." in str(found)


@pytest.mark.parametrize(("shape", "rank"), [((2, 2, 2), 1), ((3, 2, 2), 2), ((3, 3, 3), 2)])
def test_tiny_tensors(shape, rank):
    assert gc.select_rank(planted(shape, rank, noise=1e-4)[0], rng=0).rank == rank


def test_weak_components_beside_one_ten_million_times_as_large():
    factors = planted((14, 12, 10), 3, positive=True)[1]
    x = full([factors[0] * [1e7, 1, 1], *factors[1:]])
    x += 1e-3 * np.random.default_rng(0).standard_normal(x.shape)
    assert gc.select_rank(x, rng=0).rank == 3


@pytest.mark.parametrize("memory", [None, "1500kB"])
def test_smooth_noise_is_noise_in_memory_and_streamed(memory):
    x = gaussian_filter1d(np.random.default_rng(0).standard_normal((40, 50, 30)), 4, axis=1)
    found = gc.select_rank(x, memory=memory, rng=0)
    assert (found.rank, len(found.evidence)) == (0, 6)


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize(
    ("cells", "value"),
    [
        ([(3, 4, 5)], 5 * X.max()),
        ([(3, 4, 5), (3, 5, 5)], 20 * X.max()),
        ([(n, (3 * n) % 14, (7 * n) % 10) for n in range(9)], -9999),
    ],
)
def test_stray_cells_are_left_out_and_named(store, cells, value):
    x, gaps = X.copy(), X.copy()
    x[tuple(np.transpose(cells))], gaps[tuple(np.transpose(cells))] = value, np.nan
    found = gc.select_rank(store(x), max_rank=3, starts=4, rng=0)
    assert (found.rank, sorted(found.strays)) == (2, cells)
    assert str(cells[0]) in found.cautions[0]
    assert found.model.explained == pytest.approx(gc.parafac(gaps, 2, rng=0).explained)


def test_a_stray_cell_is_named_by_its_labels_past_a_missing_sample():
    x = xarray.DataArray(X.copy(), dims=("id", "b", "c"), coords={"id": list("abcdefghijklmnop")})
    x[1], x[3, 4, 5] = np.nan, -9999
    with pytest.warns(UserWarning, match="wholly missing"):
        found = gc.select_rank(x, max_rank=2, starts=4, rng=0)
    assert found.strays == ((3, 4, 5),)
    assert "(d, 4, 5)" in found.cautions[0]


def test_a_sample_with_a_component_to_itself_is_named():
    x, (_, second, third) = X.copy(), planted(X.shape, 1, seed=5, positive=True)[1]
    x[11] += 3 * second @ third.T
    found = gc.select_rank(x, rng=0)
    assert found.rank == 3
    assert "one sample alone: check 11," in " ".join(found.cautions)


def test_an_edit_of_the_array_changes_nothing_that_is_computed_later():
    x = X.copy()
    found, expected = (gc.select_rank(y, max_rank=2, rng=0) for y in (x, X))
    x[::2] = 7
    assert found.at(1).model.explained == expected.at(1).model.explained
    assert found.halves.score == expected.halves.score


def test_an_edit_of_a_streamed_array_is_refused():
    x = planted((40, 40, 30), 1, noise=0.1)[0]
    found = gc.select_rank(x, max_rank=1, memory="1200kB", rng=0)
    x[0, 0, 0] += 1
    with pytest.raises(gc.InputError, match="has changed"):
        found.at(2)


def test_halves_and_compressions_wait_until_they_are_read(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(halves, "validate")
        patch.delattr(reduction, "spread")
        found = gc.select_rank(X, rng=0)
        assert "2 components" in str(found)
    assert pickle.loads(pickle.dumps(found)).halves.passed


def test_constraints_and_weights_reach_the_selection():
    weights = np.linspace(1, 5, X.shape[2])
    options = {"orthogonal": 2, "nonnegative": [0], "entry_weights": weights, "rng": 0}
    found = gc.select_rank(X, max_rank=2, **options).at(2)
    assert found.model.explained == pytest.approx(gc.parafac(X, 2, **options).explained)
    assert (found.settings["orthogonal"], found.settings["weighted"]) == (2, True)


def test_orthogonal_scores_limit_the_scan_and_the_halves():
    x = planted((5, 14, 10), 3, noise=0.05)[0]
    found = gc.select_rank(x, orthogonal=0, rng=0)
    assert len(found.evidence) == 5
    assert found.at(3).halves is None
    with pytest.raises(gc.InputError, match="two halves need 6"):
        gc.split_half(x, 3, orthogonal=0)


@pytest.mark.parametrize(
    "validate",
    [
        lambda x, **options: gc.split_half(x, 3, splits=1, **options),
        lambda x, **options: gc.select_rank(x, max_rank=1, starts=2, **options).at(2).halves,
    ],
)
def test_the_halves_keep_every_constraint(validate, monkeypatch):
    monkeypatch.setattr(halves, "SPLITS_IN_DOUBT", 1)
    x = planted((8, 9, 8, 7), 2, noise=0.3, positive=True)[0]
    x[:, 0] *= -1
    found = validate(x, nonnegative=[1], unimodal=[2], orthogonal=3, rng=0)
    positive, peaked, orthogonal = (factor[0, 0] for factor in found.factors[1:])
    assert positive.min() >= 0
    for slopes in np.sign(np.diff(peaked, axis=0).round(12)).T:
        assert np.count_nonzero(np.diff(slopes[slopes != 0])) <= 1
    np.testing.assert_allclose(np.triu(orthogonal.T @ orthogonal, 1), 0, atol=1e-8)


@pytest.mark.parametrize(
    ("passes", "splits", "passed", "in_doubt"),
    [
        ([1], 6, True, False),
        ([1, 0, 1, 1, 0, 1, *[0] * 18], 16, False, False),
        ([1, 0], 24, False, True),
    ],
)
def test_splitting_goes_on_while_the_verdict_is_in_doubt(
    monkeypatch, passes, splits, passed, in_doubt
):
    script = itertools.cycle(passes)

    def scripted(parts, whole, *_):
        agrees = next(script)
        return [np.array([rows, rows * agrees]) for rows in whole]

    monkeypatch.setattr(halves, "_fit_pair", scripted)
    found = gc.split_half(X, 2, rng=0)
    assert (len(found.worst), found.passed, found.in_doubt) == (splits, passed, in_doubt)
    assert ("in doubt" in str(found)) == in_doubt


def test_scatter_that_was_left_in_does_not_keep_the_scan_going():
    x = planted((5, 60, 30), 2, noise=0.01, positive=True)[0]
    offset = np.linspace(0, 1, 60)[:, None] - np.linspace(0.1, 0.9, 30)
    x += 3 * x.mean() * np.exp(-((offset / 0.02) ** 2))
    found = gc.select_rank(xarray.DataArray(x, dims=("sample", "emission", "excitation")), rng=0)
    assert len(found.evidence) == 6
    assert "mask the scatter" in " ".join(found.cautions)


def test_a_mirror_image_of_the_first_component_is_not_smooth_noise():
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 14)[:, None]
    peaks = np.exp(-(((grid - [0.25, 0.75]) / 0.15) ** 2))
    x = full([np.linalg.qr(rng.standard_normal((16, 2)))[0], peaks, peaks])
    assert gc.select_rank(x + 0.1 * x.std() * rng.standard_normal(x.shape), rng=0).rank == 2
