"""A kernel is checked at its first use on a card, and set aside if it fails."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpucorcon as gc
from gpucorcon.backend import launch
from gpucorcon.backend.arrays import to_host
from gpucorcon.backend.contraction import stacked_product
from gpucorcon.backend.launch import checks, linalg, loading, parafac
from gpucorcon.backend.linalg import orthonormalize, pinv
from gpucorcon.cp.components import congruence
from gpucorcon.cp.consistency import scores
from gpucorcon.cp.solver import gauss_newton_fits

from .needs import on_devices, on_standin
from .standin.raw import RawKernel


@pytest.fixture(autouse=True)
def unchecked(monkeypatch):
    monkeypatch.setattr(checks, "verdicts", {})


@on_devices
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("function", "constants"),
    [
        *((gauss_newton_fits, {"RANK": rank}) for rank in (1, 3, parafac.HIGHEST_FIT_RANK)),
        *((scores, {"RANK": rank}) for rank in (1, 3, parafac.HIGHEST_SCORE_RANK)),
        *((orthonormalize, {"ROWS": linalg.ROWS, "CHUNKS": chunks}) for chunks in (1, 9, 16)),
        (congruence, {}),
        (pinv, {}),
        (stacked_product, {}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_the_kernels_pass_their_checks(device, function, constants):
    launcher = getattr(launch, function.__name__)
    assert launch.trusted(device.xp, launcher, function.__wrapped__, constants)


def test_a_kernel_is_checked_once(standin):
    pinv(standin.eye(3)[None], 0.1)
    assert len(standin.control.launches) > 1
    standin.control.reset_counts()
    for _ in range(3):
        pinv(standin.eye(3)[None], 0.1)
    assert standin.control.launches == ["pinv"] * 3


@on_standin
@pytest.mark.parametrize(
    ("right", "wrong"),
    [("static_cast<long long>(blockIdx.x) * size", "0 * size"), ("double* next", "no such type")],
    ids=["all blocks take the first matrix", "does not compile"],
)
def test_a_faulty_kernel_is_set_aside_with_one_warning(device, rng, monkeypatch, right, wrong):
    faulty = loading.source("pinv.cu").replace(right, wrong)
    monkeypatch.setattr(loading, "source", lambda filename: faulty)
    a = rng.normal(size=(4, 9, 3))
    with pytest.warns(UserWarning, match="pinv kernel is set aside on stand-in") as caught:
        results = [pinv(device.upload(a), 1e-13) for _ in range(2)]
    assert len(caught) == 1
    for found in results:
        assert_allclose(to_host(found), np.linalg.pinv(a), atol=1e-13)


FIT, SCORES = (gauss_newton_fits, {"RANK": 3}), (scores, {"RANK": 3})
GRAM_SCHMIDT = (orthonormalize, {"ROWS": linalg.ROWS, "CHUNKS": 2})
FAULTS = {
    "tensor not staged": (*FIT, "if (staged) {", "this->I -= !staged; if (staged) {"),
    "tolerance ignored": (*FIT, "<= tol * loss + rounding", "<= 0 * tol + rounding"),
    "never reported converged": (*FIT, "[blockIdx.x] = converged", "[blockIdx.x] = false"),
    "every step accepted": (*FIT, "accepted = gain >= -rounding &&", "accepted = true ||"),
    "damping after a rejection": (*FIT, ": 6.0;", ": 5.0;"),
    "rejected step linearised": (*FIT, "if (accepted) fit.linearize", "fit.linearize"),
    "loss not from the residuals": (*FIT, "? squared_residuals() :", "? loss :"),
    "nearly exact fit stopped early": (*FIT, "sqrt(loss) * sqrt(squared_norm)", "squared_norm"),
    "shared tensor in a fit": (*FIT, "tensors, tensor_stride), I", "tensors, I * J * K), I"),
    "shared tensor in a score": (*SCORES, "tensors, tensor_stride), I", "tensors, I * J * K), I"),
    **{
        f"mode {n} not projected": (
            *SCORES,
            "projected >> n & 1",
            f"n != {n} && projected >> n & 1",
        )
        for n in range(3)
    },
    "no second pass": (*GRAM_SCHMIDT, "pass < passes", "pass < 1"),
    "wide pinv": (pinv, {}, "inverse = inverse.transposed();", ""),
    "singular pinv": (pinv, {}, "<= rtol * sqrt(top)", "<= 0 * rtol * sqrt(top)"),
}


@on_standin
@pytest.mark.parametrize("fault", FAULTS)
def test_the_check_finds_a_fault_on_each_path(device, monkeypatch, fault):
    function, constants, right, wrong = FAULTS[fault]
    source = loading.source(f"{function.__name__}.cu")
    assert source.count(right) == 1
    monkeypatch.setattr(loading, "source", lambda filename: source.replace(right, wrong))
    device.control.shared_bytes = 48 * 1024  # so that a small tensor does not fit
    launcher = getattr(launch, function.__name__)
    with pytest.warns(UserWarning, match="differs|not orthonormal|out of bounds"):
        assert not launch.trusted(device.xp, launcher, function.__wrapped__, constants)


@pytest.mark.parametrize("checked", [False, True], ids=["in the check", "after it"])
@pytest.mark.filterwarnings("error")
def test_an_illegal_address_asks_for_a_restart(standin, rng, monkeypatch, checked):
    def study():
        x = rng.normal(size=(20, 5, 4))
        gc.study(x, 1, ratios=0.5, methods="orthonormal", samples=2, backend="cupy")

    def fault(*args, **kwargs):
        standin.control.lost = True

    if checked:
        study()
    monkeypatch.setattr(RawKernel, "__call__", fault)
    with pytest.raises(gc.BackendError, match=r"IllegalAddress.*restart.*GPUCORCON_KERNELS=0"):
        study()


def test_running_out_of_memory_is_no_verdict(standin):
    a = standin.eye(3)[None]
    standin.control.allocation_limit = 1000
    with pytest.raises(MemoryError):
        pinv(a, 0.1)
    assert not checks.verdicts
