"""Stray cells where they meet constraints, gaps and centring, and what must not pass for them."""

import numpy as np
import pytest
import scipy.sparse
import xarray
from references import planted

import gpucorcon as gc
from gpucorcon.ranks import residuals

X = planted((16, 14, 10), 2, noise=0.05, positive=True)[0]
CELL = (3, 4, 5)


def spoilt(value, x=X):
    x = x.copy()
    x[CELL] = value
    return x


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize("value", [-9999, -3 * X.max()])
def test_a_negative_cell_that_no_nonnegative_component_can_take(store, value):
    found = gc.select_rank(store(spoilt(value)), nonnegative=True, max_rank=3, rng=0)
    assert (found.rank, found.strays) == (2, (CELL,))


def test_codes_that_share_fibres_are_all_found():
    x = X.copy()
    cells = [(n, n % 5, n % 3) for n in range(16)] + [(0, 9, 0), (1, 1, 8), (12, 3, 0)]
    x[tuple(np.transpose(cells))] = -9999
    found = gc.select_rank(x, max_rank=3, rng=0)
    assert (found.rank, sorted(found.strays)) == (2, sorted(cells))


def test_too_many_codes_to_leave_out_are_named():
    x = X.copy()
    x.flat[np.random.default_rng(0).choice(x.size, 60, replace=False)] = -9999
    found = gc.select_rank(x, max_rank=2, rng=0)
    assert not found.strays
    assert any("and 55 more could not be left out" in caution for caution in found.cautions)


@pytest.mark.parametrize("seed", range(3))
def test_a_stray_cell_among_gaps(seed):
    x = np.where(np.random.default_rng(seed).random(X.shape) < 0.2, np.nan, X)
    found = gc.select_rank(spoilt(5 * X.max(), x), max_rank=3, rng=0)
    assert (found.rank, found.strays) == (2, (CELL,))


def test_centring_spreads_a_stray_cell_over_its_fibre():
    x = spoilt(-9999)
    found = gc.select_rank(x - x.mean(axis=0), max_rank=3, rng=0)
    assert (found.rank, found.strays[0]) == (2, CELL)
    assert sorted(found.strays) == [(n, 4, 5) for n in range(16)]


def test_a_line_that_is_strong_in_two_samples_is_a_component():
    x, amounts = X.copy(), np.linspace(0.2, 3, 16)
    amounts[[2, 9]] = 40, 25
    x[:, 4, 5] += amounts * X.max()
    found = gc.select_rank(x, max_rank=4, rng=0)
    assert (found.rank, found.strays) == (3, ())


@pytest.mark.parametrize("where", [np.s_[:, 4, 5], np.s_[:2, :2, :2]])
def test_a_strong_line_or_block_is_not_scattered(where):
    x = X.copy()
    x[where] = 100 * X.max()
    assert not len(residuals.wild_cells(x))


def test_scatter_ends_the_scan_when_only_the_wavelengths_tell_fluorescence():
    emission, excitation = np.arange(300.0, 460, 4), np.arange(300.0, 450, 5)
    x = planted((4, 40, 30), 2, noise=0.001, positive=True)[0]
    x = x + x.max() * np.exp(-(((emission[:, None] - excitation) / 3) ** 2))
    labelled = xarray.DataArray(
        x, dims=("sample", "row", "column"), coords={"row": emission, "column": excitation}
    )
    found = gc.select_rank(labelled, rng=0)
    assert len(found.evidence) < 10
    assert any("mask the scatter" in caution for caution in found.cautions)


def test_orthogonal_scores_are_not_taken_for_drift():
    x = gc.datasets.fluorescence(shape=(20, 30, 12))
    assert not any("drift" in c for c in gc.select_rank(x, orthogonal=0, rng=0).cautions)
