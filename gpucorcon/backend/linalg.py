"""Linear algebra on stacks of matrices, where one singular matrix never spoils the others."""

from __future__ import annotations

import contextlib

import numpy as np

from .arrays import Array, dot, inner, namespace, transpose
from .contraction import product
from .fusion import fusable

EPS = float(np.finfo(np.float64).eps)

_CUPY_BATCHED_SVD = 32  # CuPy loops over the stack when either side is longer
_CUPY_BATCHED_SOLVE = 256  # and when there are more unknowns
_MANY = 16  # matrices from which a dozen calls on the whole stack beat one call for each
_TINY = 8  # the side up to which BLAS and LAPACK spend most of their time getting ready
_MILD = 8**2  # up to a Gram matrix's condition of about 8, its inverse loses no more than an SVD
_CACHED_ENTRIES = 2**16  # of the matrices that go through several products while in the cache
_LANCZOS_SIDE, _LANCZOS_RESTARTS = 400, 20  # below that side, a whole eigh takes under 10 ms
_PANEL = 16  # rows orthonormalised by one Cholesky factorisation


def solve(a: Array, b: Array) -> Array:
    """Solve each ``a x = b``. A singular system gives NaN or garbage for that item alone."""
    xp = namespace(a)
    if xp is not np and a.shape[-1] > _CUPY_BATCHED_SOLVE and a.size >= _MANY * a.shape[-1] ** 2:
        inverses = xp.linalg.inv(a)  # batched at any size; one refinement restores the accuracy
        x = inverses @ b
        return x + inverses @ (b - product(a, x))
    try:
        return xp.linalg.solve(a, b)
    except np.linalg.LinAlgError:  # NumPy refuses the whole stack; CuPy never raises
        singular = (np.linalg.slogdet(a)[0] == 0)[..., None, None]
        return np.where(
            singular, np.nan, np.linalg.solve(np.where(singular, np.eye(a.shape[-1]), a), b)
        )


def inverse(a: Array) -> Array:
    """Invert each matrix, as :func:`solve` does."""
    xp = namespace(a)
    if xp is np:
        with contextlib.suppress(np.linalg.LinAlgError):
            return np.linalg.inv(a)
    return solve(a, xp.broadcast_to(xp.eye(a.shape[-1]), a.shape))


def solve_across(grams: Array, sides: Array) -> Array:
    """Solve positive definite systems that run along the last axis, overwriting both operands.

    ``grams`` is (side, side, count) and ``sides`` (side, columns, count). LAPACK spends most of its
    time on a tiny system getting ready. Given many, one elimination across them all is several
    times faster, and positive definite ones need no pivoting.
    """
    side, _, count = grams.shape
    if count < _MANY * side:
        return solve(grams.transpose(2, 0, 1), sides.transpose(2, 0, 1)).transpose(1, 2, 0)
    with np.errstate(all="ignore"):
        for k in range(side - 1):
            ratios = (grams[k + 1 :, k] / grams[k, k])[:, None]
            grams[k + 1 :, k + 1 :] -= ratios * grams[k, k + 1 :]
            sides[k + 1 :] -= ratios * sides[k]
        for k in reversed(range(side)):
            sides[k] /= grams[k, k]
            if k:
                sides[:k] -= grams[:k, k, None] * sides[k]
    return sides


def definite_inverse(a: Array) -> Array:
    """:func:`inverse` of positive definite matrices, or of their Cholesky factors."""
    side = a.shape[-1]
    if not isinstance(a, np.ndarray) or side > _TINY or a.size < 2 * _MANY * side**3:
        return inverse(a)
    grams = a.reshape(-1, side * side).T.copy().reshape(side, side, -1)
    found = solve_across(grams, np.eye(side)[..., None].repeat(grams.shape[2], axis=2))
    return found.reshape(side * side, -1).T.copy().reshape(a.shape)


def gram(rows: Array) -> Array:
    """The inner products of the rows of each matrix."""
    if isinstance(rows, np.ndarray) and rows.shape[-2] <= _TINY and len(rows) >= 2 * _MANY:
        # NumPy gives an array times its own transpose to syrk, which is slow to start on few rows.
        return rows @ transpose(rows.copy(order="K"))
    return product(rows, transpose(rows))


def diagonal(a: Array, first: int = -2, second: int = -1) -> Array:
    """A view of the diagonal of two axes, which becomes the last axis."""
    return a.diagonal(0, first, second)


def add_to_diagonal(a: Array, values: Array, first: int = -2, second: int = -1) -> None:
    """Add ``values`` to the :func:`diagonal`, in place."""
    view = diagonal(a, first, second)
    if isinstance(view, np.ndarray):
        view.setflags(write=True)  # CuPy's is writable already
    view += values


def qr(a: Array) -> tuple[Array, Array]:
    """Thin QR of each tall matrix, by Householder reflections applied to the whole stack."""
    xp = namespace(a)
    columns = xp.array(transpose(a), order="C")
    count, length = columns.shape[-2:]
    reflectors = []
    for k in range(count):
        v = columns[..., k, k:].copy()
        v[..., 0] += xp.copysign(xp.sqrt(dot(v, v)), v[..., 0])
        size = xp.sqrt(dot(v, v) / 2)
        reflectors.append((v / xp.where(size > 0, size, 1.0)[..., None])[..., None, :])
        _reflect(columns[..., k:, k:], reflectors[k])
    q = xp.zeros_like(columns) + xp.eye(count, length)
    for k in reversed(range(count)):
        _reflect(q[..., k:, k:], reflectors[k])
    return transpose(q), xp.triu(transpose(columns[..., :count]))


def _reflect(rows: Array, v: Array) -> None:
    rows -= (rows @ transpose(v)) * v


def svd(a: Array) -> tuple[Array, Array, Array]:
    """Thin singular value decomposition of each matrix."""
    xp = namespace(a)
    if a.shape[-2] < a.shape[-1]:
        v, s, ut = svd(transpose(a))
        return transpose(ut), s, transpose(v)
    if xp is not np and a.shape[-1] <= _CUPY_BATCHED_SVD < a.shape[-2]:
        q, r = qr(a)
        u, s, vt = xp.linalg.svd(r, full_matrices=False)
        return q @ u, s, vt
    u, s, vt = xp.linalg.svd(a, full_matrices=False)
    return u, s, vt


def reciprocal(singular_values: Array, rtol: float) -> Array:
    """1/s, or 0 where s is at most ``rtol`` times the largest."""
    xp = namespace(singular_values)
    kept = singular_values > rtol * singular_values[..., :1]
    return kept / xp.where(kept, singular_values, 1.0)


@fusable
def pinv(a: Array, rtol: float) -> Array:
    """Moore-Penrose inverse of each matrix, without squaring its condition number."""
    xp = namespace(a)
    batched_svd = xp is not np and min(a.shape[-2:]) <= _CUPY_BATCHED_SVD
    if a.ndim != 3 or len(a) < _MANY or batched_svd:
        return _pinv_by_svd(a, rtol)
    tall = a.shape[1] >= a.shape[2]
    wide = transpose(a) if tall else a
    found, sound = xp.empty(wide.shape), xp.zeros(len(a), dtype=bool)
    step = -(-len(a) // max(1, round(a.size / _CACHED_ENTRIES))) if xp is np else len(a)
    for part in (slice(at, at + step) for at in range(0, len(a), step)):
        with np.errstate(all="ignore"), contextlib.suppress(np.linalg.LinAlgError):
            left, right, sound[part] = _pinv_by_cholesky(wide[part], rtol)
            xp.matmul(left, right, out=found[part])
    inverses = found if tall else transpose(found)
    if len(doubtful := xp.flatnonzero(~sound)):
        inverses[doubtful] = _pinv_by_svd(a[doubtful], rtol)
    return inverses


def _pinv_by_svd(a: Array, rtol: float) -> Array:
    u, s, vt = svd(a)
    return product(transpose(vt) * reciprocal(s, rtol)[..., None, :], transpose(u))


def _pinv_by_cholesky(rows: Array, rtol: float) -> tuple[Array, Array, Array]:
    """Two factors of each wide matrix's transposed pseudoinverse, and which match an SVD's.

    For any invertible W and Q = W rows, that is W^T (Q Q^T)^-1 Q. The inverse of the Cholesky
    factor makes Q Q^T = I - E, and I + E is its inverse to rounding if E is below the root of the
    precision. The norms of W and the rows bound the condition number, and so show that no
    singular value is due to be dropped. Rows that are nearly orthogonal already need no Q.
    """
    xp = namespace(rows)
    products, eye = gram(rows), xp.eye(rows.shape[1])
    w = definite_inverse(xp.linalg.cholesky(products))
    squared_condition = diagonal(products).sum(axis=-1) * inner(w, w)
    full_rank = squared_condition * rtol**2 < 0.25
    if xp is np:
        inverses = transpose(w) @ w
        if (inner(products, products) * inner(inverses, inverses) <= _MILD * eye.size).all():
            return inverses, rows, full_rank
    q = product(w, rows)
    error = eye - gram(q)
    return product(transpose(w), eye + error), q, full_rank & (inner(error, error) <= EPS)


@fusable
def orthonormalize(rows: Array) -> Array:
    """Gram-Schmidt on the rows of each Gaussian matrix: the Q of its transpose's QR, up to sign.

    One pass loses orthogonality with the square of the condition number. Only nearly square
    Gaussian matrices are ill-conditioned enough for that to show, and they get a second pass.
    """
    count, length = rows.shape[-2:]
    q = namespace(rows).empty(rows.shape)
    if 1.6 * count + 6 > length:
        _gram_schmidt(rows, q, shift=length * EPS)
        rows = q
    _gram_schmidt(rows, q, shift=0.0)
    return q


def _gram_schmidt(rows: Array, out: Array, shift: float) -> None:
    """By halves, so that nearly all the work is matrix products. ``out`` may be ``rows``."""
    xp = namespace(rows)
    count = rows.shape[-2]
    if count > _PANEL:
        half = count // 8 * 4  # BLAS works on four rows at a time
        top, bottom = out[:, :half], rows[:, half:]
        _gram_schmidt(rows[:, :half], top, shift)
        shadow = product(product(bottom, transpose(top)), top)
        _gram_schmidt(xp.subtract(bottom, shadow, out=shadow), out[:, half:], shift)
    else:
        copy = rows.copy()  # the product with it goes to gemm, which starts sooner than syrk
        products = product(copy, transpose(rows))
        if shift:
            products *= 1 + shift * xp.eye(count)
        xp.matmul(inverse(xp.linalg.cholesky(products)), copy, out=out)


def solve_lower(lower: Array, sides: Array) -> Array:
    """Solve each ``lower x = sides`` for a lower triangular matrix that is well conditioned."""
    xp, count = namespace(lower), lower.shape[-1]
    if xp is not np:
        return solve(lower, sides)
    result = np.empty(sides.shape)
    for at in range(0, count, _PANEL):  # NumPy's solve would factorise the matrix again
        rows = slice(at, at + _PANEL)
        left = sides[:, rows] - lower[:, rows, :at] @ result[:, :at]
        np.matmul(inverse(lower[:, rows, rows]), left, out=result[:, rows])
    return result


def top_eigenpairs(products: Array, count: int) -> tuple[Array, Array]:
    """The ``count`` largest eigenvalues of each Gram matrix, descending, and vectors as rows."""
    xp, side = namespace(products), products.shape[-1]
    few = xp is np and len(products) == 1 and side >= max(_LANCZOS_SIDE, 7 * count)
    if xp is not np and len(products) == 1:  # CuPy would take a stack by slow Jacobi rotations
        values, vectors = (part[None] for part in xp.linalg.eigh(products[0]))
    else:
        values, vectors = (few and _lanczos(products[0], count)) or xp.linalg.eigh(products)
    return values[:, : -count - 1 : -1], transpose(vectors)[:, : -count - 1 : -1].copy()


def _lanczos(a: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The end of ``eigh(a[None])`` from ARPACK, or ``None`` unless it is provably that.

    Lanczos can miss copies of a repeated eigenvalue. None was missed if, with the pairs found
    taken out, all of ``a`` lies below the smallest of them, which a Cholesky factorisation shows.
    """
    from scipy.linalg import blas, lapack
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

    # All through SciPy's BLAS: its threads and NumPy's slow each other down when they alternate.
    a = np.asfortranarray(a.T) / (scale := a.diagonal().max() or 1.0)
    product = LinearOperator(a.shape, lambda v: blas.dsymv(1.0, a, v), dtype=float)
    try:
        values, vectors = eigsh(
            product, count, which="LA", tol=1e-13, maxiter=_LANCZOS_RESTARTS, rng=0
        )
    except ArpackError:
        return None
    rest = blas.dsyrk(1.0, vectors * np.sqrt(abs(values)), beta=-1.0, c=a, overwrite_c=True)
    add_to_diagonal(rest, values[0])
    failed = lapack.dpotrf(rest, clean=False, overwrite_a=True)[1]
    return None if failed else (scale * values[None], vectors[None])
