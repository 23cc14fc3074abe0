"""CuPy's hidden loops, copies and temporaries: the stand-in sees each, and we avoid it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpucorcon as gc
from gpucorcon.algebra import spectra
from gpucorcon.backend import arrays, linalg
from gpucorcon.backend.arrays import move, to_host, transpose
from gpucorcon.backend.contraction import product

from .needs import on_devices


def counted(xp, run):
    """The counts of a second run, since the first also checks the kernels."""
    run()
    xp.control.reset_counts()
    run()
    return xp.control


@pytest.mark.parametrize(
    ("use", "count", "value"),
    [
        (lambda xp, a: a.ravel() @ a.ravel(), "largest", 8 * 4 * 40 * 40),
        (lambda xp, a: a @ transpose(a), "copied", 8 * 4 * 40 * 40),
        (lambda xp, a: a[0] @ a[1].T, "copied", 0),
        (lambda xp, a: xp.asarray(np.ones(129)), "pinned", 2048),
        (lambda xp, a: xp.linalg.svd(a), "calls", 4),
        (lambda xp, a: xp.linalg.svd(a[:, :32, :32]), "calls", 1),
        (lambda xp, a: xp.linalg.qr(a[:, :3, :3]), "calls", 4),
        (lambda xp, a: xp.linalg.solve(*[xp.ones((3, 257, 257))] * 2), "calls", 1 + 3),
        (lambda xp, a: xp.linalg.eigh(a[:1]), "jacobi_side", 40),
        (lambda xp, a: a.reshape(4, -1).T[1:], "calls", 0),
    ],
)
def test_the_standin_counts_what_cupy_does(standin, use, count, value):
    a = standin.ones((4, 40, 40))
    assert getattr(counted(standin, lambda: use(standin, a)), count) == value


@on_devices
@pytest.mark.parametrize("shape", [(4001,), (1, 4001), (37, 101), (3, 5, 301)], ids=str)
def test_inner_products_make_no_large_temporary(device, rng, monkeypatch, shape):
    monkeypatch.setattr(arrays, "_TEMPORARY_ENTRIES", 100)
    host = rng.normal(size=shape)
    a = device.upload(host)
    if device.control:
        device.control.allocation_limit = 800
    assert_allclose(to_host(arrays.dot(a, a)), (host**2).sum(axis=-1))
    assert arrays.squared_norm(a) == pytest.approx((host**2).sum())


@on_devices
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f8", ">f4"])
def test_a_large_upload_pins_nothing_and_keeps_its_order(device, dtype, order):
    host = np.arange(2100.0 * 2100).astype(dtype).reshape(2100, 2100, order=order)
    sent = move(host, device.xp, np.float64)
    assert (sent.dtype, sent.flags.f_contiguous) == (np.float64, order == "F")
    assert (to_host(sent) == host).all()
    assert not device.control or device.control.pinned == 0


VIEWS = {
    "plain": lambda a, rows, columns: a[:, :rows, :columns].copy(),
    "transposed": lambda a, rows, columns: transpose(a[:, :columns, :rows].copy()),
    "cut": lambda a, rows, columns: a[:, 1 : rows + 1, 2 : columns + 2],
    "shared": lambda a, rows, columns: transpose(a[1:2, :columns, :rows]),
    "reversed": lambda a, rows, columns: a[::-1, :rows, : 2 * columns : 2],
}


@on_devices
@pytest.mark.parametrize("left", VIEWS)
@pytest.mark.parametrize("sides", [(3, 5, 4), (1, 5, 1), (3, 1, 4)], ids=str)
def test_products_of_views_are_right(device, rng, left, sides):
    host = rng.normal(size=(2, 3, 10, 10))
    for right in VIEWS:
        found, expected = (
            product(VIEWS[left](a, *sides[:2]), VIEWS[right](b, *sides[1:]))
            for a, b in (device.upload(host), host)
        )
        assert_allclose(to_host(found), expected, atol=1e-13, strict=True)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "call",
    [
        lambda x: gc.compress(x, 0.5, samples=6, rng=0),
        lambda x: gc.mode_product(x, np.ones((2, 18)), 2),
        lambda x: gc.hosvd(x, 2),
    ],
    ids=["compress", "mode_product", "hosvd"],
)
def test_no_product_copies_a_tensor(standin, rng, call, order):
    x = standin.asarray(rng.normal(size=(60, 40, 18)), order=order)
    control = counted(standin, lambda: call(x))
    assert control.copied < x.nbytes / 10
    assert control.jacobi_side == 0


@on_devices
def test_large_systems_are_solved_together(device, rng):
    a, b = rng.normal(size=(40, 260, 260)), rng.normal(size=(40, 260, 1))
    found = to_host(linalg.solve(*device.upload([a, b])))
    assert np.abs(a @ found - b).max() < 1e-13 * np.abs(found).max()
    assert not device.control or device.control.calls < 10


@on_devices
def test_large_pseudoinverses_are_taken_together(device, rng):
    a = rng.normal(size=(60, 70, 40))
    a[7, :, 1] = a[7, :, 0]
    found = gc.batched.pinv(device.upload(a))
    assert_allclose(to_host(found), np.linalg.pinv(a, 1e-13), atol=1e-13)
    assert not device.control or device.control.called["svd"] == 1


@on_devices
def test_a_middle_mode_is_unfolded_a_slab_at_a_time(device, rng, monkeypatch):
    monkeypatch.setattr(spectra, "_SLABS_FROM", 1000)
    monkeypatch.setattr(spectra, "_GPU_SLAB", 1000)
    host = rng.normal(size=(1, 50, 9, 20))
    x = device.upload(host)
    if device.control:
        device.control.allocation_limit = host.nbytes / 4
    assert_allclose(to_host(spectra.mode_gram(x, 1))[0], np.einsum("ijk,ilk", host[0], host[0]))
