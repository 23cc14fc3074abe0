"""Each benchmark records a row for ``report.py``: who did what work, how fast and how well."""

import importlib
import sys
import time

import pytest
from threadpoolctl import threadpool_limits

from gpucorcon.backend.choice import gpu_status

_SECONDS = 0.7  # spent on repeats of one measurement, of which the best counts
_LONG = 5.0  # work that takes longer is timed once


@pytest.fixture
def race(benchmark):
    """Time ``run`` on one core. ``share`` is the part of the work it does, if it does only a part.

    ``judge(result)`` gives a figure of accuracy as text, and whether it is good enough to count.
    """

    def timed(table, work, who, run, judge, *, target=None, share=1.0):
        times = []

        def finished():
            start = time.perf_counter()
            result = run()
            if "CuPy" in who:
                sys.modules["cupy"].cuda.Device().synchronize()
            times.append(time.perf_counter() - start)
            return result

        with threadpool_limits(1):
            result = benchmark.pedantic(finished, rounds=1)
            while len(times) < 200 and (
                sum(times) < _SECONDS or (len(times) < 3 and min(times) < _LONG)
            ):
                finished()
        accuracy, counts = judge(result)
        benchmark.group = f"{table}: {work}"
        benchmark.extra_info.update(
            table=table,
            work=work,
            who=who,
            accuracy=accuracy,
            counts=bool(counts),
            target=target,
            seconds=min(times) / share,
        )
        if who.startswith("gpucorcon") and "," not in who:
            assert counts, accuracy

    return timed


@pytest.fixture
def note(benchmark):
    """Record figures that ``measure`` returns, as rows of text for a table."""

    def noted(table, header, measure):
        rows = benchmark.pedantic(lambda: list(measure()), rounds=1)
        benchmark.extra_info.update(table=table, header=header, rows=rows)

    return noted


@pytest.fixture(params=["numpy", "cupy"])
def ours(request):
    """Our name in the tables, and the namespace; CuPy is skipped without a GPU."""
    if request.param == "cupy" and not gpu_status().usable:
        pytest.skip("no usable GPU")
    name = "gpucorcon" if request.param == "numpy" else "gpucorcon on CuPy"
    return name, importlib.import_module(request.param)
