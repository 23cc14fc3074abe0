"""Areas and retention times follow the runs' own time axes, however those are given."""

import numpy as np
import pandas as pd
import pytest

import gpucorcon
from gpucorcon import Axis, CPModel, InputError, LabeledTensor, parafac2
from gpucorcon.peaks import intervals
from gpucorcon.peaks.survey import Survey

AMOUNTS, APEXES = np.array([1.0, 2, 3, 4]), np.array([4.0, 5, 6, 4.5])
SPECTRUM, MASSES = np.array([0.1, 0.5, 0.15, 0.25]), np.array([41.0, 43, 57, 71])
EVEN = np.linspace(0, 10, 101)
UNEVEN = np.r_[np.arange(0, 50) / 10, np.arange(20, 41) / 4]


def run(n, times):
    """Its integral over time is its amount."""
    peak = np.exp(-2 * (times - APEXES[n]) ** 2) * np.sqrt(2 / np.pi)
    return AMOUNTS[n] * np.outer(peak, SPECTRUM)


def tensor(times):
    axes = Axis("run"), Axis("time", times, "min"), Axis("mass", MASSES)
    return LabeledTensor(np.array([run(n, times) for n in range(4)]), axes)


def frames():
    times = EVEN, EVEN[10:], EVEN[::2], EVEN[15:90:3]
    return [pd.DataFrame(run(n, own), own, MASSES) for n, own in enumerate(times)]


@pytest.mark.parametrize("times", [EVEN, EVEN[::-1], UNEVEN])
def test_areas_are_integrals_over_time(times):
    found = parafac2(tensor(times), 1, rng=0).peaks()
    np.testing.assert_allclose(found["area"] * 10 / (len(times) - 1), AMOUNTS, rtol=0.01)
    np.testing.assert_allclose(found["time"], APEXES)


def test_non_negative_profiles_do_not_turn_noise_into_area():
    """Clipping alone would leave each blank run 0.4 deviations a scan, here an area of 0.7."""
    x = np.concatenate([tensor(EVEN).data, np.zeros((20, len(EVEN), 4))])
    x += np.random.default_rng(0).normal(0, 0.01, x.shape)
    model = parafac2(x, 1, nonnegative=True, rng=0)
    assert min(own.min() for own in model.factors[1]) >= 0
    assert model.scores[4:].mean() < 0.25


def test_all_intervals_share_one_scale():
    survey = Survey.of(tensor(UNEVEN), 1, [(0, 10), (8.5, 2)], max_rank=1, rng=0)
    for interval in survey.intervals:
        np.testing.assert_allclose(interval.compounds[0].areas / 7, AMOUNTS, rtol=0.01)


def test_new_runs_may_have_another_scan_rate_but_not_another_unit():
    model = parafac2(tensor(EVEN), 1, rng=0)
    for new in (tensor(EVEN[::2]), tensor(UNEVEN), frames()):
        np.testing.assert_allclose(model.predict(new)[:, 0], 10 * AMOUNTS, rtol=0.01)
    with pytest.raises(InputError, match="same unit"):
        model.predict([frame.set_axis(60 * frame.index) for frame in frames()])


def test_preparing_runs_does_not_lose_their_times():
    model = parafac2(tensor(EVEN).between(time=(2, 8)), 1, rng=0)
    np.testing.assert_allclose(model.predict(model.prepare(frames()[2])), [[30]], rtol=0.01)
    with pytest.raises(InputError, match="one at a time"):
        model.prepare(frames())


def test_the_channels_of_data_frames_are_matched_by_label():
    model, new = parafac2(tensor(EVEN), 1, rng=0), [f.iloc[:, ::-1] for f in frames()]
    np.testing.assert_allclose(model.predict(new)[:, 0], 10 * AMOUNTS, rtol=0.01)
    np.testing.assert_allclose(model.predict(new[1].rename(columns=str)), [[20]], rtol=0.01)
    with pytest.raises(InputError, match="other columns"):
        parafac2([frames()[0], new[1]], 1)


def test_listed_matrices_may_name_their_modes_in_any_order():
    x = tensor(EVEN)
    new = [LabeledTensor(matrix.T, x.axes[:0:-1]) for matrix in x.data]
    np.testing.assert_allclose(parafac2(x, 1, rng=0).predict(new)[:, 0], 10 * AMOUNTS, rtol=0.01)


def test_matrices_keep_their_own_times(tmp_path):
    parafac2(frames(), 1, rng=0).save(tmp_path / "model.json")
    model = CPModel.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.peaks()["time"], APEXES)
    np.testing.assert_allclose(model.scores[:, 0] / model.scores[0], AMOUNTS, rtol=0.01)
    exported = pd.read_csv(model.export_loadings(tmp_path / "loadings")[2]).iloc[:, 1]
    np.testing.assert_allclose(exported, np.concatenate([frame.index for frame in frames()]))
    model.report(tmp_path / "model.html", frames())


def test_times_out_of_order_are_refused():
    with pytest.raises(InputError, match="out of order"):
        parafac2(tensor(np.roll(EVEN, 40)), 1)


@pytest.mark.parametrize("mode", ["time", "mass"])
def test_centring_is_refused_for_it_leaves_no_area(mode):
    with pytest.raises(InputError, match="centring"):
        parafac2(gpucorcon.center(tensor(EVEN), mode), 1)


@pytest.mark.parametrize(
    "text",
    [
        "start (s);end (s)\n90;108\n",
        "Batch 7,2024,3\nstart,end\n1.5,1.8\n",
        "No;From;To\n1;1,5;1,8\n",
        "End_min,Start_min,rank\n1.8,1.5,2\n",
    ],
)
def test_headings_give_the_columns_and_the_unit_of_intervals(text, tmp_path):
    (path := tmp_path / "list.csv").write_text(text)
    np.testing.assert_allclose(intervals.listed(path, "time (min)"), [(1.5, 1.8)])


@pytest.mark.parametrize("text", ["start,end\n1:30,1:48\n2,3\n", "2,3\n1.5 min,1.8 min\n"])
def test_no_interval_is_passed_over(text, tmp_path):
    (path := tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match="line 2"):
        intervals.listed(path)
