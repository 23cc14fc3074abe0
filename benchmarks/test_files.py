"""``load`` against pandas, which only parses the same text. Each read has a process of its own."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from gpucorcon import load

from .report import duration

HEADER = ["Work", "`load`", "`pandas.read_csv`", "Ratio", "Accuracy"]


def tensor(shape):
    return np.random.default_rng(0).gamma(2.0, 100.0, shape).round(4)


def pandas_read(path):
    if path.is_dir():
        return [pd.read_csv(file, index_col=0) for file in sorted(path.iterdir())]
    return pd.read_csv(path)


def peak_megabytes():
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1000


def job(read, path, shape):
    """The CPU time and the peak memory of a process, and whether `load` gave the right values."""
    start = time.process_time()
    result = read(path)
    seconds, peak = time.process_time() - start, peak_megabytes()
    return seconds, peak, read is load and np.array_equal(result.data, tensor(shape))


def compare(work, path, shape):
    runs = []
    context = multiprocessing.get_context("spawn")
    for read in (load, pandas_read):
        with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
            runs.append(min(pool.map(job, [read] * 2, [path] * 2, [shape] * 2)))
    (seconds, peak, exact), (peer_seconds, peer_peak, _) = runs
    assert exact
    yield [
        work,
        f"{duration(seconds)}, {peak:.0f} MB",
        f"{duration(peer_seconds)}, {peer_peak:.0f} MB",
        f"**{seconds / peer_seconds:.1f}x** the time, **{peak / peer_peak:.1f}x** the memory",
        "every value exact",
    ]


def test_long_table(note, tmp_path):
    shape = (500, 200, 50)
    levels = [[f"s{n}" for n in range(shape[0])], 300 + np.arange(shape[1]) / 2, range(240, 290)]
    index = pd.MultiIndex.from_product(levels, names=["sample", "emission", "excitation"])
    path = tmp_path / "long.csv"
    pd.Series(tensor(shape).ravel(), index, name="height").to_csv(path)
    note("files", HEADER, lambda: compare("a long table of 5 million rows", path, shape))


def test_folder(note, tmp_path):
    shape = (5000, 60, 20)
    for n, matrix in enumerate(tensor(shape)):
        frame = pd.DataFrame(matrix, range(300, 420, 2), range(240, 340, 5))
        frame.to_csv(tmp_path / f"s{n}.csv")
    note("files", HEADER, lambda: compare("5,000 sample files of 60x20", tmp_path, shape))
