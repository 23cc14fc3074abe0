"""Masking, centring, scaling and leaving out; Fmax and OpenFluor; and repeating it all."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse

import gpucorcon
from gpucorcon import InputError, LabeledTensor, center, eem, scale
from gpucorcon.labels import Axis, default_axes

pytestmark = pytest.mark.filterwarnings("ignore:.*wholly missing")

EM, EX = np.arange(250.0, 620, 4), np.arange(240.0, 400, 10)
NAMES = np.array([f"s{n}" for n in range(12)])
AXES = (Axis("sample", NAMES), Axis("Em", EM), Axis("Ex", EX))


def bands(grid, centres):
    return np.exp(-0.5 * ((grid[:, None] - centres) / 25) ** 2)


AMOUNTS = np.random.default_rng(0).random((12, 2)) + 0.1
SPECTRA = bands(EM, [370, 450]), bands(EX, [270, 340])
X = LabeledTensor(np.einsum("ir,jr,kr->ijk", AMOUNTS, *SPECTRA), AXES)
X.data.flags.writeable = False


def is_scatter(em, ex):
    raman = 1e7 / (1e7 / ex - 3400)
    lines = ((ex, 12), (2 * ex, 20), (raman, 5), (2 * raman, 5))
    return em < ex or any(abs(em - line) <= width for line, width in lines)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 1, 0)])
@pytest.mark.parametrize("names", [("EmAx", "ex_nm"), ("row", "column")])
def test_scatter_is_masked_in_any_order_of_modes(order, names, xp):
    axes = (AXES[0], Axis(names[0], EM), Axis(names[1], EX))
    x = LabeledTensor(xp.asarray(X.data.transpose(order)), tuple(axes[n] for n in order))
    masked = eem.mask_scatter(x, rayleigh=(12, 20), raman=5, below=True)
    hidden = [[is_scatter(em, ex) for ex in EX] for em in EM]
    found = getattr(xp, "asnumpy", np.asarray)(masked.data)
    np.testing.assert_equal(found, np.where(hidden, np.nan, X.data).transpose(order))
    assert masked.axes[order.index(1)].title.lower().startswith("em")


def test_each_band_can_be_turned_off_or_widened():
    assert not np.isnan(eem.mask_scatter(X, rayleigh=0, raman=0, below=False).data).any()
    beyond = eem.mask_scatter(X, rayleigh=0, raman=0, below=False, beyond=True)
    np.testing.assert_equal(np.isnan(beyond.data[0]), EM[:, None] > 2 * EX)
    bare = eem.mask_scatter(X.data.transpose(0, 2, 1), emission=EM, excitation=EX)
    np.testing.assert_equal(bare.data.transpose(0, 2, 1), eem.mask_scatter(X).data)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X.data, {}, "emission= and excitation="),
        (X.data, {"emission": EM}, "one wavelength for each"),
        (replace(X, axes=(*AXES[:2], Axis("Ex", np.arange(16)))), {}, "Ex does not hold"),
        (replace(X, axes=(*AXES[:2], Axis("Ex", EX, "1/cm"))), {}, "in nm"),
        (
            LabeledTensor(np.ones((2, 16, 16)), (Axis("s"), Axis("a", EX), Axis("b", EX))),
            {},
            "tell",
        ),
        (X, {"rayleigh": -1}, "width in nm"),
        (X, {"raman": (1, 2, 3)}, "width in nm"),
        (X, {"modes": (1, 1)}, "emission mode"),
    ],
)
def test_wavelengths_are_never_guessed(x, options, message):
    with pytest.raises(InputError, match=message):
        eem.mask_scatter(x, **options)


@pytest.mark.parametrize("mode", [0, 1, -1])
def test_centring_and_scaling(mode, xp):
    values = np.random.default_rng(0).normal(3, 2, X.shape)
    values[values > 6] = np.nan
    x, masked = replace(X, data=xp.asarray(values)), np.ma.masked_invalid(values)
    others = tuple({0, 1, 2} - {mode % 3})
    centred = masked - masked.mean(mode, keepdims=True)
    scaled = masked / (masked**2).mean(others, keepdims=True) ** 0.5
    for found, expected in ((center(x, mode), centred), (scale(x, mode), scaled)):
        host = getattr(xp, "asnumpy", np.asarray)(found.data)
        np.testing.assert_allclose(host, expected.filled(np.nan), atol=1e-12)
        assert found.axes == AXES


def test_scaling_leaves_zeros_and_refuses_what_it_cannot_do():
    np.testing.assert_equal(scale([[0, 0], [np.nan, np.nan]], 0).data, [[0, 0], [np.nan, np.nan]])
    with pytest.raises(InputError, match="infinite"):
        center([[np.inf, 1]])
    with pytest.raises(InputError, match="dense"):
        center(scipy.sparse.coo_array(X.data))


@pytest.mark.parametrize("storage", ["memory", "file", "sparse"])
def test_samples_are_dropped_by_name(storage, tmp_path):
    np.save(tmp_path / "x.npy", X.data)
    stores = {"memory": X.data, "file": np.load(tmp_path / "x.npy", mmap_mode="r")}
    x = replace(X, data=stores.get(storage, scipy.sparse.coo_array(X.data)))
    left = x.drop(["s1", "s10"]).drop("s0").drop(250, mode=1)
    np.testing.assert_equal(np.asarray(left), np.delete(X.data, [0, 1, 10], 0)[:, 1:])
    assert left.axes[0].values[0] == "s2"
    assert replace(x, axes=default_axes(3)).drop(3).drop("4").axes[0].values[3] == 5
    with pytest.raises(InputError, match=r"sample has no 'S1'.* s1"):
        x.drop("S1")
    with pytest.raises(InputError, match="nothing"):
        x.drop(NAMES)


def test_xarray_arithmetic_by_label_comes_back():
    pytest.importorskip("xarray")
    array = eem.mask_scatter(X).to_xarray()
    array = (array - 0 * array.sel(sample="s0", drop=True)).sel(Em=slice(300, None))
    model = gpucorcon.parafac(array, 2, rng=0)
    assert (model.axes[1].title, model.axes[1].values[0]) == ("Em (nm)", 302)
    lit = replace(X, data=np.nan_to_num(eem.mask_scatter(X).data, nan=50))
    np.testing.assert_allclose(model.predict(model.prepare(lit)), model.scores, rtol=1e-5)
    np.testing.assert_allclose(model.predict(lit[:, 13:]), model.scores, rtol=1e-5)


RECIPES = {
    "mask": lambda x: eem.mask_scatter(x[:, 5::2], rayleigh=20),
    "centre and scale": lambda x: scale(center(eem.mask_scatter(x), 0), 2)[:, 9:],
    "each sample's own": lambda x: scale(center(x, 1), 0)[:, :, ::-1],
    "drop": lambda x: center(x.drop([240, 300], mode=2)),
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_model_repeats_its_preparation_on_a_few_of_its_samples(recipe, tmp_path):
    gpucorcon.parafac(RECIPES[recipe](X.drop("s11")), 2, rng=0).save(tmp_path / "m")
    model = gpucorcon.CPModel.load(tmp_path / "m")
    np.testing.assert_allclose(model.predict(model.prepare(X[2:5])), model.scores[2:5], rtol=1e-5)
    turned = LabeledTensor(X.data[2:5].transpose(1, 2, 0), (*AXES[1:], Axis("sample")))
    np.testing.assert_allclose(model.predict(model.prepare(turned)), model.scores[2:5], rtol=1e-5)
    if recipe != "mask":
        with pytest.raises(InputError, match=r"model\.prepare"):
            model.predict(X)
        with pytest.raises(InputError, match="already"):
            model.prepare(center(X))


def test_preparation_across_a_mode_that_was_then_removed():
    x = LabeledTensor(np.stack([X.data, 3 * X.data]), (Axis("day"), *AXES))
    model = gpucorcon.parafac(center(x, 1)[1], 2, rng=0)
    np.testing.assert_allclose(model.predict(model.prepare(x[:, :3])), model.scores[:3], rtol=1e-5)


@pytest.mark.parametrize(
    "recipe", [lambda x: x, lambda x: scale(scale(x, 0), 2).drop("s11")], ids=["raw", "scaled"]
)
def test_fmax_is_each_components_peak_in_the_datas_unit(recipe):
    model = gpucorcon.parafac(recipe(X), 2, nonnegative=True, rng=0)
    order = np.argsort(model.factors[1].argmax(axis=0))
    expected = AMOUNTS * SPECTRA[0].max(axis=0) * SPECTRA[1].max(axis=0)
    np.testing.assert_allclose(eem.fmax(model)[:11, order], expected[:11], rtol=1e-4)
    np.testing.assert_allclose(
        eem.fmax(model, model.prepare(X[9:]))[:, order], expected[9:], rtol=1e-4
    )


def test_zeros_below_the_rayleigh_band_prevent_false_peaks():
    x = eem.mask_scatter(gpucorcon.datasets.lakes().drop("lake17"), below="zero")
    shift = x.axes[1].values[:, None] - x.axes[2].values
    assert not x.data[:, shift < -15].any()
    assert np.isnan(x.data[:, abs(shift) <= 15]).all()
    excitation = gpucorcon.parafac(x, 3, nonnegative=True, rng=0).factors[2]
    assert excitation[-3:].max() < 0.08


def test_openfluor_layout(tmp_path):
    axes = (Axis("column", EX[::-1]), AXES[0], Axis("row", EM + 0.3))
    x = LabeledTensor(X.data[:, :, ::-1].transpose(2, 0, 1).copy(), axes)
    x.data[:, :, 0] = np.nan
    model = gpucorcon.parafac(x, 2, nonnegative=True, rng=0)
    eem.export_openfluor(model, tmp_path / "lakes.txt", unit="RU", description="=a\tb\nc")
    lines = [line.split("\t") for line in (tmp_path / "lakes.txt").read_text().splitlines()]
    assert all(line[0].startswith("#") for line in lines[:3] + lines[20:23])
    header = dict(lines[3:20])
    assert " ".join(header) == (
        "name creator email doi reference unit toolbox date fluorometer nSample constraints"
        " validation methods preprocess sources ecozones description"
    )
    wanted = {"name": "lakes", "nSample": "12", "unit": "RU", "description": "=a b c"}
    assert wanted.items() <= header.items()
    assert [line[:2] for line in lines[23:]] == [
        [word, f"{nm:.0f}"] for word, grid in (("Ex", EX), ("Em", EM[1:])) for nm in grid
    ]
    loadings = np.array([line[2:4] for line in lines[23:]], dtype=float)
    np.testing.assert_allclose(loadings[:16], model.factors[0][::-1], atol=1e-8)
    np.testing.assert_allclose(np.linalg.norm(loadings[16:], axis=0), 1, atol=1e-7)
    assert eem.fmax(model).shape == (12, 2)
    with pytest.raises(InputError, match="colour"):
        eem.export_openfluor(model, tmp_path / "b.txt", colour="red")


def test_dorrit_as_it_loads_has_four_components(data_dir):
    x = eem.mask_scatter(gpucorcon.load(data_dir / "dorrit.mat"))
    assert gpucorcon.select_rank(x, nonnegative=True, rng=0).rank == 4


def test_fmax_and_predictions_match_dreem(data_dir):
    x = gpucorcon.load(data_dir / "dreem_tutorial.npz")
    theirs = np.load(data_dir / "dreem_tutorial_model.npz")["fmax"]

    def paired(ours, rows):
        return ours[:, np.corrcoef(theirs[rows].T, ours.T)[:5, 5:].argmax(axis=1)]

    ours = paired(eem.fmax(gpucorcon.parafac(x, 5, nonnegative=True, rng=0)), slice(None))
    assert (np.abs(ours - theirs).max(axis=0) < 0.01 * theirs.max(axis=0)).all()
    half = gpucorcon.parafac(x[::2], 5, nonnegative=True, rng=0)
    held_out = paired(eem.fmax(half, x[1::2]), slice(1, None, 2))
    assert np.corrcoef(held_out.T, theirs[1::2].T).diagonal(5).min() > 0.999


def test_zeros_make_up_nothing_for_a_sample_or_a_scan_that_is_missing():
    values = X.data.copy()
    values[3] = values[:, 5] = values[7, :, -1] = np.nan
    x = eem.mask_scatter(replace(X, data=values), below="zero")
    assert np.isnan(x.data[np.isnan(values)]).all()
    assert x.data[0, 0, -1] == 0


def test_a_dead_channel_stays_zero_through_centring_and_scaling():
    values = np.random.default_rng(0).random((31, 40, 5))
    values[:, 1:] = values[0, 1:]
    assert not scale(center(values, 0), 1).data[:, 1:].any()


def test_samples_that_were_not_prepared_as_the_models_are_refused():
    both = scale(center(X), 2)
    model = gpucorcon.parafac(both[:8], 2, rng=0)
    np.testing.assert_allclose(model.predict(both[8:]), model.predict(model.prepare(X[8:])))
    for new in (X.data[:8], center(X)[:8], scale(center(X[:8]), 2), center(scale(X, 2))[:8]):
        for call in (model.predict, model.influence):
            with pytest.raises(InputError, match=r"model\.prepare"):
                call(new)
    for new in (None, both):
        with pytest.raises(InputError, match="no Fmax"):
            eem.fmax(model, new)
    with pytest.raises(InputError, match="uncut"):
        gpucorcon.parafac(center(X, 1)[:, 9:], 2, rng=0).prepare(X[:, 9:])


def test_a_scaled_model_finds_its_labels_in_a_wider_descending_scan():
    model = gpucorcon.parafac(scale(center(replace(X[:, 9:], preparation=())), 0), 2, rng=0)
    np.testing.assert_allclose(model.predict(model.prepare(X[:, ::-1])), model.scores, rtol=1e-5)


@pytest.mark.parametrize("below", [True, "zero"])
def test_raw_data_gets_the_models_mask(below):
    lit = replace(X, data=np.nan_to_num(eem.mask_scatter(X).data, nan=50))
    masked = eem.mask_scatter(lit, below=below)
    model = gpucorcon.parafac(masked, 2, rng=0, starts=1)
    for raw in (lit, lit.data):
        np.testing.assert_allclose(model.predict(raw), model.predict(masked))
        np.testing.assert_allclose(model.influence(raw)[0].rms, model.influence(masked)[0].rms)


@pytest.mark.parametrize("names", [("Em", "Ex", "lake"), ("neuron", "time", "Sample")])
def test_names_tell_where_the_samples_are(names):
    x = LabeledTensor(np.moveaxis(X.data, 0, 2), tuple(map(Axis, names)))
    model = gpucorcon.parafac(x, 2, rng=0)
    np.testing.assert_allclose(model.predict(x[:, :, :3]), model.scores[:3], rtol=1e-5)


def test_fmax_needs_a_record_of_scaling_that_fits():
    x = scale(X, 0)
    model = gpucorcon.parafac(x, 2, rng=0)
    np.testing.assert_allclose(eem.fmax(model, x[3:4]), eem.fmax(model)[3:4], rtol=1e-5)
    with pytest.raises(InputError, match="keep its mode"):
        eem.fmax(model, x[3])
    with pytest.raises(InputError, match="does not fit"):
        eem.fmax(replace(model, preparation=scale(X[:1], 0).preparation))


def test_fmax_after_two_modes_were_removed():
    x = LabeledTensor(X.data[None, None] * np.ones((2, 2, 1, 1, 1)), (Axis("a"), Axis("b"), *AXES))
    plain, scaled = (gpucorcon.parafac(y[1, 0], 2, rng=0) for y in (x, scale(x, 0)))
    np.testing.assert_allclose(eem.fmax(scaled), eem.fmax(plain), rtol=1e-5)
