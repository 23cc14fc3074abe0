from dataclasses import replace

import numpy as np
import pytest
import references
from references import planted, with_gaps
from tensorly.decomposition import parafac as tensorly_parafac
from threadpoolctl import threadpool_limits

import gpucorcon as gc
from gpucorcon.backend.arrays import to_host
from gpucorcon.studies import design, scheduling
from gpucorcon.studies.compression import METHODS, Scheme, rows_for

X, FACTORS = planted((24, 40, 6), 3, noise=0.2)


def scores(x=X, ranks=3, **options):
    options = {"ratios": 0.4, "methods": "orthonormal", "samples": 12, "rng": 5} | options
    return np.concatenate([cell.scores for cell in gc.study(x, ranks, **options).cells])


@pytest.mark.parametrize(
    ("shape", "ratio", "rows"),
    [
        ((268, 44, 7), 0.5, (134, 22, None)),
        ((268, 44, 7), 0.04, (11, 2, None)),
        ((17, 16, 25), 0.1, (2, None, 3)),
        ((17, 17, 17), 0.001, (1, 1, 1)),
        ((268, 44, 7), (None, 0.5, 1.0), (None, 22, 7)),
    ],
)
def test_ratios_round_to_nearest(shape, ratio, rows):
    assert rows_for(shape, ratio) == rows


@pytest.mark.parametrize("method", METHODS)
def test_compressed_tensors_are_the_products_with_their_matrices(backend, method):
    tensors, (u, v, w) = gc.compress(X, 0.4, method=method, samples=3, rng=0, backend=backend)
    u, v = to_host(u), to_host(v)
    assert w is None
    np.testing.assert_allclose(
        to_host(tensors), np.einsum("sai,sbj,ijk->sabk", u, v, X), atol=1e-10
    )
    assert np.allclose(u @ u.mT, np.eye(10)) == (method != "gaussian")


def test_randomized_tucker_keeps_nearly_what_tucker_keeps():
    x = planted((60, 50, 40), 6, noise=0.5)[0]
    exact, quick = (
        np.linalg.norm(gc.compress(x, 0.15, method=m, rng=0).tensors) for m in METHODS[2:]
    )
    assert 0.999 * exact < quick <= exact


def test_tucker_keeps_a_component_little_above_the_noise():
    rng, side = np.random.default_rng(1), 60
    a, b, c = (np.linalg.qr(rng.standard_normal((side, 3)))[0] for _ in range(3))
    x = np.einsum("ir,jr,kr->ijk", a * [400, 200, 1.5 * 3 * side**0.5], b, c)
    x += rng.standard_normal(x.shape)
    bases = gc.compress(x, 0.05, method="tucker", samples=10, rng=0, backend="numpy").matrices
    assert np.linalg.norm(bases[1] @ b[:, 2], axis=1).min() > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_each_score_is_that_of_its_own_tensors_least_squares_fit(backend, method):
    found = scores(methods=method, samples=3, backend=backend, denominator="core")
    tensors, matrices = gc.compress(X, 0.4, method=method, samples=3, rng=5, backend=backend)
    for index, y in enumerate(to_host(tensors)):
        start = [
            f if m is None else to_host(m)[index] @ f
            for m, f in zip(matrices, FACTORS, strict=True)
        ]
        model = tensorly_parafac(y, 3, init=(np.ones(3), start), tol=1e-13, n_iter_max=3000)
        assert found[index] == pytest.approx(references.corcondia(y, *model, "core"), abs=1e-3)


def test_a_seed_fixes_the_samples_whatever_else_changes(backend):
    expected = scores(samples=120, backend=backend)
    with threadpool_limits(1):
        np.testing.assert_allclose(scores(samples=120, backend=backend), expected, rtol=1e-9)
    np.testing.assert_allclose(
        scores(samples=120, memory="9MB", backend=backend), expected, rtol=1e-9
    )
    np.testing.assert_allclose(scores(samples=7, backend=backend), expected[:7], rtol=1e-9)
    wider = gc.study(X, [2, 3], ratios=[0.3, 0.4], samples=7, rng=5, backend=backend)
    np.testing.assert_allclose(wider.scores(3, "orthonormal", 0.4), expected[:7], rtol=1e-9)
    assert not np.allclose(scores(rng=6, backend=backend), expected[:12])


def test_a_fresh_seed_is_recorded_and_repeats_the_study():
    for rng in (None, np.random.default_rng(0)):
        result = gc.study(X, 3, ratios=0.4, methods="orthonormal", samples=12, rng=rng)
        np.testing.assert_array_equal(scores(rng=result.seed), result.cells[0].scores)


def test_backends_agree_on_the_same_matrices(backend, monkeypatch):
    expected = scores(backend="numpy")
    monkeypatch.setattr(design, "Scheme", lambda *fields: replace(Scheme(*fields), stream="numpy"))
    np.testing.assert_allclose(scores(backend=backend), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_scores_do_not_depend_on_units(unit):
    np.testing.assert_allclose(scores(unit * X), scores(), rtol=1e-9)


def test_cells_say_when_compression_went_too_far():
    exact = planted((40, 40, 3), 4)[0]
    mild, far = gc.study(
        exact, 4, ratios=[0.5, (0.5, 0.075, None)], methods="orthonormal", samples=5, rng=0
    ).cells
    assert (mild.too_far, far.too_far, far.shape) == (False, True, (20, 3, 3))
    np.testing.assert_allclose(mild.scores, 100, atol=1e-4)  # the user's short mode is projected
    assert (far.scores < 99).all()


@pytest.mark.parametrize("shape", [(8, 7, 6), (20, 6, 18, 5)])
def test_tensors_with_no_long_mode_or_four_modes(backend, shape):
    found = scores(planted(shape, 3)[0], methods=METHODS, samples=3, backend=backend)
    np.testing.assert_allclose(found, [100] * 12, atol=1e-4)


def test_baselines_are_the_best_fits_where_there_is_signal():
    """Components of very different sizes, on a tensor whose long mode is reduced."""
    rng = np.random.default_rng(0)
    a, b, c = (rng.standard_normal((n, 4)) for n in (2000, 9, 8))
    x = np.einsum("ir,jr,kr->ijk", a * [1, 0.5, 0.1, 0.02], b, c)
    x += 0.01 * rng.standard_normal(x.shape)
    baseline = gc.study(x, 3, ratios=0.5, samples=1, rng=0, backend="numpy").baseline
    assert [fit.rank for fit in baseline] == [1, 2, 3, 4, 5]
    for fit in baseline[:4]:
        model = gc.parafac(x, fit.rank, rng=0, backend="numpy")
        assert fit.converged
        assert fit.explained == pytest.approx(model.explained, abs=1e-6)
        assert fit.score == pytest.approx(gc.corcondia(x, model), abs=0.01)


def test_gaps_change_a_study_little(backend):
    found = scores(with_gaps(X, 0.1), [2, 3], backend=backend)
    np.testing.assert_allclose(found, scores(ranks=[2, 3], backend=backend), atol=0.5)


def test_progress_counts_every_sample_once():
    calls = []
    gc.study(
        X, [2, 3], ratios=[0.4, 0.41, 0.3], samples=15, rng=0, progress=lambda *c: calls.append(c)
    )
    assert calls == sorted(calls)
    assert (calls[0], calls[-1]) == ((0, 80), (80, 80))  # 0.4 and 0.41 give the same shape


def test_too_many_samples_or_components_are_refused():
    unread = np.broadcast_to(np.inf, (800, 800, 800))
    for ranks in (700, range(1, 10**9)):
        with pytest.raises(gc.InputError, match="the limit is 250"):
            scores(unread, ranks)
    with pytest.raises(gc.TooLargeError, match="lower rank"):
        scores(np.broadcast_to(np.inf, (6,) * 8), 100)
    with pytest.raises(gc.InputError, match="at most 10,000,000"):
        scores(samples=10**9)
    with pytest.raises(gc.TooLargeError, match="fewer samples"):
        scores(samples=10**7, memory="100MB")
    with pytest.raises(gc.TooLargeError, match="fewer samples"):
        gc.compress(X, 0.5, samples=10**9)


def test_worker_processes_give_the_same_scores(monkeypatch):
    expected = scores(samples=200, backend="numpy")
    monkeypatch.setattr(scheduling, "_PROCESS_FITS", 1)
    monkeypatch.setattr(scheduling, "cores", lambda: 2)
    np.testing.assert_allclose(scores(samples=200, backend="numpy"), expected, rtol=1e-9)
