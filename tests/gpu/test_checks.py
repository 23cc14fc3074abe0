"""A kernel is checked at its first use on a card, and set aside if it fails."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpucorcon.backend import launch
from gpucorcon.backend.arrays import to_host
from gpucorcon.backend.contraction import stacked_product
from gpucorcon.backend.launch import checks, linalg, loading, parafac
from gpucorcon.backend.linalg import orthonormalize, pinv
from gpucorcon.cp.components import congruence
from gpucorcon.cp.consistency import scores
from gpucorcon.cp.solver import gauss_newton_fits

from .needs import on_devices, on_standin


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
    for _ in range(3):
        pinv(standin.eye(3)[None], 0.1)
    assert standin.control.launches == ["pinv"] * 4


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


def test_running_out_of_memory_is_no_verdict(standin):
    a = standin.eye(3)[None]
    standin.control.allocation_limit = 1000
    with pytest.raises(MemoryError):
        pinv(a, 0.1)
    assert not checks.verdicts
