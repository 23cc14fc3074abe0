"""The commands, as a user types them."""

import argparse
import io
import json
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpucorcon
from gpucorcon.cli import common, main, parser
from gpucorcon.datasets import fluorescence

QUICK = "--ratios 50% --methods orthonormal --samples 8 --seed 1 --backend numpy"
COMMAND = [sys.executable, "-m", "gpucorcon"]


@pytest.fixture(autouse=True)
def x(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = fluorescence(shape=(20, 18, 6), rank=2).data
    np.save("x.npy", data)
    return data


@pytest.fixture
def run(capsys):
    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def ask(run):
    """The JSON that a command prints, which must be strict and alone on standard output."""

    def ask(line):
        status, out, err = run(f"{line} --json")
        assert status == 0, err
        return json.loads(out, parse_constant=pytest.fail)

    return ask


def test_study_defaults_to_the_built_in_tensor_at_rank_3(run):
    status, out, err = run(f"study {QUICK}")
    assert (status, err) == (0, "")
    assert "120x60x12" in out
    assert "Rank 3: uncompressed score 100.0" in out
    assert os.listdir() == ["x.npy"]


def test_study_gives_the_librarys_scores_and_writes_what_is_asked(ask, x):
    found = ask(
        "study x.npy --slice 2:,:,: --ranks 1-2 --ratios 50%,0.4:none:100% --methods gaussian "
        "--samples 6 --denominator core --seed 7 --backend numpy --memory 1GB "
        "--save out/s.json --csv out/s.csv --figure out/s.PDF --figure-rank 1"
    )
    ratios = (0.5, (0.4, None, 1.0))
    options = {"methods": ["gaussian"], "samples": 6, "denominator": "core", "backend": "numpy"}
    expected = gpucorcon.study(x[2:], (1, 2), ratios=ratios, rng=7, **options)
    assert [cell["shape"] for cell in found["cells"][:2]] == [[9, 9, 6], [7, 18, 6]]
    assert (found["seed"], found["denominator"], len(found["files"])) == ("7", "core", 3)
    np.testing.assert_allclose(
        gpucorcon.Study.load("out/s.json").scores(2, "gaussian", ratios[1]),
        expected.scores(2, "gaussian", ratios[1]),
    )
    assert Path("out/s.PDF").read_bytes().startswith(b"%PDF")
    assert len(Path("out/s.csv").read_text().splitlines()) == 5


def test_study_on_sugar(ask, data_dir):
    by_name = ask(f"study --dataset sugar {QUICK}")
    by_file = ask(f"study {data_dir / 'sugar.mat'} --variable X --slice :,9:,: {QUICK}")
    assert by_name["cells"] == by_file["cells"]
    assert by_name["cells"][0]["uncompressed"] == pytest.approx(93.414, abs=0.05)


def test_study_on_a_cluster(ask):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "protocol": "tcp"}
    with distributed.LocalCluster(
        host="127.0.0.1", dashboard_address="127.0.0.1:0", **options
    ) as cluster:
        address = cluster.scheduler_address
        remote = ask(f"study x.npy --ranks 2 {QUICK} --scheduler {address}")
        assert cluster.workers[0].state.executed_count > 0
    assert remote["cells"][0]["mean"] == pytest.approx(100)


def test_rank_writes_everything(ask):
    found = ask(
        "rank x.npy --max-rank 3 --starts 3 --nonnegative-modes 1,2 --seed 0 --backend numpy "
        "--report r.html --figures out --loadings out --csv out/table.csv"
    )
    assert found["rank"] == 2
    assert [row["rank"] for row in found["evidence"]] == [1, 2, 3]
    assert found["settings"]["seed"] == "0"
    assert len(found["files"]) == 11
    assert found["candidates"][str(found["rank"])] == found["confidence"] > 0.5
    assert all(Path(name).stat().st_size for name in found["files"])
    assert np.loadtxt("out/mode_1.csv", delimiter=",", skiprows=1).min() >= 0


def test_rank_of_noise_has_no_loadings(run):
    np.save("noise.npy", np.random.default_rng(0).normal(size=(12, 11, 10)))
    status, out, err = run("rank noise.npy --max-rank 2 --seed 0 --loadings out")
    assert status == 0
    assert "Answer: no trilinear structure" in out
    assert err == "gpucorcon: warning: there is no model, so no loadings were written\n"


def test_table_options_reach_the_reader(ask):
    rows = [f"é{i};{j};{k};{i * j * k},500" for i in (1, 2) for j in (1, 2, 3) for k in (1, 2)]
    Path("t.csv").write_text("\n".join(["a;b;c;y", *rows]), encoding="cp1252")
    options = "--variable y --modes b,a,c --decimal , --encoding cp1252"
    assert ask(f"tucker t.csv {options} --ranks 2")["shape"] == [3, 2, 2]


def test_tucker_on_an_array(ask, x):
    found = ask("tucker x.npy --ranks 2 --ranks 9x9x1 --hosvd --out out")
    assert [model["ranks"] for model in found["models"]] == [[2, 2, 2], [9, 9, 1]]
    assert found["models"][0]["compression"] == pytest.approx(100 * (1 - (8 + 2 * 44) / x.size))
    with np.load("out/model_2x2x2.npz") as saved:
        rebuilt = np.einsum(
            "pqr,ip,jq,kr", saved["core"], *(saved[f"factor_{n}"] for n in range(3))
        )
    assert found["models"][0]["residual"] == pytest.approx(np.linalg.norm(x - rebuilt))
    assert Image.open("out/overview.png").width > 1000


@pytest.mark.parametrize(
    ("channels", "dtype"), [((3,), "u1"), ((4,), "u1"), ((), "u1"), ((), "u2")]
)
def test_tucker_at_full_rank_gives_the_picture_back(ask, channels, dtype):
    pixels = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(9, 9, *channels))
    Image.fromarray(pixels.astype(dtype)).save("in.png")
    found = ask("tucker in.png --ranks 9,9 --out out")
    (count,) = channels or (1,)
    np.testing.assert_equal(np.array(Image.open(f"out/approximation_9x9x{count}.png")), pixels)
    assert sum("eigenmode" in name for name in found["files"]) == count


def test_info(run, ask):
    found = ask("info")
    assert found["versions"]["numpy"] == np.__version__
    assert found["cores"] >= 1
    assert (found["free_gpu_memory"] is None) == (found["backend"] == "numpy")
    assert found["reason"] in run("info")[1]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "required"),
        ("rank", 2, "FILE"),
        ("study x.npy --dataset sugar", 2, "not allowed"),
        ("study --ranks 5-1", 2, "such as 3, 2,4 or 1-5"),
        ("study --ranks 1-99999999999999999999", 2, "cannot read"),
        ("study --ratios half%", 2, "50%,20%"),
        ("study --seed -1", 2, "0 or more"),
        ("study absent.npy", 1, "absent.npy: no such file"),
        ("study --variable X", 1, "only to a FILE"),
        ("study --slice a", 1, "cannot read 'a'"),
        ("study --slice 0", 1, "mode"),
        ("study --ratios 50", 1, "ratio"),
        ("study --methods svd", 1, "svd"),
        ("study --memory plenty", 1, "memory"),
        ("study --checkpoint x.npy/inside", 1, "x.npy"),
        ("study --scheduler nonsense://127.0.0.1:1", 1, "scheduler"),
        ("fit x.npy", 2, "--rank"),
        ("fit x.npy --rank 2 --exclude lake", 1, "has no 'lake'"),
        ("fit x.npy --rank 2 --sample 99", 1, "has no '99'"),
        ("fit x.npy --rank 2 --mask-scatter", 1, "wavelengths in nm"),
        ("fit x.npy --rank 2 --openfluor o.txt", 1, "wavelengths in nm"),
        ("fit x.npy --rank 2 --raman 5", 1, "needs --mask-scatter"),
        ("fit x.npy --rank 2 --center 3", 1, "from 0 to 2"),
        ("predict x.npy x.npy", 1, "x.npy is not a saved model"),
        ("tucker x.npy --ranks 5,5,7", 1, "mode 2"),
        ("tucker x.npy --ranks 5,5", 1, "3 modes"),
        ("tucker x.npy --ranks 2 --hosvd --memory 1GB", 1, "does not apply"),
    ],
)
def test_a_users_error_is_one_line(run, line, status, message):
    code, out, err = run(line)
    assert (code, out) == (status, "")
    assert err.startswith("gpucorcon: error: ")
    assert err.count("\n") == 1
    assert message in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("study --save mine/overview.png", "--force"),
        ("study --save mine --force", "is a folder"),
        ("study --save x.npy/s.json", "not a folder"),
        ("study x.npy --save ./x.npy --force", "also the input"),
        ("study --save a --csv ./a", "also another output"),
        ("study --save a --csv a/b", "inside another output"),
        ("study --figure figure", ".png, .pdf or .svg"),
        ("study --figure f.png --figure-rank 4", "one of --ranks"),
        ("rank x.npy --loadings mine", "mode_2.csv exists"),
        ("rank x.npy --report a --figures a", "inside another output"),
        ("tucker x.npy --ranks 2 --out mine", "overview.png exists"),
    ],
)
def test_outputs_are_checked_before_the_work(run, monkeypatch, line, message):
    os.mkdir("mine")
    for name in ("overview.png", "mode_2.csv"):
        Path("mine", name).write_text("mine")
    monkeypatch.setattr(common, "running", pytest.fail)
    status, _, err = run(line)
    assert status == 1
    assert message in err


def test_force_overwrites(run):
    Path("s.csv").write_text("mine")
    assert run(f"study x.npy --ranks 1 {QUICK} --csv s.csv --force")[2] == "Wrote s.csv\n"
    assert Path("s.csv").read_text().startswith("rank,method,")


def test_warnings_are_one_line_and_a_failed_write_still_prints(run, monkeypatch):
    def study(*args, real=gpucorcon.study, **options):
        warnings.warn("two\nlines", stacklevel=1)
        os.mkdir("s.json")
        return real(*args, **options)

    monkeypatch.setattr(gpucorcon, "study", study)
    status, out, err = run(f"study x.npy --ranks 1 {QUICK} --save s.json")
    assert status == 1
    assert "Rank 1" in out
    assert err.startswith("gpucorcon: warning: two lines\ngpucorcon: error: s.json is a folder")


def test_progress_is_drawn_on_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    with common.progress() as progress:
        progress(10, 200)
        assert terminal.getvalue() == ""
        time.sleep(1.05)
        progress(100, 200)
    assert " 50% |" in terminal.getvalue()


def test_ctrl_c_and_resume(ask):
    import filelock  # noqa: F401 - the child process needs it

    line = "study x.npy --ranks 1 --methods gaussian --backend numpy --checkpoint kept --samples"
    with subprocess.Popen(
        [*COMMAND, *line.split(), "1000000"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(Path("kept").glob("*.npy")):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "gpucorcon: interrupted: run the same command to resume\n"
    assert process.returncode == 130
    line = f"{line.replace('kept', 'short')} 5"
    assert ask(line)["seed"] == ask(line)["seed"]


def test_output_survives_an_ascii_terminal_and_a_closed_pipe():
    os.rename("x.npy", "é.npy")
    command = [*COMMAND, "tucker", "é.npy", "--ranks", "1", "--json"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert json.loads(subprocess.check_output(command, env=ascii_only))["source"] == "é.npy"
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gpucorcon", "study", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"numpy", "matplotlib", "pandas", "tqdm"}


def test_every_option_is_documented():
    manual = (Path(__file__).parents[1] / "docs" / "cli.md").read_text(encoding="utf-8")
    (commands,) = (a for a in parser.build()._actions if isinstance(a, argparse._SubParsersAction))
    for command in commands.choices.values():
        for action in command._actions[1:]:
            assert all(f"`{name}" in manual for name in action.option_strings), action


@pytest.fixture
def eems():
    """Folders of one matrix a sample, with a bright Rayleigh line."""
    x = fluorescence(shape=(14, 30, 12), rank=2, noise=0.01)
    emission, excitation = np.arange(280, 580, 10), np.arange(240, 360, 10)
    lit = x.data + 30 * (emission[:, None] == excitation)
    for n, matrix in enumerate(lit):
        folder = Path("old" if n < 11 else "new")
        folder.mkdir(exist_ok=True)
        rows = [["", *excitation], *([nm, *row] for nm, row in zip(emission, matrix, strict=True))]
        text = "\n".join(",".join(map(str, row)) for row in rows)
        (folder / f"s{n:02}.csv").write_text(text)
    return x


def test_fit_then_predict(ask, run, eems):
    found = ask(
        "fit old --rank 2 --slice :,1:,: --mask-scatter --raman 0 --nonnegative --exclude s00,s03 "
        "--exclude s04 --seed 0 --save m.json --report r.html --figures out --loadings out "
        "--csv f.csv --fmax --openfluor o.txt --sample s05"
    )
    assert (found["shape"], len(found["files"])) == ([8, 29, 12], 14)
    assert found["explained"] > 99.9
    assert found["corcondia"] > 99
    assert Path("f.csv").read_text().splitlines()[1].startswith("s01,")
    predicted = ask("predict m.json new --fmax --csv p.csv")
    amounts, emission, excitation = eems.factors
    expected = amounts[11:] * emission.max(axis=0) * excitation.max(axis=0)
    np.testing.assert_allclose(np.sort(predicted["fmax"]), np.sort(expected), atol=0.03)
    assert predicted["samples"] == ["s11", "s12", "s13"]
    assert min(predicted["explained"]) > 99.8
    assert "masked scatter" in run("predict m.json new --exclude s11")[1]
    assert "excitation has 12 values" in run("predict m.json new --slice :,:,1:")[2]
    assert "also the model" in run("predict m.json new --csv m.json --force")[2]


def test_predict_uses_the_models_means_and_its_sample_mode(ask, run, x):
    np.save("all.npy", x.transpose(1, 2, 0))
    np.save("few.npy", x[:3].transpose(1, 2, 0))
    line = "fit all.npy --rank 2 --sample-mode 2 --center 2 --scale 0 --save m.json --csv s.csv"
    assert "centred across mode 2; scaled within mode 0" in run(line)[1]
    fitted = np.loadtxt("s.csv", delimiter=",", skiprows=1)[:3, 1:3]
    np.testing.assert_allclose(ask("predict m.json few.npy")["scores"], fitted, rtol=1e-5)


def test_rank_masks_scatter(ask, eems):
    assert ask("rank old --mask-scatter --nonnegative --max-rank 3 --seed 0")["rank"] == 2


def test_force_leaves_nothing_of_an_earlier_answer(run):
    line = "--max-rank 2 --seed 0 --loadings out --figures out"
    assert run(f"rank x.npy {line}")[0] == 0
    Image.new("L", (2, 2)).save("out/core.png")  # the user's own
    np.save("noise.npy", np.random.default_rng(0).normal(size=(12, 11, 10)))
    assert "Removed the earlier out/weights.csv" in run(f"rank noise.npy {line} --force")[2]
    assert sorted(os.listdir("out")) == ["core.png", "scores.png"]


def test_force_removes_the_pictures_of_a_replaced_tucker_model(run):
    pixels = np.random.default_rng(0).integers(255, size=(9, 9, 3), dtype="u1")
    Image.fromarray(pixels).save("in.png")
    assert run("tucker in.png --ranks 2 --out out")[0] == 0
    assert run("tucker x.npy --ranks 2 --out out --force")[0] == 0
    assert sorted(os.listdir("out")) == ["model_2x2x2.npz", "overview.png"]


def test_one_output_that_fails_keeps_all_the_old_ones(run, monkeypatch):
    assert run("fit x.npy --rank 1 --save out/m.json --loadings out")[0] == 0
    before = {path: path.read_bytes() for path in Path("out").iterdir()}

    def parafac(*args, real=gpucorcon.parafac, **options):
        os.mkdir("s.csv")
        return real(*args, **options)

    monkeypatch.setattr(gpucorcon, "parafac", parafac)
    assert run("fit x.npy --rank 2 --save out/m.json --loadings out --csv s.csv --force")[0] == 1
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_predict_takes_a_sample_mode_and_options_before_the_file(ask, x):
    model = gpucorcon.parafac(x, 2, rng=0)
    model.save("m.json")
    scores = ask("predict m.json --sample-mode 2 --exclude 0 x.npy")["scores"]
    np.testing.assert_allclose(scores, (model.factors[2] * model.weights)[1:], rtol=1e-4)
