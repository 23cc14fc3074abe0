"""A study's tables, figure and file, on scores made up here."""

import io
import json
import os
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib import cbook, rcParams

from gpucorcon.errors import InputError
from gpucorcon.studies import table as study_table
from gpucorcon.studies.record import Baseline, Baselines, Cell
from gpucorcon.studies.result import Study
from gpucorcon.studies.summary import box

METHODS = ("gaussian", "orthonormal", "tucker", "randomized")
SHAPES = {
    0.5: (134, 22, 7),
    0.2: (54, 9, 7),
    0.08: (21, 4, 7),
    0.04: (11, 2, 7),
    (0.5, None, 1.0): (134, 44, 7),
}

VERSION_1 = """{"format": "gpucorcon-study", "version": 1, "shape": [40, 20, 5], "ranks": [3],
"methods": ["gaussian"], "ratios": [[0.5, 0.1, null]], "denominator": "rank",
"seed": "340282366920938463463374607431768211455", "backend": "numpy",
"baseline": [{"rank": 3, "score": 93.5, "explained": 99.25, "converged": true,
"degenerate": false, "informative": true}],
"cells": [{"rank": 3, "method": "gaussian", "ratio": [0.5, 0.1, null], "shape": [20, 2, 5],
"too_far": true, "informative": true, "scores": [91.25, -1e+300, "NaN", "-Infinity"],
"converged": [true, true, false, false], "degenerate": [false, true, false, true]}]}"""


def make_study(ranks=(2, 3, 4), methods=METHODS[:3], ratios=(0.5, 0.2, 0.08, 0.04), samples=200):
    rng = np.random.default_rng(0)
    scores = (100.0, 100.0, 93.4, -575.5, -1880.0, -2.3e9)
    baseline = tuple(
        Baseline(rank, score, 100 - 3 / rank**3, rank < 6, rank == 6, rank > 2)
        for rank, score in enumerate(scores, start=1)
    )
    cells = []
    for rank, method, ratio in product(ranks, methods, ratios):
        shape, count = SHAPES[ratio], samples if method in METHODS[:2] else 10
        drawn = scores[rank - 1] - rng.lognormal(0, 1.2, count) * 200 / shape[0] * (rank > 2)
        flags = np.arange(count) > 0, drawn < 0
        cells.append(Cell(rank, method, ratio, shape, shape[1] < rank, rank > 2, drawn, *flags))
    settings = ((268, 44, 7), ranks, methods, ratios, "rank", 2**127 + 1, "numpy")
    return Study(*settings, Baselines(baseline), tuple(cells))


@pytest.fixture(scope="module")
def study():
    return make_study(ratios=tuple(SHAPES))


def test_scores_are_raw_and_found_despite_rounding(study):
    assert study.scores(4, "gaussian", 0.5).max() < -575
    assert study.scores(3, "tucker", 1 - 0.92) is study.scores(3, "tucker", 0.08)
    assert study.scores(3, "tucker", [0.5, None, 1]) is study.scores(3, "tucker", (0.5, None, 1.0))


@pytest.mark.parametrize(
    "key", [(5, "tucker", 0.5), (3, "svd", 0.5), (3, "tucker", 50), (3, "tucker", "50%")]
)
def test_an_unknown_cell_lists_those_that_exist(study, key):
    with pytest.raises(InputError, match=r"ranks \[2, 3, 4\].*'orthonormal'.*0\.08"):
        study.scores(*key)


def test_summary_agrees_with_matplotlibs_box_plot(study):
    summary = study.summary()
    assert len(summary) == 3 * 3 * 5
    for row, cell in zip(summary.itertuples(), study.cells, strict=True):
        clipped = np.maximum(cell.scores, 0)
        (stats,) = cbook.boxplot_stats(clipped)
        assert (row.q1, row.median, row.q3) == (stats["q1"], stats["med"], stats["q3"])
        assert row.mean == pytest.approx(clipped.clip(stats["whislo"], stats["whishi"]).mean())
        assert row.uncompressed == study.baseline[cell.rank - 1].score
        assert row.converged == pytest.approx(1 - 1 / row.samples)
        assert (row.too_far, row.cannot_fail) == (cell.too_far, cell.rank == 2)


def test_scores_that_are_nan_are_left_out_of_a_summary():
    assert box(np.array([np.nan, 40, 60])).median == 50
    assert np.isnan(box(np.array([np.nan])).mean)


def test_text_is_ascii_and_explains_its_marks(study):
    text = str(study)
    assert text.isascii()
    assert f"seed {2**127 + 1}" in text
    assert "Rank 4: uncompressed score -575.5" in text
    assert "too far:" in text
    assert "cannot fail:" in text
    assert "99%" in text.splitlines()[6]  # 199 of 200 converged, which is not 100%
    assert "too far" not in str(make_study(ranks=(3,), ratios=(0.5,)))


def test_csv_reads_back(study):
    frame = pd.read_csv(io.StringIO(study_table.as_csv(study)))
    np.testing.assert_allclose(frame["mean"], study.summary()["mean"])
    assert frame.loc[4, ["ratio", "shape"]].tolist() == ["0.5:none:1.0", "134x44x7"]


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_figure_has_a_panel_for_each_method(count):
    study = make_study(methods=METHODS[:count], ratios=(0.04, (0.5, None, 1.0)))
    curve, *panels = study.plot().axes
    assert len(panels) == count
    assert "Tested rank, 3" in curve.get_legend_handles_labels()[1]
    assert curve.lines[0].get_ydata().tolist() == [100, 100, 93.4, 0, 0, 0]
    rows = study.summary().query("rank == 3")
    for axes, method in zip(panels, study.methods, strict=True):
        drawn = {name: art for art, name in zip(*axes.get_legend_handles_labels(), strict=True)}
        assert drawn["Mean"].get_ydata().tolist() == rows[rows.method == method]["mean"].tolist()
        assert drawn["Compressed below the rank"].get_x() == -0.5
        assert axes.get_xticklabels()[1].get_text() == "50%:-:100%\n134×44×7"


def test_figure_shows_in_a_notebook_and_leaves_matplotlib_alone():
    before = dict(rcParams.copy())
    assert make_study(methods=METHODS[:1]).plot(4)._repr_png_().startswith(b"\x89PNG")
    assert dict(rcParams.copy()) == before


def test_plotting_a_rank_that_was_not_studied(study):
    with pytest.raises(InputError, match=r"\[2, 3, 4\]"):
        study.plot(5)


def test_save_and_load_lose_nothing(study, tmp_path):
    odd = study.cells[0].scores.copy()
    odd[:5] = np.nan, np.inf, -np.inf, 5e-324, -0.0
    study = replace(study, cells=(replace(study.cells[0], scores=odd), *study.cells[1:]))
    study.save(tmp_path / "new" / "study.json")
    loaded = Study.load(tmp_path / "new" / "study.json")
    assert isinstance(loaded, Study)
    assert (repr(loaded), loaded.baseline) == (repr(study), study.baseline)
    np.testing.assert_equal([vars(c) for c in loaded.cells], [vars(c) for c in study.cells])
    assert loaded.cells[0].converged.dtype == bool


def test_version_1_is_frozen(tmp_path):
    (tmp_path / "old.json").write_text(VERSION_1)
    study = Study.load(tmp_path / "old.json")
    assert study.seed == 2**128 - 1
    scores = study.scores(3, "gaussian", (0.5, 0.1, None))
    np.testing.assert_equal(scores, [91.25, -1e300, np.nan, -np.inf])
    study.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(VERSION_1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2 .* upgrade"),
        ("true]}]}", "tr", "cut short"),
        ("gpucorcon-study", "other", "not a saved study"),
        ('"too_far": true,', "", "'too_far' is missing"),
        ("91.25, ", "", "for each sample"),
        ("91.25", '"high"', "damaged.*'high'"),
        ('"ranks": [3]', '"ranks": [3, 4]', "one cell for each"),
        ('"shape": [40, 20, 5]', '"shape": 40', "damaged"),
    ],
)
def test_a_bad_file_is_named(tmp_path, old, new, message):
    (tmp_path / "bad.json").write_text(VERSION_1.replace(old, new))
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        Study.load(tmp_path / "bad.json")


def test_loading_what_is_no_json(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(3))
    for name in ("x.npy", "absent.json", ""):
        with pytest.raises(InputError, match=str(tmp_path / name)):
            Study.load(tmp_path / name)


def test_save_overwrites_only_when_asked_and_never_halfway(study, tmp_path, monkeypatch):
    path = tmp_path / "study.json"
    path.write_text("mine")
    with pytest.raises(InputError, match="overwrite=True"):
        study.save(path)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.replace", full_disk)
        with pytest.raises(InputError, match="No space left"):
            study.save(path, overwrite=True)
    assert (os.listdir(tmp_path), path.read_text()) == (["study.json"], "mine")
    study.save(path, overwrite=True)
    assert Study.load(path).seed == study.seed


def test_results_import_without_the_plotting_libraries():
    code = "import sys, gpucorcon; gpucorcon.Study\n"
    code += "print({'matplotlib', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
