"""The stand-in refuses what CuPy refuses. With a GPU, CuPy itself takes the same tests."""

import numpy as np
import pytest

from gpucorcon.backend.arrays import move, namespace, on_gpu, to_host
from gpucorcon.backend.choice import choose

from .needs import on_devices, require
from .standin import surface

HOST = np.ones((2, 2))


@on_devices
@pytest.mark.parametrize(
    "mix",
    [
        lambda xp, a: a + HOST,
        lambda xp, a: HOST * a,
        lambda xp, a: a @ HOST,
        lambda xp, a: a + [1.0, 2.0],  # noqa: RUF005
        lambda xp, a: xp.sqrt(HOST),
        lambda xp, a: xp.where(a > 0, a, HOST),
        lambda xp, a: xp.concatenate([a, HOST]),
        lambda xp, a: np.asarray(a),
        lambda xp, a: a.__setitem__(..., HOST),
        lambda xp, a: HOST.copy().__setitem__(..., a),
        lambda xp, a: range(a.sum().astype(int)),
        lambda xp, a: xp.linalg.solve(a[None], xp.ones((3, 2, 2))),
    ],
)
def test_host_and_device_do_not_mix(xp, mix):
    with pytest.raises((TypeError, ValueError)):
        mix(xp, xp.ones((2, 2)))


@on_devices
@pytest.mark.parametrize(
    "use",
    [
        lambda xp, a: xp.vecdot(a, a),
        lambda xp, a: np.vecdot(a, a),
        lambda xp, a: xp.errstate,
        lambda xp, a: xp.linalg.svdvals(a),
        lambda xp, a: a.setflags(write=False),
        lambda xp, a: a.flags.writeable,
        lambda xp, a: a.max(initial=0),
        lambda xp, a: a.take([0], 0, None, "clip"),
        lambda xp, a: xp.sum(a, where=a > 0),
        lambda xp, a: xp.add(a, a, where=a > 0),
        lambda xp, a: xp.linalg.cholesky(a, upper=True),
    ],
)
def test_what_only_numpy_has_is_refused(xp, use):
    require(surface.real, "CuPy, from the ci extra")
    with pytest.raises((AttributeError, TypeError)):
        use(xp, xp.ones((2, 2)))


@on_devices
def test_arrays_travel_by_copy_and_results_stay_on_the_device(xp, backend):
    host = np.arange(6.0).reshape(2, 3)
    a = move(host, xp)
    a[0] += np.float64(1)
    a[np.array([1])] = np.zeros(3)
    assert choose(backend) is namespace(a) is namespace(a.sum()) is namespace(np.sqrt(a)) is xp
    assert on_gpu(a[0, 0])
    assert to_host(a).tolist() == [[1, 2, 3], [0, 0, 0]]
    assert host[0, 0] == 0
    assert xp.asarray(a) is a
    assert xp.from_dlpack(a).data.ptr == a.data.ptr


@on_devices
def test_a_singular_matrix_raises_nothing_and_spares_the_others(xp):
    a = xp.asarray(np.stack([np.zeros((2, 2)), 4 * np.eye(2)]))
    assert to_host(xp.linalg.solve(a, a))[1].tolist() == [[1, 0], [0, 1]]
    assert to_host(xp.linalg.cholesky(a))[1].tolist() == [[2, 0], [0, 2]]


def test_transfers_to_the_host_are_counted(standin):
    a = standin.arange(4.0) ** 2
    total = a.sum()
    assert standin.control.waits == 0
    float(total), bool(total), standin.asnumpy(a), a.tolist(), standin.flatnonzero(a), a[a > 0]
    assert standin.control.waits == 6


def test_only_new_arrays_run_out_of_memory(standin):
    a = standin.ones(100)
    standin.control.allocation_limit = 400
    assert (a.reshape(10, 10).T[:5] + 1).shape == (5, 10)
    with pytest.raises(MemoryError):
        a + 1


def test_every_method_of_cupy_has_a_known_signature():
    require(surface.real, "CuPy, from the ci extra")
    names = [n for n in dir(np.ndarray) if n[0] != "_" and surface.has(f"ndarray.{n}")]
    methods = [n for n in names if callable(getattr(np.ndarray, n))]
    assert [n for n in methods if surface.signature(f"ndarray.{n}") is None] == []
