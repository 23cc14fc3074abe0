"""A pytest plugin: a test that needs a package which is not installed skips, and only that test.

A test file may import such a package at its top. It gets a placeholder, which skips whichever
test calls it. ``--all-packages`` turns all this off, so that nothing can skip unnoticed.
"""

import builtins
import importlib.util
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


class Placeholder:
    def __init__(self, package):
        self._package = package

    def __getattr__(self, name):
        if name.startswith("_") or name == "pytestmark":
            raise AttributeError(name)
        return self

    def __call__(self, *args, **kwargs):
        pytest.skip(f"needs {self._package}", allow_module_level=True)


def _absent_package(error):
    """The package whose absence caused ``error``, if that is what did."""
    while error is not None:
        if isinstance(error, ModuleNotFoundError) and error.name:
            package = error.name.partition(".")[0]
            if package not in sys.modules and not _installed(package):
                return package
        error = error.__cause__ or error.__context__
    return None


def _installed(package):
    try:
        return importlib.util.find_spec(package) is not None
    except ImportError:
        return False


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    usual = builtins.__import__

    def lenient(name, globals=None, *args, **kwargs):
        try:
            return usual(name, globals, *args, **kwargs)
        except ModuleNotFoundError as error:
            in_tests = HERE in Path((globals or {}).get("__file__") or "").parents
            if in_tests and (package := _absent_package(error)) and package != "cupy":
                return Placeholder(package)
            raise

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(builtins, "__import__", lenient)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.excinfo:
        error = call.excinfo.value
        error = getattr(error, "exc_info", (None, error))[1]  # a doctest wraps its exception
        if package := _absent_package(error):
            report.outcome = "skipped"
            report.longrepr = (str(item.path), item.location[1], f"Skipped: needs {package}")
    return report
