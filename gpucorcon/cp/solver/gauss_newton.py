"""Levenberg-Marquardt steps on the rest loadings, with the solved mode projected out.

Write B_n for a rest mode's loadings, G_n for their Gram matrix, H for the solved one's, and W, W_n
and W_nm for the entrywise product of all G, of all but G_n, and of all but G_n and G_m. A step S_n
reaches the other modes only through the small matrix E_n = B_n S_n^T. So the Gauss-Newton
equations for the descent direction g_n,

    D_n S_n + K_n^T B_n = g_n,      D_n = H∘W_n + damping,
    K_n = sum over m ≠ n of H∘W_nm∘E_m^T  -  W_n∘(W^-1 (sum over m of W_m∘E_m) H),

reduce, when multiplied by B_n, to E_n D_n + G_n K_n = B_n g_n^T. A loading's length does not change
the loss, so no step changes it either, and the diagonal of E_n is zero. That leaves a system of
(N - 1) R (R - 1) unknowns, however long the modes are.
"""

from __future__ import annotations

import functools
import itertools
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ...algebra.loadings import hadamard
from ...backend.arrays import Array, inner, namespace, side_by_side, transpose
from ...backend.linalg import add_to_diagonal, definite_inverse, diagonal, gram, solve
from ...backend.resources import CACHE_BYTES
from ..least_squares.rows import RIDGE
from .point import Point, Task

FIRST_DAMPING = 1e-3
LEAST_DAMPING = 1e-13


class GaussNewton(NamedTuple):
    """Each fit's damping, and the gain its last step promised."""

    damping: Array
    promised: Array

    @classmethod
    def begin(cls, point: Point) -> GaussNewton:
        xp = namespace(point.loss)
        return cls(xp.full(len(point.loss), FIRST_DAMPING), xp.zeros(len(point.loss)))

    def propose(self, task: Task, point: Point) -> tuple[Array, GaussNewton]:
        xp = namespace(point.solved)
        rest = task.split(point.rest)
        modes, h = range(len(rest)), gram(point.solved)
        others = side_by_side([_product(point.grams, n) for n in modes])
        blocks = h[:, None] * others
        equations = task.stack.rest_equations(point.solved)
        descent = [equations(rest, n)[0] - blocks[:, n] @ rest[n] for n in modes]

        energy = diagonal(h)
        penalty = self.damping[:, None] * (energy + 1e-12 * energy.max(axis=1, keepdims=True))
        add_to_diagonal(blocks, penalty[:, None])
        sides = side_by_side([rest[n] @ transpose(descent[n]) for n in modes])
        coupling = _coupling(point.grams, others, h, penalty, sides)
        inverses = definite_inverse(blocks)
        steps = [inverses[:, n] @ (descent[n] - transpose(coupling[:, n]) @ rest[n]) for n in modes]
        step = xp.concatenate(steps, axis=-1)
        promised = inner(step, xp.concatenate(descent, axis=-1) + penalty[..., None] * step)
        return point.rest + step, GaussNewton(self.damping, promised)

    def review(self, gain: Array, accepted: Array, negligible: Array) -> tuple[Array, GaussNewton]:
        """Which fits have converged, and the damping for the next step (Nielsen's rule)."""
        xp = namespace(gain)
        quality = xp.maximum(gain / self.promised, 0.0)
        factor = xp.where(accepted, xp.fmax(0.2, 1 - (2 * quality - 1) ** 3), 6.0)
        damping = xp.maximum(self.damping * factor, LEAST_DAMPING)
        return xp.abs(self.promised) <= negligible, GaussNewton(damping, self.promised)


def _product(grams: Array, *skipped: int) -> Array:
    """The entrywise product of the Gram matrices of all modes but ``skipped``."""
    kept = [grams[:, n] for n in range(grams.shape[1]) if n not in skipped]
    return hadamard(kept) if kept else 1.0


def _coupling(grams: Array, others: Array, h: Array, penalty: Array, sides: Array) -> Array:
    """Solve the reduced system for every E_n and return every K_n."""
    xp, (batch, modes, rank, _) = namespace(h), grams.shape
    if not (size := modes * rank * (rank - 1)):
        return xp.zeros(grams.shape)
    w = grams[:, 0] * others[:, 0]
    add_to_diagonal(w, RIDGE)
    w_inverse = definite_inverse(w)
    pairs = list(itertools.permutations(range(modes), 2))
    cross = [h * _product(grams, n, m) for n, m in pairs]
    at = _places(xp, h.__dlpack_device__(), modes, rank)

    # The term through the solved mode couples every equation with every unknown, and is a product.
    rows = (batch, -1, rank)
    left = grams.reshape(rows).take(at.first, axis=1) * others.reshape(rows).take(at.second, axis=1)
    right = w_inverse.take(at.first % rank, axis=2) * _picked(others, at.unknowns)[:, None]
    weights = (-h).repeat(size // rank, axis=2)[:, :, None]
    direct = _picked(side_by_side([h, *cross]), at.weights)
    direct *= _picked(xp.concatenate([others, grams], axis=1), at.grams)
    direct[:, :size] += penalty.repeat(size // rank, axis=1)
    given = _picked(sides, at.unknowns)[..., None]

    e = xp.zeros((batch, modes * rank * rank))
    step = max(1, CACHE_BYTES // (16 * size**2)) if xp is np else batch
    for part in (slice(first, first + step) for first in range(0, batch, step)):
        system = left[part] @ right[part]
        by_component = system.reshape(-1, rank, size // rank, size)
        by_component *= weights[part]
        system.reshape(-1, size * size)[:, at.entries] += direct[part]
        e[part, at.unknowns] = solve(system, given[part])[..., 0]
    e = e.reshape(sides.shape)
    coupling = others * -(w_inverse @ (others * e).sum(axis=1) @ h)[:, None]
    for (n, m), weight in zip(pairs, cross, strict=True):
        coupling[:, n] += weight * transpose(e[:, m])
    return coupling


def _picked(stack: Array, places: Array) -> Array:
    return stack.reshape(len(stack), -1).take(places, axis=1)


class _Places(NamedTuple):
    """Flat indices for the reduced system. Its rows and columns run over E_n[i, r], r slowest."""

    unknowns: Array
    first: Array
    """Row i of mode n, for each unknown."""
    second: Array
    """Row r of mode n."""
    entries: Array
    """Where a term does not go through the solved mode, starting with the diagonal."""
    weights: Array
    """One factor of each such term, in H followed by each H∘W_nm."""
    grams: Array
    """The other factor, in each W_n followed by each G_n."""


@functools.lru_cache(maxsize=64)
def _places(xp: ModuleType, device: tuple[int, int], modes: int, rank: int) -> _Places:
    r, n, i = np.indices((rank, modes, rank)).reshape(3, -1)
    r, n, i = (index[i != r] for index in (r, n, i))
    same_mode, size = n[:, None] == n, len(n)
    direct = np.where(same_mode, i[:, None], r[:, None]) == i
    np.fill_diagonal(direct, False)
    row, column = (np.concatenate([np.arange(size), index]) for index in direct.nonzero())
    same, m, s = same_mode[row, column], n[column], r[column]
    pair = np.where(same, 0, 1 + n[row] * (modes - 1) + m - (m > n[row]))
    factor = np.where(same, n[row] * rank + r[row], (modes + n[row]) * rank + i[row])
    places = _Places(
        unknowns=(n * rank + i) * rank + r,
        first=n * rank + i,
        second=n * rank + r,
        entries=row * size + column,
        weights=(pair * rank + r[row]) * rank + s,
        grams=factor * rank + s,
    )
    return _Places(*map(xp.asarray, places))
