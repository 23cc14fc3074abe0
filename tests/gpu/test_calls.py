"""Every public call gives the CPU's answer on the GPU that holds its input.

NumPy is the only reference here, so all of this runs where no other library is installed.
"""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import planted, with_gaps
from scipy.sparse import coo_array

import gpucorcon as gc
from gpucorcon.backend import cost
from gpucorcon.backend.arrays import to_host

from .needs import on_devices

X, FACTORS = planted((20, 18, 5), 2, noise=0.05, positive=True)
GAPS = with_gaps(X, 0.1)
STACK = np.stack([planted((9, 6, 5), 2, 0.05, seed, positive=True)[0] for seed in range(3)])
FOUR_WAY = np.stack([planted((6, 5, 4, 3), 2, 0.05, seed)[0] for seed in range(3)])
ROTATIONS = {"ratios": 1.0, "methods": ("orthonormal", "tucker"), "samples": 3, "rng": 0}


def fitted(stack, **options):
    models = gc.batched.parafac(stack, 2, rng=0, tol=1e-12, **options)
    return gc.batched.corcondia(stack, models)


CALLS = {
    "parafac": (X, lambda x: gc.parafac(x, 2, rng=0).reconstruct()),
    "parafac with gaps": (GAPS, lambda x: gc.parafac(x, 2, nonnegative=True, rng=0).reconstruct()),
    "predict": (X, lambda x: gc.parafac(x, 2, rng=0).predict(x[:4])),
    "influence": (GAPS, lambda x: gc.parafac(x, 2, rng=0).influence(x)[0].leverage),
    "corcondia": (X, lambda x: gc.corcondia(x, (None, FACTORS))),
    "corcondia with gaps": (GAPS, lambda x: gc.corcondia(x, (None, FACTORS))),
    "select_rank": (X, lambda x: gc.select_rank(x, max_rank=3, rng=0).model.reconstruct()),
    "select_rank at": (X, lambda x: gc.select_rank(x, max_rank=2, rng=0).at(1).model.weights),
    "split_half": (X, lambda x: gc.split_half(x, 2, rng=0).congruence),
    "congruence": (X, lambda x: gc.congruence(gc.parafac(x, 2, rng=0), (None, FACTORS))),
    "study": (X, lambda x: [cell.scores for cell in gc.study(x, 2, **ROTATIONS).cells]),
    "study with gaps": (GAPS, lambda x: [c.scores for c in gc.study(x, 2, **ROTATIONS).cells]),
    "compress": (X, lambda x: (to_host(gc.compress(x, 1.0, rng=0).tensors) ** 2).sum()),
    "tucker": (X, lambda x: gc.tucker(x, 2).reconstruct()),
    "tucker with gaps": (GAPS, lambda x: gc.tucker(x, 2).reconstruct()),
    "hosvd": (X, lambda x: gc.hosvd(x, 2).eigenmodes()),
    "mode_product": (X, lambda x: gc.mode_product(x, FACTORS[1].T, 1)),
    "fold": (X, lambda x: gc.fold(gc.unfold(x, 1), 1, X.shape)),
    "center and scale": (GAPS, lambda x: gc.scale(gc.center(x, 0), 1).data),
    "batched.mode_product": (STACK, lambda x: gc.batched.mode_product(x, STACK[:, 0], 2)),
    "batched.pinv": (STACK[0], gc.batched.pinv),
    "batched.parafac": (STACK, fitted),
    "batched.parafac, non-negative": (STACK, lambda x: fitted(x, nonnegative=True)),
    "batched.parafac, four-way": (FOUR_WAY, fitted),
}


def on_last_gpu(xp, x):
    with xp.cuda.Device(xp.cuda.runtime.getDeviceCount() - 1):
        return xp.asarray(x)


@on_devices
@pytest.mark.parametrize("name", CALLS)
def test_a_call_computes_where_its_input_is(xp, name):
    x, call = CALLS[name]
    resident = on_last_gpu(xp, x)
    found = call(resident)
    assert xp.cuda.runtime.getDevice() == 0
    assert not isinstance(found, xp.ndarray) or found.device.id == resident.device.id
    assert_allclose(to_host(found), call(x), rtol=1e-4, atol=1e-5)


@on_devices
@pytest.mark.parametrize(
    "name", [name for name in CALLS if re.search("d.parafac|tucker|dia", name)]
)
def test_the_steps_that_larger_input_takes_on_the_device(xp, monkeypatch, name):
    monkeypatch.setenv("GPUCORCON_KERNELS", "0")
    monkeypatch.setattr(cost, "HOST_ENTRIES", 0)
    x, call = CALLS[name]
    for resident in (xp.asarray(x), on_last_gpu(xp, x)):
        assert_allclose(to_host(call(resident)), call(x), rtol=1e-4, atol=1e-5)


@on_devices
def test_passes_over_a_large_tensor_with_gaps_run_on_each_device_in_turn(xp):
    x = with_gaps(planted((110, 100, 96), 1, noise=0.05)[0], 0.1)
    expected = gc.parafac(x, 1, starts=1, rng=0).explained
    for resident in (xp.asarray(x), on_last_gpu(xp, x)):
        assert gc.parafac(resident, 1, starts=1, rng=0).explained == pytest.approx(expected)


def test_the_standin_refuses_an_array_of_another_device(standin):
    far = on_last_gpu(standin, X)
    assert far.T[0].device.id == 1
    with pytest.raises(ValueError, match="different from the current device"):
        far + 1
    assert (standin.asarray(far) + 1).device.id == 0


def test_three_way_fits_of_rank_8_reach_the_kernel(standin):
    stack = planted((134, 22, 7), 8, noise=0.01)[0][None]
    assert gc.batched.parafac(stack, 8, rng=0, backend="cupy").explained[0] > 99.9
    assert "gauss_newton_fits" in standin.control.launches
    assert standin.control.calls < 400  # two or three steps on the device would make more


@pytest.mark.parametrize("name", ["batched.parafac, four-way", *(n for n in CALLS if "gaps" in n)])
def test_small_fits_that_no_kernel_takes_do_not_step_on_the_device(standin, name):
    x, call = CALLS[name]
    for _ in range(2):  # the first call checks the kernels
        standin.control.reset_counts()
        call(standin.asarray(x))
    assert standin.control.waits <= 25  # for reading the input and moving it, and none for a step


@on_devices
def test_a_model_on_another_gpu_is_saved_and_exported(xp, tmp_path):
    x = on_last_gpu(xp, X)
    model = gc.parafac(x, 2, rng=0)
    model.export_loadings(tmp_path / "loadings")
    model.save(tmp_path / "model.json")
    stored = gc.CPModel.load(tmp_path / "model.json")
    assert_allclose(stored.reconstruct(), to_host(model.reconstruct()))


def test_auto_leaves_a_sparse_tensor_on_the_cpu(standin):
    x = coo_array((np.arange(1.0, 4), ([0, 1, 2], [0, 0, 0], [5, 5, 5])), shape=(3, 10**5, 10**5))
    assert gc.compress(x, 1e-4).tensors.shape == (1, 3, 10, 10)
    assert standin.control.calls == 0


@on_devices
@pytest.mark.parametrize("memory", [None, "50kB"], ids=["loaded", "by chunks"])
@pytest.mark.parametrize("choice", ["auto", "cupy"])
def test_a_dask_array_of_cupy_chunks(xp, memory, choice):
    import dask.array

    x = dask.array.from_array(X, chunks=(10, -1, -1))
    x = x.map_blocks(xp.asarray, meta=xp.empty((0, 0, 0)))
    with dask.config.set(scheduler="sync"):
        found = gc.corcondia(x, (None, FACTORS), memory=memory, backend=choice)
    assert found == pytest.approx(gc.corcondia(X, (None, FACTORS)))
