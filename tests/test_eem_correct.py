"""Corrections of simulated raw fluorescence, whose true values are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from raw_eems import ABSORBANCE, AREAS, BLANKS, CLEAN, EM, EX, NAMES, NM, RAW, TRUE, named

import gpucorcon
from gpucorcon import InputError, LabeledTensor, eem
from gpucorcon.labels import Axis

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ALL = {"blank": BLANKS, "absorbance": ABSORBANCE}


def close(found, expected):
    np.testing.assert_allclose(
        np.asarray(found), expected, rtol=2e-3, atol=2e-6
    )  # absorbance is interpolated


def on(x, mode, values):
    axes = list(x.axes)
    axes[mode] = replace(axes[mode], values=values)
    return replace(x, axes=tuple(axes))


def test_the_true_fluorescence_comes_back(xp):
    x = eem.correct(replace(RAW, data=xp.asarray(RAW.data)), **ALL)
    close(getattr(xp, "asnumpy", np.asarray)(x.data), TRUE)


@given(st.permutations(range(3)), st.permutations(range(6)), st.permutations(range(6)))
def test_order_does_not_matter(modes, blanks, spectra):
    x = LabeledTensor(RAW.data.transpose(modes), tuple(RAW.axes[n] for n in modes))
    blank, absorbance = BLANKS.take(blanks)[:, ::-1], ABSORBANCE.take(spectra)[:, ::-1]
    close(eem.correct(x, blank=blank, absorbance=absorbance), TRUE.transpose(modes))


def test_the_inner_filter_effect_makes_two_dyes_more():
    noisy = replace(RAW, data=RAW.data + np.random.default_rng(0).normal(0, 0.3, RAW.shape))
    left = [
        [100 - gpucorcon.parafac(x, rank, rng=0, starts=2).explained for rank in (2, 3)]
        for x in (eem.correct(noisy, blank=BLANKS), eem.correct(noisy, **ALL))
    ]
    assert left[0][0] > 1.5 * left[0][1]
    assert left[1][0] < 1.1 * left[1][1]


def test_a_blank_may_be_rounded_wider_or_bare():
    close(
        eem.correct(RAW, blank=on(BLANKS, 1, EM.round()), absorbance=ABSORBANCE, raman=AREAS), TRUE
    )
    close(eem.correct(RAW[:, 70:, :5], **ALL), TRUE[:, 70:, :5])  # no Raman peak in the samples
    for one in (BLANKS[2], BLANKS[2:3], BLANKS.data[2]):
        close(eem.correct(RAW, blank=one, raman=False), RAW.data - BLANKS.data[2])


@pytest.mark.parametrize("kept", [[0, 10, 12], [0, 10]])
def test_the_raman_area_is_found_beside_350_nm(kept):
    assert EX[kept].tolist() == [250, 347, 353][: len(kept)]
    x = eem.correct(RAW.take(kept, 2), blank=BLANKS.take(kept, 2), absorbance=ABSORBANCE)
    close(x, TRUE[:, :, kept])


def test_a_blank_for_each_folder():
    names = ["a/s0", "a/s1", "b/s0", "b/Blank", "a/Blank"]
    x = named(np.concatenate([RAW.data[:3], BLANKS.data[[4, 5]]]), names)
    for blank in ("Blank", "bl*"):
        found = eem.correct(x, blank=blank, raman=False)
        assert found.axes[0].values.tolist() == names[:3]
        close(found, RAW.data[:3] - BLANKS.data[[5, 5, 4]])
    with pytest.raises(InputError, match="none belongs to b/s0: give one blank"):
        eem.correct(x.drop("b/Blank"), blank="Blank")


def test_names_match_but_for_case_and_kind():
    x = on(RAW, 0, np.array([f"day/{name}_EEM" for name in NAMES]))
    blank = on(BLANKS, 0, np.array([f"blank-{name}" for name in NAMES]))
    spectra = on(ABSORBANCE, 0, np.array([f"{name.upper()} abs" for name in NAMES]))
    close(eem.correct(x, blank=blank, absorbance=spectra), TRUE)
    elsewhere = on(ABSORBANCE, 0, np.array([f"night/{name}" for name in NAMES]))
    with pytest.raises(InputError, match="none for day/s0_EEM"):
        eem.correct(x, absorbance=elsewhere)


def test_dilution_and_path_length():
    times = np.arange(1.0, 7)
    for dilution in (times, dict(zip(NAMES[::-1], times[::-1], strict=True))):
        close(eem.correct(RAW, **ALL, dilution=dilution), TRUE * times[:, None, None])
    spectra = replace(ABSORBANCE, data=5 * ABSORBANCE.data)
    close(eem.correct(RAW, blank=BLANKS, absorbance=spectra, path_length=5, dilution=2), 2 * TRUE)


def test_cells_that_absorb_too_much_become_gaps():
    spectra = ABSORBANCE.data.copy()
    spectra[4, NM <= 255] = 1.6
    with pytest.warns(UserWarning, match="in part of s4: "):
        x = eem.correct(RAW, blank=BLANKS, absorbance=replace(ABSORBANCE, data=spectra))
    expected = TRUE.copy()
    expected[4, :, 0] = np.nan
    close(x, expected)


def test_wavelengths_without_absorbance_are_left_out_aloud():
    with pytest.warns(UserWarning, match="from 240 to 500 nm, so emission outside") as caught:
        x = eem.correct(RAW, blank=BLANKS, absorbance=ABSORBANCE.between(wavelength=(None, 500)))
    assert caught[0].filename == __file__
    close(x, TRUE[:, EM <= 500.5])


SHORT, DARK = BLANKS[:, :-9], replace(ABSORBANCE, data=ABSORBANCE.data * 1e4)
CUT = RAW.between(emission=(None, EM[-10]))
REFUSALS = [  # the samples, the options, the message, and what following it changes
    (RAW, {}, "nothing to correct", {"dilution": 1}),
    (RAW[0], {"dilution": 2}, "three modes", {"x": RAW[:1]}),
    (RAW, {"blank": BLANKS[:4]}, "none belongs to s4, s5: give one", {"blank": BLANKS[:1]}),
    (RAW, {"absorbance": ABSORBANCE[1:]}, "none for s0: .* drop", {"x": RAW.drop("s0")}),
    (RAW, {"absorbance": ABSORBANCE[:1]}, "none for s1, s2", {"absorbance": ABSORBANCE}),
    (RAW, {"absorbance": ABSORBANCE.data}, "wavelengths in nm", {"absorbance": ABSORBANCE}),
    (RAW, {"absorbance": ABSORBANCE[:, :3]}, "measure it over", {"absorbance": ABSORBANCE}),
    (RAW, {"absorbance": DARK}, "of s0, .* too high.*path_length", {"path_length": 1e4}),
    (RAW, {"blank": SHORT}, "not among the blank's.*between", {"x": CUT}),
    (RAW, {"blank": BLANKS[:, ::2]}, "measure the blank as", {"blank": BLANKS}),
    (RAW, {"blank": BLANKS.data[:, 1:]}, "samples' 121 values", {"blank": BLANKS.data}),
    (RAW[:, :, :5], {"blank": BLANKS[:, :, :5]}, "no Raman peak in s0", {"raman": False}),
    (RAW, {"blank": replace(BLANKS, data=0 * BLANKS.data)}, "an area as raman=", {"raman": 7}),
    (RAW, {"blank": "mq"}, "no 'mq'.* such as s0", {"blank": "s0"}),
    (RAW, {"dilution": 0.1}, "10 for one part in ten", {"dilution": 10}),
    (RAW, {"dilution": [1, 2]}, "as 6 in the samples' order", {"dilution": [1] * 6}),
    (RAW, {"dilution": [1, 1, np.nan, 1, 1, 1]}, "of s2 is nan", {"dilution": [1] * 6}),
    (RAW, {"dilution": {"s0": 2}}, "none for s1, s2", {"x": RAW[:1]}),
    (eem.mask_scatter(RAW), {"dilution": 2}, "correct first", {"x": RAW}),
    (eem.correct(RAW, dilution=2), ALL, "in one call", {"x": RAW, "dilution": 2}),
    (RAW, {"blank": eem.mask_scatter(BLANKS)}, "the blanks have been", {"blank": BLANKS}),
    (RAW.data, {"dilution": 2}, "emission= and", {"emission": EM, "excitation": EX}),
    (on(RAW, 2, None), {"dilution": 2}, "excitation=", {"excitation": EX}),
    (on(RAW, 2, None), {"dilution": 2, "excitation": EX / 1e3}, "in nm", {"excitation": EX}),
]


@pytest.mark.parametrize(
    ("x", "options", "message", "remedy"), REFUSALS, ids=[r[2] for r in REFUSALS]
)
def test_each_refusal_names_a_remedy_that_works(x, options, message, remedy):
    with pytest.raises(InputError, match=message):
        eem.correct(x, **options)
    assert np.isfinite(eem.correct(**{"x": x} | options | remedy).data).all()


def test_a_model_takes_only_samples_that_were_corrected_alike(tmp_path):
    x = eem.mask_scatter(eem.correct(RAW[:4], **ALL).between(emission=(320, 520)))
    gpucorcon.parafac(gpucorcon.scale(x, 0), 2, nonnegative=True, rng=0).save(tmp_path / "m")
    model = gpucorcon.CPModel.load(tmp_path / "m")
    others = RAW, eem.correct(RAW, blank=BLANKS), eem.correct(RAW, **ALL, raman=False)
    for new in others:
        with pytest.raises(InputError, match=r"with blank= \(--blank\) and absorbance="):
            model.prepare(new)
    found = eem.fmax(model, model.prepare(eem.correct(RAW[4:], **ALL, dilution=3)))
    np.testing.assert_allclose(np.sort(found), np.sort(3 * CLEAN[4:].max(axis=(2, 3))), rtol=5e-3)


def test_no_door_lets_raw_samples_meet_a_corrected_model():
    x = eem.correct(RAW, **ALL)
    model = gpucorcon.parafac(x, 2, rng=0, starts=1)
    calls = model.predict, model.influence, lambda new: gpucorcon.corcondia(new, model)
    for call in (*calls, lambda new: eem.fmax(model, new)):
        call(x)
        for raw in (RAW, RAW.data):
            with pytest.raises(InputError, match="absorbance="):
                call(raw)
    foreign = gpucorcon.parafac(replace(x, preparation=()), 2, rng=0, starts=1)
    np.testing.assert_allclose(foreign.predict(np.asarray(x)), foreign.scores, rtol=1e-4)


def test_between_keeps_its_ends_in_any_order_and_precision():
    values = np.array([300.1, 300.2, 300.3, 300.4], np.float32)
    for order in ([0, 1, 2, 3], [3, 2, 1, 0], [1, 0, 2, 3]):
        x = LabeledTensor(np.array([order]), (Axis("sample"), Axis("nm", values[order])))
        assert x.between(nm=(300.2, 300.3)).data.tolist() == [[n for n in order if n in (1, 2)]]
    days = Axis("day", np.arange("2024-01-30", "2024-02-03", dtype="datetime64[D]"))
    assert replace(x, axes=(x.axes[0], days)).between(day=("2024-02-01", None)).shape == (1, 2)
    for ranges, message in (
        ({"nm": (400, 300)}, "lower end first"),
        ({"nm": 300}, "lowest and its highest"),
        ({"sample": (0, 1)}, "by position"),
        ({"em": (0, 1)}, "the modes are sample, nm"),
    ):
        with pytest.raises(InputError, match=message):
            x.between(**ranges)
