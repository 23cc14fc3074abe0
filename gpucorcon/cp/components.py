"""What a batch of PARAFAC loadings says about itself: degeneracy, redundancy and likeness."""

from __future__ import annotations

from collections.abc import Sequence

from ..algebra.loadings import hadamard, lengths, unit, without
from ..backend.arrays import Array, namespace, transpose
from ..backend.fusion import fusable
from ..backend.linalg import diagonal, gram, inverse

DEGENERATE = -0.85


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
    """Whether some component could be dropped at no cost once one mode is solved again."""
    xp = namespace(loadings[0])
    energy = hadamard(lengths(rows) for rows in loadings) ** 2
    grams = [gram(unit(rows)) for rows in loadings]
    ridge = 1e-14 * xp.eye(energy.shape[1])
    inverses = [inverse(hadamard(without(grams, n)) + ridge) for n in range(len(grams))]
    own = energy / xp.abs(diagonal(xp.stack(inverses))).max(axis=0)
    return ~(own.min(axis=1) > 1e-12 * squared_norm)


def standard_form(
    loadings: Sequence[Array], nonnegative: Sequence[bool] = (), fixed: Sequence[bool] = ()
) -> tuple[Array, list[Array]]:
    """Weights, largest first, and unit-length factors (batch, length, rank) with settled signs.

    Columns sum to at least zero in all modes but the first unconstrained one, which takes the sign.
    If some modes are ``fixed``, the components keep their order, and those modes their signs.
    """
    xp, modes = namespace(loadings[0]), range(len(loadings))
    held = [n for n, flag in enumerate(fixed) if flag]
    weights = hadamard(lengths(rows) for rows in loadings)
    signs = [1.0 - 2.0 * (n not in held) * (loadings[n].sum(axis=-1) < 0) for n in modes]
    free = min(modes, key=lambda n: (n in held, bool(nonnegative and nonnegative[n])))
    signs[free] = hadamard(without(signs, free))
    places = xp.arange(weights.shape[1]) if held else xp.argsort(-weights, axis=1)
    order = (xp.arange(len(weights))[:, None], places)
    factors = [
        transpose((unit(rows) * s[..., None])[order])
        for rows, s in zip(loadings, signs, strict=True)
    ]
    return weights[order], factors
