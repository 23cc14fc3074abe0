"""Preparing counts: log ratios, and scaling a sparse tensor."""

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.stats import gmean

from gpucorcon import Axis, CPModel, InputError, LabeledTensor, load, log_ratio, parafac, scale
from gpucorcon.cli import main

COUNTS = np.random.default_rng(0).poisson(2.0, (6, 7, 4))
AXES = (Axis("subject"), Axis("taxon", np.array(list("abcdefg"))), Axis("day"))
X = LabeledTensor(COUNTS, AXES)


def ratios(amounts):
    return np.log(amounts / gmean(amounts, axis=1, keepdims=True, nan_policy="omit"))


@pytest.mark.parametrize("store", [np.array, coo_array])
def test_counts_get_half_a_count(store):
    x = log_ratio(LabeledTensor(store(COUNTS), AXES), "taxon")
    np.testing.assert_allclose(x.data, ratios(COUNTS + 0.5), atol=1e-12)
    assert x.axes[1].values.tolist() == list("abcdefg")


def test_on_every_backend(xp):
    found = log_ratio(xp.asarray(COUNTS), 1).data
    np.testing.assert_allclose(
        getattr(xp, "asnumpy", np.array)(found), ratios(COUNTS + 0.5), atol=1e-12
    )


def test_proportions_need_a_pseudocount_only_for_zeros():
    shares = (COUNTS + 1) / (COUNTS + 1).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(log_ratio(shares, 1).data, ratios(COUNTS + 1), atol=1e-12)
    with pytest.raises(InputError, match=r"pseudocount=0.005 \(--pseudocount 0.005\)"):
        log_ratio(COUNTS / 100, 1)
    found = log_ratio(COUNTS / 100, 1, pseudocount=0.005)
    np.testing.assert_allclose(found.data, ratios(COUNTS + 0.5), atol=1e-12)


def test_gaps_empty_samples_and_zeros_as_gaps():
    counts = COUNTS.astype(float)
    counts[0, :, 0], counts[1, :, 1] = 0, np.nan
    expected = ratios(COUNTS + 0.5)
    expected[0, :, 0] = expected[1, :, 1] = np.nan
    np.testing.assert_allclose(log_ratio(counts, 1).data, expected, atol=1e-12)
    found = log_ratio(COUNTS, 1, pseudocount=0).data
    np.testing.assert_allclose(found, ratios(np.where(COUNTS, COUNTS, np.nan)), atol=1e-12)


@pytest.mark.parametrize(
    ("x", "pseudocount"), [(COUNTS - 1, None), (COUNTS, -1), (COUNTS, np.nan), (COUNTS, "1")]
)
def test_bad_input(x, pseudocount):
    with pytest.raises(InputError, match=r"negative|0 or more"):
        log_ratio(x, 1, pseudocount=pseudocount)


def test_a_saved_model_repeats_the_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", COUNTS[:4])
    command = "fit x.npy --rank 1 --log-ratio 1 --pseudocount 1 --seed 0 --save m.json"
    assert main(command.split()) == 0
    model = CPModel.load("m.json")
    np.testing.assert_allclose(model.prepare(COUNTS[4:]).data, ratios(COUNTS[4:] + 1), atol=1e-12)
    assert model.explained == pytest.approx(
        parafac(ratios(COUNTS[:4] + 1), 1, rng=0).explained, abs=1e-3
    )
    with pytest.raises(InputError, match="as counts"):
        model.prepare(COUNTS[4:] / 7)
    with pytest.raises(InputError):
        model.prepare(load("x.npy")[:, :5])


@pytest.mark.parametrize("mode", range(3))
def test_a_sparse_tensor_is_scaled_as_a_dense_one(mode):
    counts = COUNTS * (np.arange(7) != 2)[:, None]
    halves = coo_array(counts / 2)
    twice = coo_array(
        (np.tile(halves.data, 2), tuple(np.tile(halves.coords, 2))), shape=counts.shape
    )
    found = scale(LabeledTensor(twice, AXES), mode)
    np.testing.assert_allclose(found.data.toarray(), scale(counts, mode).data)
    np.testing.assert_array_equal(twice.toarray(), counts)


def test_labels_on_ones_own_sparse_array():
    x = LabeledTensor(
        coo_array(COUNTS), [Axis("subject"), Axis("taxon", list("abcdefg")), Axis("day")]
    )
    np.testing.assert_array_equal(x.drop("b", "taxon"), np.delete(COUNTS, 1, axis=1))
    with pytest.raises(InputError, match="3 labels"):
        parafac(LabeledTensor(x.data, (Axis("subject", list("abc")), *AXES[1:])), 1)
