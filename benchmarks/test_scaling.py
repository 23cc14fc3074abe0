"""More cores, more workers, more samples, and the time to start."""

import subprocess
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import gpucorcon

from . import inputs, jobs
from .report import duration

METHODS = ("gaussian", "orthonormal", "tucker", "randomized")
HEADER = ["Work", "Measured", "Accuracy"]


def test_cores_and_workers(note):
    def pair(work, one, two):
        times = f"{duration(one['seconds'])} and {duration(two['seconds'])}"
        medians = f"median at 8 %: {one['median']:.6f} and {two['median']:.6f}"
        return [work, f"{times}: **{one['seconds'] / two['seconds']:.2f}x**", medians]

    def measure():
        yield pair(
            "sugar study, one core and two",
            *(jobs.apart(jobs.sugar_study, 1000, 5, cores=n) for n in (1, 2)),
        )
        yield pair(
            "the same with 2000 samples a cell, one Dask worker and two",
            *(jobs.apart(jobs.cluster_study, n, 2000, cores=2) for n in (1, 2)),
        )

    note("scaling", HEADER, measure)


def test_memory(note):
    def measure():
        for samples in (1000, 10_000):
            found = jobs.apart(jobs.sugar_study, samples, 1, cores=2)
            yield [
                f"peak memory, sugar study, {samples} samples a cell",
                f"{found['MB']:.0f} MB",
                f"median at 8 %: {found['median']:.1f}",
            ]

    note("scaling", HEADER, measure)


def test_long_mode(note):
    def measure():
        found = {n: jobs.apart(jobs.long_study, n, memory=10**9) for n in (10_000, 100_000)}
        for length, job in found.items():
            yield [
                f"default study of {length}x20x10, memory capped at 1 GB",
                f"{duration(job['seconds'])}, {job['MB']:.0f} MB",
                f"median at 50 %: {job['median']:.3f}; uncompressed {job['uncompressed']:.3f}",
            ]
        growth = found[100_000]["seconds"] / found[10_000]["seconds"]
        yield ["ten times the length", f"**{growth:.1f}x** the time", ""]

    note("scaling", HEADER, measure)


def test_tucker_cells(note):
    def cells(x, methods, samples):
        """The time from the first report of progress, which follows the uncompressed fits."""
        times = []
        options = {"rng": 0, "backend": "numpy", "methods": methods, "samples": samples}
        result = gpucorcon.study(
            x, 5, progress=lambda *_: times.append(time.perf_counter()), **options
        )
        return times[-1] - times[0], result

    def measure():
        for name, few in (("80x80x80", 250), ("200x200x200", 25), ("200x100x45 with gaps", 50)):
            with threadpool_limits(1):
                tucker, result = cells(inputs.tensor(name), "tucker", 10)
                random = cells(inputs.tensor(name), METHODS[:2], few)[0] * 1000 / few
            scores = result.scores(5, "tucker", 0.2)
            yield [
                f"default study of {name}: Tucker cells, and random ones (scaled up from {few})",
                f"{duration(tucker)} and {duration(random)}: **{tucker / random:.2f}x**",
                f"lowest at 20 %: {scores.min():.3f}; uncompressed {result.baseline[4].score:.3f}",
            ]

    note("scaling", HEADER, measure)


def test_start_up(note, tmp_path):
    np.save(tmp_path / "sugar.npy", inputs.tensor("sugar"))
    file = str(tmp_path / "sugar.npy")

    def seconds(*arguments, repeats):
        return jobs.timed(
            lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True),
            repeats,
        )[0]

    def measure():
        numpy = seconds("-c", "import numpy", repeats=9)
        for work, arguments in (
            ("import gpucorcon", ("-c", "import gpucorcon")),
            ("gpucorcon --help", ("-m", "gpucorcon", "--help")),
        ):
            ours = seconds(*arguments, repeats=9)
            yield [
                f"`{work}`",
                f"{duration(ours)}: **{ours / numpy:.1f}x** `import numpy`",
                "",
            ]
        for command in (
            ["info"],
            ["study", file, "--ranks", "3"],
            ["rank", file],
            ["tucker", file, "--ranks", "3,3,3"],
        ):
            yield [
                f"`gpucorcon {' '.join(command).replace(file, 'sugar.npy')}`, one core",
                duration(seconds("-m", "gpucorcon", *command, repeats=2)),
                "",
            ]

    note("scaling", HEADER, measure)


def test_methods(note):
    def measure():
        for name, rank, ratio in (("sugar", 3, 0.08), ("200x200x200", 5, 0.08)):
            x = inputs.tensor(name, rank)
            for method in METHODS:
                seconds = jobs.timed(
                    lambda x=x, ratio=ratio, method=method: gpucorcon.compress(
                        x, ratio, method=method, samples=10, rng=0, backend="numpy"
                    ),
                    repeats=2,
                )[0]
                result = gpucorcon.study(
                    x, rank, ratios=ratio, methods=method, samples=100, rng=0, backend="numpy"
                )
                quartiles = np.percentile(result.cells[0].scores.clip(0), [25, 50, 75])
                yield [
                    f"{name}, rank {rank}",
                    method,
                    duration(seconds / 10),
                    f"{result.baseline[rank - 1].score:.1f}",
                    " / ".join(f"{q:.1f}" for q in quartiles),
                ]

    note(
        "methods",
        [
            "Tensor",
            "Method",
            "Time of one compression to 8 %",
            "Uncompressed score",
            "Quartiles of the score",
        ],
        measure,
    )
