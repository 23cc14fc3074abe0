"""A rank selection's table, figures, report and CSV files, on evidence made up here."""

import base64
import csv
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from gpucorcon.errors import InputError
from gpucorcon.labels import Axis
from gpucorcon.models.model import CPModel
from gpucorcon.ranks.checks import Checks
from gpucorcon.ranks.record import Evidence
from gpucorcon.ranks.result import RankSelection
from gpucorcon.reporting.figures import render

NAMES = ["=1+1", r"$\oops$", "<script>x</script>", "湖水", "-5 m", 'a,"b"', "a;@b", "bell\x07"]
CHANCES = (0.0, 0.0, 0.0, 0.75, 0.25)
AXES = (
    Axis("<b>sample</b>", np.array(NAMES)),
    Axis(r"$\cost$", np.linspace(500, 300, 41), "nm"),
    Axis("mode 2"),
)


def make_selection(rank=3, axes=AXES, shape=(8, 41, 5)):
    rng = np.random.default_rng(0)
    evidence = []
    for r, score in enumerate((100.0, 100.0, 93.4, -575.5), start=1):
        factors = [rng.random((size, r)) for size in shape]
        factors[0][1] = np.nan  # a sample that is wholly missing
        fit = CPModel(np.arange(r, 0.0, -1), factors, 100 - 3 / r**3, True, r > 3, r > 3, 9, axes)
        core = rng.normal(0, 0.05, (r,) * len(shape))
        core[(np.arange(r),) * len(shape)] += 1
        spread = (88.0, 92.0, 95.0) if r == 3 else (np.nan,) * 3
        figures = (fit.explained, score, r > 2, 10.0 ** (4 - r), 1 / r, 0.9, CHANCES[r], True)
        verdict = "supported" if r <= rank else "fits noise"
        checks = Checks(spread=lambda spread=spread: spread)
        evidence.append(Evidence(r, *figures, r > 3, r <= rank, verdict, fit, core, checks))
    influence = rng.random((2, shape[0]))
    influence[:, 1] = np.nan
    leverage, residuals = influence if rank else (None, None)
    words = ("Rank 4 only fits <noise>.", ("One sample is missing.",))
    settings = {"rule": "evidence", "seed": 2**127 + 1, "backend": "numpy"}
    candidates = {r: CHANCES[r] for r in (rank, 4)}
    return RankSelection(
        *(rank, CHANCES[rank], range(3, 5) if rank else range(1), candidates, tuple(evidence)),
        *(shape, axes, 0, leverage, residuals, settings, (), *words),
    )


@pytest.fixture(scope="module")
def selection():
    return make_selection()


def test_summary_has_a_row_for_each_rank(selection):
    summary = selection.summary()
    assert summary["corcondia"].tolist() == [100, 100, 93.4, -575.5]
    assert summary["cannot_fail"].tolist() == [True, True, False, False]
    assert summary.loc[2, ["q1", "median", "q3"]].tolist() == [88, 92, 95]


def test_text_gives_the_evidence_and_then_the_answer(selection):
    text = str(selection)
    assert re.search(r"> 3 +99\.889 +10\.0 +93\.4 +0\.900 +0\.75 ", text)
    assert len(text.splitlines()[2].split()) == 7
    assert "fits noise (degenerate)" in text
    assert "nan" not in text
    answer, labels = text.split("\n\nStrongest labels")
    assert labels.count("<b>sample</b>") == 3
    assert answer.endswith(
        "Answer: 3 components. Confidence: 0.75. Plausible: 3 or 4. The data leaves a choice.\n"
        "Rank 4 only fits <noise>.\nCaution: One sample is missing."
    )


def test_loadings_lie_on_their_axes(selection):
    samples, spectrum, bare = selection.plot("loadings").axes
    assert samples.get_xticklabels()[1].get_text() == NAMES[1]
    assert spectrum.get_xlabel() == r"$\cost$ (nm)"
    x, y = spectrum.lines[2].get_data()
    np.testing.assert_equal((x, y), (AXES[1].values[::-1], selection.model.factors[1][::-1, 2]))
    assert bare.lines[0].get_xdata().tolist() == [0, 1, 2, 3, 4]
    assert len(selection.plot("loadings", rank=2).axes[0].lines) == 2


@pytest.mark.filterwarnings("ignore:Glyph")
def test_labels_are_not_mathtext_even_when_drawn_later(selection):
    assert render(selection.plot("loadings"), "pdf").startswith(b"%PDF")


def test_dates_many_names_and_four_modes():
    days = np.datetime64("2024-01-01") + np.arange(40)
    axes = (Axis("site", np.array([f"site {n}" for n in range(300)], dtype=object)),)
    axes += (Axis("day", days), Axis("on", np.array([False, True])), Axis("one"))
    selection = make_selection(axes=axes, shape=(300, 40, 2, 1))
    figure = selection.plot("loadings")
    render(figure, "png", dpi=30)
    assert len(figure.axes[0].get_xticklabels()) <= 24
    np.testing.assert_equal(figure.axes[1].lines[0].get_xdata(), days)
    assert "Target" not in selection.plot("core").axes[0].get_legend_handles_labels()[1]


def test_a_component_keeps_its_colour_through_the_plausible_ranks():
    selection = make_selection()
    three, four = (item.model.factors for item in selection.evidence[2:])
    for fewer, more in zip(three, four, strict=True):
        more[:, [3, 0, 1]] = fewer
    above, _, below, _ = selection.plot("plausible").axes
    for first, second in zip(above.lines, below.lines[:3], strict=True):
        assert first.get_color() == second.get_color()
        np.testing.assert_array_equal(first.get_ydata(), second.get_ydata())
    assert len(below.lines) == 4


def test_core_plot_shows_the_superdiagonal_first(selection):
    core = selection.evidence[2].core
    _, diagonal, others = selection.plot("core").axes[0].lines
    assert diagonal.get_ydata().tolist() == [core[n, n, n] for n in range(3)]
    assert len(others.get_ydata()) == 24
    assert (np.diff(np.abs(others.get_ydata())) <= 0).all()


def test_sample_plot_names_the_extremes():
    selection = make_selection(axes=(Axis("sample"), *AXES[1:]), shape=(50, 41, 5))
    named = {text.get_text() for text in selection.plot("samples").axes[0].texts}
    worst = {str(np.nanargmax(values)) for values in (selection.leverage, selection.residuals)}
    assert worst <= named
    assert len(named) <= 6


@pytest.mark.parametrize(
    ("kind", "rank", "message"),
    [
        ("pie", None, "scores, core"),
        ("core", 9, "1 to 4"),
        ("samples", 2, "does not apply"),
        ("halves", None, "four samples"),
    ],
)
def test_plots_that_do_not_exist(selection, kind, rank, message):
    with pytest.raises(InputError, match=message):
        selection.plot(kind, rank=rank)


@pytest.mark.filterwarnings("error")
def test_report_is_self_contained_and_escaped(selection, tmp_path):
    selection.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<h1>3 components</h1>" in page
    assert str(2**127 + 1) in page
    assert "fits &lt;noise&gt;" in page
    assert "<b>" not in page
    assert "Confidence: 0.75. Plausible: 3 or 4." in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert [source.partition(",")[0] for source in sources] == ["data:image/svg+xml;base64"] * 5
    pictures = [ElementTree.fromstring(base64.b64decode(s.partition(",")[2])) for s in sources]
    assert {*NAMES[:4]} <= {*pictures[2].itertext()}
    with pytest.raises(InputError, match="exists"):
        selection.report(tmp_path / "report.html")


def test_exported_loadings_read_back_exactly(selection, tmp_path):
    weights, *modes = selection.export_loadings(tmp_path / "new")
    assert pd.read_csv(weights)["weight"].tolist() == [3, 2, 1]
    frames = [pd.read_csv(path, index_col=0, dtype=str) for path in modes]
    np.testing.assert_equal(
        [frame.to_numpy(object).astype(float) for frame in frames], selection.model.factors
    )
    np.testing.assert_equal(frames[1].index.to_numpy(object).astype(float), AXES[1].values)
    assert frames[0].index.tolist()[:6] == ["'=1+1", *NAMES[1:4], "'-5 m", NAMES[5]]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_label_becomes_a_formula(selection, tmp_path, separator):
    names = ["=1", "+a", "@a", " =1", "\t=1", "a;=1", 'a;"=1', "a\n=1"]
    axes = (Axis("=x", np.array(names)), Axis("depth", -np.arange(1, 42)), AXES[2])
    _, samples, depths, _ = replace(selection.model, axes=axes).export_loadings(tmp_path)
    with samples.open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+@"))]
    assert pd.read_csv(depths)["depth"][0] == -1


def test_export_writes_nothing_if_one_file_is_in_the_way(selection, tmp_path):
    (tmp_path / "mode_2.csv").write_text("mine")
    with pytest.raises(InputError, match=r"mode_2\.csv exists"):
        selection.export_loadings(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mode_2.csv"]
    assert len(selection.export_loadings(tmp_path, overwrite=True)) == 4


def test_no_structure(tmp_path):
    selection = make_selection(rank=0)
    assert "Answer: no trilinear structure." in str(selection)
    selection.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("<img") == 1
    for kind in ("core", "loadings", "samples"):
        with pytest.raises(InputError, match="no model"):
            selection.plot(kind)
    with pytest.raises(InputError, match="no model"):
        selection.export_loadings(tmp_path)
    assert selection.plot("loadings", rank=1).axes
