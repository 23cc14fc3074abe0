"""Wherever a model meets data, labels and preparation are compared."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpucorcon import (
    CPModel,
    InputError,
    LabeledTensor,
    center,
    congruence,
    corcondia,
    eem,
    parafac,
    scale,
    select_rank,
    split_half,
)
from gpucorcon.axes import Axis, places
from gpucorcon.datasets import fluorescence

RAW = fluorescence(shape=(14, 24, 9), rank=2)
X = LabeledTensor(RAW.data, (Axis("sample", np.array(list("abcdefghijklmn"))), *RAW.axes[1:]))
MODEL = parafac(X, 2, rng=0)
DOORS = {
    "corcondia": lambda model, x: corcondia(x, model),
    "predict": lambda model, x: np.sort(model.predict(x), axis=0),
    "prepare": lambda model, x: np.sort(model.predict(model.prepare(x)), axis=0),
    "fmax": lambda model, x: np.sort(eem.fmax(model, x), axis=0),
    "influence": lambda model, x: np.concatenate([m.rms for m in model.influence(x)]),
    "fixed": lambda model, x: parafac(x, 2, init=model, fixed=spectra(x)).weights,
    "init": lambda model, x: parafac(x, 2, init=model, max_iter=1).weights,
}


def spectra(x):
    return ["emission", "excitation"] if isinstance(x, LabeledTensor) else [1, 2]


def relabeled(x, mode, values):
    axes = [replace(axis, values=values) if n == mode else axis for n, axis in enumerate(x.axes)]
    return replace(x, axes=tuple(axes))


def turned(x, order):
    return LabeledTensor(x.data.transpose(order), tuple(x.axes[n] for n in order))


def shuffled(x):
    for mode, size in enumerate(x.shape):
        x = x.take(np.random.default_rng(mode).permutation(size), mode)
    return turned(x, (2, 0, 1))


@pytest.mark.parametrize("door", DOORS)
def test_equal_labels_pass_in_any_order_or_rounded_and_others_do_not(door):
    through, emission = DOORS[door], X.axes[1].values
    model = replace(MODEL, axes=relabeled(X, 1, emission + 0.2449).axes)
    expected = through(MODEL, X)
    np.testing.assert_allclose(through(MODEL, shuffled(X)), expected, rtol=1e-6)
    rounded = relabeled(X, 1, (emission + 0.2449).round(1))
    np.testing.assert_allclose(through(model, rounded), expected, rtol=1e-6)
    with pytest.raises(InputError, match=r"emission is 350\.0 at index 0 in the model and 352\.0"):
        through(MODEL, relabeled(X, 1, emission + 2))


@pytest.mark.parametrize("door", ["corcondia", "predict", "fmax", "influence", "fixed"])
def test_preparation_is_compared_both_ways(door):
    scaled = scale(X, 1)
    other = parafac(scaled, 2, rng=0)
    DOORS[door](other, other.prepare(X))
    for model, x in ((MODEL, scaled), (other, X), (other, X.data), (other, scale(X[::-1], 2))):
        with pytest.raises(InputError, match=r"not prepared as|not centred and scaled as"):
            DOORS[door](model, x)


def test_a_samples_own_size_must_come_from_the_same_entries():
    for ours, theirs in (
        (scale(eem.mask_scatter(X), 0), scale(X, 0)),
        (scale(X[:, 4:], 0), scale(X, 0)[:, 4:]),
        (scale(X, 0), scale(turned(X, (1, 0, 2)), 0)),
    ):
        model = parafac(ours, 2, rng=0, starts=1)
        np.testing.assert_allclose(model.predict(ours[3]), model.scores[3:4], rtol=1e-5)
        with pytest.raises(InputError, match=r"model\.prepare"):
            model.predict(theirs)


@given(st.permutations(range(12)), st.integers(0, 3), st.sampled_from(["f8", "f4"]))
def test_rounded_labels_are_found(order, decimals, dtype):
    exact = 245.7193 + 4.48163 * np.arange(12)
    printed = Axis("nm", exact.round(decimals).astype(dtype)[order])
    assert places(Axis("nm", exact), printed).tolist() == np.argsort(order).tolist()
    assert (places(Axis("nm", exact + 1.2), printed) < 0).all()


def test_labels_that_repeat_match_only_where_they_stand():
    names = Axis("s", np.array(["a", "b", "a"]))
    assert places(names, names).tolist() == [0, 1, 2]
    assert places(names, Axis("s", np.array(["a", "a", "b"]))).tolist() == [-1, 2, -1]
    assert places(Axis("s", np.array([7.0, 8])), Axis("s", np.array(["08", "07"]))).tolist() == [
        1,
        0,
    ]


def test_congruence_goes_by_labels_and_in_the_measured_unit():
    for other in (shuffled(X), scale(X, 1), center(X, 0)):
        assert congruence(MODEL, parafac(other, 2, rng=0)).min() > 0.999
    halves = parafac(X[:7], 2, rng=0), parafac(X[7:], 2, rng=0)
    assert np.isnan(congruence(*halves)[0]).all()
    windows = parafac(X[:, 3:], 2, rng=0), parafac(X[:, :-3], 2, rng=0)
    with pytest.raises(InputError, match=r"emission is .* in a and .* in b"):
        congruence(*windows)
    assert congruence(*windows, ignore="emission")[2].min() > 0.99


def test_fixed_modes_take_new_samples():
    model = parafac(X[:9], 2, rng=0)
    for init in (model, tuple(model)):
        found = parafac(center(X[9:]), 2, init=init, fixed=(1, 2))
        expected = model.predict(X[9:])
        np.testing.assert_allclose(found.scores, expected - expected.mean(axis=0), atol=1e-8)


def test_prepare_goes_by_label(tmp_path):
    levels = Axis("pH", np.array([4, 7, 10]))
    x = LabeledTensor(X.data[..., None] * [1, 2, 5], (*X.axes, levels))
    parafac(center(x)[:, 5:, :, 0], 2, rng=0).save(tmp_path / "m.json")
    model = CPModel.load(tmp_path / "m.json")
    for new in (x[:, ::-1, :, ::-1], turned(x, (3, 0, 2, 1)), x.data):
        np.testing.assert_allclose(model.predict(model.prepare(new)), model.scores, atol=1e-6)
    with pytest.raises(InputError, match="pH had 4"):
        model.prepare(x[..., 1:])
    with pytest.raises(InputError, match="model is of pH 4"):
        parafac(x[..., 0], 2, rng=0).prepare(x[..., 1:])


def test_cuts_of_a_mode_without_labels_are_made_once_and_compared():
    x = LabeledTensor(X.data, tuple(Axis(axis.name) for axis in X.axes))
    model = parafac(center(x[:, 3:][:, ::-1]), 2, rng=0)
    for new in (x, x[:, 3:], x[:, 3:][:, ::-1]):
        np.testing.assert_allclose(model.predict(model.prepare(new)), model.scores, atol=1e-6)
    with pytest.raises(InputError, match="emission is 21 at index 18 in the model and 18"):
        parafac(x[:, 3:], 2, rng=0).predict(x[:, :-3])


def test_the_record_passes_through_xarray_or_is_missed():
    xarray = pytest.importorskip("xarray")
    array = scale(scale(X, 0), 1).to_xarray().drop_sel(sample="a").isel(emission=slice(4, None))
    model = parafac(array, 2, rng=0)
    np.testing.assert_allclose(model.predict(model.prepare(X[1:])), model.scores, rtol=1e-5)
    np.testing.assert_allclose(np.sort(eem.fmax(model)), np.sort(eem.fmax(MODEL)[1:]), rtol=0.1)
    parts = [scale(part, 0).to_xarray() for part in (X[:7], X[7:])]
    for lost in (array.transpose(), xarray.concat(parts, "sample", coords="all")):
        model = parafac(lost, 2, rng=0)
        assert corcondia(lost, model) > 90
        for call in (model.prepare, model.predict, lambda x, m=model: eem.fmax(m)):
            with pytest.raises(InputError, match="rearranged in xarray"):
                call(X[:, 4:] if lost.size == array.size else X)


@pytest.mark.parametrize("dtype", ["S", "T", "O"])
def test_text_labels_of_any_type(dtype, tmp_path):
    if dtype == "T" and not hasattr(getattr(np, "dtypes", None), "StringDType"):
        pytest.skip("this NumPy has no StringDType")
    x = LabeledTensor(X.data, (*X.axes[:2], Axis("sensor", np.array(list("rstuvwxyz"), dtype))))
    parafac(x.drop(b"r", 2), 2, rng=0).save(tmp_path / "m.json")
    model = CPModel.load(tmp_path / "m.json")
    assert model.axes[2].labels(8) == list("stuvwxyz")
    np.testing.assert_allclose(model.predict(model.prepare(x[:, :, ::-1])), model.scores, rtol=1e-6)


def test_dropping_many_names_reads_the_labels_once(monkeypatch):
    x = LabeledTensor(np.zeros((50, 2)), (Axis("time", np.arange(50.0)), Axis("a")))
    real, calls = Axis.labels, []
    monkeypatch.setattr(Axis, "labels", lambda *args: calls.append(1) or real(*args))
    assert x.drop(range(0, 50, 2)).axes[0].values.tolist() == list(range(1, 50, 2))
    assert len(calls) == 1


@pytest.mark.parametrize("noise", [0, 0.002, 0.05])
def test_a_peak_inside_a_gap_has_no_score(noise):
    rng = np.random.default_rng(3)
    peaks = np.exp(-0.5 * ((np.arange(50.0)[:, None] - [10, 38]) / 3) ** 2)
    x = np.einsum("ir,jr,kr->ijk", rng.random((25, 2)) + 0.5, peaks, rng.random((8, 2)) + 0.2)
    x += noise * rng.standard_normal(x.shape)
    model = parafac(x, 2, rng=0)
    late = model.factors[1].argmax(axis=0).argmax()
    new = x[:2].copy()
    new[0, 28:] = new[1, 38:] = np.nan
    scores = model.predict(new)
    assert np.argwhere(np.isnan(scores)).tolist() == [[0, late]]
    np.testing.assert_allclose(scores[1], model.scores[1], rtol=0.1)


@pytest.mark.parametrize("call", [parafac, split_half, lambda x, rank, **k: select_rank(x, **k)])
def test_a_centred_mode_cannot_be_nonnegative(call):
    x = center(LabeledTensor(X.data[None], (Axis("day"), *X.axes)), "sample")[0]
    with pytest.raises(InputError, match=r"sample was centred.*only emission, excitation"):
        call(x, 2, nonnegative=True)


@pytest.mark.parametrize("shape", [(24, 9), (14, 1, 1), (14, 24, 9)])
def test_entry_weights_are_remembered_or_asked_for(shape, tmp_path):
    weights = np.random.default_rng(0).random(shape) ** 2
    fitted = parafac(X, 2, entry_weights=weights, unimodal="excitation", rng=0, starts=2)
    fitted.save(tmp_path / "m.json")
    model = CPModel.load(tmp_path / "m.json")
    assert (model.weighted, model.unimodal, model.orthogonal) == (True, (2,), None)

    full = np.broadcast_to(weights, X.shape)
    design = np.einsum("jr,kr->jkr", *model.factors[1:]).reshape(-1, 2)
    pairs = zip(X.data.reshape(14, -1), full.reshape(14, -1) ** 0.5, strict=True)
    scores = [np.linalg.lstsq(design * w[:, None], y * w, rcond=None)[0] for y, w in pairs]
    squares = (full / full.mean() * (X.data - model.reconstruct()) ** 2).sum(axis=(0, 2))
    score = corcondia(X.data, tuple(model), entry_weights=weights)
    assert score != corcondia(X, model, entry_weights=1) == corcondia(X.data, tuple(model))

    mixed = shuffled(X)
    options = [{"entry_weights": shuffled(replace(X, data=full))}] + [{}] * (shape != X.shape)
    for option in options:
        np.testing.assert_allclose(model.predict(X[:, ::-1], **option), scores, rtol=1e-6)
        np.testing.assert_allclose(model.influence(mixed, **option)[1].residuals, squares)
        assert corcondia(mixed, model, **option) == pytest.approx(score)
    if shape == X.shape:
        for door in ("corcondia", "predict", "fmax", "influence"):
            with pytest.raises(InputError, match="entry_weights"):
                DOORS[door](model, X)
        np.testing.assert_allclose(model.predict(X[3], entry_weights=weights[3])[0], scores[3])


def test_orthogonal_scores_are_remembered_and_do_not_bind_new_samples(tmp_path):
    parafac(X, 2, orthogonal="sample", rng=0, starts=2).save(tmp_path / "m.json")
    assert json.loads((tmp_path / "m.json").read_text())["orthogonal"] == 0
    model = CPModel.load(tmp_path / "m.json")
    np.testing.assert_allclose(model.predict(X[:1]), model.predict(X)[:1])


@pytest.mark.filterwarnings("ignore:.*wholly missing")
def test_the_fitted_data_is_known_without_its_record():
    gappy = replace(X, data=np.where(np.arange(24)[:, None] == 3, np.nan, X.data))
    z = scale(center(gappy), 1)
    model = parafac(z, 2, rng=0)
    for bare in (z.data, z.data.astype(np.float32), turned(z, (2, 0, 1))):
        assert corcondia(bare, model) == pytest.approx(corcondia(z, model))
    np.testing.assert_allclose(model.influence(z.data)[0].rms, model.influence(z)[0].rms)
    for other in (gappy.data, center(gappy).data, 1.01 * z.data):
        with pytest.raises(InputError, match="not prepared as"):
            corcondia(other, model)


def test_a_model_keeps_its_labels_when_the_callers_are_edited():
    labels, kept = X.axes[1].values.copy(), np.arange(2, 9)
    model = parafac(relabeled(X, 1, labels).take(kept, 2), 1, rng=0)
    labels += 50
    kept -= 2
    np.testing.assert_allclose(model.predict(model.prepare(X)), model.scores, rtol=1e-6)
    np.testing.assert_allclose(model.predict(model.prepare(X.data)), model.scores, rtol=1e-6)


def test_a_peak_needs_labels_in_order():
    assert parafac(X[:, ::-1], 1, unimodal="emission", starts=1, rng=0).unimodal == (1,)
    with pytest.raises(InputError, match="emission cannot be unimodal"):
        parafac(shuffled(X), 1, unimodal="emission")


def test_a_modes_name_serves_in_either_case():
    def named(data, names):
        return LabeledTensor(data, [Axis(name) for name in names.split()])

    square, weights = X.data[:, :9], np.arange(1.0, 10)
    x = named(square, "sample Time Depth")
    model = parafac(x, 1, entry_weights=named(weights, "time"), rng=0)
    np.testing.assert_allclose(model.entry_weights, weights[None, :, None] / 9)
    found = model.predict(named(square.transpose(0, 2, 1), "sample depth time"))
    np.testing.assert_allclose(found, model.scores, rtol=1e-5)
