"""The core consistency diagnostic (Bro & Kiers 2003)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..algebra.loadings import balanced, reconstruct
from ..backend.arrays import Array, inner, move, namespace, squared_norm, transpose
from ..backend.contraction import contract
from ..backend.fusion import fusable
from ..backend.linalg import EPS, gram, pinv, reciprocal, svd
from ..data import Source
from ..errors import TooLargeError

Denominator = Literal["rank", "core"]

LARGEST_CORE = 2**25


class Consistency(NamedTuple):
    """One model's score, with the balanced loadings, core and target behind it."""

    score: float
    loadings: list[Array]
    core: Array
    target: Array

    def excess(self, source: Source) -> float:
        """The sum of squares that the free core explains and the PARAFAC model does not."""
        beyond = self.core - self.target
        if not source.complete:
            expanded = contract(beyond, [transpose(rows) for rows in self.loadings])
            return source.whole().sum_of_squares(expanded[0])
        return float(inner(beyond, contract(beyond, [gram(rows) for rows in self.loadings]))[0])


def spare_entries(shape: Sequence[int], rank: int) -> int:
    """The core's degrees of freedom beyond PARAFAC's. With none, any converged fit scores 100."""
    sides = [min(length, rank) for length in shape]
    return max(0, math.prod(sides) - rank * (sum(sides) - len(sides) + 1))


def short_modes(shape: Sequence[int], rank: int) -> tuple[bool, ...]:
    """The modes in which the superdiagonal target is out of reach and so is projected."""
    return tuple(length < rank for length in shape)


@fusable
def scores(
    tensors: Array, loadings: Sequence[Array], projected: Sequence[bool], denominator: str
) -> Array:
    """The score of each model on its own tensor, or on a tensor they share."""
    require_scorable(len(loadings), loadings[0].shape[1])
    loadings = balanced(loadings)
    inverses = _inverses(loadings)
    return _compare(
        contract(tensors, inverses), _target(loadings, inverses, projected), denominator
    )


def diagnose(source: Source, loadings: Sequence[Array], denominator: str) -> Consistency:
    """Score one model, a batch of one, on the user's tensor."""
    require_scorable(len(loadings), loadings[0].shape[1])
    loadings = balanced(loadings)
    inverses = _inverses(loadings)
    target = _target(loadings, inverses, short_modes(source.shape, loadings[0].shape[1]))
    core = source.project(inverses) if source.complete else _weighted_core(source, loadings)
    return Consistency(float(_compare(core, target, denominator)[0]), loadings, core, target)


def scored(core: Array, loadings: list[Array], denominator: str) -> Consistency:
    """Score a core that was not found by least squares, for balanced loadings.

    What it holds beyond the loadings' span changes no entry of the model, and is left out.
    """
    inverses, rank = _inverses(loadings), loadings[0].shape[1]
    short = short_modes([rows.shape[2] for rows in loadings], rank)
    modes = zip(loadings, inverses, short, strict=True)
    core = contract(core, [rows @ transpose(inverse) if s else None for rows, inverse, s in modes])
    target = _target(loadings, inverses, short)
    return Consistency(float(_compare(core, target, denominator)[0]), loadings, core, target)


def scorable(modes: int, rank: int) -> bool:
    """Whether a model's core is within the limit."""
    return rank**modes <= LARGEST_CORE


def require_scorable(modes: int, rank: int) -> None:
    if not scorable(modes, rank):
        raise TooLargeError(
            f"the core of a rank-{rank} model with {modes} modes has {rank}^{modes} entries, and"
            f" the limit is {LARGEST_CORE:,}: use a lower rank, or fewer modes"
        )


def _cutoff(rows: Array) -> float:
    return EPS * max(rows.shape[1:])


def _inverses(loadings: Sequence[Array]) -> list[Array]:
    return [pinv(transpose(rows), _cutoff(rows)) for rows in loadings]


def _target(
    loadings: Sequence[Array], inverses: Sequence[Array], projected: Sequence[bool]
) -> Array:
    """The superdiagonal of ones, multiplied by A⁺A in the projected modes."""
    eye = namespace(loadings[0]).eye(loadings[0].shape[1])[None]
    modes = zip(loadings, inverses, projected, strict=True)
    return reconstruct(
        [rows @ transpose(inverse) if short else eye for rows, inverse, short in modes]
    )


def _compare(core: Array, target: Array, denominator: str) -> Array:
    gap = core - target
    scale = inner(core, core) if denominator == "core" else inner(target, target)
    # A model or tensor of zeros has nothing to divide by, and scores 0.
    return 100 * (1 - inner(gap, gap) / (scale + (scale == 0))) * (scale > 0)


def _weighted_core(source: Source, loadings: Sequence[Array]) -> Array:
    """The weighted least-squares core, by conjugate gradients.

    In orthonormal bases of the loadings the normal matrix has its eigenvalues among the weights,
    however collinear the components are, and it is never formed.
    """
    xp = source.xp
    if source.quicker_on_host:
        return move(_weighted_core(source.on(np), [move(rows, np) for rows in loadings]), xp)
    parts = [svd(rows) for rows in loadings]
    bases = [vt * (reciprocal(s, _cutoff(vt)) > 0)[..., None] for _, s, vt in parts]
    residual = contract((source.whole().values * source.weights)[None], bases)
    core, direction = xp.zeros(residual.shape), residual
    size = first = squared_norm(residual)
    for _ in range(100 + 20 * residual.size):
        if size <= 1e-26 * first:
            break
        model = contract(direction, [transpose(basis) for basis in bases])
        image = contract(model * source.weights, bases)
        step = size / float(inner(direction, image)[0])
        core += step * direction
        residual = residual - step * image
        previous, size = size, squared_norm(residual)
        direction = residual + size / previous * direction
    return contract(core, [u * reciprocal(s, _cutoff(vt))[:, None] for u, s, vt in parts])
