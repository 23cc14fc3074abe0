"""Published data against values from converged fits and from the N-way toolbox."""

import numpy as np
import pytest

import gpucorcon as gc
from gpucorcon import datasets

pytestmark = pytest.mark.usefixtures("data_dir")


@pytest.mark.parametrize(
    ("name", "rank", "explained", "by_rank", "by_core"),
    [
        ("sugar", 1, 96.679990, 100, 100),
        ("sugar", 2, 99.281787, 100, 100),
        ("sugar", 3, 99.858809, 93.414, 93.478),
        ("sugar", 4, 99.927620, -575.5, -2.268),
        ("sugar", 5, 99.965573, -1880, -0.756),
        ("amino", 1, 64.389998, 100, 100),
        ("amino", 2, 86.773498, 100, 100),
        ("amino", 3, 99.937257, 99.867, 99.869),
        ("bread", 2, 76.311264, 100, 100),
        ("bread", 3, 80.989359, 59.446, 70.621),
        ("bread", 4, 83.705147, -3424, 10.325),
    ],
)
def test_least_squares_models(backend, name, rank, explained, by_rank, by_core):
    x = getattr(datasets, name)()
    model = gc.parafac(x, rank, rng=0, backend=backend)
    assert model.converged
    assert model.explained == pytest.approx(explained, abs=1e-4)
    assert gc.corcondia(x, model) == pytest.approx(
        by_rank, abs=0.05 if by_rank > 0 else -0.002 * by_rank
    )
    assert gc.corcondia(x, model, denominator="core") == pytest.approx(by_core, abs=0.05)


def test_amino_rank_four_has_a_degenerate_fit_and_a_better_one():
    x = np.asarray(datasets.amino())
    singles = [
        gc.batched.parafac(x[None], 4, starts=1, max_iter=200, rng=seed) for seed in range(60)
    ]
    degenerate = [fits.explained[0] for fits in singles if fits.degenerate[0]]
    assert degenerate
    assert gc.parafac(x, 4, rng=0).explained > max(degenerate)


@pytest.mark.parametrize(
    ("nonnegative", "rank", "explained", "by_rank", "by_core"),
    [
        (False, 4, 99.902402, 5.3, 50.695),
        (True, 3, 99.510350, -54.4, 27.473),
        (True, 4, 99.882450, 46.8, 59.957),
    ],
)
def test_models_with_missing_values(nonnegative, rank, explained, by_rank, by_core):
    x = datasets.sugar(complete=False)
    assert gc.parafac(x, rank, nonnegative=nonnegative, rng=0).explained >= explained - 1e-6
    fits = (gc.parafac(x, rank, nonnegative=nonnegative, starts=1, rng=seed) for seed in range(30))
    same = next(model for model in fits if abs(model.explained - explained) < 2e-6)
    assert gc.corcondia(x, same) == pytest.approx(by_rank, abs=0.5)
    assert gc.corcondia(x, same, denominator="core") == pytest.approx(by_core, abs=0.5)


@pytest.mark.parametrize(
    ("method", "ratio", "expected", "tolerance"),
    [
        ("orthonormal", 0.5, (91.5, 93.2, 94.7, 92.9), 1),
        ("orthonormal", 0.2, (88.2, 92.5, 95.5, 90.8), 1),
        ("orthonormal", 0.08, (61.4, 82.3, 91.9, 69.6), 5),
        ("gaussian", 0.5, (90.3, 93.1, 95.1, 92.3), 1),
        ("gaussian", 0.2, (87.3, 91.8, 95.1, 89.9), 1),
        ("gaussian", 0.08, (57.8, 81.2, 90.8, 67.8), 5),
        ("gaussian", (0.5, 0.5, 1.0), (70.3, 83.8, 91.2, 75.2), 5),
        ("gaussian", (0.2, 0.2, 1.0), (62.3, 81.2, 90.2, 70.2), 5),
        ("gaussian", (0.08, 0.08, 1.0), (0.0, 55.8, 81.4, 46.7), 5),
    ],
)
def test_study_distributions(method, ratio, expected, tolerance):
    result = gc.study(datasets.sugar(), 3, ratios=[ratio], methods=method, samples=2000, rng=0)
    clipped = result.scores(3, method, ratio).clip(0)
    assert (*np.percentile(clipped, [25, 50, 75]), clipped.mean()) == pytest.approx(
        expected, abs=tolerance
    )


def test_tucker_compression_preserves_the_score_until_a_mode_is_too_short():
    for cell, expected in zip(
        gc.study(datasets.sugar(), 3, methods="tucker", rng=0).cells,
        (93.4, 93.4, 93.4, 66.7),
        strict=True,
    ):
        np.testing.assert_allclose(cell.scores, [expected] * 10, atol=0.1)
        assert cell.too_far == (expected < 90)


def test_overfactored_ranks_are_not_preserved_at_four_percent():
    result = gc.study(
        datasets.sugar(), [4, 5], ratios=0.04, methods="orthonormal", samples=300, rng=0
    )
    assert [cell.scores.clip(0).mean() for cell in result.cells] == pytest.approx([30, 14], abs=5)


@pytest.mark.parametrize("method", ["gaussian", "orthonormal"])
@pytest.mark.parametrize(("ratio", "samples"), [(0.5, 35), (0.2, 70), (0.08, 200)])
def test_default_fits_score_like_the_best_of_thirty_starts(method, ratio, samples):
    x, options = datasets.sugar(), {"samples": samples, "rng": 0, "backend": "numpy"}
    found = gc.study(x, 3, ratios=ratio, methods=method, **options).cells[0].scores
    tensors = gc.compress(x, ratio, method=method, **options).tensors
    best = gc.batched.corcondia(
        tensors, gc.batched.parafac(tensors, 3, starts=30, max_iter=300, rng=1)
    )
    assert np.mean(abs(found.clip(0) - best.clip(0)) <= 1) >= 0.97


def test_rotating_a_tensor_with_scatter_masked_leaves_its_scores():
    x = datasets.sugar(complete=False)
    result = gc.study(x, [3, 4], ratios=[(1.0, 1.0, 1.0)], methods="orthonormal", samples=2, rng=0)
    for cell in result.cells:
        np.testing.assert_allclose(cell.scores, result.baseline[cell.rank - 1].score, atol=0.1)


@pytest.mark.parametrize("slope", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_a_component_that_runs_into_a_masked_corner_is_avoided_or_flagged(slope, seed):
    x = np.array(datasets.sugar())
    emission, excitation = np.indices(x.shape[1:])
    x[:, emission < slope * excitation] = np.nan
    model = gc.parafac(x, 3, rng=seed)
    if slope == 1:
        assert not model.degenerate
        assert gc.corcondia(x, model) == pytest.approx(93.4, abs=0.5)
    else:  # even a start from the complete tensor's model runs away
        assert model.degenerate


@pytest.mark.parametrize("name", ["sugar", "amino"])
@pytest.mark.parametrize("seed", range(3))
def test_three_components_are_selected(name, seed):
    assert gc.select_rank(getattr(datasets, name)(), rng=seed).rank == 3


@pytest.mark.parametrize("name", ["sugar", "dorrit_trp_dopa", "hplc_nme2_cl"])
def test_known_ranks_despite_model_error(data_dir, name):
    if not (path := data_dir / "known_rank" / f"{name}.npz").exists():
        pytest.skip("no tensors of known rank")
    with np.load(path) as file:
        assert gc.select_rank(file["x"], nonnegative=True, rng=0).rank == file["rank"]
