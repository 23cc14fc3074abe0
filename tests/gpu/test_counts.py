"""How often whole jobs call into CuPy and wait for the device, at their default settings."""

import numpy as np
import pytest

import gpucorcon as gc
from gpucorcon.studies.sampling import Sampler

CELL = {"ratios": 0.5, "methods": "orthonormal"}
JOBS = {
    "one cell": (lambda x, **options: gc.study(x, 3, **CELL, **options), 200, 5),
    "default grid": (lambda x, **options: gc.study(x, 3, **options), 2500, 60),
    "select_rank": (gc.select_rank, 3000, 150),
}


@pytest.fixture
def x(request):
    """Sugar, or without its file a simulated tensor of that shape."""
    try:
        request.getfixturevalue("data_dir")
    except pytest.skip.Exception:
        return np.asarray(gc.datasets.fluorescence(shape=(268, 44, 7)))
    return np.asarray(gc.datasets.sugar())


@pytest.mark.parametrize("name", JOBS)
def test_calls_and_waits(standin, x, name):
    job, calls, waits = JOBS[name]
    gc.study(x, 3, **CELL, samples=2, rng=0, backend="cupy")  # the kernels' checks
    standin.control.reset_counts()
    job(x, rng=0, backend="cupy")
    assert standin.control.calls <= calls
    assert standin.control.waits <= waits
    assert standin.control.copied < 10 * x.nbytes


def test_doubtful_fits_cost_the_same_few_waits_however_many_steps_they_take(standin):
    noise = np.random.default_rng(0).standard_normal((20, 18, 4))
    for _ in range(2):
        standin.control.reset_counts()
        gc.study(noise, 3, **CELL, samples=20, rng=0, backend="cupy")
    assert standin.control.launches.count("gauss_newton_fits") == 3
    assert standin.control.waits <= 5


def test_a_cluster_of_gpus_gets_batches_sized_for_them(standin, monkeypatch):
    from distributed import Client

    sizes, run = [], Sampler.run
    monkeypatch.setattr(Sampler, "run", lambda s, b: sizes.append(b.stop - b.start) or run(s, b))
    x = gc.datasets.fluorescence(shape=(40, 40, 40), rank=1)
    local = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with Client(**local, host="127.0.0.1", protocol="tcp://") as client:
        gc.study(x, 1, ratios=0.9, methods="gaussian", samples=300, client=client, backend="cupy")
    assert sizes == [300]  # a CPU's batch would hold about 250
