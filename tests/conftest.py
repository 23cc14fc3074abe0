import importlib
import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_addoption(parser):
    text = "fail, rather than skip, the tests that need a package which is not installed"
    parser.addoption("--all-packages", action="store_true", help=text)
    parser.addoption("--one-per-file", action="store_true", help="run a file's first test only")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: runs on a real GPU")
    if not config.getoption("--all-packages"):
        config.pluginmanager.import_plugin("absent")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("backend") == "cupy":
            item.add_marker("gpu")
    yield  # while pytest applies -m and -k
    if config.getoption("--one-per-file"):
        items[:] = reversed({item.path: item for item in reversed(items)}.values())


@pytest.fixture(autouse=True, scope="session")
def empty_arrays_hold_infinity():
    """So that computing with an entry that was never set warns or fails, and not just at times."""

    def empty(*args, **kwargs):
        array = plain(*args, **kwargs)
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if array.dtype.kind == "f" and "gpucorcon" in caller:
            array.fill(np.inf)
        return array

    plain = np.empty
    with mock.patch.object(np, "empty", empty):
        yield


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets that GPUCORCON_DATA names; tests that need it skip without."""
    folder = Path(os.environ.get("GPUCORCON_DATA", "unset"))
    if not (folder / "sugar.mat").exists():
        pytest.skip("GPUCORCON_DATA does not name a folder with the real data")
    return folder


@pytest.fixture
def standin(monkeypatch):
    """A strict NumPy-backed module installed as ``cupy``; ``standin.control`` steers it."""
    from gpu.standin import create

    from gpucorcon.backend.status import gpu_status

    module = create()
    monkeypatch.setitem(sys.modules, "cupy", module)
    monkeypatch.setitem(sys.modules, "cupyx", None)  # Dask would import it over the stand-in
    gpu_status.cache_clear()
    yield module
    gpu_status.cache_clear()


@pytest.fixture(params=["numpy", "standin", "cupy"])
def backend(request):
    """The value for ``backend=``: NumPy, the stand-in for CuPy, and a real GPU if there is one."""
    from gpucorcon.backend.status import gpu_status

    if request.param == "standin":
        request.getfixturevalue("standin")
    elif request.param == "cupy" and not gpu_status().usable:
        pytest.skip("no usable GPU")
    return "numpy" if request.param == "numpy" else "cupy"


@pytest.fixture
def xp(backend):
    """The array namespace that goes with ``backend``."""
    return importlib.import_module(backend)
