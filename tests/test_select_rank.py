import pickle

import numpy as np
import pytest
import xarray
from references import full, planted, with_gaps
from scipy.signal import lfilter

import gpucorcon as gc


@pytest.mark.parametrize(
    ("shape", "rank"),
    [
        ((20, 15, 10), 1),
        ((20, 15, 10), 3),
        ((20, 15, 3), 4),
        ((9, 8, 7, 6), 2),
        ((6, 5, 5, 4, 4), 2),
    ],
)
def test_planted_ranks_are_found(shape, rank):
    found = gc.select_rank(planted(shape, rank, noise=0.1)[0], max_rank=rank + 1, rng=0)
    assert (found.rank, found.model.rank, found.cautions) == (rank, rank, ())
    assert f"Rank {rank}" in found.reason


@pytest.mark.parametrize(("gaps", "nonnegative"), [(0, False), (0.2, True)])
def test_evidence_for_each_rank(backend, gaps, nonnegative):
    x = with_gaps(planted((24, 20, 8), 3, noise=0.05, positive=True)[0], gaps)
    found = gc.select_rank(x, max_rank=4, starts=4, nonnegative=nonnegative, rng=0, backend=backend)
    right, over = found.evidence[2:]
    assert found.rank == 3
    assert [item.informative for item in found.evidence] == [False, nonnegative, True, True]
    assert right.corcondia == pytest.approx(gc.corcondia(x, right.model))
    assert min(right.corcondia, *right.spread) > 90
    assert right.split_half > 0.98
    assert found.halves.passed
    assert right.gain > 10 > 1.3 > over.gain
    assert right.agreement > 0.5
    assert found.leverage.sum() == pytest.approx(3)
    assert found.residuals.sum() == pytest.approx(np.nansum(x**2) * (1 - right.explained / 100))


@pytest.mark.parametrize("shape", [(20, 15, 10), (50, 8, 5), (8, 7, 6, 5), (5, 5, 5)])
def test_pure_noise_has_no_structure(shape):
    found = gc.select_rank(np.random.default_rng(0).standard_normal(shape), max_rank=2, rng=0)
    assert (found.rank, found.model) == (0, None)
    assert "no trilinear structure" in found.reason


def test_max_rank_only_caps_the_answer():
    x = planted((20, 15, 12), 4, noise=0.2)[0]
    found = [gc.select_rank(x, max_rank=top, rng=0) for top in (2, 4, 5, 7)]
    assert [item.rank for item in found] == [2, 4, 4, 4]
    assert ["hold more than" in " ".join(item.cautions) for item in found] == [
        True,
        False,
        False,
        False,
    ]
    assert [len(item.evidence) for item in found] == [2, 4, 5, 7]
    np.testing.assert_array_equal(found[1].model.weights, found[3].model.weights)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_change_neither_rank_nor_scores(unit):
    x = planted((20, 15, 10), 3, noise=0.2)[0]
    plain, scaled = (gc.select_rank(y, max_rank=4, rng=0) for y in (x, unit * x))
    assert scaled.rank == plain.rank == 3
    for a, b in zip(plain.evidence, scaled.evidence, strict=True):
        assert (b.corcondia, b.explained, b.gain) == pytest.approx(
            (a.corcondia, a.explained, a.gain), rel=1e-6
        )


@pytest.mark.parametrize(
    ("x", "rank"),
    [(np.ones((2, 3, 4)), 1), (planted((9, 8, 7), 3)[0], 3), (full([np.eye(4)] * 3), 4)],
)
def test_exact_tensors(x, rank):
    found = gc.select_rank(x, rng=0)
    assert found.rank == len(found.evidence) == rank


def test_collinear_components_are_found_although_corcondia_is_low():
    factors = [f + 3.0 for f in planted((25, 20, 15), 4)[1]]
    x = full(factors)
    x += 0.05 * x.std() * np.random.default_rng(1).standard_normal(x.shape)
    assert gc.select_rank(x, max_rank=5, rng=0).rank == 4


def test_one_wild_entry_or_one_noisy_sample_is_not_a_component():
    x = planted((20, 15, 10), 2, noise=0.2)[0]
    spiked, noisy = x.copy(), x.copy()
    spiked[1, 2, 3] += 10
    noisy[4] += 1.5 * np.random.default_rng(1).standard_normal((15, 10))
    assert [gc.select_rank(y, max_rank=4, rng=0).rank for y in (spiked, noisy)] == [2, 2]


def test_threshold_rule_takes_the_highest_rank_that_passes():
    x = planted((20, 15, 10), 3, noise=0.2)[0]
    found = gc.select_rank(x, max_rank=5, rule="threshold", threshold=90, rng=0)
    assert found.rank == max(item.rank for item in found.evidence if item.corcondia >= 90)


def test_labels_and_missing_samples_reach_the_result():
    values = planted((10, 12, 8), 2, noise=0.05)[0]
    values[:, 3] = np.nan
    x = xarray.DataArray(
        values,
        dims=("em", "sample", "ex"),
        coords={"em": ("em", np.arange(10) + 300, {"units": "nm"})},
    )
    with pytest.warns(UserWarning, match="sample is wholly missing at index 3"):
        found = gc.select_rank(x, max_rank=3, sample_mode=1, rng=0)
    assert (found.rank, found.shape, found.axes[0].title) == (2, (10, 12, 8), "em (nm)")
    for by_sample in (found.leverage, found.residuals, found.model.factors[1][:, 0]):
        assert np.flatnonzero(np.isnan(by_sample)).tolist() == [3]


def test_confidence_and_candidates():
    found = gc.select_rank(planted((20, 15, 10), 3, noise=0.2)[0], rng=0)
    chances = list(found.candidates.values())
    assert (next(iter(found.candidates)), chances[0]) == (3, found.confidence)
    assert chances == sorted(chances, reverse=True)
    assert 0.9 < found.confidence <= sum(chances) <= 1
    assert "For: " in found.reason
    assert "Against" not in found.reason


@pytest.mark.parametrize(("rank", "noise"), [(8, 1.5), (13, 0.1)])
def test_the_scan_goes_as_far_as_the_evidence(rank, noise):
    factors = [np.linalg.qr(f)[0] for f in planted((30, 25, 20), rank)[1]]
    x = full(factors)
    x += noise * x.std() * np.random.default_rng(0).standard_normal(x.shape)
    calls = []
    found = gc.select_rank(x, rng=0, progress=lambda *counts: calls.append(counts))
    assert found.rank == rank
    assert rank < len(found.evidence) <= rank + 4
    assert calls[-1] == (len(found.evidence),) * 2
    assert all(done < total for done, total in calls[:-1])


def test_autocorrelated_noise_is_not_structure():
    noise = np.random.default_rng(0).standard_normal((20, 30, 15))
    assert gc.select_rank(lfilter([1], [1, -0.85], noise, axis=1), rng=0).rank == 0


def test_a_drifting_peak_is_one_component():
    rng, time = np.random.default_rng(0), np.arange(40)[:, None]
    centres = [14, 20, 26] + rng.standard_normal((12, 1, 3)) * [0.02, 0.5, 0.02]
    peaks = rng.uniform(0.2, 1, (12, 1, 3)) * np.exp(-(((time - centres) / 4) ** 2))
    x = peaks @ rng.random((3, 20))
    assert gc.select_rank(x + 1e-4 * rng.standard_normal(x.shape), rng=0).rank == 3


def test_a_weak_component_in_white_noise_counts_beside_very_strong_ones():
    shape, rng = (40, 35, 30), np.random.default_rng(0)
    factors = [np.linalg.qr(rng.standard_normal((n, 3)))[0] for n in shape]
    factors[0] *= [3000, 900, 1.5**0.5 * sum(np.sqrt(n - 1) for n in shape)]
    assert gc.select_rank(full(factors) + rng.standard_normal(shape), rng=0).rank == 3


def test_a_score_that_failed_is_not_marked_as_one_that_cannot():
    # Both modes of length 2 leave the core no spare entries, and this tensor has no best rank 2.
    x = np.einsum("abc,ia->ibc", [[[1, 0], [0, 1]], [[0, -1], [1, 0]]], planted((9, 2, 2), 2)[1][0])
    for item in gc.select_rank(x, max_rank=2, rng=0).evidence:
        assert item.informative or item.corcondia > 99


@pytest.mark.parametrize("rank", [2, 5])
def test_at_gives_the_selection_at_another_rank(rank, tmp_path):
    x = planted((12, 10, 8), 3, noise=0.2)[0]
    found = gc.select_rank(x, max_rank=4, starts=3, rng=0)
    other, model = found.at(rank), gc.parafac(x, rank, starts=3, rng=0)
    assert (found.rank, other.rank, other.candidates) == (3, rank, found.candidates)
    assert other.confidence < 0.1
    assert "Plausible: only 3." in str(other)
    np.testing.assert_array_equal(other.model.weights, model.weights)
    assert other.evidence[rank - 1].corcondia == pytest.approx(gc.corcondia(x, model))
    assert other.residuals.sum() == pytest.approx(((x - model.reconstruct()) ** 2).sum())
    assert other.halves.rank == rank
    assert len(other.export_loadings(tmp_path)[0].read_text().splitlines()) == 1 + rank
    assert other.at(3).confidence == found.confidence


def test_a_selection_pickles_without_its_tensor():
    x = planted((40, 30, 20), 1, noise=0.1)[0]
    found = gc.select_rank(x, max_rank=2, rng=0)
    stored = pickle.dumps(found)
    assert len(stored) < x.nbytes / 4
    assert str(pickle.loads(stored)) == str(found)
    with pytest.raises(gc.InputError, match="no longer has its tensor"):
        pickle.loads(stored).at(2)
    with pytest.raises(gc.InputError, match="at least 1"):
        found.at(0)


def test_limits_are_refused_at_once():
    with pytest.raises(gc.InputError, match="leave it out"):
        gc.select_rank(np.ones((3, 3, 3)), max_rank=10**9)
    with pytest.raises(gc.InputError, match="14 modes"):
        gc.select_rank(np.ones((2,) * 14))
