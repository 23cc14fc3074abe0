"""The wheel holds everything, and works away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

RUN = """
import sys
from importlib import metadata

import gpucorcon

assert gpucorcon.__file__.startswith(sys.argv[1]), gpucorcon.__file__
(wheel,) = metadata.distributions(path=sys.argv[1:2])
sys.exit(wheel.entry_points["gpucorcon"].load()(sys.argv[2:]))
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the unpacked wheel, which is all that installing a pure wheel does."""
    pytest.importorskip("build.__main__")
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", folder, ROOT], check=True)
    (wheel,) = folder.glob("gpucorcon-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_holds_the_kernels_and_the_template(site):
    kernels = {path.name for path in (ROOT / "kernels").glob("*.cu*")}
    assert kernels
    assert kernels <= set(os.listdir(site / "gpucorcon" / "kernels"))
    assert (site / "gpucorcon" / "reporting" / "templates" / "report.html").is_file()
    assert {name.partition("-")[0] for name in os.listdir(site)} == {"gpucorcon"}


def test_the_wheel_runs_the_study_outside_the_checkout(site, tmp_path):
    line = ["study", "--ratios", "20%", "--methods", "gaussian", "--samples", "5", "--json"]
    printed = subprocess.check_output(
        [sys.executable, "-c", RUN, site, *line],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
    )
    assert json.loads(printed)["cells"][0]["median"] > 95
