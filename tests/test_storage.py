"""Where and how a tensor is stored never changes the answer."""

import dask.array
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from references import full, planted

import gpucorcon as gc


def copies(x, folder):
    """Each storage of ``x``, with a memory limit under which it stays that way."""
    np.save(folder / "x.npy", x)
    mapped, tight = np.load(folder / "x.npy", mmap_mode="r"), {"memory": int(3.9 * x.nbytes)}
    yield x, {}
    yield mapped, {}
    yield mapped, tight
    yield dask.array.from_array(x, chunks=(40, -1, 45)), tight
    yield scipy.sparse.coo_array(x), tight


def weak_beside_strong(rng, shape, strength):
    """The last component is ``strength`` times the strongest direction of the noise."""
    factors = [np.linalg.qr(rng.standard_normal((n, 3)))[0] for n in shape]
    weak = strength * sum(np.sqrt(n - 1) for n in shape)
    return full(factors, [1500, 700, weak]) + rng.standard_normal(shape), factors


def blocks(rng, weights, side=2):
    """Components on disjoint indices, in a random order."""
    size = side * len(weights)
    factors = [np.kron(np.eye(len(weights)), np.ones((side, 1))) for _ in range(3)]
    factors = [(f * rng.uniform(0.5, 1.5, (size, 1)))[rng.permutation(size)] for f in factors]
    coords = np.nonzero(np.einsum("ir,jr,kr->ijk", *factors, optimize=True))
    units = [(f / np.linalg.norm(f, axis=0))[c] for f, c in zip(factors, coords, strict=True)]
    return scipy.sparse.coo_array((np.prod(units, axis=0) @ weights, coords), shape=(size,) * 3)


@settings(max_examples=4)
@given(st.integers(0, 10**6), st.floats(1.5, 3))
def test_a_weak_component_is_found_in_every_storage(tmp_path, seed, strength):
    rng = np.random.default_rng(seed)
    x, factors = weak_beside_strong(rng, tuple(rng.integers(62, 72, 3)), strength)
    from_the_truth = 100 - gc.parafac(x, 3, init=(None, factors)).explained
    for stored, options in copies(x, tmp_path):
        found = gc.select_rank(stored, max_rank=4, rng=seed, **options)
        assert found.rank == 3
        assert 100 - found.model.explained == pytest.approx(from_the_truth, rel=1e-6)


@settings(max_examples=3)
@given(st.integers(0, 10**6), st.integers(1, 3))
def test_the_strongest_blocks_are_found_in_every_storage(tmp_path, seed, rank):
    weights = np.where(np.arange(33) < rank, 1.5, 1.0)
    x = blocks(np.random.default_rng(seed), weights).toarray()
    best = 100 * np.sum(weights[:rank] ** 2) / np.sum(weights**2)
    for stored, options in copies(x, tmp_path):
        for call in (gc.parafac, gc.tucker):
            assert call(stored, rank, rng=seed, **options).explained == pytest.approx(best)


def test_blocks_in_noise_have_one_rank_in_every_storage(tmp_path):
    rng = np.random.default_rng(0)
    x = blocks(rng, np.array([9.0, 7, 6, 4]), side=16).toarray()
    x += 0.003 * rng.standard_normal(x.shape)
    found = [gc.select_rank(stored, rng=0, **options) for stored, options in copies(x, tmp_path)]
    assert [one.rank for one in found] == [4] * 5
    losses = [100 - one.model.explained for one in found]
    np.testing.assert_allclose(losses, losses[0], rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_equal_strong_blocks_are_all_found_among_many_in_a_sparse_tensor(seed):
    weights = np.concatenate([[1.2] * 3, np.linspace(1, 0.9, 97)])
    x = blocks(np.random.default_rng(seed), weights)
    best = 100 * np.sum(weights[:3] ** 2) / np.sum(weights**2)
    assert gc.parafac(x, 3, rng=seed).explained == pytest.approx(best)
    assert gc.tucker(x, 3, rng=seed).explained == pytest.approx(best)


@given(st.lists(st.integers(1, 7), min_size=3, max_size=5), st.floats(0.05, 1), st.data())
def test_sparse_products_are_the_dense_ones(shape, density, data):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape) * (rng.random(shape) < density)
    x.flat[-1] = 1
    ratio = tuple(data.draw(st.sampled_from([None, 0.4, 1.0])) for _ in shape)
    sparse, dense = (
        gc.compress(y, ratio, samples=2, rng=0) for y in (scipy.sparse.coo_array(x), x)
    )
    np.testing.assert_allclose(sparse.tensors, dense.tensors, atol=1e-12)


def test_too_little_memory_to_be_sure_is_refused_rather_than_guessed():
    x = np.broadcast_to(np.arange(1000.0), (1000, 1000, 1000))
    with pytest.raises(gc.TooLargeError, match="strongest directions needs about 32 MB"):
        gc.parafac(x, 1, memory="20MB")


def test_a_long_tensor_with_no_room_for_a_proxy_is_fitted_without_one():
    x = planted((6000, 10, 8), 2, noise=0.1)[0]
    model = gc.parafac(x, 2, starts=2, memory=int(2.5 * x.nbytes), rng=0)
    assert model.explained == pytest.approx(gc.parafac(x, 2, rng=0).explained)


@pytest.mark.parametrize("seed", range(3))
def test_scattered_counts_are_fitted_at_least_as_well_as_by_their_largest_entry(seed):
    rng, shape = np.random.default_rng(seed), (600, 500, 400)
    x = scipy.sparse.coo_array((rng.poisson(2, 9000) + 1.0, rng.integers(0, shape, (9000, 3)).T))
    x.sum_duplicates()
    for call in (gc.parafac, gc.tucker):
        assert call(x, 1, rng=0).explained >= 99.999 * x.data.max() ** 2 / np.sum(x.data**2)
