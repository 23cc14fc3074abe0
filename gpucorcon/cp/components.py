"""What a batch of PARAFAC loadings says about itself: degeneracy, redundancy and likeness."""

from __future__ import annotations

from collections.abc import Sequence

from ..algebra.loadings import hadamard, lengths, unit, without
from ..backend.arrays import Array, namespace, transpose
from ..backend.fusion import fusable
from ..backend.linalg import diagonal, gram, inverse
from .constraints import FIXED, Constraints

DEGENERATE = -0.85
NOTHING = 1e-18
"""A share of the sum of squares, well above what the solver leaves of an exact fit."""


@fusable
def congruence(first: Sequence[Array], second: Sequence[Array]) -> Array:
    """The cosine between each rank-one term of ``first`` and each of ``second``."""
    if second is first:
        return hadamard(gram(unit(rows)) for rows in first)
    return hadamard(unit(a) @ transpose(unit(b)) for a, b in zip(first, second, strict=True))


def degenerate(loadings: Sequence[Array]) -> Array:
    """Whether two components largely cancel each other."""
    return congruence(loadings, loadings).min(axis=(1, 2)) < DEGENERATE


def likeness(first: Sequence[Array], second: Sequence[Array]) -> Array:
    """How well the worst-matched component of either model is found in the other, from 0 to 1."""
    xp = namespace(first[0])
    cosines = xp.abs(congruence(first, second))
    return xp.minimum(cosines.max(axis=1), cosines.max(axis=2)).min(axis=1)


def redundant(loadings: Sequence[Array], squared_norm: float | Array) -> Array:
    """Whether some component could be dropped at no cost once the others are fitted again.

    Solving one mode again leaves a share of the component unexplained. Two components that merely
    differ a little in every mode merge into one, and that leaves only the square of this share.
    """
    xp = namespace(loadings[0])
    energy = hadamard(lengths(rows) for rows in loadings) ** 2
    grams = [gram(unit(rows)) for rows in loadings]
    ridge = 1e-14 * xp.eye(energy.shape[1])
    inverses = [inverse(hadamard(without(grams, n)) + ridge) for n in range(len(grams))]
    own = energy / xp.abs(diagonal(xp.stack(inverses))).max(axis=0) ** 2
    return ~(own.min(axis=1) > NOTHING * squared_norm)


def dependent(loadings: Sequence[Array]) -> Array:
    """Whether some mode's loadings are nearly dependent. If none are, no lower rank will do."""
    xp = namespace(loadings[0])
    return xp.linalg.eigvalsh(xp.stack([gram(unit(r)) for r in loadings])).min(axis=(0, 2)) < 1e-6


def standard_form(loadings: Sequence[Array], constraints: Constraints) -> tuple[Array, list[Array]]:
    """Weights, largest first, and unit-length factors (batch, length, rank) with settled signs.

    Of the modes that may have either sign, columns sum to at least zero in all but the first,
    which takes the sign. If some modes are fixed, the components keep their order.
    """
    xp, loadings = namespace(loadings[0]), list(loadings)
    weights = hadamard(lengths(rows) for rows in loadings)
    free = [n for n, constraint in enumerate(constraints) if constraint.either_sign]
    for n in free[1:]:
        signs = 1.0 - 2.0 * (loadings[n].sum(axis=-1, keepdims=True) < 0)
        loadings[n], loadings[free[0]] = loadings[n] * signs, loadings[free[0]] * signs
    places = xp.arange(weights.shape[1]) if FIXED in constraints else xp.argsort(-weights, axis=1)
    order = (xp.arange(len(weights))[:, None], places)
    return weights[order], [transpose(unit(rows)[order]) for rows in loadings]
