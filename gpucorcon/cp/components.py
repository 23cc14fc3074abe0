"""What a batch of PARAFAC loadings says about itself: degeneracy, redundancy and likeness."""

from __future__ import annotations

from collections.abc import Sequence

from ..algebra.products import hadamard, lengths, unit, without
from ..backend.arrays import Array, namespace, transpose
from ..backend.linalg import diagonal, gram, inverse

DEGENERATE = -0.85


def congruence(first: Sequence[Array], second: Sequence[Array]) -> Array:
    """The cosine between each rank-one term of ``first`` and each of ``second``."""
    return hadamard(unit(a) @ transpose(unit(b)) for a, b in zip(first, second, strict=True))


def degenerate(loadings: Sequence[Array]) -> Array:
    """Whether two components largely cancel each other."""
    return hadamard(gram(unit(rows)) for rows in loadings).min(axis=(1, 2)) < DEGENERATE


def likeness(first: Sequence[Array], second: Sequence[Array]) -> Array:
    """How well the worst-matched component of either model is found in the other, from 0 to 1."""
    xp = namespace(first[0])
    cosines = xp.abs(congruence(first, second))
    return xp.minimum(cosines.max(axis=1), cosines.max(axis=2)).min(axis=1)


def redundant(loadings: Sequence[Array], squared_norm: float | Array) -> Array:
    """Whether some component could be dropped at no cost once one mode is solved again."""
    xp = namespace(loadings[0])
    energy = hadamard(lengths(rows) for rows in loadings) ** 2
    grams = [gram(unit(rows)) for rows in loadings]
    ridge = 1e-14 * xp.eye(energy.shape[1])
    inverses = [inverse(hadamard(without(grams, n)) + ridge) for n in range(len(grams))]
    own = energy / xp.abs(diagonal(xp.stack(inverses))).max(axis=0)
    return ~(own.min(axis=1) > 1e-12 * squared_norm)


def standard_form(
    loadings: Sequence[Array], nonnegative: Sequence[bool] = ()
) -> tuple[Array, list[Array]]:
    """Weights, largest first, and unit-length factors (batch, length, rank) with settled signs.

    Columns sum to at least zero in all modes but the first unconstrained one, which takes the sign.
    """
    xp = namespace(loadings[0])
    weights = hadamard(lengths(rows) for rows in loadings)
    signs = [1.0 - 2.0 * (rows.sum(axis=-1) < 0) for rows in loadings]
    free = next((n for n, constrained in enumerate(nonnegative) if not constrained), 0)
    signs[free] = hadamard(without(signs, free))
    order = (xp.arange(len(weights))[:, None], xp.argsort(-weights, axis=1))
    factors = [
        transpose((unit(rows) * s[..., None])[order])
        for rows, s in zip(loadings, signs, strict=True)
    ]
    return weights[order], factors
