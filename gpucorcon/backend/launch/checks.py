"""Each kernel earns its place on a card by matching its array function on a case for each path."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from ..arrays import slowest_first, to_host
from ..devices import card
from ..status import first_line, require_alive
from .loading import WARP, shared_capacity

_TOLERANCE = 1e-7  # of an array's largest entry; the cases are well conditioned
_ORTHOGONAL = 1e-13
_BLOCKS = 3

verdicts: dict[tuple[str, str, tuple[int, ...]], bool] = {}
"""By card, kernel and the constants it was compiled for. Kept as long as the process lives."""


def trusted(
    xp: ModuleType, launcher: Callable, function: Callable, constants: dict[str, int]
) -> bool:
    """Whether this build of a kernel passed on the current card. The first call finds out."""
    key = (card(xp).name, function.__name__, tuple(constants.values()))
    if key not in verdicts:
        try:
            _check(xp, launcher, function, constants)
        except MemoryError:  # says nothing about the kernel, and the caller can cut its batch
            raise
        except Exception as error:
            require_alive(error)
            verdicts[key] = False
            warnings.warn(
                f"the {key[1]} kernel is set aside on {key[0]} ({first_line(error)}): slower array"
                " code takes its place; GPUCORCON_KERNELS=0 turns all the kernels off",
                stacklevel=4,
            )
        else:
            verdicts[key] = True
    return verdicts[key]


def _check(
    xp: ModuleType, launcher: Callable, function: Callable, constants: dict[str, int]
) -> None:
    cases = _CASES[function.__name__](np.random.default_rng(0), shared_capacity(xp), **constants)
    taken = [(case, ready) for case in cases if (ready := launcher(*_uploaded(xp, case)))]
    if not taken:
        raise ValueError("the card has too little shared memory to check it")
    for case, ready in taken:
        for found, expected in zip(_arrays(ready.start()), _arrays(function(*case)), strict=True):
            if not np.abs(found - expected).max() <= _TOLERANCE * np.abs(expected).max():
                raise ArithmeticError("its result differs from the array code's")
            if function.__name__ == "orthonormalize" and not _is_orthonormal(found):
                raise ArithmeticError("its rows are not orthonormal")


def _is_orthonormal(rows: np.ndarray) -> bool:
    """What a second pass is for. It changes each entry too little for a comparison to see."""
    return bool(np.abs(rows @ rows.mT - np.eye(rows.shape[1])).max() <= _ORTHOGONAL)


def _uploaded(xp: ModuleType, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_uploaded(xp, item) for item in value]
    if not isinstance(value, np.ndarray):
        return value
    order = slowest_first(value.strides)  # so that a transposed stack is one on the device too
    return xp.asarray(value.transpose(order)).transpose(np.argsort(order).tolist())


def _arrays(result: Any) -> Iterator[np.ndarray]:
    if isinstance(result, list | tuple):
        for item in result:
            yield from _arrays(item)
    else:
        yield to_host(result).astype(float)


def _models(
    rng: np.random.Generator, shape: tuple[int, ...], rank: int, noise: float = 0.1
) -> tuple[Any, Any]:
    """Noisy tensors, with loadings near those that made them."""
    loadings = [rng.standard_normal((_BLOCKS, rank, length)) for length in shape]
    tensors = np.einsum("bri,brj,brk->bijk", *loadings)
    tensors += noise * rng.standard_normal(tensors.shape)
    return tensors, [rows + 0.1 * rng.standard_normal(rows.shape) for rows in loadings]


def _shapes(rank: int) -> list[tuple[int, int, int]]:
    """One shape for each size of block that the launchers use."""
    return [(rank + 2, rank + 1, rank + 1), (67, 9, 8)]


def _fits(rng: np.random.Generator, capacity: int, RANK: int) -> Iterator[tuple]:
    """Every fit ends long before rounding could decide whether it has converged."""

    def case(tensors: np.ndarray, loadings: list[np.ndarray], tol: float, steps: int) -> tuple:
        return tensors, (tensors**2).sum(axis=(1, 2, 3)), loadings[1:], tol, steps

    small, large = (_models(rng, shape, RANK) for shape in _shapes(RANK))
    yield case(*small, 0.0, 2)
    yield case(*large, 1e-3, 30)  # to convergence
    # One tensor of noise for many starts. Some of their steps are rejected.
    noise = rng.standard_normal((1, RANK + 1, RANK + 1, RANK + 1))
    yield case(noise, [rng.standard_normal((8, RANK, RANK + 1)) for _ in range(3)], 0.0, 7)
    yield case(*_models(rng, (capacity // 72 + 1, 9, 8), RANK), 0.0, 2)  # not in shared memory
    yield case(*_models(rng, _shapes(RANK)[1], RANK, noise=1e-7), 1e-3, 30)  # nearly exact


def _scores(rng: np.random.Generator, capacity: int, RANK: int) -> Iterator[tuple]:
    """Both denominators, a tensor that the models share, and each mode shorter than the rank."""
    for shape, denominator in zip(_shapes(RANK), ("rank", "core"), strict=True):
        tensors, loadings = _models(rng, shape, RANK)
        yield tensors, loadings, [length < RANK for length in shape], denominator
    yield tensors[:1], loadings, [False] * 3, "core"
    for short in np.eye(3, dtype=bool):
        shape = tuple(np.where(short, max(1, RANK // 2), RANK + 2))
        yield *_models(rng, shape, RANK), short.tolist(), "rank"


def _pairs(rng: np.random.Generator, capacity: int) -> Iterator[tuple]:
    yield tuple(_models(rng, (37, 5, 4), 4)[1] for _ in range(2))


def _orthonormal(
    rng: np.random.Generator, capacity: int, ROWS: int, CHUNKS: int
) -> Iterator[tuple]:
    """More than one panel of rows where they are long enough, and a last chunk that is not full.

    Then rows so many, and so nearly dependent, that they need the second pass.
    """
    length = CHUNKS * WARP - 1
    yield (rng.standard_normal((_BLOCKS, min(8 * ROWS + 3, length - 6), length)),)
    length = (CHUNKS - 1) * WARP + 8
    rows = rng.standard_normal((1, int(length / 1.1), length))
    rows[:, -1] = rows[:, 0] + 1e-6 * rows[:, -1]
    yield (rows,)


def _inverses(rng: np.random.Generator, capacity: int) -> Iterator[tuple]:
    """Tall and wide matrices, each of full rank and singular."""
    for inner in (4, 2):
        tall = rng.standard_normal((_BLOCKS, 37, inner)) @ rng.standard_normal((inner, 4))
        yield tall, 1e-13
        yield tall.mT.copy(), 1e-13


def _products(rng: np.random.Generator, capacity: int) -> Iterator[tuple]:
    a, b = rng.standard_normal((_BLOCKS, 5, 7)), rng.standard_normal((_BLOCKS, 4, 7))
    yield a, b.mT
    yield a[:1].mT, a


_CASES: dict[str, Callable[..., Iterator[tuple]]] = {
    "congruence": _pairs,
    "gauss_newton_fits": _fits,
    "orthonormalize": _orthonormal,
    "pinv": _inverses,
    "scores": _scores,
    "stacked_product": _products,
}
