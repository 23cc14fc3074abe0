"""The one command for a machine with a GPU, run on the stand-in with only the packages it needs."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
NEEDED = """numpy scipy opt_einsum pandas matplotlib pillow jinja2 joblib psutil threadpoolctl tqdm
hypothesis pytest""".split()  # noqa: SIM905
CUPY = f"""import sys
sys.modules["cupy"] = None
sys.path.append({str(ROOT / "tests")!r})
from gpu.standin import create
sys.modules["cupy"] = create()
"""
CASES = """import dask.array
from tensorly.decomposition import parafac
def test_needs_nothing(): pass
def test_fails_for_another_reason(): raise ValueError
def test_calls_an_attribute(): dask.array.ones(3)
def test_calls_an_imported_name(): parafac()
def test_imports_late(): import h5py
"""
# Skips a tool's own options, and runs the program that it was to watch.
TOOL = '#!/bin/sh\nwhile [ "${1##*/}" != python ]; do shift; done\nexec "$@"\n'

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="links files and runs sh")


def with_dependencies(names):
    found, names = {}, list(names)
    while names:
        package = metadata.distribution(names.pop())
        if package.name not in found:
            found[package.name] = package
            wanted = map(Requirement, package.requires or ())
            names += [r.name for r in wanted if not r.marker or r.marker.evaluate({"extra": ""})]
    return found.values()


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """Runs Python in an environment that has the needed packages, the stand-in and nothing else."""
    home = tmp_path_factory.mktemp("bare")
    venv.create(home, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    for package in with_dependencies(NEEDED):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(package.locate_file(top))
    (site / "cupy.py").write_text(CUPY)
    for tool in ("compute-sanitizer", "ncu"):
        (home / "bin" / tool).write_text(TOOL)
        (home / "bin" / tool).chmod(0o755)
    kept = {name: os.environ[name] for name in ("HOME", "LD_LIBRARY_PATH") if name in os.environ}
    environment = kept | {"PATH": f"{home / 'bin'}:{os.environ['PATH']}", "OMP_NUM_THREADS": "1"}

    def python(*arguments):
        command = [home / "bin/python", *arguments]
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)

    return python


def test_every_step_passes(bare, tmp_path):
    assert "No module named 'pooch'" in bare("-c", "import pooch").stderr
    done = bare("-m", "benchmarks", "--gpu", "--small", "--out", tmp_path)
    logs = "".join(path.read_text() for path in tmp_path.glob("*.log"))
    assert done.returncode == 0, done.stdout + done.stderr + logs
    summary = (tmp_path / "summary.md").read_text()
    for text in ("simulated", "racecheck | passed", "pseudoinverses of 134×3", "auto as fast"):
        assert text in summary
    assert "cupy] PASSED" in (tmp_path / "tests.log").read_text()


def test_only_the_tests_that_need_an_absent_package_skip(bare, tmp_path):
    for name in ("conftest.py", "absent.py"):
        shutil.copy(ROOT / "tests" / name, tmp_path)
    (tmp_path / "test_cases.py").write_text(CASES)
    tests = [tmp_path, "-q"]
    assert "1 failed, 1 passed, 3 skipped" in bare("-m", "pytest", *tests).stdout
    assert "1 error" in bare("-m", "pytest", *tests, "--all-packages").stdout


def test_a_run_goes_on_after_a_failure_a_hang_and_a_missing_tool(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.gpu import Results, Step, run_all

    steps = [
        Step("crash", 60, ["-c", "raise SystemExit(3)"]),
        Step("hang", 0.2, ["-c", "import time; time.sleep(60)"]),
        Step("tool", 60, [], ("no-such-tool",)),
        Step("last", 60, ["-c", f"print(open({str(tmp_path / 'summary.md')!r}).read())"]),
    ]
    assert not run_all({"part": steps}, Results(tmp_path), dict(os.environ))
    seen_by_last = (tmp_path / "part.log").read_text()
    for text in ("crash | failed with status 3", "hang | stopped", "tool | skipped"):
        assert text in seen_by_last
    assert "last | passed" in (tmp_path / "summary.md").read_text()
    assert run_all({"part": steps[2:]}, Results(tmp_path), dict(os.environ))


def test_each_part_ends_within_ten_minutes(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.gpu import parts

    assert max(sum(step.seconds for step in steps) for steps in parts(False, []).values()) < 570
