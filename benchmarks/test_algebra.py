"""Tucker models, the score, mode products, and the batched calls."""

import functools

import numpy as np
import pytest
import tensorly as tl
from tensorly import decomposition

import gpucorcon
from gpucorcon import batched
from gpucorcon.backend.arrays import to_host

from . import inputs, peers

TUCKERS = [
    ("512x512x3 photograph", (64, 64, 3)),
    ("300x300x300", (10, 10, 10)),
    ("Indian Pines", (20, 20, 10)),
]
each_tucker = pytest.mark.parametrize(("name", "ranks"), TUCKERS)
each_kind = pytest.mark.parametrize("kind", ["HOSVD", "HOOI"])


def error_of(x):
    def judge(model):
        core, factors = model
        approximation = tl.tucker_to_tensor((to_host(core), [to_host(f) for f in factors]))
        return f"error {np.linalg.norm(x - approximation) / np.linalg.norm(x):.6f}", True

    return judge


def near(reference):
    def judge(result):
        difference = np.abs(to_host(result) - reference).max() / np.abs(reference).max()
        return f"off by {difference:.0e}", difference < 1e-6

    return judge


@each_tucker
@each_kind
def test_tucker(race, ours, kind, name, ranks):
    x, call = inputs.tensor(name, 10), gpucorcon.hosvd if kind == "HOSVD" else gpucorcon.tucker
    run = functools.partial(call, ours[1].asarray(x), ranks, backend=ours[1].__name__)
    race("algebra", f"{kind}, {name}", ours[0], run, error_of(x), target=2)


@each_tucker
@each_kind
@pytest.mark.parametrize("peer", ["TensorLy", "pyttb"])
def test_peer_tucker(race, peer, kind, name, ranks):
    """HOOI stops at about the gain at which ours does."""
    import pyttb

    x = inputs.tensor(name, 10)
    toolbox = pyttb.tensor(x)

    def run():
        if peer == "TensorLy":
            sweeps = 0 if kind == "HOSVD" else 100
            return decomposition.tucker(x, list(ranks), n_iter_max=sweeps, tol=5e-8)
        if kind == "HOSVD":
            model = pyttb.hosvd(toolbox, 0, verbosity=0, ranks=list(ranks), sequential=False)
        else:
            model = pyttb.tucker_als(toolbox, list(ranks), stoptol=5e-8, printitn=0)[0]
        return model.core.data, model.factor_matrices

    race("algebra", f"{kind}, {name}", peer, run, error_of(x))


@pytest.mark.parametrize(("name", "rank"), [("sugar", 3), ("200x200x200", 10), ("30x25x20x15", 6)])
@pytest.mark.parametrize("peer", [None, "TLViz"])
def test_corcondia(race, ours, peer, name, rank):
    if peer and ours[1] is not np:
        pytest.skip("timed beside NumPy")
    x = inputs.tensor(name, rank)
    model = tuple(gpucorcon.parafac(x, rank, rng=0, backend="numpy"))
    run = (
        functools.partial(peers.corcondia, x, model)
        if peer
        else functools.partial(gpucorcon.corcondia, ours[1].asarray(x), model)
    )
    race(
        "algebra",
        f"CORCONDIA, {name}",
        peer or ours[0],
        run,
        near(peers.corcondia(x, model)),
        target=2,
    )


@pytest.mark.parametrize(
    ("name", "mode"),
    [("20x15x10", 1), ("sugar", 1), ("200x200x200", 0), ("200x200x200", 1), ("200x200x200 F", 2)],
)
@pytest.mark.parametrize("peer", [None, "TensorLy"])
def test_mode_product(race, ours, peer, name, mode):
    if peer and ours[1] is not np:
        pytest.skip("timed beside NumPy")
    x = inputs.tensor(name)
    matrix = np.random.default_rng(0).standard_normal((x.shape[mode] // 4, x.shape[mode]))
    call = tl.tenalg.mode_dot if peer else gpucorcon.mode_product
    run = functools.partial(call, ours[1].asarray(x), ours[1].asarray(matrix), mode)
    race(
        "algebra",
        f"mode {mode} product, {name}",
        peer or ours[0],
        run,
        near(tl.tenalg.mode_dot(x, matrix, mode)),
        target=1,
    )


@functools.cache
def stacks():
    x = inputs.tensor("sugar")
    tensors, matrices = gpucorcon.compress(x, 0.5, samples=200, rng=0, backend="numpy")
    return x, tensors, matrices[1], batched.parafac(tensors, 3, rng=0, backend="numpy")


@pytest.mark.parametrize("call", ["mode products", "pseudoinverses", "fits", "scores"])
@pytest.mark.parametrize("peer", [None, "loop"])
def test_batched(race, ours, peer, call):
    if peer and ours[1] is not np:
        pytest.skip("timed beside NumPy")
    (x, tensors, matrices, fits), xp = stacks(), ours[1]
    models = [(w, list(f)) for w, *f in zip(fits.weights, *fits.factors, strict=True)]
    shared, stack, many, tall = (
        xp.asarray(a) for a in (x[None], tensors, matrices, fits.factors[0])
    )
    stacked, looped, name = {
        "mode products": (
            lambda: batched.mode_product(shared, many, 1),
            lambda: [tl.tenalg.mode_dot(x, m, 1) for m in matrices],
            "TensorLy",
        ),
        "pseudoinverses": (lambda: batched.pinv(tall), lambda: np.linalg.pinv(tall), "NumPy"),
        "fits": (
            lambda: batched.parafac(stack, 3, rng=1, backend=xp.__name__).explained,
            lambda: [
                peers.explained(y, peers.tensorly(y, 3, 0, tol=1e-9, max_iter=3000))
                for y in tensors
            ],
            "TensorLy",
        ),
        "scores": (
            lambda: batched.corcondia(stack, fits),
            lambda: list(map(peers.corcondia, tensors, models)),
            "TLViz",
        ),
    }[call]
    reference = fits.explained if call == "fits" else np.array(looped())
    race(
        "algebra",
        f"200 {call} of the sugar study",
        name if peer else ours[0],
        looped if peer else stacked,
        near(reference),
    )
