"""When a kernel runs in place of its array function, and when it does not."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gpucorcon.algebra.loadings import reconstruct
from gpucorcon.algebra.stacks import DenseStack
from gpucorcon.backend import launch
from gpucorcon.backend.arrays import to_host
from gpucorcon.backend.contraction import contract, stacked_product
from gpucorcon.backend.fusion import kernels_enabled
from gpucorcon.backend.linalg import orthonormalize, pinv
from gpucorcon.cp.consistency import scores
from gpucorcon.cp.constraints import FREE
from gpucorcon.cp.solver import fit, gauss_newton_fits

from .needs import on_devices, on_standin


@pytest.mark.parametrize(
    "function", [gauss_newton_fits, orthonormalize, pinv, scores, stacked_product]
)
def test_a_launcher_has_the_parameters_of_its_function(function):
    launcher = getattr(launch, function.__name__)
    assert inspect.signature(launcher).parameters == inspect.signature(function).parameters


@pytest.mark.parametrize(("value", "on"), [(None, True), ("0", False), ("1", True)])
def test_kernels_run_unless_turned_off_and_only_on_a_device(standin, monkeypatch, value, on):
    monkeypatch.delenv("GPUCORCON_KERNELS", raising=False)
    if value is not None:
        monkeypatch.setenv("GPUCORCON_KERNELS", value)
    assert kernels_enabled() is on
    for xp in (np, standin):
        assert_allclose(to_host(pinv(a=2 * xp.eye(3)[None], rtol=0.1))[0], np.eye(3) / 2)
    assert standin.control.called.keys() & {"pinv", "svd"} == {"pinv" if on else "svd"}


def test_numpy_work_imports_no_launcher():
    code = (
        "import sys, numpy; from gpucorcon.backend.linalg import pinv; pinv(numpy.eye(2), 0.1);"
        "print([name for name in sys.modules if 'cupy' in name or 'backend.launch' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"[]"


@on_devices
def test_compress_fit_and_score_without_returning_to_the_host(device, rng):
    model = [rng.normal(size=(1, 3, length)) for length in (40, 20, 7)]
    x = reconstruct(model) + 0.3 * rng.normal(size=(1, 40, 20, 7))
    draws = [rng.normal(size=(4, length // 2, length)) for length in (40, 20)]

    def study(x, draws, model):
        matrices = [orthonormalize(rows) for rows in draws]
        tensors = contract(x, [*matrices, None])
        start = [model[1] @ matrices[1].swapaxes(1, 2), model[2].repeat(4, axis=0)]
        fits = fit(
            DenseStack.of(tensors),
            [model[0] @ matrices[0].swapaxes(1, 2), *start],
            (FREE,) * 3,
            tol=1e-9,
            max_iter=100,
        )
        return scores(tensors, fits.loadings, (False,) * 3, "rank")

    arguments = list(map(device.upload, (x, draws, model)))
    found = study(*arguments)
    if device.control:
        device.control.reset_counts()
        study(*arguments)
        assert device.control.waits == 0
        assert device.control.launches == [*["orthonormalize"] * 2, "gauss_newton_fits", "scores"]
    assert_allclose(to_host(found), study(x, draws, model), rtol=0, atol=1e-6)


@on_devices
@pytest.mark.parametrize(
    ("function", "shape", "dtype"),
    [
        (pinv, (1, 40, 33), float),
        (pinv, (1, 20_000, 3), float),
        (pinv, (0, 4, 3), float),
        (pinv, (1, 4, 3), np.float32),
        (orthonormalize, (1, 3, 513), float),
        (orthonormalize, (1, 4, 3), float),
        (orthonormalize, (1, 3, 4), np.float32),
    ],
)
def test_matrices_beyond_a_kernel_are_declined(device, function, shape, dtype):
    extra = (1e-13,) if function is pinv else ()
    assert device.launch(function, np.ones(shape, dtype), *extra) is None


@on_devices
@pytest.mark.parametrize(
    ("shape", "rank", "count"),
    [
        ((1, 4, 3, 3, 2), 2, 1),
        ((1, 4, 3), 2, 1),
        ((1, 4, 120, 120), 3, 1),
        ((1, 1100, 32, 32), 1, 1),
        ((1, 4, 3, 3), 17, 1),
        ((2, 4, 3, 3), 2, 3),
    ],
)
def test_models_beyond_a_kernel_are_declined(device, shape, rank, count):
    tensors, loadings = np.ones(shape), [np.ones((count, rank, n)) for n in shape[1:]]
    assert device.launch(scores, tensors, loadings, (False,) * len(loadings), "rank") is None
    assert device.launch(gauss_newton_fits, tensors, np.ones(1), loadings[1:], 1e-9, 5) is None


@on_standin
def test_the_array_function_runs_when_the_device_has_too_little_shared_memory(device, rng):
    device.control.shared_bytes = 64 * 1024
    tensors, start = rng.normal(size=(1, 9, 8, 8)), [rng.normal(size=(1, 7, 8)) for _ in range(2)]
    arguments = (tensors, (tensors**2).sum()[None], start, 1e-9, 2)
    loss = gauss_newton_fits(*map(device.upload, arguments))[1]
    assert device.control.launches == []
    assert_allclose(to_host(loss), gauss_newton_fits(*arguments)[1])
