"""What a test needs: a device, real or pretend, and tools that not every machine has."""

import os

import pytest

on_devices = pytest.mark.parametrize("backend", ["standin", "cupy"], indirect=True)
on_standin = pytest.mark.parametrize("backend", ["standin"], indirect=True)


def require(present, what):
    """Skip a test that lacks a tool, except in CI, where a skip would hide the loss."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
