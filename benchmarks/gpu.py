"""Test, check, profile and time everything on this machine's GPU, most valuable part first.

It runs from a checkout with no install and no network. Each part ends within ten minutes, each
result is written as soon as it is known, and a failure stops nothing.
"""

import argparse
import contextlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from gpucorcon.backend.status import gpu_status

from . import gpu_inputs
from .gpu_results import Results

ROOT = Path(__file__).parents[1]
PYTEST = ["-m", "pytest", "-v", "--tb=short", "--continue-on-collection-errors"]
# An overrun inside CuPy's memory pool would be hidden from the sanitizer.
UNPOOLED = "import cupy, pytest; cupy.cuda.set_allocator(None); raise SystemExit(pytest.main())"


class Step(NamedTuple):
    """Arguments for Python, with the time allowed and any NVIDIA tool to run it under."""

    name: str
    seconds: float
    arguments: list[str]
    tool: tuple[str, ...] = ()


def parts(small, tensor):
    """Each part's steps. ``tensor`` names the study's input on the command line."""
    on_gpu = ["-m", "gpu", *["--one-per-file"] * small]
    measure = [*PYTEST, "--noconftest", "-s", "benchmarks/test_gpu.py", "-k"]
    study = ["-m", "gpucorcon", "study", *tensor, "--seed", "0", *["--samples", "4"] * small]
    cell = [*study, "--backend", "cupy", "--ratios", "50%", "--methods", "orthonormal"]
    kernels = [f"tests/gpu/test_{name}.py" for name in ("checks", "linalg_kernels")]
    kernels = kernels[1:] if small else [*kernels, "tests/gpu/test_parafac_kernels.py"]
    summary = "--metrics gpu__time_duration.sum --print-summary per-kernel"
    return {
        "kernels": [
            Step("gpucorcon info", 40, ["-m", "gpucorcon", "info"]),
            Step("gpucorcon study on the GPU", 90, [*study, "--backend", "cupy"]),
            Step("gpucorcon study at its defaults", 60, [*study, "--json"]),
            Step("tests of the kernels and the backend", 360, [*PYTEST, "tests/gpu", *on_gpu]),
        ],
        "targets": [
            Step("the study, pseudoinverses and compressions", 230, [*measure, "test_target"]),
            Step("the long study against NumPy", 320, [*measure, "test_long_study"]),
        ],
        "tests": [Step("all other tests", 550, [*PYTEST, "tests", "--ignore=tests/gpu", *on_gpu])],
        "auto": [Step("each call on each backend", 550, [*measure, "test_backends"])],
        "sanitizer": [
            Step(
                f"compute-sanitizer {tool}",
                135,
                ["-c", UNPOOLED, *PYTEST[2:], *kernels, *on_gpu],
                ("compute-sanitizer", "--tool", tool, "--error-exitcode", "1"),
            )
            for tool in ("memcheck", "racecheck", "synccheck", "initcheck")
        ],
        "profile": [
            Step("time on the host", 120, [*measure, "test_profile"]),
            Step(
                "time in each kernel", 400, cell, ("ncu", "--clock-control=none", *summary.split())
            ),
        ],
    }


def run(step, log, environment):
    """How the step ended. Its output goes straight to ``log``."""
    command = [sys.executable, *step.arguments]
    if step.tool:
        toolkit = Path(environment.get("CUDA_PATH", "/usr/local/cuda"), "bin")
        found = shutil.which(step.tool[0]) or shutil.which(step.tool[0], path=toolkit)
        if not found:
            return f"skipped: {step.tool[0]} is not installed"
        command = [found, *step.tool[1:], *command]
    with log.open("a", encoding="utf-8") as file:
        print(f"\n===== {step.name}", file=file, flush=True)
        process = psutil.Popen(command, cwd=ROOT, env=environment, stdout=file, stderr=file)
    try:
        status = process.wait(step.seconds)
    except psutil.TimeoutExpired:
        return f"stopped after {step.seconds:g} s"
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            for each in [*process.children(recursive=True), process]:
                each.kill()
            process.wait()
    return f"failed with status {int(status)}" if status else "passed"


def run_all(chosen, results, environment):
    """Run every step of the ``chosen`` parts, and say whether all passed or were skipped."""
    passed = True
    for part, steps in chosen.items():
        for step in steps:
            log, start = results.folder / f"{part}.log", time.perf_counter()
            outcome = run(step, log, environment)
            took = f"{time.perf_counter() - start:.0f} s"
            results.add("Steps", step.name, Outcome=outcome, Time=took, Log=log.name)
            passed &= outcome.startswith(("passed", "skipped"))
    return passed


def main(argv):
    names = list(parts(False, []))
    parser = argparse.ArgumentParser("python -m benchmarks --gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(names))
    parser.add_argument("--out", type=Path, default=ROOT / "build/gpu", help="folder for results")
    parser.add_argument("--small", action="store_true", help="tiny sizes, to try the command")
    arguments = parser.parse_intermixed_args(argv)
    if unknown := set(arguments.parts) - set(names):
        parser.error(f"there is no part {unknown.pop()!r}: choose from {', '.join(names)}")
    if not gpu_status().usable:
        parser.error(gpu_status().detail)

    results = Results(arguments.out.resolve())
    name, x = gpu_inputs.sugar(arguments.small)
    for fact, value in {**gpu_inputs.machine(), "Tensor": name}.items():
        results.add("Machine", fact, Value=value)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "GPUCORCON_BENCH_OUT": str(results.folder),
        "GPUCORCON_BENCH_SMALL": "1" * arguments.small,
    }
    with tempfile.TemporaryDirectory() as folder:
        np.save(file := Path(folder, "simulated.npy"), x)
        steps = parts(arguments.small, ["--dataset", "sugar"] if name == "sugar" else [str(file)])
        passed = run_all({n: steps[n] for n in arguments.parts or names}, results, environment)
    print(f"\n{results.summary()}\nAll this and the logs are in {results.folder}")
    return int(not passed)
