"""Where ``cupy.linalg`` differs from NumPy's: a bad matrix raises nothing, and no broadcasting."""

import numpy as np

_GARBAGE = 1234.5  # cuSOLVER leaves finite values as readily as NaN


def _never_raising(function, filler):
    """``function``, with the items it would refuse replaced and their results overwritten."""

    def quiet(a, *args, **kwargs):
        try:
            return function(a, *args, **kwargs)
        except np.linalg.LinAlgError:
            if a.ndim < 2 or (function is not np.linalg.svd and a.shape[-1] != a.shape[-2]):
                raise
        bad = np.zeros(a.shape[:-2], dtype=bool)
        for item in np.ndindex(bad.shape):
            try:
                (np.linalg.inv if function is np.linalg.solve else function)(a[item])
            except np.linalg.LinAlgError:
                bad[item] = True
        result = function(np.where(bad[..., None, None], np.eye(*a.shape[-2:]), a), *args, **kwargs)
        for part in result if isinstance(result, tuple) else (result,):
            part[bad] = filler
        return result

    return quiet


def solve(a, b):
    if b.ndim > 1 and a.shape[:-1] != b.shape[:-1]:
        raise ValueError("a must have (..., M, M) shape and b must have (..., M, K)")
    return _never_raising(np.linalg.solve, _GARBAGE)(a, b)


inv = _never_raising(np.linalg.inv, _GARBAGE)
cholesky = _never_raising(np.linalg.cholesky, np.nan)
svd = _never_raising(np.linalg.svd, np.nan)
eigh = _never_raising(np.linalg.eigh, np.nan)
eigvalsh = _never_raising(np.linalg.eigvalsh, np.nan)

REPLACED = {"solve", "inv", "cholesky", "svd", "eigh", "eigvalsh"}
