"""Notes and summaries among a matrix's rows, and a table of spectra."""

import numpy as np
import pandas as pd
import pytest
from raw_eems import ABSORBANCE, NAMES, NM

from gpucorcon import InputError, load

X = np.random.default_rng(3).uniform(1, 900, (2, 5, 4)).round(2)
EX = [240, 245, 250, 255]
LABELS = {
    "numbers": [300, 305, 310, 315, 320],
    "worded": [f"Em {nm} nm" for nm in (300, 302.5, 305, 307.5, 310)],
    "dates": [f"2024-05-{day}" for day in range(11, 16)],
    "names": ["Fz", "Cz", "Pz", "Oz", "C3"],
}
SUMMARY = [["Mean", 4, 2, 3, 1], ["SD", 1, 3, 2, 4]]


def write(folder, kind, change, x=X):
    for n, matrix in enumerate(x):
        rows = [[label, *row] for label, row in zip(LABELS[kind], matrix.tolist(), strict=True)]
        text = "\n".join(",".join(map(str, row)) for row in change([["", *EX], *rows]))
        (folder / f"s{n}.csv").write_text(text.replace("nan", ""))
    return folder


@pytest.mark.parametrize("note", [["lamp changed"], ["lamp changed", "", "", "", ""]])
@pytest.mark.parametrize("kind", LABELS)
@pytest.mark.parametrize(("at", "sparse"), [(3, 1), (5, 4), (2, 0)])
def test_a_note_neither_becomes_a_row_nor_hides_one(tmp_path, kind, note, at, sparse):
    x = X.copy()
    x[:, sparse, 1:] = np.nan
    write(tmp_path, kind, lambda rows: [*rows[:at], note, *rows[at:]], x)
    if kind == "names" and len(note) > 1:
        with pytest.raises(InputError, match="'lamp changed' has no value"):
            load(tmp_path)
    else:
        np.testing.assert_equal(load(tmp_path).data, x)


@pytest.mark.parametrize("kind", LABELS)
def test_a_row_of_gaps_stays(tmp_path, kind):
    x = X.copy()
    x[0, 2] = np.nan
    np.testing.assert_equal(load(write(tmp_path, kind, list, x)).data, x)


@pytest.mark.parametrize("kind", LABELS)
def test_a_summary_is_no_data(tmp_path, kind):
    write(tmp_path, kind, lambda rows: rows + SUMMARY)
    if kind == "names":
        with pytest.raises(InputError, match="'Mean' may start a summary"):
            load(tmp_path)
        assert load(tmp_path, axes="both").shape == (2, 7, 4)
    else:
        np.testing.assert_equal(load(tmp_path).data, X)


def test_a_padded_setting_under_dated_rows_is_asked_about(tmp_path):
    write(tmp_path, "dates", lambda rows: [*rows, ["Version", 2.1, "", "", ""]])
    with pytest.raises(InputError, match="line 7 may be a note or a row"):
        load(tmp_path)
    write(tmp_path, "dates", lambda rows: [*rows, ["control", 2.1, "NaN", "NaN", "NaN"]])
    assert load(tmp_path).shape == (2, 6, 4)


def test_an_axis_in_the_last_column_is_not_read_as_values(tmp_path):
    tops = [["", *(f"s_EX_{nm}.00" for nm in EX)], ["", 1, 2, 3, 4]]
    write(tmp_path, "numbers", lambda rows: [row[::-1] for row in tops + rows[1:]])
    with pytest.raises(InputError, match="the last column runs as an axis"):
        load(tmp_path / "s0.csv", axes="both")


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("names", [NAMES, ["007", "bog", "a", "b", "c", "d"]])
def test_a_table_with_a_spectrum_in_each_column(tmp_path, suffix, names):
    frame = pd.DataFrame(ABSORBANCE.data.T, pd.Index(NM, name="Wavelength (nm)"), names)[::-1]
    path = tmp_path / f"abs.{suffix}"
    if suffix == "xlsx":
        pytest.importorskip("openpyxl")
        frame.to_excel(path)
    else:
        frame.to_csv(path, sep=";", decimal=",")
    x = load(path)
    assert (x.axes[0].values.tolist(), x.axes[1].title) == (list(names), "wavelength (nm)")
    np.testing.assert_allclose(x.data[:, np.argsort(np.argsort(NM))], ABSORBANCE.data)


def test_a_first_wavelength_with_a_slip_is_not_skipped(tmp_path):
    (tmp_path / "a.csv").write_text("nm,lake,bog\nca 250,3,4\n260,2,5\n270,1,3\n280,2,1\n")
    with pytest.raises(InputError, match="line 2 has 'ca 250' in place of a wavelength"):
        load(tmp_path / "a.csv")


def test_excitations_over_the_columns_are_no_samples(tmp_path):
    write(tmp_path, "numbers", lambda rows: [["wavelength", *(f"X{nm}" for nm in EX)], *rows[1:]])
    with pytest.raises(InputError, match="one sample's matrix"):
        load(tmp_path / "s0.csv")
