"""What a study concludes, and that it stays right on awkward tensors."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from references import planted, with_gaps

import gpucorcon as gc
from gpucorcon.backend.arrays import to_host
from gpucorcon.cp.search import Search
from gpucorcon.data import DenseSource
from gpucorcon.studies.long_mode import shortened
from gpucorcon.studies.record import Baseline, Baselines, Cell

X = planted((24, 40, 6), 3, noise=0.2)[0]
ONE_SAMPLE = {"ratios": 0.1, "methods": "tucker", "samples": 1, "rng": 0}


def made_up(score, cells, degenerate=False):
    """A study of rank 3. ``cells`` maps each ratio to its quartiles and any changed fields."""
    flags, made = np.ones(5, bool), []
    for ratio, (q1, q3, changes) in cells.items():
        scores = np.array([-1e9, q1, (q1 + q3) / 2, q3, 100])
        shape = (round(100 * np.prod(ratio)), 20, 5)
        cell = Cell(3, "gaussian", ratio, shape, False, True, scores, flags, ~flags)
        made.append(replace(cell, **changes))
    fits = Baselines([Baseline(3, score, 99.0, True, degenerate, True)])
    return gc.Study(
        (100, 20, 5), (3,), ("gaussian",), (*cells,), "rank", 0, "numpy", fits, (*made,)
    )


@pytest.mark.parametrize(
    ("score", "cells", "safe"),
    [
        (90, {0.1: (79, 95, {}), 0.5: (85, 95, {}), 0.2: (80, 100, {})}, 0.2),
        (90, {0.5: (85, 95, {}), 0.2: (70, 95, {}), 0.1: (85, 95, {})}, 0.5),
        (60, {0.5: (55, 71, {}), 0.2: (55, 65, {})}, None),
        (90, {0.5: (85, 95, {}), 0.2: (85, 95, {"too_far": True})}, 0.5),
        (100, {0.5: (100, 100, {"informative": False})}, None),
        (-500, {0.5: (-900, -20, {}), 0.2: (-900, 40, {})}, 0.5),
        (90, {(0.5, 0.5, 1.0): (85, 95, {}), 0.4: (85, 95, {})}, (0.5, 0.5, 1.0)),
        (np.nan, {0.5: (0, 0, {})}, None),
    ],
)
def test_the_safe_ratio_is_the_last_before_one_fails(score, cells, safe):
    assert made_up(score, cells).safe_ratio(3, "gaussian") == safe


def test_the_table_ends_with_the_safe_ratio_and_warns_of_a_degenerate_fit():
    sound, unstable = (made_up(s, {0.5: (85, 87, {})}, degenerate=s < 0) for s in (90, -9e14))
    assert str(sound).endswith("\n\nAt rank 3, compression is safe down to 50% for gaussian.")
    *_, note, verdict = str(unstable).splitlines()
    assert "uncompressed fit of rank 3 is degenerate" in note
    assert verdict == "At rank 3, compression is safe at no ratio studied."
    assert "rank 3 scores below 0" in str(made_up(-9e14, {0.5: (85, 87, {})}))
    assert unstable.summary()["uncompressed_degenerate"].all()
    with pytest.raises(gc.InputError, match="no cell"):
        sound.safe_ratio(2, "gaussian")


def test_a_ratio_that_compresses_nothing_is_not_called_safe():
    result = gc.study(X[:12, :16], 3, **ONE_SAMPLE)
    assert result.cells[0].shape == (12, 16, 6)
    assert result.safe_ratio(3, "tucker") is None
    assert "No ratio made the tensor smaller" in str(result)
    assert made_up(90, {1.0: (0, 0, {}), 0.5: (85, 95, {})}).safe_ratio(3, "gaussian") == 0.5


def test_sugar_is_safe_to_a_fifth_at_random_and_further_by_tucker(data_dir):
    result = gc.study(gc.datasets.sugar(), 3, samples=60, rng=0, backend="numpy")
    assert str(result).endswith("to 20% for gaussian and orthonormal, and down to 8% for tucker.")
    medians = [np.median(result.scores(3, "tucker", ratio)) for ratio in result.ratios]
    assert medians == pytest.approx([93.414] * 3 + [200 / 3], abs=0.01)


def test_other_ranks_are_fitted_only_when_they_are_read(monkeypatch):
    ranks, rough = [], Search.rough
    monkeypatch.setattr(Search, "rough", lambda s, rank: ranks.append(rank) or rough(s, rank))
    result = gc.study(X, 3, **ONE_SAMPLE)
    str(result), result.summary(), result.safe_ratio(3, "tucker")
    assert not ranks
    assert [fit.rank for fit in result.baseline] == [1, 2, 3, 4, 5]
    assert pickle.loads(pickle.dumps(result)).baseline == result.baseline
    assert ranks == [1, 2, 4, 5]


@pytest.mark.parametrize("kind", ["dense", "gaps", "sparse", "streamed", "long"])
def test_the_baseline_is_that_of_the_tensor_before_an_edit(backend, kind):
    shape = {"long": (3000, 6, 5), "streamed": (60, 60, 55)}.get(kind, X.shape)
    x = with_gaps(planted(shape, 3, noise=0.2)[0], 0.1 * (kind == "gaps"))
    expected = [gc.parafac(x, rank, rng=0, backend="numpy").explained for rank in (1, 2, 3)]
    x = scipy.sparse.coo_array(x) if kind == "sparse" else x
    memory = "6MB" if kind == "streamed" else None
    result = gc.study(x, 1, **ONE_SAMPLE, memory=memory, backend=backend)
    (x.data if kind == "sparse" else x)[::2] *= -7
    assert [fit.explained for fit in result.baseline] == pytest.approx(expected, abs=0.01)


def test_a_rank_two_fit_has_converged_just_if_a_best_fit_exists(backend):
    """Two 2 by 2 slices have rank 2 if their eigenvalues are real, and else no best fit."""
    x = np.random.default_rng(0).standard_normal((2, 30, 2))
    options = {"samples": 40, "rng": 0, "backend": backend}
    (cell,) = gc.study(x, 2, ratios=0.07, methods="gaussian", **options).cells
    tensors = to_host(gc.compress(x, 0.07, method="gaussian", **options).tensors)
    real = np.isreal(np.linalg.eigvals(np.linalg.solve(tensors[:, 0], tensors[:, 1]))).all(axis=1)
    assert 5 < real.sum() < 35
    np.testing.assert_array_equal(cell.converged, real)
    np.testing.assert_allclose(cell.scores[real], 100, atol=0.01)


def dwarfed(shape, seed=0):
    """Two components beside one that is ten million times their size, and a little noise."""
    rng = np.random.default_rng(seed)
    a, b, c = (np.linalg.qr(rng.standard_normal((n, 3)))[0] + 0.3 / n**0.5 for n in shape)
    noise = rng.standard_normal(shape)
    return np.einsum("ir,jr,kr->ijk", a * [1e7, 1, 0.5], b, c) + 1e-3 * noise / noise.size**0.5


@pytest.mark.parametrize("memory", [2**30, 1_500_000], ids=["whole", "in slabs"])
def test_shortening_a_long_mode_keeps_its_small_singular_values(memory):
    x = dwarfed((4000, 7, 5))
    (short,) = shortened([DenseSource(x, memory)], 0)
    ours, theirs = (np.linalg.svdvals(y.reshape(-1, 35)) for y in (short.values, x))
    np.testing.assert_allclose(ours[:3], theirs[:3], rtol=1e-5)
    np.testing.assert_allclose(ours, theirs, atol=1e-3 * theirs[2])


@pytest.mark.parametrize("method", ["orthonormal", "tucker"])
def test_a_long_mode_keeps_weak_components(backend, method):
    options = {"methods": method, "samples": 4, "rng": 0, "backend": backend}
    result = gc.study(dwarfed((2000, 7, 5)), 3, ratios=[(0.4, 0.9, None)], **options)
    np.testing.assert_allclose(result.cells[0].scores, 100, atol=0.1)


@pytest.mark.parametrize("memory", [None, "3MB"], ids=["in memory", "streamed"])
def test_tucker_finds_weak_components_and_their_small_residual(memory):
    x = dwarfed((60, 50, 40))
    model = gc.tucker(x, (3, 4, 3), memory=memory, backend="numpy")
    assert model.residual == pytest.approx(np.linalg.norm(x - model.reconstruct()), rel=1e-5)
    assert model.converged
    assert model.residual < 1e-3


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 14), min_size=1, max_size=6), st.floats(0.3, 1), st.integers(0, 99))
def test_tucker_bases_are_orthonormal_and_hold_an_exact_tensor(decades, ratio, seed):
    """However unequal its components are, and however many more rows the bases have."""
    rng = np.random.default_rng(seed)
    a, b, c = (rng.standard_normal((n, len(decades))) for n in (60, 20, 3))
    x = np.einsum("ir,jr,kr->ijk", a / 10 ** np.array(decades), b, c)
    tensors, (u, v, _) = gc.compress(x, ratio, method="tucker", samples=2, rng=0, backend="numpy")
    for rows in (u, v):
        assert abs(rows @ rows.mT - np.eye(rows.shape[1])).max() < 1e-12
    back = np.einsum("sabk,sai,sbj->sijk", tensors, u, v, optimize=True)
    assert np.linalg.norm(back - x) < 1e-5 * np.linalg.norm(x)


def test_eigenmodes_take_a_mode_by_its_name():
    model = gc.tucker(gc.datasets.fluorescence(shape=(9, 8, 7)), 2)
    assert model.eigenmodes("emission").shape == (9, 2, 7)
    assert model.eigenmodes().shape == (9, 8, 2)


@pytest.mark.parametrize("unit", [1e-90, 1e90])
@pytest.mark.filterwarnings("error")
def test_nearly_exact_fits_do_not_depend_on_units(unit):
    x = planted((30, 25, 20), 3, noise=1e-8)[0]
    residual = gc.tucker(x, 3).residual
    assert gc.tucker(unit * x, 3).residual / unit == pytest.approx(residual, rel=1e-3)
    left = gc.parafac(unit * x, 3, rng=0).reconstruct() / unit - x
    assert np.linalg.norm(left) < 1.01 * residual


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_tucker_bases_do_not_depend_on_units(unit):
    found, expected = (gc.compress(x, 0.2, method="tucker", rng=0) for x in (unit * X, X))
    np.testing.assert_allclose(found.matrices[0], expected.matrices[0], atol=1e-6)
