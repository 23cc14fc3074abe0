"""The GPU targets, warm and synchronised, with the array code and with the fused kernels."""

import os
import time

import numpy as np
import pytest
import tensorly as tl

import gpucorcon
from gpucorcon import batched
from gpucorcon.backend.arrays import to_host
from gpucorcon.backend.status import gpu_status
from gpucorcon.cp.parafac import Fitter
from gpucorcon.data.tensors import Input
from gpucorcon.studies.compression import Scheme
from gpucorcon.studies.sampling import Batch, Sampler

from . import inputs, jobs, peers
from .report import duration

HEADER = ["Work", "Path", "First call", "Warm", "Accuracy", "Target"]
GRID = {"ratios": (0.5, 0.2, 0.08, 0.04), "methods": ("gaussian", "orthonormal", "tucker")}


@pytest.fixture(params=["array", "kernels"])
def path(request, monkeypatch):
    if not gpu_status().usable:
        pytest.skip("no usable GPU")
    monkeypatch.setenv("GPUCORCON_KERNELS", str(int(request.param == "kernels")))
    return request.param


def timed(run, repeats=5):
    """The first call's time, which includes compiling, the best of the others, and the result."""
    import cupy

    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        result = run()
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    return times[0], min(times[1:]), result


def test_one_cell(note, path):
    import cupy

    def measure():
        source = Input.of(inputs.tensor("sugar")).open(cupy).source
        sampler = Sampler([source], [Fitter(source, 0).fit(3).loadings], "rank")
        scheme = Scheme(source.shape, (134, 22, None), "orthonormal", 0, "cupy")
        first, warm, outcome = timed(lambda: sampler.run(Batch(scheme, 0, 1000)))
        tensors = to_host(source.project(scheme.draw(source, 0, 100)))
        fits = batched.parafac(tensors, 3, rng=0, backend="numpy")
        gap = np.abs(batched.corcondia(tensors, fits) - outcome[0, 0, :100]).max()
        yield [
            "sugar, 1000 orthonormal compressions at 50 %: draw, compress, fit, score",
            path,
            duration(first),
            duration(warm),
            f"within {gap:.0e} of the CPU",
            "25 ms",
        ]

    note("targets", HEADER, measure)


def test_grid(note, path):
    def measure():
        x = inputs.tensor("sugar")
        first, warm, result = timed(lambda: gpucorcon.study(x, 3, rng=0, backend="cupy", **GRID))
        cpu = jobs.apart(jobs.sugar_study, 1000, 2, GRID, cores=len(os.sched_getaffinity(0)))
        median = np.median(result.scores(3, "orthonormal", 0.08))
        medians = f"median at 8 %: {median:.1f}; CPU {cpu['median']:.1f}"
        yield [
            "the paper's grid at rank 3",
            path,
            duration(first),
            f"{duration(warm)}: {cpu['seconds'] / warm:.0f}x all CPU cores",
            medians,
            "0.5 s, 20x",
        ]

    note("targets", HEADER, measure)


def test_pseudoinverses(note, path):
    import cupy

    def measure():
        tall = cupy.asarray(np.random.default_rng(0).standard_normal((1000, 134, 3)))
        first, warm, ours = timed(lambda: batched.pinv(tall))
        _, peer, theirs = timed(lambda: cupy.linalg.pinv(tall))
        yield [
            "1000 pseudoinverses of 134x3",
            path,
            duration(first),
            f"{duration(warm)}: {peer / warm:.0f}x `cupy.linalg.pinv`",
            f"off by {float(abs(ours - theirs).max()):.0e}",
            "20x",
        ]

    note("targets", HEADER, measure)


def test_large_compression(note, path):
    import cupy

    def measure():
        x, square = (
            cupy.random.standard_normal((500,) * 3),
            cupy.random.standard_normal((8192, 8192)),
        )
        peak = 2 * 8192**3 / timed(lambda: square @ square)[1]
        first, warm, (tensors, matrices) = timed(
            lambda: gpucorcon.compress(x, 0.1, samples=1000, rng=0), 2
        )
        rate = 1000 * 2 * 50 * 500 * (500**2 + 500 * 50 + 50**2) / warm
        check = cupy.einsum("ijk,ai,bj,ck", x, *(m[-1] for m in matrices), optimize=True)
        yield [
            "1000 compressions of 500x500x500 to 10 %",
            path,
            duration(first),
            f"{duration(warm)}: {100 * rate / peak:.0f} % of the matmul rate",
            f"off by {float(abs(tensors[-1] - check).max()):.0e}",
            "60 %",
        ]

    note("targets", HEADER, measure)


def test_tensorly_on_cupy(note, path):
    import cupy

    if path != "array":
        pytest.skip("timed once")

    def measure():
        tensors = gpucorcon.compress(
            inputs.tensor("sugar"), 0.5, samples=10, rng=0, backend="cupy"
        ).tensors
        options = {
            "init": "random",
            "linesearch": True,
            "tol": 1e-9,
            "n_iter_max": 3000,
            "random_state": 0,
        }
        with tl.backend_context("cupy"):
            first, warm, models = timed(
                lambda: [tl.decomposition.parafac(cupy.array(y), 3, **options) for y in tensors], 1
            )
        fits = [
            peers.explained(to_host(y), (to_host(w), [to_host(f) for f in factors]))
            for y, (w, factors) in zip(tensors, models, strict=True)
        ]
        gap = np.max(to_host(batched.parafac(tensors, 3, rng=0).explained) - fits)
        yield [
            "the fits alone of 1000 compressions at 50 %, from 10",
            "TensorLy on CuPy",
            duration(100 * first),
            duration(100 * warm),
            f"explains up to {gap:.0e} less",
            "",
        ]

    note("targets", HEADER, measure)
