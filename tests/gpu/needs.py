"""Optional tools: a test that lacks one is skipped, except in CI, where that would hide it."""

import os

import pytest


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
