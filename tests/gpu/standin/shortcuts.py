"""Each kernel's work done by its array function, from the arguments that its launcher passes.

A whole study then takes NumPy's time, with the calls and waits that it would make on a GPU.
"""

import numpy as np

from gpucorcon.backend import linalg
from gpucorcon.cp import components, consistency, solver


def _parts(stack):
    """Slices that fit the CPU's cache, where a whole batch for a GPU would be slow."""
    step = max(1, 2**20 // stack[0].size)
    return [slice(at, at + step) for at in range(0, len(stack), step)]


def pinv(matrices, inverses, rows, columns, rtol):
    finite = np.isfinite(matrices).all(axis=(-2, -1), keepdims=True)
    found = linalg.pinv(np.where(finite, matrices, 0.0), float(rtol))
    inverses[...] = np.where(finite, found, np.nan)


def orthonormalize(matrices, results, count, length, passes):
    matrices, results = (stack.reshape(-1, count, length) for stack in (matrices, results))
    for part in _parts(matrices):
        results[part] = linalg.orthonormalize(matrices[part])


def scores(tensors, stride, loadings, results, i, j, k, projected, divide_by_core):
    modes = np.split(loadings, [i, i + j], axis=-1)
    flags = [bool(projected >> n & 1) for n in range(3)]
    results[...] = consistency.scores(tensors, modes, flags, "core" if divide_by_core else "rank")


def congruence(firsts, seconds, results, rank, i, j, k):
    models = (np.split(joined, [i, i + j], axis=-1) for joined in (firsts, seconds))
    results[...] = components.congruence(*models)


def gauss_newton_fits(tensors, stride, squared_norms, norm_stride, leads, rests, *others):
    losses, convergence, iterations, _, j, _, _, tol, max_iter = others
    start = np.split(rests, [j], axis=-1)
    fits = solver.gauss_newton_fits(tensors, squared_norms, start, float(tol), int(max_iter))
    (leads[...], *rest), losses[...], convergence[...], iterations[...] = fits
    rests[...] = np.concatenate(rest, axis=-1)
