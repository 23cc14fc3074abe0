"""PARAFAC2: the fit, against TensorLy and planted runs, and all that a model of it does."""

import json

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import gpucorcon
from gpucorcon import CPModel, InputError, corcondia, datasets, parafac2
from gpucorcon.backend.arrays import to_host
from gpucorcon.cp.constraints import FREE, NONNEGATIVE
from gpucorcon.cp.problem import Problem
from gpucorcon.cp.starts import random_starts
from gpucorcon.cp.varying.objective import Parafac2
from gpucorcon.data import DenseSource


def runs(**options):
    return datasets.chromatograms(**{"shape": (10, 40, 16), "noise": 0.001} | options)


def order(model, x):
    """The model's component for each planted one, and the lowest congruence of their spectra."""
    true = x.factors[2] / np.linalg.norm(x.factors[2], axis=0)
    cosines = true.T @ np.nan_to_num(model.spectra)
    rows, columns = linear_sum_assignment(-cosines)
    return columns, cosines[rows, columns].min()


def assert_areas(found, true, within=0.03):
    np.testing.assert_allclose(found, true, rtol=within, atol=0.005 * true.max())


def exact_runs(lengths, rng):
    """Matrices that follow the model exactly, with their scores and spectra."""
    shapes, spectra = rng.normal(size=(3, 3)) + 2 * np.eye(3), rng.normal(size=(9, 3))
    scores = rng.uniform(0.3, 2, (len(lengths), 3))
    bases = [np.linalg.qr(rng.normal(size=(n, 3)))[0] for n in lengths]
    return [b @ shapes * a @ spectra.T for b, a in zip(bases, scores, strict=True)], scores, spectra


@pytest.fixture(scope="module")
def fitted():
    x = runs(compounds=2, baseline=True)
    return x, parafac2(x, 3, rng=0)


def test_it_fits_as_well_as_tensorly_and_obeys_the_model():
    from tensorly.decomposition import parafac2 as reference
    from tensorly.parafac2_tensor import parafac2_to_tensor

    x = runs(shape=(6, 24, 10), compounds=2, noise=0.01).data
    theirs = reference(x, 2, n_iter_max=300, tol=1e-10, random_state=0, linesearch=False)
    weights, (scores, profiles, spectra) = model = parafac2(x, 2, rng=0)
    ours = np.einsum("r,ir,ijr,kr->ijk", weights, scores, np.array(profiles), spectra)
    np.testing.assert_allclose(model.reconstruct(), ours, atol=1e-6)
    assert ((x - ours) ** 2).sum() <= ((x - parafac2_to_tensor(theirs)) ** 2).sum() * (1 + 1e-7)
    assert model.explained == pytest.approx(100 * (1 - ((x - ours) ** 2).sum() / (x**2).sum()))
    assert scores.min() >= 0
    for own in profiles:
        np.testing.assert_allclose(own.T @ own, profiles[0].T @ profiles[0], atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_exact_matrices_of_unequal_length_are_recovered(seed):
    rng = np.random.default_rng(seed)
    matrices, _, spectra = exact_runs(rng.integers(5, 15, 8), rng)
    varying = 1 + seed % 2
    given = [m if varying == 1 else m.T for m in matrices]
    model = parafac2(given, 3, varying=varying, rng=0)
    assert [len(own) for own in model.factors[varying]] == [len(m) for m in matrices]
    for back, matrix in zip(model.reconstruct(), given, strict=True):
        np.testing.assert_allclose(back, matrix, atol=1e-4)
    cosines = abs(model.spectra.T @ spectra / np.linalg.norm(spectra, axis=0))
    assert cosines.max(axis=0).min() > 0.9999
    assert corcondia(given, model) == pytest.approx(100, abs=0.01)
    np.testing.assert_allclose(model.predict(given), model.scores, atol=1e-3)


@pytest.mark.parametrize("nonnegative", [False, "mass", True])
def test_scores_are_the_areas_though_runs_lack_compounds(nonnegative):
    x = runs(absent=0.25, drift=2, shape=(12, 70, 16), rng=3)
    before = x.data.copy()
    model = parafac2(x, 3, nonnegative=nonnegative, rng=0)
    columns, congruence = order(model, x)
    assert congruence > 0.999
    assert_areas(model.scores[:, columns], x.factors[0])
    assert all(np.min(model.factors[mode]) >= 0 for mode in model.nonnegative)
    times = model.peaks()["time"].to_numpy().reshape(12, 3)[:, columns]
    true = x.axes[1].values[x.factors[1].argmax(axis=1)]
    np.testing.assert_allclose(times[x.factors[0] > 0], true[x.factors[0] > 0], atol=0.0051)
    np.testing.assert_array_equal(x.data, before)


@pytest.mark.parametrize("nonnegative", [False, True])
def test_gaps_do_not_lower_the_areas(nonnegative):
    x = runs(compounds=2, shape=(8, 60, 16))
    data = np.where(np.random.default_rng(0).random(x.shape) < 0.1, np.nan, x.data)
    data[data > 0.6 * np.nanmax(data)] = np.nan  # a saturated detector
    data[1, 30] = data[:, 27] = np.nan
    data[2, 15:45] = np.nan
    model = parafac2(data, 2, nonnegative=nonnegative, rng=0)
    areas = model.scores[:, order(model, x)[0]]
    assert np.isnan(areas[2]).all()
    assert_areas(np.delete(areas, 2, 0), np.delete(x.factors[0], 2, 0))
    assert corcondia(data, model) > 95
    np.testing.assert_allclose(model.predict(data), model.scores, rtol=0.01)


def test_a_missing_run_and_a_blank_one_are_no_trouble():
    x = runs(compounds=2)
    data = x.data.copy()
    data[0], data[1] = np.nan, 0
    with pytest.warns(UserWarning, match="wholly missing"):
        model = parafac2(data, 2, rng=0)
    assert np.isnan(model.scores[0]).all()
    assert model.scores[1].max() < 1e-5 * model.scores[2:].max()
    assert_areas(model.scores[2:, order(model, x)[0]], x.factors[0][2:])
    assert np.isnan(model.influence(data)[0].rms).tolist() == [True] + [False] * 9


def test_core_consistency_is_that_of_the_projected_runs():
    x = runs(compounds=2, noise=0.02).data
    weights, (scores, profiles, spectra) = model = parafac2(x, 3, rng=0)
    shapes = np.linalg.cholesky(profiles[0].T @ profiles[0]).T
    projected = np.array(
        [(p @ np.linalg.inv(shapes)).T @ m for p, m in zip(profiles, x, strict=True)]
    )
    expected = corcondia(projected, (weights, [scores, shapes, spectra]))
    assert corcondia(x, model) == pytest.approx(expected, rel=1e-4)


def test_a_baseline_is_named(fitted):
    x, model = fitted
    names = model.peaks()["name"].to_numpy()[order(model, x)[0]]
    assert [name.split()[0] for name in names] == ["peak", "peak", "baseline"]


def test_new_runs_are_predicted_on_their_own_times_and_channels():
    x = runs(shape=(14, 50, 16))
    model = parafac2(x[:10], 3, nonnegative=True, rng=0)
    columns = order(model, x)[0]
    assert_areas(model.predict(x[10:, 2:, ::-1])[:, columns], x.factors[0][10:])
    assert_areas(model.predict(x[10])[:, columns], x.factors[0][10:11])
    assert_areas(model.predict([x[10, :48], x[11]])[:, columns], x.factors[0][10:12])
    with pytest.raises(InputError, match="mass"):
        model.predict(x[10:, :, 1:])


def test_a_saved_model_comes_back_whole(fitted, tmp_path):
    x, model = fitted
    model.save(path := tmp_path / "model.json")
    back = CPModel.load(path)
    for ours, theirs in zip(model.factors, back.factors, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_allclose(back.predict(x), model.scores, rtol=1e-3)
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document | {"profiles": document["profiles"][1:]}))
    with pytest.raises(InputError, match=r"damaged.*profiles"):
        CPModel.load(path)


def test_it_plots_reports_and_exports(fitted, tmp_path):
    x, model = fitted
    figure = model.plot()
    assert len(figure.axes[0].collections[0].get_segments()) == 10
    assert any("baseline" in axes.get_title("left") for axes in figure.axes)
    model.report(tmp_path / "model.html", x)
    assert "PARAFAC2 model" in (tmp_path / "model.html").read_text(encoding="utf-8")
    lines = model.export_loadings(tmp_path)[2].read_text().splitlines()
    assert (lines[0][:24], len(lines)) == ("run,time (min),component", 401)
    left = ((x.data - model.reconstruct()) ** 2).sum(axis=(1, 2))
    np.testing.assert_allclose(model.influence(x)[0].residuals, left)


@pytest.mark.parametrize("profiles", [FREE, NONNEGATIVE])
def test_the_objective_runs_on_any_backend(backend, profiles):
    xp, x = pytest.importorskip(backend), runs(shape=(5, 20, 8), compounds=2, noise=0.01).data
    x[0, 9, 3] = np.nan
    losses = []
    for on in (np, xp):
        source = DenseSource(on.asarray(np.nan_to_num(x)), 2**30, on.asarray(~np.isnan(x)))
        problem = Problem(source, (NONNEGATIVE, profiles, FREE), Parafac2(1))
        starts = problem.objective.draw(
            source,
            problem.constraints,
            lambda shape, on=on: [on.asarray(r) for r in random_starts(np, shape, 2, 2, 0)],
        )
        starts = [c.project(rows) for c, rows in zip(problem.constraints, starts, strict=True)]
        losses.append(to_host(problem.descend(starts, 1e-7, 60).loss).min())
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    assert parafac2(xp.asarray(x), 2, rng=0, backend=backend).explained > 99


@pytest.mark.parametrize(
    ("x", "options", "words"),
    [
        (np.ones((4, 5, 6, 7)), {}, "three modes"),
        (np.ones((4, 5, 6)), {"varying": 0}, "must hold the runs"),
        (np.ones((9, 2, 6)), {}, "at most 2"),
        ([np.ones((5, 6)), np.ones((5, 7))], {}, "other columns"),
        (gpucorcon.center(runs()), {}, "centring"),
    ],
)
def test_bad_input_is_refused(x, options, words):
    with pytest.raises(InputError, match=words):
        parafac2(x, 3, **options)


def test_real_intervals_reach_the_reference_fits(data_dir):
    screen = np.load(data_dir / "hplc_screen.npz")
    part = screen["x"][:, (screen["time"] >= 3.55) & (screen["time"] <= 3.68)]
    assert parafac2(part, 2, rng=0).explained >= 99.9907
    reaction = np.load(data_dir / "known_rank/hplc_reaction.npz")["x"]
    model = parafac2(reaction, 3, starts=2, max_iter=200, rng=0)
    assert model.explained >= 99.9982
    assert corcondia(reaction, model) > 95
