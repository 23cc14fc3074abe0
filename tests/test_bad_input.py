from pathlib import Path

import numpy as np
import pytest
from references import planted, with_gaps
from scipy.sparse import coo_array

import gpucorcon as gc

X, FACTORS = planted((20, 6, 5), 2, noise=0.1)
CALLS = {
    "parafac": lambda x: gc.parafac(x, 2, rng=0),
    "corcondia": lambda x: gc.corcondia(x, (None, FACTORS)),
    "tucker": lambda x: gc.tucker(x, 2),
    "hosvd": lambda x: gc.hosvd(x, 2),
    "compress": lambda x: gc.compress(x, 0.5),
    "study": lambda x: gc.study(x, 2, ratios=0.5, samples=2),
    "select_rank": lambda x: gc.select_rank(x, max_rank=2),
}


def refused(match):
    return pytest.raises(gc.InputError, match=rf"\A[^\n]*{match}[^\n]*\Z")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.where(X > 1, np.inf, X), "infinite"),
        (np.where(X > 1, -np.inf, np.nan), "infinite"),
        (X + 1j, "complex"),
        (X[:0], "empty"),
        (0 * X, "all zeros"),
        (X * np.nan, "every entry is missing"),
        (X * 1e200, "rescale"),
        (X * 1e-200, "rescale"),
        (X[0, 0], "modes are needed"),
        (X.astype(str), "real numbers"),
        ([[[1, 2], [3]]], "differ in shape"),
        ("data.npy", "gpucorcon.load"),
    ],
)
def test_unusable_tensors(call, x, message):
    with refused(message):
        CALLS[call](x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gc.parafac(X[0], 1), "at least 3 modes"),
        (lambda: gc.study(X[0], 1), "at least 3 modes"),
        (lambda: gc.select_rank(X[:1]), "not unique"),
        (lambda: gc.select_rank(X, threshold=101), "below 100"),
        (lambda: gc.study(X, 2, checkpoint=Path(__file__, "run")), "cannot write"),
        (lambda: gc.parafac(X, 0), "at least 1"),
        (lambda: gc.parafac(X, 2.5), "whole number"),
        (lambda: gc.parafac(X, 31), "at most 30"),
        (lambda: gc.parafac(X, 2, nonnegative=[3]), "from 0 to 2"),
        (lambda: gc.parafac(X, 2, nonnegative=[True, False, True]), "from 0 to 2"),
        (lambda: gc.parafac(X, 2, backend="gpu"), "'cupy'"),
        (lambda: gc.parafac(X, 2, rng=-1), "rng"),
        (lambda: gc.parafac(X, 2, memory="lots"), "2GB"),
        (lambda: gc.parafac(np.ones((30, 30, 30)), 700), "limit is 250"),
        (lambda: gc.parafac(X, 2, starts=10**9), "limit is 10,000"),
        (lambda: gc.batched.parafac([X], 2, starts=10**9), "limit is 10,000"),
        (lambda: gc.select_rank(np.ones((2,) * 20)), "limit is 12"),
        (lambda: gc.corcondia(np.ones((1,) * 27), (None, [np.ones((1, 2))] * 27)), "limit is 16"),
        (lambda: gc.parafac(X, 2, fixed=[1]), "needs a model as init"),
        (lambda: gc.parafac(X, 2, init=(None, FACTORS), fixed=[0, 1, 2]), "one mode free"),
        (lambda: gc.parafac(X, 3, init=(None, FACTORS)), "init has 2 components"),
        (lambda: gc.parafac(X[1:], 2, init=(None, FACTORS)), "this tensor needs"),
        (lambda: gc.tucker(np.ones((40, 40, 3)), (5, 5, 6)), "mode 2 has only 3"),
        (lambda: gc.hosvd(X, (2, 2)), "each of the 3 modes"),
        (lambda: gc.hosvd(with_gaps(X, 0.1)), "missing values"),
        (lambda: gc.compress(with_gaps(X, 0.1), 0.5), "missing values"),
        (lambda: gc.compress(X, 50), "fraction kept"),
        (lambda: gc.compress(X, 0), "fraction kept"),
        (lambda: gc.compress(X, (0.5, 0.5)), "each of the 3 modes"),
        (lambda: gc.study(X, 2, methods="svd"), "gaussian, orthonormal"),
        (lambda: gc.study(X, []), "empty"),
        (lambda: gc.study(X, 2, ratios=(0.5, 0.5, None)), r"ratios=\[\("),
        (lambda: gc.corcondia(X, FACTORS), r"\(weights, "),
        (lambda: gc.corcondia(X, (None, FACTORS[::-1])), "this tensor needs"),
        (lambda: gc.corcondia(X, ([1, np.nan], FACTORS)), "NaN"),
        (lambda: gc.corcondia(X, (None, FACTORS), denominator="R"), "rank, core"),
        (lambda: gc.mode_product(X, np.eye(3), 0), "length 20"),
        (lambda: gc.fold(np.eye(3), 0, (3, 2, 2)), r"\(3, 4\)"),
        (lambda: gc.batched.parafac([X, X * np.nan], 2), "item 1"),
        (lambda: gc.batched.mode_product([X, X], np.ones((3, 2, 20)), 0), "as many"),
    ],
)
def test_impossible_options(call, message):
    with refused(message):
        call()


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_the_callers_array_is_never_written(call, gaps):
    x = with_gaps(X, 0 if call in ("hosvd", "compress") else gaps)
    before = x.copy()
    CALLS[call](x)
    np.testing.assert_array_equal(x, before)


@pytest.mark.filterwarnings("ignore:mode 0 is wholly missing")
def test_missing_slices_do_not_hide_that_one_sample_is_left():
    with refused("not unique"):
        gc.select_rank(np.concatenate([X[:1], X[1:] * np.nan]))


def test_sizes_past_a_limit_are_refused_before_any_work():
    with pytest.raises(gc.TooLargeError, match=r"9\^12 entries.*lower rank"):
        gc.corcondia(np.ones((1,) * 12), (None, [np.ones((1, 9))] * 12))
    x = coo_array(([1.0, 2.0], ([0, 10**12], [0, 1], [1, 0])))
    for call in ("parafac", "select_rank", "study"):
        with pytest.raises(gc.TooLargeError, match="without holes"):
            CALLS[call](x)
