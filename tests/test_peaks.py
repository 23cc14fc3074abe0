"""The rank under drift, the intervals of a chromatogram, and the command that does it all."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpucorcon import InputError, datasets, select_rank, split_half
from gpucorcon.cli import main
from gpucorcon.peaks import intervals
from gpucorcon.ranks import many

TUTORIAL = (Path(__file__).parents[1] / "docs/chromatography.md").read_text(encoding="utf-8")


def runs(**options):
    return datasets.chromatograms(**{"shape": (8, 40, 14), "compounds": 2} | options)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(many, "cores", lambda: 1)


def saved(x):
    np.savez("runs.npz", x=np.asarray(x), time=x.axes[1].values)
    return "runs.npz"


def test_varying_counts_compounds_in_matrices_of_unequal_length():
    x = runs(weakest=0.1, baseline=True)
    found = select_rank([run[: 40 - n % 3] for n, run in enumerate(x.data)], varying=1, rng=0)
    assert (found.rank, found.settings["varying"]) == (3, 1)
    assert [len(own) for own in found.model.factors[1][:3]] == [40, 39, 38]
    assert re.match("PARAFAC2 models.*baseline", str(found), re.S)


def test_noise_alone_has_no_compound():
    noise = np.random.default_rng(0).normal(size=(6, 30, 12))
    assert select_rank(noise, varying=1, max_rank=2, rng=0).rank == 0


def test_halves_agree_up_to_the_number_of_compounds():
    x = runs(shape=(16, 40, 14))
    assert split_half(x, 2, varying="time", splits=2, rng=0).passed
    assert not split_half(x, 3, varying="time", splits=2, rng=0).passed


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)])
def test_drift_without_varying_lowers_the_confidence_and_is_named(axes):
    still, drifting = (
        select_rank(runs(drift=drift).data.transpose(axes), max_rank=4, rng=0) for drift in (0, 0.5)
    )
    assert not still.cautions
    assert still.confidence > 0.8 > drifting.confidence
    assert any(f"mode {axes.index(1)}" in c and "varying" in c for c in drifting.cautions)
    assert not any("without" in caution for caution in drifting.cautions)


@pytest.mark.parametrize("options", [{"loss": "poisson"}, {"unimodal": 1}, {"sample_mode": 2}])
def test_what_varying_cannot_do_is_refused(options):
    with pytest.raises(InputError, match="varying"):
        select_rank(runs(), varying=1, **options)


@pytest.mark.parametrize("seed", range(6))
def test_proposed_intervals_cover_the_runs_and_cut_no_peak(seed):
    groups = np.random.default_rng(seed).integers(1, 4, 2 + seed % 3)
    x = runs(shape=(15, 70 * len(groups), 10), compounds=groups, baseline=seed % 2 == 1, rng=seed)
    cuts = intervals.at_valleys(x.data.sum(axis=2).mean(axis=0))
    assert [n for cut in cuts for n in range(cut.start, cut.stop)] == list(range(x.shape[1]))
    shares = np.array([x.factors[1][:, cut, : groups.sum()].sum(axis=1) for cut in cuts])
    assert (shares.min(axis=1) > 0.99).sum(axis=1).tolist() == groups.tolist()


@pytest.mark.parametrize("total", [np.zeros(50), np.random.default_rng(0).normal(size=500)])
def test_a_signal_without_peaks_is_one_interval(total):
    assert intervals.at_valleys(total) == [slice(0, len(total))]


@pytest.mark.parametrize(
    "text",
    [
        "1.5,1.8\n3.25,4\n",
        "Batch 7\nname;From;To\n\nphenol;1,5;1,8\ncresol;3,25;4\n",
        "interval\tStart (min)\tEnd (min)\trank\n1\t1.5\t1.8\t2\n2\t3.25\t4\t\n",
    ],
)
def test_a_list_of_intervals_is_read_as_users_save_it(text):
    Path("list.csv").write_text(text)
    assert intervals.listed(Path("list.csv")) == [(1.5, 1.8), (3.25, 4)]


def test_the_tutorial_finds_the_planted_areas(capsys):
    names = {}
    exec(re.search(r"```python\n(.*?)```", TUTORIAL, re.S)[1], names)
    assert main(re.search(r"```sh\ngpucorcon (.*)", TUTORIAL)[1].split()) == 0
    assert "5 peaks in 2 intervals" in capsys.readouterr().out
    assert pd.read_csv("results/intervals.csv")["rank"].tolist() == [3, 4]
    areas, profiles, spectra = names["x"].factors
    table = {n: pd.read_csv(f"results/{n}.csv", index_col=0) for n in ("peaks", "times", "spectra")}
    assert table["peaks"].columns.str.contains("baseline").sum() == 2
    found = {name: frame.filter(like="peak").to_numpy() for name, frame in table.items()}
    there, true = areas[:, :5] > 0, areas[:, :5]
    np.testing.assert_allclose(
        found["peaks"][there], true[there], rtol=0.05, atol=0.015 * true.max()
    )
    assert found["peaks"][~there].max() < 0.05 * true[there].mean()
    apexes = names["x"].axes[1].values[profiles[..., :5].argmax(axis=1)]
    np.testing.assert_allclose(found["times"][there], apexes[there], atol=0.0051)
    cosines = (found["spectra"] * spectra[:, :5]).sum(0) / np.linalg.norm(spectra[:, :5], axis=0)
    assert cosines.min() > 0.995
    assert intervals.listed(Path("results/intervals.csv"))[0][0] == 5


def test_a_failed_interval_comes_first_and_loses_nothing(capsys):
    x = runs(shape=(6, 50, 10), compounds=1)
    x.data[:, 46:] = 0
    line = f"peaks {saved(x)} --intervals 5-5.22,5.23-5.25 --max-rank 2 --out out --seed 0 --json"
    assert main(line.split()) == 0
    printed = capsys.readouterr()
    assert [one["rank"] for one in json.loads(printed.out)["intervals"]] == [1, None]
    assert "interval 2 failed" in printed.err
    assert re.findall(r'id="interval-(\d)"', Path("out/report.html").read_text("utf-8")) == [
        "2",
        "1",
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--intervals 300-400", "give times from 5 to"),
        ("--intervals none.csv", "is no file"),
        ("--intervals out/intervals.csv --force", "is also the input"),
        ("--varying 0", "must hold the runs"),
    ],
)
def test_the_command_refuses_before_any_work(options, words, capsys):
    Path("out").mkdir()
    Path("out/intervals.csv").write_text("5,5.1\n")
    force = "" if "force" in options else " --force"
    assert main(f"peaks {saved(runs())} --out out {options}{force}".split()) == 1
    assert words in capsys.readouterr().err


def test_the_other_commands_take_varying(capsys):
    x, common = runs(), "--varying time --seed 0 --json"
    assert main(f"rank {saved(x)} --max-rank 3 {common}".split()) == 0
    assert json.loads(capsys.readouterr().out)["rank"] == 2
    assert main(f"fit runs.npz --rank 2 --save m.json --csv areas.csv {common}".split()) == 0
    assert json.loads(capsys.readouterr().out)["corcondia"] > 99
    assert main(["predict", "m.json", saved(x[:3, 1:]), "--json"]) == 0
    areas = pd.read_csv("areas.csv").filter(like="score")[:3]
    np.testing.assert_allclose(json.loads(capsys.readouterr().out)["scores"], areas, rtol=0.01)


def test_a_rank_that_the_model_cannot_back_has_a_caution():
    x, options = runs().data, {"varying": 1, "max_rank": 2, "rng": 0}
    assert not select_rank(x, **options).cautions
    assert any("allow negative" in c for c in select_rank(-x, nonnegative=True, **options).cautions)
    assert any("more compounds" in c for c in select_rank(x[..., :2], **options).cautions)
