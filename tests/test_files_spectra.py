"""Absorbance spectra, and the files that an Aqualog writes for each sample."""

import numpy as np
import pytest

from gpucorcon.errors import InputError
from gpucorcon.files import inputs, kinds, load

NAMES = ["007", "1E2", "lake (01)"]
NM, EM = [250.0, 255.0, 260.0, 265.0, 270.0], [281.25, 290.5, 299.75]
A = np.random.default_rng(0).uniform(0, 1, (3, 5)).round(4)
X = np.random.default_rng(1).uniform(0, 900, (3, 3, 5)).round(2)


def write(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def graphs(spectrum):
    return [
        ["Wavelength", "I1", "I1 dark", "XCorrect", "Abs", "Percent T"],
        ["nm", "uA", "uA", "", "OD", "T*100"],
        ["", "Raw", "Dark offset", "Linear interp", "-Log(T)", "% Transmittance"],
        *(
            [nm, 2 + a, "" if nm < 270 else 0.001, 0.7, a, 10 ** (2 - a)]
            for nm, a in zip(NM[::-1], spectrum[::-1], strict=True)
        ),
    ]


def waterfall(matrix, corner="Wavelength"):
    return [[corner, *NM[::-1]], *([em, *row[::-1]] for em, row in zip(EM, matrix, strict=True))]


def labels(x):
    return [(axis.title, axis.values.tolist()) for axis in x.axes]


@pytest.mark.parametrize("above", [[], [["nm", "Abs"]], [["Run 7"], [], ["Wavelength", "A"]]])
def test_two_columns_are_a_spectrum(tmp_path, above):
    for name, spectrum in zip(NAMES, A, strict=True):
        write(tmp_path / f"{name}.txt", [*above, *zip(NM, spectrum, strict=True)])
    x = load([tmp_path / f"{name}.txt" for name in NAMES])
    np.testing.assert_array_equal(x, A)
    assert labels(x) == [("sample", NAMES), ("wavelength (nm)", NM)]
    assert load(tmp_path).shape == load(tmp_path / "*.txt").shape == A.shape
    np.testing.assert_array_equal(load(tmp_path / "007.txt"), A[:1])


def test_a_pair_of_columns_for_each_absorbance_spectrum(tmp_path):
    names = [cell for name in NAMES for cell in (name, "")]
    pairs = ([cell for a in row for cell in (nm, a)] for nm, row in zip(NM, A.T, strict=True))
    write(tmp_path / "run.csv", [names, ["Wavelength (nm)", "Abs"] * 3, *pairs, [], ["Log"]])
    x = load(tmp_path / "run.csv")
    np.testing.assert_array_equal(x, A)
    assert labels(x) == [("sample", NAMES), ("wavelength (nm)", NM)]


def test_a_spectrum_among_matrices_is_named(tmp_path):
    write(tmp_path / "aEEM.csv", waterfall(X[0]))
    write(tmp_path / "b.csv", zip(NM, A[0], strict=True))
    with pytest.raises(InputError, match=r"b\.csv: .* one spectrum .* pattern"):
        load(tmp_path)
    np.testing.assert_array_equal(load(tmp_path / "*EEM.csv"), X[:1])


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize("apart", [False, True])
def test_the_files_of_a_sample_share_its_name(tmp_path, short, apart):
    long = [" - Waterfall Plot Sample", " - Waterfall Plot Blank", " - Abs Spectra Graphs"]
    endings = ["SEM", "BEM", "ABS"] if short else long
    for name, matrix, spectrum in zip(NAMES, X, A, strict=True):
        corner = "" if short else "Wavelength"
        absorbance = zip(NM, spectrum, strict=True) if short else graphs(spectrum)
        contents = waterfall(matrix, corner), waterfall(-matrix, corner), absorbance
        for ending, rows in zip(endings, contents, strict=True):
            write(tmp_path / (ending * apart) / f"{name}{ending}.dat", rows)
    assert len(inputs(tmp_path)) == 9
    found = kinds(tmp_path)
    order = [1, 0, 2]  # 1 comes before 007
    samples = ("sample", [NAMES[n] for n in order])
    for kind, expected in [("sample", X), ("blank", -X), ("absorbance", A)]:
        x = load(found[kind][0].parent if apart else found[kind])
        np.testing.assert_array_equal(x, expected[order])
        eem = [("emission (nm)", EM), ("excitation (nm)", NM)]
        assert labels(x) == [samples, *([("wavelength (nm)", NM)] if expected is A else eem)]
        assert labels(load(found[kind][0])) == [("sample", ["1E2"]), *labels(x)[1:]]


def test_only_wavelengths_are_taken_for_an_aqualogs(tmp_path):
    write(tmp_path / "renamed.dat", waterfall(X[0]))
    write(tmp_path / "trial_SEM.csv", [["", 1, 2], [0.5, 3, 4], [1.5, 6, 5]])
    assert load(tmp_path / "*.dat").axes[1].name == "emission"
    assert load(tmp_path / "*.csv").axes[1].name == "row"


def test_real_aqualog_files(data_dir):
    if not (data_dir / "aqualog_raw").exists():
        pytest.skip("needs aqualog_raw")
    found = kinds(data_dir / "aqualog_raw")
    expected = [
        np.genfromtxt(f, delimiter="\t", skip_header=3)[::-1, 9] for f in found["absorbance"]
    ]
    np.testing.assert_array_equal(load(found["absorbance"]), expected)
    x = load(found["sample"])
    assert [axis.name for axis in x.axes] == ["sample", "emission", "excitation"]
    assert labels(x)[0] == labels(load(found["blank"]))[0] == labels(load(found["absorbance"]))[0]
