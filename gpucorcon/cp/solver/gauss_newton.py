"""Levenberg-Marquardt steps on the rest loadings, with the lead mode projected out.

Write B_n for a rest mode's loadings, G_n for their Gram matrix, H for the lead's, and W, W_n and
W_nm for the entrywise product of all G, of all but G_n, and of all but G_n and G_m. A step S_n
reaches the other modes only through the small matrix E_n = B_n S_n^T. So the Gauss-Newton
equations for the descent direction g_n,

    D_n S_n + K_n^T B_n = g_n,      D_n = H∘W_n + damping,
    K_n = sum over m ≠ n of H∘W_nm∘E_m^T  -  W_n∘(W^-1 (sum over m of W_m∘E_m) H),

reduce, when multiplied by B_n, to E_n D_n + G_n K_n = B_n g_n^T: a system of (N - 1) R^2
unknowns however long the modes are.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from ...algebra.loadings import hadamard
from ...backend.arrays import Array, inner, namespace, side_by_side, transpose
from ...backend.linalg import add_to_diagonal, definite_inverse, diagonal, gram, solve
from ...backend.resources import CACHE_BYTES
from .point import Point, Task
from .rows import RIDGE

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
        xp = namespace(point.lead)
        rest = task.split(point.rest)
        modes, h = range(len(rest)), gram(point.lead)
        others = side_by_side([_product(point.grams, n) for n in modes])
        blocks = h[:, None] * others
        equations = task.stack.rest_equations(point.lead)
        descent = [equations(rest, n)[0] - blocks[:, n] @ rest[n] for n in modes]

        energy = diagonal(h)
        penalty = self.damping[:, None] * (energy + 1e-12 * energy.max(axis=1, keepdims=True))
        add_to_diagonal(blocks, penalty[:, None])
        sides = side_by_side([rest[n] @ transpose(descent[n]) for n in modes])
        coupling = _coupling(point.grams, others, h, blocks, sides)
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


def _coupling(grams: Array, others: Array, h: Array, blocks: Array, sides: Array) -> Array:
    """Solve the reduced system for every E_n and return every K_n."""
    batch, modes, rank, _ = grams.shape
    size = modes * rank * rank
    if namespace(h) is np and batch > (step := max(1, 2 * CACHE_BYTES // (8 * size**2))):
        given = grams, others, h, blocks, sides  # in parts, whose systems stay in the cache
        parts = [_coupling(*(a[at : at + step] for a in given)) for at in range(0, batch, step)]
        return np.concatenate(parts)
    w = grams[:, 0] * others[:, 0]
    add_to_diagonal(w, RIDGE)
    w_inverse = definite_inverse(w)
    pairs = list(itertools.permutations(range(modes), 2))
    cross = [h * _product(grams, n, m) for n, m in pairs]

    # Equation (n, i, r), unknown E_m[q, s]. The dense term is a product over one more index p.
    left = grams[:, :, :, None, :] * others[:, :, None, :, :]
    right = w_inverse[:, :, None, :, None] * others[:, None]
    system = left.reshape(batch, size, rank) @ right.reshape(batch, rank, size)
    system = system.reshape(batch, modes * rank, rank, size)
    system *= (-h)[:, :, None].repeat(modes * rank, axis=2).reshape(batch, 1, rank, size)
    system = system.reshape(batch, modes, rank, rank, modes, rank, rank)
    for n in range(modes):
        add_to_diagonal(system[:, n, :, :, n], blocks[:, n, :, :, None], 1, 3)
    for (n, m), weight in zip(pairs, cross, strict=True):
        terms = grams[:, n, :, :, None] * transpose(weight)[:, None]
        add_to_diagonal(system[:, n, :, :, m], terms, 2, 3)

    e = solve(system.reshape(batch, size, size), sides.reshape(batch, size, 1)).reshape(sides.shape)
    coupling = others * -(w_inverse @ (others * e).sum(axis=1) @ h)[:, None]
    for (n, m), weight in zip(pairs, cross, strict=True):
        coupling[:, n] += weight * transpose(e[:, m])
    return coupling
