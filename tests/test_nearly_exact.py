"""Small residuals keep their digits beside a huge component, and exact fits say what is spare."""

import numpy as np
import pytest
import scipy.sparse
from references import full, planted, with_gaps

import gpucorcon as gc


def dwarfed(shape, size, share=1.0):
    rng = np.random.default_rng(3)
    factors = [rng.random((n, 3)) * (rng.random((n, 3)) < share) for n in shape]
    factors = [f / np.linalg.norm(f, axis=0) for f in factors]
    clean = full(factors, [size, 1, 0.6])
    noise = rng.standard_normal(shape) * (clean != 0)
    return clean + 0.01 * noise / np.linalg.norm(noise), factors


@pytest.mark.parametrize("shape", [(22, 18, 15), (34, 28, 24)])
@pytest.mark.parametrize(("gaps", "nonnegative"), [(0, False), (0, True), (0.1, False)])
def test_weak_components_are_found_beside_one_ten_million_times_larger(shape, gaps, nonnegative):
    x, factors = dwarfed(shape, 1e7)
    x = with_gaps(x, gaps)
    model = gc.parafac(x, 3, nonnegative=nonnegative, rng=0)
    assert np.nansum((x - model.reconstruct()) ** 2) < 1e-4
    assert gc.congruence((None, factors), model).min() > 0.999
    assert not model.overfactored


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="no type is wider than float64")
def test_a_sparse_tensors_residuals_are_the_dense_ones():
    x = dwarfed((30, 28, 26), 1e6, share=0.4)[0]
    model = gc.parafac(x, 3, rng=0)
    found = model.influence(scipy.sparse.coo_array(x))[0].residuals.sum()
    assert found == pytest.approx(((x - model.reconstruct()) ** 2).sum(), rel=0.02)


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("rank", [1, 2])
def test_an_exact_fit_with_a_component_too_many_is_always_overfactored(rank, nonnegative):
    x = np.ones((10, 10, 10)) if rank == 1 else planted((9, 8, 7), 2, positive=True)[0]
    for seed in range(8):
        assert gc.parafac(x, rank + 1, nonnegative=nonnegative, rng=seed).overfactored
        assert not gc.parafac(x, rank, nonnegative=nonnegative, rng=seed).overfactored
