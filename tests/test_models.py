"""One model: prediction, its file, its outliers and its figures."""

import itertools
import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text
from scipy.optimize import nnls

import gpucorcon
from gpucorcon import CPModel, InputError, LabeledTensor, eem
from gpucorcon.datasets import fluorescence
from gpucorcon.labels import Axis, default_axes
from gpucorcon.models.diagnosis import PLOTS
from gpucorcon.models.influence import squares_limit
from gpucorcon.models.prediction import predict
from gpucorcon.reporting.names import shortened


def made_up(shape, rank, axes=None, seed=0, **more):
    rng = np.random.default_rng(seed)
    factors = [rng.random((size, rank)) for size in shape]
    factors = [factor / np.linalg.norm(factor, axis=0) for factor in factors]
    axes = axes or default_axes(len(shape))
    return CPModel(np.arange(rank, 0.0, -1), factors, 99.0, True, False, False, 9, axes, **more)


def noisy(model, level=0.003):
    return model.reconstruct() + np.random.default_rng(1).normal(0, level, model.shape)


@given(
    shape=st.lists(st.integers(4, 9), min_size=3, max_size=4),
    mode=st.integers(0, 2),
    nonnegative=st.booleans(),
    gaps=st.sampled_from([0, 0.2]),
    order=st.sampled_from("CF"),
)
def test_predictions_are_least_squares(shape, mode, nonnegative, gaps, order):
    model = made_up(shape, 3, nonnegative=(mode,) * nonnegative)
    rng = np.random.default_rng(sum(shape))
    new = rng.normal(0.2, 1, [2 if n == mode else size for n, size in enumerate(shape)])
    new[rng.random(new.shape) < gaps] = np.nan
    others = [factor for n, factor in enumerate(model.factors) if n != mode]
    design = np.array([np.prod(rows, axis=0) for rows in itertools.product(*others)])
    solve = nnls if nonnegative else np.linalg.lstsq
    rows = np.moveaxis(new, mode, 0).reshape(2, -1)
    expected = [solve(design[~np.isnan(row)], row[~np.isnan(row)])[0] for row in rows]
    np.testing.assert_allclose(model.predict(new.copy(order), mode), expected, atol=1e-6)


def test_prediction_on_any_backend_and_storage(backend, xp, tmp_path):
    x = fluorescence(shape=(12, 20, 8))
    model = gpucorcon.parafac(x, 3, rng=0, backend=backend)
    host = getattr(xp, "asnumpy", np.asarray)
    np.save(tmp_path / "x.npy", x.data)
    stored = gpucorcon.load(tmp_path / "x.npy")
    turned = LabeledTensor(x.data.transpose(2, 0, 1), (x.axes[2], x.axes[0], x.axes[1]))
    for data in (x, xp.asarray(x.data), scipy.sparse.coo_array(x.data), stored, turned):
        np.testing.assert_allclose(host(model.predict(data)), host(model.scores), rtol=1e-5)
    np.testing.assert_allclose(host(model.predict(x[3])), host(model.scores)[3:4], rtol=1e-5)
    model.save(tmp_path / "model.json")
    assert len(model.influence(xp.asarray(x.data))) == 3


def test_a_blank_scores_zero_and_what_gaps_hide_is_nan():
    model = made_up((5, 6, 4), 2)
    model.factors[1][:3, 0] = 0
    model.factors[2][3] = np.nan
    new = np.repeat(np.nan_to_num(model.reconstruct()[:1], nan=1e6), 4, axis=0)
    new[0], new[1], new[2, 3:] = 0, np.nan, np.nan
    first, second = model.scores[0]
    expected = [[0, 0], [np.nan, np.nan], [np.nan, second], [first, second]]
    np.testing.assert_allclose(model.predict(new), expected)


def test_other_axes_are_refused_by_name():
    x = fluorescence(shape=(8, 20, 8))
    model = gpucorcon.parafac(x, 2, rng=0)
    sample, emission, excitation = x.axes

    def on(values):
        return LabeledTensor(x.data, (sample, replace(emission, values=values), excitation))

    for data, message in (
        (x[:, 1:], "emission has 20 values"),
        (x.data[:, :, 1:], "excitation has 8 values"),
        (on(emission.values + 1), "emission is 350.0 at index 0 in the model and 351.0"),
        (x.data[None], "as many modes"),
    ):
        with pytest.raises(InputError, match=message):
            model.predict(data)
    assert model.predict(on(emission.values.astype("f4").round(2))).shape == (8, 2)


@pytest.mark.parametrize(
    "labels",
    [
        None,
        np.array(["=1", "湖水", "NaN", "\udcff"]),
        np.array([0.1, np.nan, 3, 4], "f4"),
        np.array([1, 2, 3, 2**62]),
        np.array([True, False, True, False]),
        np.array(["2024-01-01T00:00:00.000000001", "NaT", "2025", "2026"], "M8[ns]"),
    ],
    ids=lambda labels: str(getattr(labels, "dtype", None)),
)
def test_a_saved_model_reloads_bit_for_bit(tmp_path, labels):
    x = fluorescence(shape=(4, 21, 8))
    x = replace(x, axes=(Axis("site", labels, "µ"), *x.axes[1:]))[:, ::-1].take([0, 1, 5, 7], 2)
    x = gpucorcon.scale(gpucorcon.center(eem.mask_scatter(x, raman=(3, 0), below="zero")), 1)
    model = made_up(x.shape, 2, x.axes, nonnegative=(1,), preparation=x.preparation, sample_mode=2)
    model.factors[1][:3] = [[np.nan, np.nan], [-0.0, 5e-324], [1 / 3, 1e300]]
    model.save(tmp_path / "m.json")
    again = CPModel.load(tmp_path / "m.json")

    def bits(value):
        if isinstance(value, np.ndarray):
            return value.dtype, value.shape, value.tobytes()
        if isinstance(value, list | tuple):
            return [bits(item) for item in value]
        if isinstance(value, dict):
            return {key: bits(item) for key, item in value.items()}
        return bits(vars(value)) if hasattr(value, "__dict__") else value

    for field in fields(CPModel):
        assert bits(getattr(again, field.name)) == bits(getattr(model, field.name)), field.name
    with pytest.raises(InputError, match="exists"):
        model.save(tmp_path / "m.json")


def test_a_cut_foreign_or_damaged_file_is_named(tmp_path):
    file = tmp_path / "m.json"
    made_up((3, 4, 5), 2).save(file)
    text = file.read_bytes()
    good = json.loads(text)
    changes = [
        {"weights": [1]},
        {"version": "1"},
        {"preparation": [{"step": "select", "mode": 0, "modes": 3, "length": 4, "index": [4]}]},
        {"factors": good["factors"][:2]},
        {"factors": [[[1, "x"]]] * 3},
        {"nonnegative": [7]},
        {"orthogonal": 3},
        {"entry_weights": [[[1, 2]]]},
        {"preparation": [{"step": "exec", "mode": 0}]},
        {"axes": [{"name": "a", "unit": "", "type": "O", "values": [1]}] * 3},
        *(
            {key: None}
            for key in good
            if key not in ("format", "version") and good[key] is not None
        ),
    ]
    for content, message in (
        *((text[:size], "cut short") for size in (0, 10, len(text) - 3)),
        (b"\x80\x04pickle", "not a saved model"),
        ((Path(__file__).parent / "released/0.1.0/study.json").read_bytes(), "not a saved model"),
        (json.dumps(good | {"version": 3}).encode(), "version 3.*upgrade"),
        *((json.dumps(good | change).encode(), "damaged") for change in changes),
    ):
        file.write_bytes(content)
        with pytest.raises(InputError, match=rf"m\.json is.*{message}"):
            CPModel.load(file)


def test_influence_against_its_definitions():
    model = made_up((30, 12, 9), 2)
    model.factors[0][4] = [2, 0]
    x = noisy(model)
    x[np.random.default_rng(2).random(x.shape) < 0.2] = np.nan
    x[9] += 0.02
    x[1] = model.factors[0][1] = np.nan
    squares = (x - model.reconstruct()) ** 2
    for mode, found in enumerate(model.influence(x)):
        known = ~np.isnan(model.factors[mode][:, 0])
        basis = np.linalg.qr(model.factors[mode][known])[0]
        rows = np.moveaxis(squares, mode, 0).reshape(len(known), -1)[known]
        np.testing.assert_allclose(found.leverage[known], (basis**2).sum(axis=1))
        np.testing.assert_allclose(found.residuals[known], np.nansum(rows, axis=1))
        np.testing.assert_allclose(found.rms[known], np.nanmean(rows, axis=1) ** 0.5)
        assert np.isnan([found.leverage[~known], found.rms[~known]]).all()
    assert model.influence(x)[0].outliers == {"4": "leverage", "9": "residual"}


@pytest.mark.parametrize("slices", [6, 23, 400])
def test_noise_alone_seldom_passes_the_residual_limit(slices):
    draws = np.random.default_rng(0).chisquare(50, (1000, slices))
    assert 0.005 < np.mean([row.max() > squares_limit(row) for row in draws]) < 0.07


def test_an_exact_fit_has_no_bad_residuals():
    model = made_up((30, 12, 9), 2)
    assert all((mode.rms < mode.rms_limit).all() for mode in model.influence(noisy(model, 1e-15)))


@given(st.lists(st.text("ab_ 1", max_size=30), min_size=1, max_size=12, unique=True))
def test_short_names_stay_distinct(names):
    assert len(set(shortened([f"campaign_{name}_filtered" for name in names], 12))) == len(names)


def overlapping(texts):
    boxes = [Text.get_window_extent(t) for t in texts if t.get_text()]
    return [pair for pair in itertools.combinations(boxes, 2) if pair[0].overlaps(pair[1])]


@pytest.mark.parametrize(("samples", "rank"), [(23, 4), (89, 5), (89, 25)])
def test_every_name_can_be_read(samples, rank):
    names = [f"2024_campaign_north_{n:02}_filtered_replicate" for n in range(samples)]
    model = made_up((samples, 9, 8), rank, (Axis("sample", np.array(names)), *default_axes(2)))
    figure = model.plot()
    figure.draw_without_rendering()
    ticks = max((axes.get_xticklabels() for axes in figure.axes), key=len)
    assert all(f"{n:02}" in tick.get_text() for n, tick in enumerate(ticks))
    assert len(ticks) == samples
    assert not overlapping(ticks)


@pytest.mark.parametrize("kind", ["samples", "influence"])
def test_outliers_are_named_apart_even_in_a_heap(kind):
    model = made_up((60, 9, 8), 2)
    model.factors[0][:6] = model.factors[0][0]
    x = noisy(model)
    x[:6] += 0.05
    figure = model.plot(kind, x)
    figure.draw_without_rendering()
    axes = figure.axes[kind == "influence"]
    assert {text.get_text() for text in axes.texts} >= set("012345")
    assert not overlapping(axes.texts)


def test_maps_show_the_right_numbers():
    axes = (Axis("ex", np.array([300, 250, 275])), Axis("s", np.array(list("abcd"))))
    model = made_up((3, 4, 5), 2, (*axes, Axis("em", 2 * np.arange(5) + 400)), sample_mode=1)
    x = noisy(model)
    x[0, 2, 1] = np.nan
    panels = model.plot("residuals", x, sample="c").axes[:3]
    shown = [np.ma.filled(axes.collections[0].get_array(), np.nan) for axes in panels]
    data, fitted = (values[[1, 2, 0], 2].T for values in (x, model.reconstruct()))
    np.testing.assert_allclose(shown, [data, fitted, data - fitted])
    _, top, right = model.plot("components").axes[3:]
    np.testing.assert_equal(top.lines[0].get_ydata(), model.factors[0][[1, 2, 0], 1])
    np.testing.assert_equal(right.lines[0].get_xdata(), model.factors[2][:, 1])
    with pytest.raises(InputError, match=r"s has no 'C'.* c"):
        model.plot("residuals", x, sample="C")
    with pytest.raises(InputError, match="needs the data"):
        model.plot("influence")


def test_a_report_of_awkward_sparse_data(tmp_path):
    days = Axis("day", np.datetime64("2024-01-01") + np.arange(7))
    axes = (Axis("<i>", np.array(["<b>", "$x"])), days, Axis("w", np.array(list("abc"))), Axis("o"))
    model = made_up((2, 7, 3, 1), 2, axes)
    model.report(tmp_path / "r.html", scipy.sparse.coo_array(noisy(model)))
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("<img") == len(PLOTS)
    assert "<i>" not in page
    assert "&lt;i&gt;" in page


def test_an_export_leaves_nothing_of_the_last_and_takes_nothing_of_the_users(tmp_path):
    made_up((2, 3, 4, 5, 2), 3).export_loadings(tmp_path)
    for name in ("mode_4.csv", "mode_9.csv", "notes.csv"):
        (tmp_path / name).write_text("mine,too\r\n")
    (tmp_path / "copy.csv").write_bytes((tmp_path / "mode_3.csv").read_bytes())
    made_up((2, 3, 4), 2).export_loadings(tmp_path, overwrite=True)
    left = {path.stem for path in tmp_path.iterdir()}
    assert left == {"weights", "notes", "copy", *(f"mode_{n}" for n in (0, 1, 2, 4, 9))}


def test_lines_join_times_but_not_neurons():
    model = made_up((4, 40, 30), 2)
    model.factors[2][:] = np.sin(np.arange(30)[:, None] / [3, 5])
    assert [axes.lines[0].get_linestyle() for axes in model.plot().axes] == ["None", "None", "-"]


def test_sparse_predictions_say_how_much_is_explained():
    model = made_up((4, 6, 5), 2)
    x = noisy(model, 0.2)
    x[x < 0.1] = 0
    fitted = np.einsum("ir,jr,kr->ijk", model.predict(x), *model.factors[1:])
    expected = 100 - 100 * ((x - fitted) ** 2).sum((1, 2)) / (x**2).sum((1, 2))
    for data in (x, scipy.sparse.coo_array(x)):
        np.testing.assert_allclose(predict(model, data, 0, explain=True).explained, expected)
