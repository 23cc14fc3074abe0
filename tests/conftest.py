import os
from pathlib import Path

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


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets that GPUCORCON_DATA names; tests that need it skip without."""
    folder = Path(os.environ.get("GPUCORCON_DATA", "unset"))
    if not (folder / "sugar.mat").exists():
        pytest.skip("GPUCORCON_DATA does not name a folder with the real data")
    return folder
