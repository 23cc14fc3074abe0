"""Studies of a tensor with one long mode, whose matrices are never drawn."""

import json
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from references import planted, with_gaps
from scipy.stats import ks_2samp

import gpucorcon as gc
from gpucorcon import batched
from gpucorcon.data import DenseSource
from gpucorcon.studies.compression import METHODS
from gpucorcon.studies.long_mode import ReducedScheme, shortened

X = planted((4000, 7, 5), 3, noise=0.3)[0]


def scores(x, ratio, method, **options):
    options = {"samples": 6, "rng": 0, "backend": "numpy"} | options
    return gc.study(x, 3, ratios=[ratio], methods=method, **options).cells[0].scores


def scores_by_matrices(x, ratio, method, samples, rng):
    tensors = gc.compress(x, ratio, method=method, samples=samples, rng=rng).tensors
    return batched.corcondia(tensors, batched.parafac(tensors, 3, starts=3, rng=0))


@pytest.mark.parametrize("method", METHODS[:2])
@pytest.mark.parametrize("ratio", [(0.006, None, None), (0.01, 0.8, None)])
def test_scores_are_distributed_as_with_matrices(method, ratio):
    found = scores(X, ratio, method, samples=300)
    expected = scores_by_matrices(X, ratio, method, 300, rng=0)
    assert not np.allclose(found, expected, atol=1e-3)  # other samples, so it was reduced
    assert ks_2samp(found, expected).pvalue > 0.01


@pytest.mark.parametrize("method", METHODS[:2])
@pytest.mark.parametrize("kept", [3, 12, 27])
def test_gram_matrices_are_distributed_as_with_matrices(method, kept):
    """Two tensors compressed alike, to fewer rows than columns, to more, and to nearly all."""
    rng, count = np.random.default_rng(0), 3000
    pair = rng.standard_normal((2, 2, 30, 2)) * [1, 5]
    scheme = ReducedScheme((2, 30, 2), (None, kept, None), method, 0, "numpy", mode=1, copies=2)
    short = shortened([DenseSource(x, 2**30) for x in pair], 1)
    found = np.stack(scheme.apply(short, 0, count).stacks, axis=1)
    matrices = rng.standard_normal((count, 30, kept))
    matrices = np.linalg.qr(matrices)[0] if method == "orthonormal" else matrices
    expected = np.einsum("sjm,cijk->scimk", matrices, pair)
    grams = [np.einsum("scimk,sdjml->cikdjls", y, y).reshape(-1, count) for y in (found, expected)]
    assert ks_2samp(*grams, axis=1).pvalue.min() > 0.01 / 36


@pytest.mark.parametrize("ratio", [(0.0075, None, None), (0.01, 0.6, None)])
def test_tucker_scores_are_those_of_the_whole_tensor_compressed(ratio):
    expected = scores_by_matrices(X, ratio, "tucker", 2, rng=0)
    np.testing.assert_allclose(scores(X, ratio, "tucker", samples=2), expected, atol=1e-3)


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_rotation_keeps_the_uncompressed_score(backend, mode, gaps):
    x = np.moveaxis(with_gaps(X[:800], gaps), 0, mode)
    ratio = tuple(1.0 if n == mode else None for n in range(3))
    result = gc.study(
        x, [2, 3], ratios=[ratio], methods=METHODS[1:], samples=2, rng=0, backend=backend
    )
    for cell in result.cells:
        np.testing.assert_allclose(cell.scores, result.baseline[cell.rank - 1].score, atol=1e-3)


def test_an_exact_tensor_with_empty_slices_scores_100():
    x = planted((3000, 20, 5), 3)[0]
    x[:, 3] = x[..., 2] = 0
    for cell in gc.study(x, 3, ratios=[0.5, (0.5, None, None)], samples=3, rng=0).cells:
        np.testing.assert_allclose(cell.scores, 100, atol=1e-4)


def test_storage_units_and_counts_change_no_sample():
    expected = scores(X, (0.5, 0.8, None), "orthonormal", samples=60)
    for x in (scipy.sparse.coo_array(X), 1e-12 * np.asfortranarray(X)):
        found = scores(x, (0.5, 0.8, None), "orthonormal", samples=55)
        np.testing.assert_allclose(found, expected[:55], atol=1e-5)


@pytest.mark.parametrize("mode", range(3))
def test_the_gram_matrix_survives_being_summed_in_slabs(mode):
    (short,) = shortened([DenseSource(np.moveaxis(X, 0, mode), 1_500_000)], mode)
    ours, theirs = np.moveaxis(short.values, mode, 0).reshape(35, 35), X.reshape(-1, 35)
    np.testing.assert_allclose(ours.T @ ours, theirs.T @ theirs, rtol=1e-9)


def test_memory_does_not_grow_with_the_square_of_the_length():
    x = planted((20_000, 18, 4), 2, noise=0.1)[0]
    tracemalloc.start()
    try:
        result = gc.study(x, 2, samples=20, rng=0, backend="numpy", memory="200MB")
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    assert result.cells[0].shape == (10_000, 9, 4)
    np.testing.assert_allclose(result.cells[0].scores, 100, atol=1e-3)


def test_a_version_1_checkpoint_goes_on_drawing_matrices(tmp_path):
    scores(X, 0.01, "gaussian", checkpoint=tmp_path)
    (tmp_path / "batch-0-0.npy").unlink()
    manifest = tmp_path / "checkpoint.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"checkpoint_version": 1}))
    found = scores(X, 0.01, "gaussian", checkpoint=tmp_path)
    np.testing.assert_allclose(found, scores_by_matrices(X, 0.01, "gaussian", 6, rng=0), atol=1e-3)
