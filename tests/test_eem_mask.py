"""The scatter mask's zeros and sides, the figure of every sample, and OpenFluor's grid."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from raw_eems import EM, EX, NAMES, TRUE, named

import gpucorcon
from gpucorcon import InputError, LabeledTensor, eem
from gpucorcon.labels import Axis

X, SHIFT = named(TRUE + 1e-3, NAMES), EM[:, None] - EX


def test_the_datas_own_zeros_stay_but_blanked_scatter_does_not(xp):
    values = X.data.copy()
    values[0, SHIFT < 5] = values[1, abs(SHIFT) < 10] = 0
    x = replace(X, data=xp.asarray(values))
    masked = eem.mask_scatter(x, raman=0, rayleigh=(15, 0), below="zero")
    expected = np.where(SHIFT < -15, 0, np.where(SHIFT <= 15, np.nan, values))
    expected[0, SHIFT < 0] = 0
    wide = EX > 320  # where the scan starts below the band
    found = getattr(xp, "asnumpy", np.asarray)(masked.data)
    np.testing.assert_equal(found[:, :, wide], expected[:, :, wide])


@given(st.lists(st.integers(1, 30), min_size=4, max_size=4))
def test_each_side_of_each_order_has_its_width(widths):
    a, b, c, d = (width + 0.05 for width in widths)
    x = eem.mask_scatter(X, rayleigh=[(a, b), (c, d)], raman=0, below="zero")
    second = SHIFT - EX
    hidden = ((-a < SHIFT) & (b > SHIFT)) | ((-c < second) & (second < d))
    np.testing.assert_equal(x.data, np.where(hidden, np.nan, np.where(-a > SHIFT, 0, X.data)))


def dyes(stokes, noise):
    """Two dyes whose emission peaks lie this many nm from their excitation peaks."""
    em, ex, rng = np.arange(300.0, 560, 6), np.arange(250.0, 480, 10), np.random.default_rng(0)
    emitted, absorbed = (
        np.exp(-0.5 * ((nm[:, None] - [330, 400]) / 25) ** 2) for nm in (em - stokes, ex)
    )
    clean = np.einsum("ir,jr,kr->ijk", rng.gamma(2, 0.5, (12, 2)), emitted, absorbed)
    axes = (Axis("sample"), Axis("emission", em), Axis("excitation", ex))
    return LabeledTensor(clean + rng.normal(0, noise, clean.shape), axes), clean


@pytest.mark.parametrize(("stokes", "noise"), [(10, 0.02), (40, 0.002), (70, 0.002)])
def test_zeros_never_replace_a_dyes_emission(xp, stokes, noise):
    x, clean = dyes(stokes, noise)
    turned = LabeledTensor(xp.asarray(x.data[:, ::-1].T), x[:, ::-1].axes[::-1])
    found = getattr(xp, "asnumpy", np.asarray)(eem.mask_scatter(turned).data).T[:, ::-1]
    assert clean.mean(axis=0)[found[0] == 0].max() < 3 * noise
    assert (found == 0).mean() > 0.03


def test_dyes_that_emit_below_the_band_keep_their_rank_and_their_mask(tmp_path):
    x, _ = dyes(40, 0.02)
    masked = eem.mask_scatter(x)
    found = gpucorcon.select_rank(masked, nonnegative=True, max_rank=4, rng=0)
    assert found.rank == 2
    found.model.save(tmp_path / "m")
    other = gpucorcon.CPModel.load(tmp_path / "m").prepare(dyes(130, 0.02)[0])
    np.testing.assert_equal(other.data == 0, masked.data == 0)


def test_noise_and_a_spike_are_no_emission_but_a_background_is_named():
    x, _ = dyes(130, 0.1)
    x.data[0, 0, -1] = 500
    np.testing.assert_equal(eem.mask_scatter(x).data, eem.mask_scatter(x, below="zero").data)
    lifted = replace(x, data=x.data + 1)
    with pytest.warns(UserWarning, match="subtract a blank"):
        found = eem.mask_scatter(lifted)
    np.testing.assert_equal(found.data, eem.mask_scatter(lifted, below=True).data)


def test_a_saved_model_keeps_the_sides(tmp_path):
    masked = eem.mask_scatter(X, rayleigh=[(5, 25)], raman=(8, (0, 4)))
    gpucorcon.parafac(masked, 2, rng=0, starts=1).save(tmp_path / "m")
    np.testing.assert_equal(gpucorcon.CPModel.load(tmp_path / "m").prepare(X).data, masked.data)


def test_the_figure_names_every_sample_and_its_peak_without_the_scatter():
    values = TRUE + 50 * (abs(SHIFT) < 5)
    values[2] = np.nan
    axes = (X.axes[2], Axis("sample", np.array([*NAMES[:5], "$a^$"])), X.axes[1])
    figure = eem.plot(LabeledTensor(values.transpose(2, 0, 1), axes))
    assert [panel.get_title("left") for panel in figure.axes] == [*NAMES[:5], "$a^$"]
    peaks = [float(panel.get_title("right")) for panel in figure.axes]
    np.testing.assert_allclose(np.delete(peaks, 2), np.delete(TRUE.max(axis=(1, 2)), 2), rtol=0.02)
    assert figure.axes[0].get_ylim() == (EM[0], EM[-1])
    assert figure._repr_png_()
    assert len(eem.plot(X[:1, :, :1]).axes) == 1
    with pytest.raises(InputError, match=r"x\[:400\]"):
        eem.plot(np.ones((401, 2, 2)), emission=[400, 410], excitation=[300, 310])


def test_openfluor_gets_an_even_grid(tmp_path):
    drifting = 300.3 + np.cumsum(np.linspace(1.57, 1.69, len(EM)))
    x = replace(X[:, :, :10], axes=(X.axes[0], Axis("em", drifting), Axis("ex", EX[:10])))
    model = gpucorcon.parafac(x.drop(280, 2), 2, rng=0, starts=1)
    eem.export_openfluor(model, tmp_path / "o.txt")
    rows = [line.split("\t") for line in (tmp_path / "o.txt").read_text().splitlines()[23:]]
    ex, em = (np.array([r[1:3] for r in rows if r[0] == word], float) for word in ("Ex", "Em"))
    assert (ex[:, 0].tolist(), set(np.diff(em[:, 0]))) == (EX[:10].tolist(), {2})
    expected = np.interp(em[:, 0], drifting, model.factors[1][:, 0])
    np.testing.assert_allclose(em[:, 1], expected / np.linalg.norm(expected), atol=1e-7)
    halves = gpucorcon.split_half(x, 1, splits=1, rng=0)
    with pytest.raises(InputError, match="at the model's rank"):
        eem.export_openfluor(model, tmp_path / "p.txt", validation=halves)
