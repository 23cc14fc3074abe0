"""The fit and score kernels, against the array functions that they replace."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpucorcon.algebra.loadings import reconstruct
from gpucorcon.backend.arrays import inner, to_host
from gpucorcon.backend.launch.loading import shared_capacity
from gpucorcon.cp.components import congruence
from gpucorcon.cp.consistency import scores, short_modes
from gpucorcon.cp.solver import gauss_newton_fits

from .needs import on_devices, on_standin

TOL = 1e-9


def random_cases(seed, least):
    """Shapes with sides from ``least``, and ranks."""
    rng = np.random.default_rng(seed)
    return [(tuple(rng.integers(least, [40, 12, 9]).tolist()), 1 + n % 4) for n in range(8)]


def noisy_models(rng, shape, rank, count=2, noise=0.05):
    loadings = [rng.normal(size=(count, rank, length)) for length in shape]
    return reconstruct(loadings) + noise * rng.normal(size=(count, *shape)), loadings


def near(rng, loadings, distance):
    return [rows + distance * rng.normal(size=rows.shape) for rows in loadings]


def both_fits(device, tensors, start, max_iter):
    arguments = (tensors, inner(tensors, tensors), start, TOL, max_iter)
    return device.run(gauss_newton_fits, *arguments), gauss_newton_fits.__wrapped__(*arguments)


def assert_same_fits(found, expected, tolerance=1e-9):
    assert_array_equal(found[3], expected[3], strict=True)
    assert_array_equal(found[2], expected[2], strict=True)
    energy = (reconstruct(expected[0]) ** 2).sum()
    assert_allclose(found[1], expected[1], rtol=tolerance, atol=1e-14 * energy, strict=True)
    for ours, theirs in zip(found[0], expected[0], strict=True):
        assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max(), strict=True)


@on_devices
@pytest.mark.parametrize(
    ("shape", "rank"),
    [
        ((134, 22, 7), 3),
        ((21, 4, 7), 3),
        ((1, 1, 1), 1),
        ((5, 1, 3), 1),
        ((2, 2, 2), 2),
        ((6, 70, 3), 2),
        ((300, 5, 3), 2),
        ((33, 9, 7), 4),
        ((134, 22, 7), 7),
        *random_cases(2, least=4),
    ],
    ids=str,
)
def test_fits_end_where_the_array_fits_do(device, rng, shape, rank):
    tensors, loadings = noisy_models(rng, shape, rank, count=1 if shape[0] == 134 else 2)
    if rank == 7 and shared_capacity(device.xp) < 100 * 1024 // 8:
        pytest.skip("this card has too little shared memory")
    found, expected = both_fits(device, tensors, near(rng, loadings[1:], 0.1), 50)
    assert found[2].all()
    assert_same_fits(found, expected)


@on_devices
@pytest.mark.parametrize("max_iter", [0, 1, 3, 8, 200])
def test_fits_from_afar_take_the_same_steps_and_each_stops_by_itself(device, rng, max_iter):
    tensors, _ = noisy_models(rng, (12, 6, 5), 3, count=1)
    start = [rng.normal(size=(8, 3, length)) for length in (6, 5)]
    found, expected = both_fits(device, tensors, start, max_iter)
    assert_same_fits(found, expected, tolerance=1e-7)
    if max_iter == 200:
        assert len(set(found[3])) > 2


@on_devices
def test_a_rejected_step_leaves_the_fit_where_it_was(device, rng):
    tensors = rng.normal(size=(6, 9, 5, 4))
    start = [rng.normal(size=(6, 3, length)) for length in (5, 4)]
    runs = [both_fits(device, tensors, start, steps) for steps in range(4)]
    for found, expected in runs:
        assert_same_fits(found, expected, tolerance=1e-7)
    changes = np.diff([found[1] for found, _ in runs], axis=0)
    assert (changes == 0).any()
    assert (changes <= 0).all()


@on_devices
@pytest.mark.parametrize("scale", [1e-90, 1.0, 1e90])
def test_an_exact_model_is_recovered_in_any_units(device, rng, scale):
    tensors, loadings = noisy_models(rng, (11, 6, 5), 3, noise=0)
    found, expected = both_fits(device, scale * tensors, near(rng, loadings[1:], 0.1), 2**62)
    assert_same_fits(found, expected)
    assert_allclose(reconstruct(found[0]) / scale, tensors, atol=1e-7)


@on_devices
@pytest.mark.parametrize("scale", [1e-90, 1.0, 1e90])
def test_a_nearly_exact_fit_has_the_loss_of_its_residuals(device, rng, scale):
    tensors, loadings = noisy_models(rng, (11, 6, 5), 3, noise=1e-8)
    for fits in both_fits(device, scale * tensors, near(rng, loadings[1:], 0.1), 50):
        residuals, noise = tensors - reconstruct(fits[0]) / scale, tensors - reconstruct(loadings)
        assert fits[2].all()
        assert_allclose(fits[1] / scale**2, inner(residuals, residuals), rtol=1e-5)
        assert (fits[1] / scale**2 < inner(noise, noise)).all()


@on_devices
def test_singular_fits_match_and_spare_the_others(device, rng):
    tensors, loadings = noisy_models(rng, (9, 5, 4), 3, count=5)
    start = near(rng, loadings[1:], 0.1)
    tensors[0] = 0
    tensors[1, 2, 2, 2] = np.nan
    start[0][2, 1] = start[1][2, 1] = 0
    start[0][3] = 0
    found, expected = both_fits(device, tensors, start, 12)
    assert_array_equal(found[3], expected[3])
    assert_array_equal(found[2], expected[2])
    assert_allclose(found[1], expected[1], rtol=1e-9)
    assert np.isnan(found[1]).tolist() == [False, True, False, False, False]
    assert_allclose(reconstruct(found[0]), reconstruct(expected[0]), atol=1e-8)


@on_devices
def test_overfactored_fits_stay_finite_and_reach_the_noise(device, rng):
    tensors, loadings = noisy_models(rng, (10, 3, 3), 2, count=3)
    start = [rng.normal(size=(3, 4, 3)) for _ in range(2)]
    found, _ = both_fits(device, tensors, start, 25)
    residuals, noise = tensors - reconstruct(found[0]), tensors - reconstruct(loadings)
    assert_allclose(found[1], inner(residuals, residuals), rtol=1e-6)
    assert (found[1] < inner(noise, noise)).all()


@on_standin
def test_a_tensor_too_large_for_shared_memory_is_read_in_place(device, rng):
    device.control.shared_bytes = 48 * 1024
    tensors, loadings = noisy_models(rng, (70, 13, 9), 3)
    assert tensors[0].nbytes > device.control.shared_bytes
    assert_same_fits(*both_fits(device, tensors, near(rng, loadings[1:], 0.1), 50))


@on_devices
@pytest.mark.parametrize("denominator", ["rank", "core"])
@pytest.mark.parametrize(
    ("shape", "rank"),
    [((134, 22, 7), 3), ((54, 9, 7), 7), ((11, 2, 7), 4), ((1, 1, 1), 2), *random_cases(3, 1)],
    ids=str,
)
def test_scores_match_the_array_function(device, rng, shape, rank, denominator):
    tensors, loadings = noisy_models(rng, shape, rank, noise=1.0)
    for projected in {(False,) * 3, short_modes(shape, rank)}:
        for stack in (tensors, tensors[:1]):
            arguments = (stack, loadings, projected, denominator)
            expected = scores.__wrapped__(*arguments)
            assert_allclose(device.run(scores, *arguments), expected, rtol=1e-11, atol=1e-10)


@on_devices
@pytest.mark.parametrize("shape", [(3, 8, 9), (8, 3, 9), (8, 9, 3)], ids=str)
def test_an_exact_model_scores_100_only_with_its_short_mode_projected(device, rng, shape):
    tensors, loadings = noisy_models(rng, shape, 4, noise=0)
    assert_allclose(device.run(scores, tensors, loadings, short_modes(shape, 4), "rank"), 100)
    assert_allclose(device.run(scores, tensors, loadings, (False,) * 3, "rank"), 75)


@on_devices
def test_scores_of_singular_and_ill_conditioned_models(device, rng):
    tensors, loadings = noisy_models(rng, (30, 12, 9), 3, count=5)
    loadings[1][0, 2] = 0
    loadings[0][1, 1] = loadings[0][1, 0]
    loadings[2][2, 1] = loadings[2][2, 0] + 1e-8 * loadings[2][2, 1]
    loadings[0][3] *= 1e60
    loadings[1][3] /= 1e60
    expected = scores.__wrapped__(tensors, loadings, (False,) * 3, "rank")
    loadings[0][4, 0, 0] = expected[4] = np.nan
    assert_allclose(
        device.run(scores, tensors, loadings, (False,) * 3, "rank"), expected, rtol=1e-6
    )


@on_devices
@pytest.mark.parametrize("denominator", ["rank", "core"])
def test_a_tensor_or_model_of_zeros_scores_zero(device, rng, denominator):
    tensors, loadings = noisy_models(rng, (9, 5, 2), 3)
    tensors[0] = loadings[0][1] = 0
    found = device.run(scores, tensors, loadings, (False, False, True), denominator)
    assert_allclose(found, 0, atol=1e-12)


@on_devices
@pytest.mark.parametrize(("shape", "rank"), [((70, 9, 4), 3), ((1, 1, 1), 1), ((5, 33, 2), 5)])
def test_congruence_is_the_cosine_between_whole_components(device, rng, shape, rank):
    models = [noisy_models(rng, shape, rank, count=3)[1] for _ in range(2)]
    terms = [np.einsum("bri,brj,brk->brijk", *rows).reshape(3, rank, -1) for rows in models]
    first, second = (term / np.linalg.norm(term, axis=-1, keepdims=True) for term in terms)
    expected = first @ second.mT
    models[0][0] *= 1e100
    models[0][1][1, 0] = expected[1, 0] = 0
    models[1][2][2, 0, 0] = expected[2, :, 0] = np.nan
    assert_allclose(device.run(congruence, *models), expected, atol=1e-14)
    assert device.launch(congruence, models[0], [rows[:1] for rows in models[1]]) is None


@on_devices
def test_views_are_read_as_they_look_and_inputs_are_left_alone(device, rng):
    tensors, loadings = noisy_models(rng, (9, 5, 4), 3)
    norms = inner(tensors, tensors)
    views = [device.upload(np.repeat(a.T, 2, axis=0))[::2].T for a in (tensors, norms, *loadings)]
    expected = scores.__wrapped__(tensors, loadings, (False,) * 3, "rank")
    assert_allclose(device.run(scores, views[0], views[2:], (False,) * 3, "rank"), expected)
    start = device.upload(loadings[1:])
    expected = gauss_newton_fits.__wrapped__(tensors, norms, loadings[1:], TOL, 50)
    for rest in (views[3:], start):
        assert_same_fits(device.run(gauss_newton_fits, *views[:2], rest, TOL, 50), expected)
    np.testing.assert_equal([to_host(rows) for rows in start], loadings[1:])
