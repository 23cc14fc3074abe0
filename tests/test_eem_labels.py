"""Labels count in whatever holds a blank, a spectrum or a dilution, and at a range's ends."""

import numpy as np
import pandas as pd
import pytest
from raw_eems import ABSORBANCE, BLANKS, EM, EX, NAMES, NM, RAW

from gpucorcon import Axis, InputError, LabeledTensor, eem, load


@pytest.mark.parametrize("as_xarray", [False, True])
def test_labelled_dilutions_go_by_name(as_xarray):
    given = LabeledTensor(np.arange(1.0, 7), RAW.axes[:1])[::-1]
    if as_xarray:
        pytest.importorskip("xarray")
        given = given.to_xarray()
    expected = RAW.data * np.arange(1, 7)[:, None, None]
    np.testing.assert_allclose(eem.correct(RAW, dilution=given).data, expected)


def test_a_blank_in_a_frame_goes_by_wavelength():
    blank = pd.DataFrame(BLANKS.data[0], EM, [f"{nm:g}" for nm in EX]).iloc[:, ::-1]
    found = eem.correct(RAW, blank=blank, raman=False)
    np.testing.assert_allclose(found.data, RAW.data - BLANKS.data[0])


def test_spectra_in_a_frame_lie_either_way():
    frame = pd.DataFrame(ABSORBANCE.data, NAMES, NM)[::-1]
    expected = eem.correct(RAW, absorbance=ABSORBANCE).data
    for given in (frame, frame.T):
        np.testing.assert_allclose(eem.correct(RAW, absorbance=given).data, expected)


def test_between_takes_in_the_whole_of_its_ends():
    times = np.array(["2024-03-01T09", "2024-03-02T10", "2024-03-31T23", "2024-04-01"], "M8[m]")
    x = LabeledTensor(np.zeros((4, 9)), (Axis("day", times), Axis("t", 0.1 * np.arange(9))))
    assert x.between(day=("2024-03-01", "2024-03-02"), t=(0.3, 0.6)).shape == (2, 4)
    assert x.between(day=("2024-03", "2024-03"), t=(0.3001, np.inf)).shape == (3, 5)
    assert x.between(day=(None, "2024-03-02T09:59")).shape == (1, 9)


def test_a_column_of_counts_is_no_mode_of_a_log():
    log = pd.DataFrame({"user": [*"abb"], "item": [*"xyy"], "day": [*"mtt"], "count": [3, 5, 2]})
    with pytest.raises(InputError, match="--repeats sum"):
        load(log, count=True)
    assert load(log, repeats="sum").data.data.tolist() == [3, 7]
    assert load(log, count=True, modes="user,item,day").data.data.tolist() == [1, 2]
