"""Each benchmark records a row for ``report.py``: who did what work, how fast and how well."""

import importlib
import sys
import time

import pytest
from threadpoolctl import threadpool_limits

from gpucorcon.backend.status import gpu_status

_SECONDS = 0.7  # spent on repeats of one measurement, of which the best counts
_LONG = 7  # work that takes that many times as long is timed once


def _timed(run, who, budget=_SECONDS):
    """The result of ``run`` on one core, and its best time."""
    times = []
    with threadpool_limits(1):
        while not times or (
            len(times) < 200
            and (sum(times) < budget or (len(times) < 3 and min(times) < _LONG * budget))
        ):
            start = time.perf_counter()
            result = run()
            if "CuPy" in who:
                sys.modules["cupy"].cuda.Device().synchronize()
            times.append(time.perf_counter() - start)
    return result, min(times)


def _record(benchmark, table, work, who, **figures):
    benchmark.group = f"{table}: {work}"
    benchmark.extra_info.update(table=table, work=work, who=who, **figures)


def _is_default(who):
    return who.startswith("gpucorcon") and "," not in who


@pytest.fixture
def race(benchmark):
    """Time ``run``. ``share`` is the part of the work it does, if it does only a part.

    ``judge(result)`` gives a figure of accuracy as text, and whether it is good enough to count.
    """

    def timed(table, work, who, run, judge, *, target=None, share=1.0):
        result, seconds = benchmark.pedantic(_timed, (run, who), rounds=1)
        accuracy, counts = judge(result)
        figures = {"accuracy": accuracy, "counts": bool(counts), "seconds": seconds / share}
        _record(benchmark, table, work, who, target=target, **figures)
        assert counts or not _is_default(who), accuracy

    return timed


@pytest.fixture
def note(benchmark):
    """Record figures that ``measure`` returns, as rows of text for a table."""

    def noted(table, header, measure):
        rows = benchmark.pedantic(lambda: [list(map(str, row)) for row in measure()], rounds=1)
        benchmark.extra_info.update(table=table, header=header, rows=rows)

    return noted


@pytest.fixture(params=["numpy", "cupy"])
def ours(request):
    """Our name in the tables, and the namespace; CuPy is skipped without a GPU."""
    if request.param == "cupy" and not gpu_status().usable:
        pytest.skip("no usable GPU")
    name = "gpucorcon" if request.param == "numpy" else "gpucorcon on CuPy"
    return name, importlib.import_module(request.param)
