"""From raw fluorescence files to a model and its predictions, by the commands alone."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from raw_eems import ABSORBANCE, AREAS, BLANKS, CLEAN, EM, EX, NAMES, NM, RAW, TRUE

import gpucorcon
from gpucorcon.cli import main


def matrix(path, values):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    header = "\t".join(["Wavelength", *map(str, EX)])
    np.savetxt(path, np.c_[EM, values], "%.9g", "\t", header=header, comments="")


def spectrum(path, values):
    Path(path).parent.mkdir(exist_ok=True)
    np.savetxt(path, np.c_[NM, values], "%.9g", "\t")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, sample, blank, values in zip(
        NAMES, RAW.data, BLANKS.data, ABSORBANCE.data, strict=True
    ):
        matrix(f"raw/{name}SEM.dat", sample)
        matrix(f"raw/{name}BEM.dat", blank)
        spectrum(f"raw/{name}ABS.dat", values)
        matrix(f"eems/{name}.txt", sample)
        matrix(f"blanks/{name}.txt", blank)
        spectrum(f"spectra/{name}_abs.txt", values)

    def command(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr().err
        return capsys.readouterr()[status]

    return command


def prepared(run, line):
    run(f"prepare {line} --out x.npz --force")
    with np.load("x.npz") as archive:
        return archive["x"]


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=1e-5)


@pytest.mark.parametrize(
    "line",
    [
        "raw --correct",
        "raw --blank raw --absorbance raw",
        "eems --blank blanks --absorbance spectra",
        "'raw/*SEM.dat' --blank 'raw/*BEM.dat' --absorbance 'spectra/*'",
    ],
)
def test_every_way_to_name_the_files(run, line):
    close(prepared(run, line), TRUE)
    close(prepared(run, f"{line} --between excitation=:300 --exclude s0"), TRUE[1:, :, :6])


def test_a_single_sample(run):
    close(prepared(run, "'eems/s2*' --blank blanks --absorbance spectra/s2_abs.txt"), TRUE[2:3])


def test_one_blank_in_a_file_of_its_own_or_among_the_samples(run):
    expected = RAW.data - BLANKS.data[1]
    close(prepared(run, "eems --blank blanks/s1.txt") * AREAS[1], expected)
    matrix("eems/mq.txt", BLANKS.data[1])
    for blank in ("mq", "eems/mq.txt"):
        close(prepared(run, f"eems --blank {blank} --raman-area none"), expected)
    x = prepared(run, "eems --blank mq --between emission=450: --raman-area 2")
    close(2 * x, expected[:, EM >= 450])


def test_a_blank_in_each_folder_under_any_name(run):
    for n in range(4):
        matrix(f"days/{n // 2}/s{n}.txt", RAW.data[n])
    matrix("days/0/blank mon.txt", BLANKS.data[0])
    matrix("days/1/blank tue.txt", BLANKS.data[5])
    expected = RAW.data[:4] - BLANKS.data[[0, 0, 5, 5]]
    for blank in ("blank*", "days/*/blank*"):
        close(prepared(run, f"days --blank '{blank}' --raman-area none"), expected)
    matrix("days/2/s4.txt", RAW.data[4])
    assert "no blank in the folder of s4" in run("prepare days --blank blank*", 1)
    close(prepared(run, "days --blank blank* --raman-area none --exclude s4"), expected)


@pytest.mark.parametrize("layout", ["{},{}.5\n", "{};{},5\r\n\r\n", '"{}"\t{}.5\t\n'])
def test_dilutions_from_a_file(run, layout):
    rows = [layout.format(name, n + 1) for n, name in enumerate(NAMES)]
    Path("raw/dilutions.csv").write_text("Dilutions of May\nsample\n" + "".join(rows[::-1]))
    x = prepared(run, "raw --correct --dilution raw/dilutions.csv")
    close(x, TRUE * np.arange(1.5, 7)[:, None, None])


def test_predictions_need_the_correction_again(run):
    run("prepare raw --correct --exclude s5 --between emission=320:520 --mask-scatter --out a.npz")
    run("fit a.npz --rank 2 --nonnegative --seed 0 --save m.json")
    assert "(--blank) and absorbance= (--absorbance)" in run("predict m.json eems", 1)
    for new in ("raw --correct", "eems --blank blanks --absorbance spectra"):
        found = json.loads(run(f"predict m.json {new} --exclude s0 --fmax --json"))["fmax"]
        np.testing.assert_allclose(np.sort(found), np.sort(CLEAN[1:].max(axis=(2, 3))), rtol=5e-3)


def test_wavelengths_that_the_files_lack(run):
    Path("scans").mkdir()
    for name, values in zip(NAMES, TRUE, strict=True):
        np.savetxt(f"scans/{name}.txt", np.c_[np.tile(EM, 10), values[:, :10].T.ravel()], "%.9g")
    fit, given = "fit scans --rank 2 --mask-scatter --seed 0 --save m", "--excitation 250:340:10"
    assert "--excitation" in run(fit, 1)
    assert "one wavelength for each index" in run(f"{fit} --excitation 250,260", 1)
    run(f"{fit} {given}")
    model = gpucorcon.CPModel.load("m")
    assert model.axes[2].values.tolist() == EX[:10].tolist()
    scores = json.loads(run(f"predict m scans {given} --json"))["scores"]
    np.testing.assert_allclose(scores, model.scores, rtol=1e-4)


def test_the_mask_and_the_figure(run):
    x = prepared(run, "eems --mask-scatter --rayleigh 5:20,0 --raman 0 --below gaps --figure a.png")
    assert (np.isnan(x) == (EM[:, None] <= EX + 20)).all()
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_openfluor_has_the_verdict_and_the_typed_lines(run):
    fit = "fit raw --correct --rank 2 --nonnegative --seed 0 --force --openfluor o.txt"
    run(f"{fit} --between emission=320:520 --openfluor-line 'sources=-20 C, pH=7'")
    header = dict(line.split("\t") for line in Path("o.txt").read_text().splitlines()[3:20])
    assert (header["sources"], header["unit"]) == ("-20 C, pH=7", "RU")
    assert header["validation"].startswith("validated by split-half analysis: in 6 of 6")
    assert header["preprocess"].startswith("emission limited to 321-519 nm; corrected the inner")


@pytest.mark.parametrize(
    ("line", "message", "remedy"),
    [
        ("raw", "--correct", "raw --correct"),
        ("eems --correct", "give --blank and --absorbance", "eems --blank blanks"),
        ("eems --blank blank/", "--blank names no file", "eems --blank blanks/"),
        ("eems --path-length 5", "needs --absorbance", "eems --path-length 5 --absorbance spectra"),
        ("eems --dilution ten", "give one number", "eems --dilution 10"),
        ("eems --dilution eems/s0.txt", "name and its number", "eems --dilution 10"),
        ("eems --absorbance 'spectra/s[1-5]*'", "for s0.*--exclude", "{} --exclude s0"),
        ("eems --below gaps", "needs --mask-scatter", "{} --mask-scatter"),
        ("eems --between emission=900:", "runs from 300.3", "eems --between emission=400:"),
        ("eems --out x.mat", "in .npz", "eems --out x.npz"),
        ("eems --dilution d.png --figure d.png --force", "also the input", "eems --dilution d.png"),
    ],
)
def test_each_refusal_names_a_remedy_that_works(run, line, message, remedy):
    Path("d.png").write_text("".join(f"{name},2\n" for name in NAMES))
    assert re.search(message, run(f"prepare {line}", 1))
    run(f"prepare {remedy.format(line)}")


def test_a_blank_is_not_subtracted_twice(run):
    matrix("done/s0PEM.dat", TRUE[0])
    assert "leave out --correct and --blank" in run("prepare done --blank raw", 1)
    run("prepare done --absorbance raw")
    run("prepare raw --correct --out x.npz")
    assert "have been changed" in run("prepare x.npz --blank blanks", 1)
