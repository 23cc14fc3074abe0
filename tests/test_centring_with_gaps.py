"""Centring data with gaps keeps it trilinear."""

import numpy as np
import pytest

from gpucorcon import CPModel, center, parafac

pytestmark = pytest.mark.filterwarnings("ignore:.*wholly missing")


def planted(noise):
    rng = np.random.default_rng(5)
    x = np.einsum("ir,jr,kr->ijk", *(rng.random((size, 2)) for size in (20, 18, 9)))
    return x + rng.random((18, 9)) + noise * rng.standard_normal(x.shape)


@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize("gaps", ["block", "scattered"])
def test_the_means_are_those_of_the_data_without_its_gaps(gaps, noise, xp):
    whole = planted(noise)
    x = whole.copy()
    if gaps == "block":
        x[:7, 8:] = np.nan
    else:
        x[np.random.default_rng(0).random(x.shape) < 0.25] = np.nan
    x[19] = x[:, 0, 0] = np.nan
    found = getattr(xp, "asnumpy", np.asarray)(center(xp.asarray(x)).data)
    expected = np.where(np.isnan(x), np.nan, whole - whole[:19].mean(axis=0))
    np.testing.assert_allclose(found, expected, atol=1e-6 + 2 * noise)


def test_a_new_sample_is_centred_on_its_own_as_the_models_were(tmp_path):
    x = planted(0.002)
    x[:, 12:, :3] = np.nan
    parafac(center(x, 1), 2, rng=0, starts=1).save(tmp_path / "m.json")
    model = CPModel.load(tmp_path / "m.json")
    np.testing.assert_allclose(model.prepare(x[4]).data, center(x, 1).data[4:5], atol=1e-12)


@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize("lacking", ["new", "old"])
def test_new_samples_need_not_have_the_gaps_of_the_models(lacking, noise):
    whole = planted(noise)
    old, new = whole[:15].copy(), whole[15:].copy()
    (new if lacking == "new" else old)[:, :5] = np.nan
    model = parafac(center(old, 1), 3, rng=0, starts=1, max_iter=5)
    means = whole[15:, 5 * (lacking == "old") :].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(model.prepare(new).data, new - means, atol=1e-5 + 10 * noise)
