"""What the releases stored still opens, and their tutorial and commands still run."""

import doctest
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from matplotlib.image import imsave

import gpucorcon
from gpucorcon import CPModel, Study, cli, datasets
from gpucorcon.cli import parser

RELEASED = Path(__file__).parent / "released"
RELEASES = sorted(path.name for path in RELEASED.iterdir())
MANUALS = {name: (RELEASED / name / "manual.md").read_text(encoding="utf-8") for name in RELEASES}


@pytest.mark.parametrize("release", RELEASES)
def test_a_study_opens_whole(release):
    file = RELEASED / release / "study.json"
    saved, found = json.loads(file.read_text()), Study.load(file)
    assert [cell.scores.tolist() for cell in found.cells] == [c["scores"] for c in saved["cells"]]
    assert [fit.score for fit in found.baseline] == [fit["score"] for fit in saved["baseline"]]
    assert "gaussian" in str(found)


@pytest.mark.parametrize("release", RELEASES)
def test_a_checkpoint_resumes_to_its_study(release, tmp_path):
    expected = Study.load(RELEASED / release / "study.json")
    folder = shutil.copytree(RELEASED / release / "checkpoint-half", tmp_path / "run")
    options = {"ratios": [0.2, 0.08], "samples": 20, "backend": "numpy", "checkpoint": folder}
    found = gpucorcon.study(datasets.fluorescence(), [2, 3], **options)
    assert (found.seed, len(found.cells)) == (7, 12)
    for ours, theirs in zip(found.cells, expected.cells, strict=True):
        np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-5)


def test_a_model_of_masked_data_predicts_as_it_did(tmp_path):
    model = CPModel.load(RELEASED / "0.2.0/model.json")
    model.save(tmp_path / "again.json")
    expected = np.loadtxt(RELEASED / "0.2.0/predicted.csv", delimiter=",")
    for one in (model, CPModel.load(tmp_path / "again.json")):
        new = one.prepare(datasets.lakes()[36:])
        np.testing.assert_allclose(one.predict(new), expected, rtol=1e-6)
        assert np.isnan(new.data[:, new.axes[1].values[:, None] < new.axes[2].values]).all()


def test_a_model_of_centred_data_repeats_its_steps():
    model = CPModel.load(RELEASED / "0.2.0/model-centred.json")
    x = datasets.fluorescence(shape=(5, 12, 6), rank=1, noise=0)
    assert [step.name for step in model.preparation][-3:] == ["mask_scatter", "center", "scale"]
    np.testing.assert_allclose(model.predict(model.prepare(x)), model.scores, rtol=1e-6)


def test_the_tutorial_prints_what_it_did(tmp_path, monkeypatch):
    pytest.importorskip("xarray")
    monkeypatch.chdir(tmp_path)
    text = "".join(re.findall(r"```pycon\n(.*?)```", MANUALS["0.2.0"], re.S))
    test = doctest.DocTestParser().get_doctest(text, {}, "tutorial", None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert (failed, attempted > 20) == (0, True)


def test_the_commands_run(tmp_path, monkeypatch):
    """In the manuals' order, on small files. Those that would download data are only parsed."""
    monkeypatch.chdir(tmp_path)
    x = datasets.fluorescence(shape=(14, 16, 8))
    for folder, samples in (("samples", x.data[:12]), ("new", x.data[12:])):
        Path(folder).mkdir()
        for name, sample in zip(["blank", *"abcdefghijk"], samples, strict=False):
            table = np.column_stack([x.axes[1].values, sample])
            header = "," + ",".join(map(str, x.axes[2].values))
            np.savetxt(f"{folder}/{name}.csv", table, delimiter=",", header=header, comments="")
    scipy.io.savemat("data.mat", {"x": x.data})
    imsave("photo.png", np.random.default_rng(0).random((70, 70, 3)))
    inputs = set(tmp_path.iterdir())
    lines = re.findall(r"^gpucorcon ([^#\n]*[^#\s])", "".join(MANUALS.values()), re.M)
    for line in dict.fromkeys(lines):
        words = shlex.split(line)
        assert parser.build().parse_args(words).command == words[0]
        if words[0] != "predict":
            for path in set(tmp_path.iterdir()) - inputs:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        if "sugar" not in words:
            assert cli.main(words + ["--samples", "4"] * (words[0] == "study")) == 0, line
