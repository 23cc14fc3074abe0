"""The pseudoinverse and orthonormalisation kernels, against LAPACK and the array functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpucorcon.backend.arrays import to_host
from gpucorcon.backend.linalg import EPS, gram, orthonormalize, pinv

from .needs import on_devices

pytestmark = on_devices

RANDOM_SHAPES = np.random.default_rng(1).integers(1, [4, 90, 9], size=(8, 3)).tolist()


def relative_errors(found, expected):
    return np.linalg.norm(found - expected, axis=(-2, -1)) / np.linalg.norm(expected, axis=(-2, -1))


@pytest.mark.parametrize(
    "shape",
    [
        (3, 134, 3),
        (2, 1, 1),
        (2, 1, 5),
        (2, 3, 7),
        (1, 33, 32),
        (9, 4),
        (2, 2, 5, 5),
        *RANDOM_SHAPES,
    ],
    ids=str,
)
def test_pinv_matches_the_array_function(device, rng, shape):
    a = rng.normal(size=shape)
    found, expected = device.run(pinv, a, 1e-13), pinv.__wrapped__(a, 1e-13)
    assert found.shape == expected.shape
    assert (relative_errors(found, expected) < 50 * EPS * np.linalg.cond(a)).all()


@pytest.mark.parametrize("condition", [1e2, 1e6, 1e10])
@pytest.mark.parametrize(("rows", "columns"), [(134, 3), (22, 7), (7, 7)])
def test_pinv_loses_digits_with_the_condition_number_and_not_its_square(
    device, rng, rows, columns, condition
):
    u = np.linalg.qr(rng.normal(size=(4, rows, columns)))[0]
    v = np.linalg.qr(rng.normal(size=(4, columns, columns)))[0]
    a = u * np.geomspace(1, 1 / condition, columns) @ v
    found = device.run(pinv, a, EPS * rows)
    assert relative_errors(found, np.linalg.pinv(a)).max() < 10 * EPS * condition
    assert np.abs(found @ a - np.eye(columns)).max() < 10 * EPS * condition


def test_pinv_of_singular_matrices(device, rng):
    a = rng.normal(size=(5, 37, 4))
    a[0] = 0
    a[1] = 1
    a[2, :, 1] = 0
    a[3, :, 3] = a[3, :, 0]
    a[4] = a[4, :, :2] @ rng.normal(size=(2, 4))
    assert_allclose(device.run(pinv, a, 37 * EPS), pinv.__wrapped__(a, 37 * EPS), atol=1e-14)


def test_pinv_drops_singular_values_at_the_cutoff(device):
    found = device.run(pinv, np.diag([4.0, 1.0, 2.0])[None], 0.25)
    assert found[0].tolist() == np.diag([0.25, 0, 0.5]).tolist()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_pinv_of_entries_too_extreme_to_square(device, rng, scale):
    a = rng.normal(size=(2, 9, 3))
    assert_allclose(device.run(pinv, a * scale, 1e-13) * scale, np.linalg.pinv(a), atol=1e-14)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_pinv_of_a_non_finite_matrix_is_nan_and_spares_the_others(device, rng, value):
    a = rng.normal(size=(2, 9, 3))
    a[0, 4, 1] = value
    found = device.run(pinv, a, 1e-13)
    assert np.isnan(found[0]).all()
    assert_allclose(found[1], np.linalg.pinv(a[1]), atol=1e-14)


@pytest.mark.parametrize(
    "shape",
    [
        (1, 134, 268),
        (3, 22, 44),
        (2, 1, 1),
        (2, 1, 9),
        (3, 7, 7),
        (2, 5, 32),
        (2, 33, 33),
        (1, 64, 64),
        (2, 37, 47),
        (1, 9, 512),
    ],
    ids=str,
)
def test_orthonormalize_matches_the_array_function(device, rng, shape):
    rows = rng.normal(size=shape)
    q = device.run(orthonormalize, rows)
    assert np.abs(gram(q) - np.eye(shape[1])).max() < 20 * EPS
    error = relative_errors(q, orthonormalize.__wrapped__(rows))
    assert (error < 10 * EPS * np.linalg.cond(rows)).all()


def test_orthonormalize_an_unlucky_square_matrix(device, rng):
    rows = rng.normal(size=(1, 20, 20))
    rows[0, -1] = rows[0, :-1].sum(axis=0) + 1e-9 * rows[0, -1]
    assert np.abs(gram(device.run(orthonormalize, rows)) - np.eye(20)).max() < 20 * EPS


def test_orthonormalize_confines_a_singular_matrix(device, rng):
    rows = rng.normal(size=(2, 6, 30))
    rows[0, 2] = 0
    q = device.run(orthonormalize, rows)
    assert np.isnan(q[0, 2]).all()
    assert_allclose(q[1:], orthonormalize.__wrapped__(rows[1:]), atol=1e-14)


@pytest.mark.parametrize(("function", "extra"), [(pinv, (1e-13,)), (orthonormalize, ())])
def test_views_are_read_as_they_look_and_inputs_are_left_alone(device, rng, function, extra):
    host = rng.normal(size=(4, 31, 5))
    whole = device.upload(host)
    for view in (lambda a: a[::2, ::-1, 1:].swapaxes(1, 2), lambda a: a[1:, :3]):
        expected = function.__wrapped__(view(host), *extra)
        assert_allclose(device.run(function, view(whole), *extra), expected, atol=1e-13)
    device.run(function, whole.reshape(4, 5, 31), *extra)
    assert (to_host(whole) == host).all()
