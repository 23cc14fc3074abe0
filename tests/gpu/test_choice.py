"""Where ``auto`` computes, and what a user sees when CuPy cannot."""

import json
import subprocess
import sys

import numpy as np
import pytest

import gpucorcon as gc
from gpucorcon.backend.choice import choose
from gpucorcon.backend.cost import Job
from gpucorcon.cli import main
from gpucorcon.data.tensors import Input

LARGE = Job(products=1e13, upload=1e9)


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr("gpucorcon.backend.choice.cores", lambda: 8)


@pytest.mark.parametrize(
    ("job", "on_gpu"),
    [
        (LARGE, True),
        (Job(small=1e11, calls=2000, waits=50), True),
        (Job(products=1e11), False),
        (LARGE._replace(calls=1e7), False),
        (LARGE._replace(waits=1e7), False),
        (LARGE._replace(upload=1e12), False),
        (LARGE._replace(upload=1.3e10), True),
        (LARGE._replace(upload=3e10), False),  # too large to stay on the card
    ],
)
def test_auto_weighs_the_work_against_calls_waits_and_uploads(standin, job, on_gpu):
    assert choose("auto", work=job) is (standin if on_gpu else np)


def test_a_card_that_is_slow_in_float64_loses_to_the_cpu(standin):
    standin.control.capability, standin.control.processors = (8, 9), 24
    assert choose("auto", work=LARGE) is np


def test_the_choice_does_not_depend_on_what_ran_before(standin):
    jobs = [Job(products=products) for products in np.geomspace(1e10, 1e13, 40)]
    before = [choose("auto", work=job) for job in jobs]
    gc.batched.pinv(standin.ones((2, 5, 3)))
    assert [choose("auto", work=job) for job in jobs] == before
    assert {*before} == {np, standin}


@pytest.mark.parametrize("options", [{}, {"loss": "poisson"}, {"varying": 1}], ids=str)
def test_auto_uploads_no_tensor_for_a_model_that_the_host_fits(standin, monkeypatch, options):
    def stop(given, xp, *others):
        raise LookupError(xp.__name__)

    monkeypatch.setattr(Input, "open", stop)
    with pytest.raises(LookupError, match="numpy" if options else "cupy"):
        gc.select_rank(np.broadcast_to(1.0, (900, 900, 900)), **options)


def test_a_small_job_never_imports_cupy():
    code = "import sys, numpy, gpucorcon; gpucorcon.parafac(numpy.ones((30, 30, 30)), 1);"
    subprocess.run([sys.executable, "-c", code + "assert 'cupy' not in sys.modules"], check=True)


def test_info_explains_the_choice(standin, capsys):
    main(["info", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["backend"], found["fused_kernels"]) == ("cupy", True)
    assert "12,672 on the GPU" in found["auto"]  # half of 132 x 64 fused multiply-adds at 1.5 GHz


@pytest.mark.filterwarnings("error")
def test_without_a_driver_auto_is_quiet_and_cupy_names_the_fix(standin):
    standin.cuda.runtime.driverGetVersion = lambda: 0
    assert choose("auto", work=LARGE) is np
    with pytest.raises(gc.BackendError, match=r"^[^\n]*no NVIDIA driver[^\n]*--gpus all"):
        gc.parafac(np.ones((3, 3, 3)), 1, backend="cupy")


@pytest.mark.parametrize(
    ("shape", "options", "on_gpu"),
    [
        ((268, 44, 7), {}, True),
        ((268, 44, 7), {"samples": 50}, False),
        ((268, 44, 7), {"methods": "tucker"}, False),
        ((20, 18, 4, 3), {}, False),  # no kernel fits four modes
        ((200, 200, 200), {"samples": 200}, True),
    ],
)
def test_which_studies_go_to_the_gpu(standin, monkeypatch, shape, options, on_gpu):
    monkeypatch.setattr("gpucorcon.studies.call.run", lambda source, design, **_: design.backend)
    assert gc.study(np.ones(shape), 3, **options) == ("cupy" if on_gpu else "numpy")


def test_a_long_search_of_a_small_tensor_stays_on_the_cpu(standin):
    small, large = (Input.of(np.broadcast_to(1.0, (side,) * 3)) for side in (100, 110))
    assert (small.backend("auto", 1e7), large.backend("auto", 1e7)) == (np, standin)


def test_auto_resumes_a_checkpoint_on_the_backend_that_began_it(standin, tmp_path):
    x = gc.datasets.fluorescence(shape=(20, 18, 4), rank=1)
    options = {"ratios": 0.5, "methods": "gaussian", "samples": 3, "checkpoint": tmp_path}
    assert gc.study(x, 1, backend="cupy", **options).backend == "cupy"
    assert gc.study(x, 1, **options).backend == "cupy"


def test_a_tensor_beyond_the_limit_of_cupys_pool_is_streamed(standin):
    x = np.random.default_rng(0).standard_normal((110, 100, 100))
    standin.control.pool_limit, standin.control.pool_used = 10**9, 10**9 - 8 * 10**6
    standin.control.allocation_limit = 8 * 10**6
    assert x.nbytes > standin.control.allocation_limit
    found, expected = (gc.tucker(x, 2, max_iter=1, backend=name) for name in ("cupy", "numpy"))
    assert found.relative_error == pytest.approx(expected.relative_error, abs=1e-3)
