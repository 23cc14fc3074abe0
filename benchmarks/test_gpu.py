"""Public calls timed on a GPU, warm and synchronised. ``python -m benchmarks --gpu`` runs these."""

import cProfile
import functools
import os
import pstats
import time
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import gpucorcon as gc
from gpucorcon.backend.arrays import to_host
from gpucorcon.backend.status import gpu_status, require_cupy

from . import gpu_inputs
from .gpu_results import Results

SMALL = bool(os.environ.get("GPUCORCON_BENCH_SMALL"))
SAMPLES = 4 if SMALL else 1000
CELL = {"ratios": 0.5, "methods": "orthonormal"}
REPEATS, REPEAT_SECONDS = 7, 3.0
NOISE = 1.15  # two timings of the same work differ by less than this factor


@pytest.fixture(autouse=True)
def cupy():
    if not gpu_status().usable:
        pytest.skip(gpu_status().detail)
    yield require_cupy()
    require_cupy().get_default_memory_pool().free_all_blocks()


@pytest.fixture
def results(tmp_path):
    return Results(Path(os.environ.get("GPUCORCON_BENCH_OUT", tmp_path)))


@functools.cache
def sugar():
    return gpu_inputs.sugar(SMALL)[1]


@functools.lru_cache(maxsize=1)
def planted(*shape, rank=5):
    shape = tuple(min(side, 12) for side in shape) if SMALL else shape
    rng = np.random.default_rng(0)
    a, b, c = (rng.standard_normal((side, rank)) + 0.5 for side in shape)
    return (a[:, None] * b) @ c.T + 0.3 * rng.standard_normal(shape)


def once(run):
    start = time.perf_counter()
    result = run()
    require_cupy().cuda.Device().synchronize()
    return time.perf_counter() - start, result


def timed(run):
    """The time of the first call, which may compile, the best of the later ones, and the result."""
    (first, result), times = once(run), []
    while not SMALL and len(times) < REPEATS and sum(times) < REPEAT_SECONDS:
        times.append(once(run)[0])
    return first, min(times, default=first), result


def ms(seconds):
    return f"{1e3 * seconds:,.{1 if seconds < 0.1 else 0}f} ms"


def study(backend="cupy", samples=SAMPLES, **options):
    return gc.study(sugar(), 3, samples=samples, rng=0, backend=backend, **options)


def target(results, work, measured, goal, met):
    results.add("Targets", work, Measured=measured, Target=goal, Met="yes" if met else "no")


def test_target_cell(results):
    first, warm, _ = timed(lambda: study(**CELL))
    work = f"study, rank 3, {SAMPLES} orthonormal samples at 50 %"
    target(results, work, f"{ms(warm)}; first call {ms(first)}", "60 ms", warm <= 0.06)
    further = (timed(lambda: study(samples=5 * SAMPLES, **CELL))[1] - warm) / 4
    target(results, f"each further {SAMPLES} samples", ms(further), "15 ms", further <= 0.015)


def test_target_scores_are_those_of_the_cpu(results):
    tensors = to_host(
        gc.compress(sugar(), 0.5, samples=min(SAMPLES, 100), rng=0, backend="cupy").tensors
    )
    scores = {}
    for backend in ("numpy", "cupy"):
        models = gc.batched.parafac(tensors, 3, tol=1e-13, rng=0, backend=backend)
        scores[backend] = to_host(gc.batched.corcondia(tensors, models, backend=backend))
    gap = np.abs(scores["cupy"] - scores["numpy"]).max()
    target(results, "scores of the same compressions", f"{gap:.0e} apart", "1e-6", gap <= 1e-6)
    # The study stops its fits earlier, and is held to the converged scores more loosely.
    found = study(**CELL).scores(3, "orthonormal", 0.5)[: len(tensors)]
    drift = np.abs(found - scores["numpy"]).max()
    target(results, "the study's scores against those", f"{drift:.0e} apart", "0.1", drift <= 0.1)
    assert max(gap, drift) <= 0.1


def test_target_grid(results, monkeypatch):
    first, warm, _ = timed(study)
    work = "study, rank 3, the default grid"
    target(results, work, f"{ms(warm)}; first call {ms(first)}", "300 ms", warm <= 0.3)
    monkeypatch.setenv("GPUCORCON_KERNELS", "0")
    results.add("Targets", "the same without the kernels", Measured=ms(timed(study)[1]))


def test_target_pseudoinverses(results, cupy):
    tall = cupy.asarray(np.random.default_rng(0).standard_normal((SAMPLES, 134, 3)))
    _, ours, found = timed(lambda: gc.batched.pinv(tall))
    _, theirs, expected = timed(lambda: cupy.linalg.pinv(tall))
    error = float(abs(found - expected).max())
    measured = f"{ms(ours)}: {theirs / ours:.0f}x `cupy.linalg.pinv`, and {error:.0e} from it"
    target(results, f"{SAMPLES} pseudoinverses of 134×3", measured, "20x", theirs >= 20 * ours)
    assert error < 1e-12


def test_target_large_compressions(results, cupy):
    side, wide = (30, 64) if SMALL else (500, 8192)
    draw = cupy.random.RandomState(0).standard_normal
    x, square, new = draw((side,) * 3), draw((wide, wide)), side // 10
    peak = 2 * wide**3 / timed(lambda: square @ square)[1]
    _, warm, (tensors, matrices) = timed(lambda: gc.compress(x, 0.1, samples=SAMPLES, rng=0))
    share = SAMPLES * 2 * new * side * (side**2 + side * new + new**2) / warm / peak
    for stack in matrices:
        x = cupy.tensordot(x, stack[-1], (0, 1))
    error = float(abs(tensors[-1] - x).max())
    measured = f"{ms(warm)}: {share:.0%} of {peak / 1e12:.1f} TFLOP/s, off by {error:.0e}"
    target(results, f"{SAMPLES} compressions of {side}³ to 10 %", measured, "60%", share >= 0.6)
    assert error < 1e-10


def test_long_study(results):
    samples = 2 * SAMPLES if SMALL else 20_000
    gpu = timed(lambda: study(samples=samples))[1]
    study("numpy")  # starts the worker processes
    for cores, limit, goal in (("all cores", None, 10), ("one core", 1, 100)):
        with threadpool_limits(limit):
            cpu = once(lambda: study("numpy", samples))[0]
        work = f"the default grid at {samples} samples, against NumPy on {cores}"
        measured = f"{ms(gpu)} against {ms(cpu)}: {cpu / gpu:.0f}x"
        target(results, work, measured, f"{goal}x", cpu >= goal * gpu)


select_rank = functools.partial(gc.select_rank, max_rank=1) if SMALL else gc.select_rank


def _median(found):
    return np.median(found.scores(3, "orthonormal", 0.5))


def _stack():
    return gc.compress(sugar(), 0.2, samples=2 * SAMPLES, rng=0, backend="numpy").tensors


# For each call: its input, the call, and a figure from its result that all backends should share.
CALLS = {
    "study, one cell": (
        sugar,
        functools.partial(gc.study, ranks=3, samples=SAMPLES, **CELL),
        _median,
    ),
    "study, the default grid": (
        sugar,
        functools.partial(gc.study, ranks=3, samples=SAMPLES),
        _median,
    ),
    "select_rank, sugar's shape": (sugar, select_rank, lambda found: found.rank),
    "parafac, sugar's shape": (sugar, functools.partial(gc.parafac, rank=3), lambda m: m.explained),
    "batched.parafac, 20 % compressions": (
        _stack,
        functools.partial(gc.batched.parafac, rank=3),
        lambda models: np.median(to_host(models.explained)),
    ),
    **{
        f"{name}, 400³": (functools.partial(planted, 400, 400, 400), call, figure)
        for name, call, figure in [
            ("select_rank", select_rank, lambda found: found.rank),
            ("parafac", functools.partial(gc.parafac, rank=5), lambda model: model.explained),
            ("tucker", functools.partial(gc.tucker, ranks=5), lambda model: model.relative_error),
            (
                "hosvd",
                lambda x, rng, backend: gc.hosvd(x, 5, backend=backend),
                lambda model: model.relative_error,
            ),
            (
                "compress to 10 %",
                functools.partial(gc.compress, ratio=0.1, samples=min(SAMPLES, 100)),
                lambda found: to_host(found.tensors).std(),
            ),
        ]
    },
}


@pytest.mark.parametrize("name", CALLS)
def test_backends(results, name):
    tensor, call, figure = CALLS[name]
    x, times = tensor(), {}
    for backend in ("cupy", "numpy", "auto"):
        _, times[backend], result = timed(functools.partial(call, x, rng=0, backend=backend))
        cell = f"{ms(times[backend])} ({float(figure(result)):.5g})"
        results.add("Backends: time (result)", name, **{backend: cell})
    verdict = "yes" if times["auto"] <= NOISE * times["numpy"] else "no"
    results.add("Backends: time (result)", name, **{"auto as fast as numpy": verdict})


@pytest.mark.parametrize("options", [CELL, {}], ids=["cell", "grid"])
def test_profile(options):
    study(**options)
    with cProfile.Profile() as profile:
        once(lambda: study(**options))
    for order in ("cumulative", "tottime"):
        pstats.Stats(profile).strip_dirs().sort_stats(order).print_stats(30)
