"""Every kernel compiles with NVRTC for the supported GPUs, and keeps its values in registers."""

import re

import pytest

from gpucorcon.backend import launch
from gpucorcon.backend.launch import linalg, loading, parafac
from gpucorcon.backend.linalg import EPS
from gpucorcon.cp.least_squares import rows
from gpucorcon.cp.solver import gauss_newton

from .needs import require

# The paper's case for each kernel, then the largest that its launcher allows.
TYPICAL = {
    "congruence": {},
    "gauss_newton_fits": {"RANK": 3},
    "orthonormalize": {"ROWS": linalg.ROWS, "CHUNKS": 9},
    "pinv": {},
    "scores": {"RANK": 3},
}
LARGEST = {
    "gauss_newton_fits": {"RANK": parafac.HIGHEST_FIT_RANK},
    "orthonormalize": {"ROWS": linalg.ROWS, "CHUNKS": linalg.LONGEST_ROW // loading.WARP},
    "scores": {"RANK": parafac.HIGHEST_SCORE_RANK},
}


@pytest.fixture(scope="module")
def nvrtc():
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except Exception:  # the bindings are absent, or cannot find the library
        require(False, "NVRTC, from the ci extra")
    return nvrtc


def assembler_report(nvrtc, name, architecture, constants):
    """Compile to machine code and return the log."""
    flags = [*loading.options(**constants), f"-arch=sm_{architecture}", "--ptxas-options=-v"]
    if nvrtc.nvrtcVersion()[1:] >= (12, 9):
        flags.append("--no-cache")  # a cached build has no report
    _, program = nvrtc.nvrtcCreateProgram(loading.source(f"{name}.cu").encode(), b"k.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), [f.encode() for f in flags])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    return log.decode()


@pytest.mark.parametrize(
    ("name", "architecture", "constants"),
    [(name, sm, constants) for name, constants in TYPICAL.items() for sm in (75, 80, 90)]
    + [(name, 90, constants) for name, constants in LARGEST.items()],
    ids=str,
)
def test_compiles_without_warnings_or_spills(nvrtc, name, architecture, constants):
    report = assembler_report(nvrtc, name, architecture, constants)
    assert f"entry function '{name}' for 'sm_{architecture}'" in report
    assert "warning" not in report
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", report)) == {"0"}, report
    assert "bytes smem" not in report  # the launchers count all shared memory as dynamic


def test_every_kernel_is_compiled_and_has_a_launcher():
    assert {path.stem for path in loading.FOLDER.glob("*.cu")} == {*TYPICAL} <= {*launch.__all__}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EPS", EPS),
        ("WARP", loading.WARP),
        ("MAX_WARPS", loading.MAX_WARPS),
        ("RIDGE", rows.RIDGE),
        ("FIRST_DAMPING", gauss_newton.FIRST_DAMPING),
        ("LEAST_DAMPING", gauss_newton.LEAST_DAMPING),
    ],
)
def test_constants_are_those_of_the_python_code(name, value):
    found = re.search(rf"constexpr \w+ {name} = (.+);", loading.source("gauss_newton_fits.cu"))
    assert float(found[1]) == value
