"""A study's worker processes, when its own process is a worker or is stopped."""

import os
import subprocess
import sys
import time

import psutil
import pytest

PREAMBLE = """
import numpy, gpucorcon
from gpucorcon.studies import scheduling
scheduling.cores, scheduling._PROCESS_FITS = lambda: 2, 1

def job(shape=(20, 20, 4), samples=100, progress=None):
    x = numpy.random.default_rng(0).random(shape)
    options = dict(ratios=0.1, methods="gaussian", backend="numpy", progress=progress)
    return len(gpucorcon.study(x, 1, samples=samples, **options).cells[0].scores)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks and sends signals")


def test_a_study_in_a_pool_worker_is_quiet_and_lets_it_exit():
    code = """
import concurrent.futures, multiprocessing
fork = multiprocessing.get_context("fork")
with concurrent.futures.ProcessPoolExecutor(1, fork) as executor, fork.Pool(1) as pool:
    print(executor.submit(job).result(), pool.apply(job))
"""
    command = [sys.executable, "-c", PREAMBLE + code]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert (done.stdout, done.stderr) == ("100 100\n", "")


def test_sigterm_leaves_no_workers_or_shared_memory(tmp_path):
    code = "job((60, 60, 60), 10**5, lambda done, total: done and print(flush=True))"
    with subprocess.Popen(
        [sys.executable, "-c", PREAMBLE + code],
        env=os.environ | {"JOBLIB_TEMP_FOLDER": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as study:
        study.stdout.readline()
        children = psutil.Process(study.pid).children(recursive=True)
        shared = list(tmp_path.rglob("*.pkl"))
        study.terminate()

    def alive(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while (left := list(filter(alive, children))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for child in left:
        child.kill()
    assert len(children) >= 2
    assert shared
    assert not left
    assert not list(tmp_path.iterdir())
