"""Jobs that need a process of their own, for its cores or its memory. Each returns plain data."""

import functools
import json
import os
import resource
import subprocess
import sys
import time

import numpy as np
import psutil
from scipy.sparse import coo_array

import gpucorcon

from . import inputs, peers

SUGAR_STUDY = {
    "ratios": (0.5, 0.2, 0.08),
    "methods": ("gaussian", "orthonormal"),
    "rng": 0,
    "backend": "numpy",
}


def apart(job, *arguments, cores=1, memory=None):
    """Run a job in a new process; the result gains its peak resident memory in MB."""

    def limit():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
        if memory:  # private memory: the page cache behind a mapped file is the system's
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))

    command = [sys.executable, "-m", "benchmarks.jobs", job.__name__, json.dumps(arguments)]
    environment = {**os.environ, "OMP_NUM_THREADS": str(cores)}
    done = subprocess.run(
        command, env=environment, preexec_fn=limit, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def timed(run, repeats=1):
    """The best time and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return min(times), result


def sugar_study(samples, repeats, options=None):
    x, options = inputs.tensor("sugar"), SUGAR_STUDY | (options or {})
    seconds, result = timed(lambda: gpucorcon.study(x, 3, samples=samples, **options), repeats)
    return {"seconds": seconds, "median": float(np.median(result.scores(3, "orthonormal", 0.08)))}


def long_study(length):
    x = np.empty((length, 20, 10))  # filled in place, so that the memory measured is the study's
    rng = np.random.default_rng(0)
    a, b, c = (rng.standard_normal((n, 3)) + 0.5 for n in x.shape)
    for index, row in enumerate(b):
        x[:, index] = (a * row) @ c.T + 0.25 * rng.standard_normal((length, 10))
    seconds, result = timed(lambda: gpucorcon.study(x, 3, rng=0, backend="numpy"))
    median = float(np.median(result.scores(3, "orthonormal", 0.5)))
    return {"seconds": seconds, "median": median, "uncompressed": result.baseline[2].score}


def cluster_study(workers, samples):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        sugar_study(100, 1, {"client": client})
        return sugar_study(samples, 2, {"client": client})


def write_planted(path, shape, rank):
    """A planted tensor with 10 % noise, written a slice at a time."""
    rng = np.random.default_rng(0)
    a, b, c = (rng.standard_normal((n, rank)) + 0.5 for n in shape)
    out = np.lib.format.open_memmap(path, "w+", shape=tuple(shape))
    for index, row in enumerate(a):
        out[index] = (b * row) @ c.T + 0.15 * rank**0.5 * rng.standard_normal(
            shape[1:], dtype=np.float32
        )
    out.flush()


class Counted:
    """An array on disk that counts the entries read from it."""

    def __init__(self, data):
        self.data, self.shape, self.dtype, self.read = data, data.shape, data.dtype, 0

    def __getitem__(self, key):
        block = self.data[key]
        self.read += block.size
        return block


def large_rank(path):
    mapped = np.load(path, mmap_mode="r")
    matrix = np.ones((mapped.shape[-1], 16))

    def plain():
        fresh = np.load(path, mmap_mode="r")
        return sum(
            (fresh[i : i + 2].reshape(-1, len(matrix)) @ matrix).sum()
            for i in range(0, len(fresh), 2)
        )

    x = Counted(gpucorcon.load(path).data)
    one_pass = timed(plain, 2)[0]
    seconds, found = timed(
        lambda: gpucorcon.select_rank(x, rng=0, backend="numpy", memory=min(mapped.nbytes, 1.5e9))
    )
    return {"seconds": seconds, "rank": found.rank, "reads": x.read / mapped.size, "pass": one_pass}


def sparse_tensor(rank=6, shape=(15000, 15000, 10000), entries=1_500_000):
    """Each component is a noisy dense block on random indices; a tenth of the entries stray."""
    rng, side = np.random.default_rng(0), round((0.9 * entries / rank) ** (1 / len(shape)))
    coords, values = [], []
    for _ in range(rank):
        grid = np.meshgrid(*(rng.choice(n, side, replace=False) for n in shape), indexing="ij")
        block = rng.uniform(1, 2) * functools.reduce(
            np.multiply.outer, rng.uniform(0.5, 1.5, (len(shape), side))
        )
        coords.append([index.ravel() for index in grid])
        values.append((block + 0.15 * rng.standard_normal(block.shape)).ravel())
    strays = entries - rank * side ** len(shape)
    coords.append([rng.integers(n, size=strays) for n in shape])
    values.append(0.5 * rng.standard_normal(strays))
    x = coo_array((np.concatenate(values), tuple(np.concatenate(coords, axis=1))), shape=shape)
    x.sum_duplicates()
    return x


def scan_and_fit(x, planted, **options):
    options |= {"rng": 0, "backend": "numpy"}
    scan, found = timed(lambda: gpucorcon.select_rank(x, **options))
    fit = timed(lambda: gpucorcon.parafac(x, planted, **options))[0]
    return {"scan": scan, "fit": fit, "rank": found.rank, "planted": planted}


def high_rank():
    rng = np.random.default_rng(0)
    factors = [rng.random((n, 25)) ** 4 for n in (300, 150, 600)]
    x = np.einsum("ir,jr,kr->ijk", *factors, optimize=True, order="C")
    x += 0.3 * x.std() * rng.standard_normal(x.shape)
    return scan_and_fit(x, 25, nonnegative=True)


def five_way():
    return scan_and_fit(sparse_tensor(5, (200, 150, 100, 80, 50), 200_000), 5)


def sparse_rank():
    x = sparse_tensor()
    seconds, found = timed(lambda: gpucorcon.select_rank(x, max_rank=10, rng=0, backend="numpy"))
    return {
        "seconds": seconds,
        "rank": found.rank,
        "explained": [e.explained for e in found.evidence],
    }


def sparse_pyttb():
    """One start at each of ranks 1 to 10, at pyttb's default tolerance."""
    import pyttb

    x = sparse_tensor()
    x = pyttb.sptensor(np.array(x.coords).T, x.data[:, None], x.shape)
    seconds, models = timed(
        lambda: [peers.pyttb(x, r, 0, tol=1e-4, max_iter=1000) for r in range(1, 11)]
    )
    models = [pyttb.ktensor(factors, weights) for weights, factors in models]
    return {
        "seconds": seconds,
        "explained": [100 * (2 * x.innerprod(m) - m.norm() ** 2) / x.norm() ** 2 for m in models],
    }


if __name__ == "__main__":
    result = globals()[sys.argv[1]](*json.loads(sys.argv[2]))
    peak = 0  # of this process and its workers; getrusage would include the parent's
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with open(f"/proc/{process.pid}/status") as status:
            peak += sum(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    print(json.dumps({**result, "MB": peak / 1000}))
