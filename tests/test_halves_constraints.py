"""Halves keep their constraints, also if the tensor is reduced to its strongest directions."""

import numpy as np
import scipy.sparse

import gpucorcon as gc


def test_the_halves_of_a_large_tensor_have_one_peak_and_are_orthogonal():
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.arange(110)[:, None] - [30, 70]) / 8) ** 2))
    signed = np.linalg.qr(rng.standard_normal((400, 2)))[0]
    x = np.einsum("ir,jr,kr->ijk", rng.random((12, 2)), peaks, signed)
    x += 1e-3 * rng.standard_normal(x.shape)
    halves = gc.split_half(scipy.sparse.coo_array(x), 2, splits=1, unimodal=1, orthogonal=2, rng=0)
    assert halves.passed
    for profiles, spectra in zip(halves.factors[1][0], halves.factors[2][0], strict=True):
        np.testing.assert_allclose(spectra.T @ spectra, np.eye(2), atol=1e-9)
        for profile in profiles.T:
            top = profile.argmax()
            assert np.diff(profile[: top + 1]).min() >= 0 >= np.diff(profile[top:]).max()


def test_the_halves_are_non_negative_where_free_ones_are_not():
    x = gc.datasets.fluorescence(shape=(10, 24, 9), rank=2).data
    x[:, :3] -= 0.1 * x.max()
    free, held = (gc.split_half(x, 2, splits=1, nonnegative=on, rng=0) for on in (False, True))
    assert min(f.min() for f in free.factors) < 0 <= min(f.min() for f in held.factors)
