"""Each kernel earns its place on a card by matching its array function on a small case."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from ..arrays import slowest_first, to_host
from ..devices import card
from ..status import first_line
from .loading import WARP

_TOLERANCE = 1e-7  # of an array's largest entry; the cases are well conditioned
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
    cases = _CASES[function.__name__](np.random.default_rng(0), **constants)
    taken = [(case, ready) for case in cases if (ready := launcher(*_uploaded(xp, case)))]
    if not taken:
        raise ValueError("the card has too little shared memory to check it")
    for case, ready in taken:
        for found, expected in zip(_arrays(ready.start()), _arrays(function(*case)), strict=True):
            if not np.abs(found - expected).max() <= _TOLERANCE * np.abs(expected).max():
                raise ArithmeticError("its result differs from the array code's")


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


def _models(rng: np.random.Generator, shape: tuple[int, ...], rank: int) -> tuple[Any, Any]:
    """Noisy tensors, with loadings near those that made them."""
    loadings = [rng.standard_normal((_BLOCKS, rank, length)) for length in shape]
    tensors = np.einsum("bri,brj,brk->bijk", *loadings)
    tensors += 0.1 * rng.standard_normal(tensors.shape)
    return tensors, [rows + 0.1 * rng.standard_normal(rows.shape) for rows in loadings]


def _shapes(rank: int) -> list[tuple[int, int, int]]:
    """One shape for each size of block that the launchers use."""
    return [(rank + 2, rank + 1, rank + 1), (67, 9, 8)]


def _fits(rng: np.random.Generator, RANK: int) -> Iterator[tuple]:
    """Two steps, which end before rounding could decide whether a fit has converged."""
    for shape in _shapes(RANK):
        tensors, loadings = _models(rng, shape, RANK)
        yield tensors, (tensors**2).sum(axis=(1, 2, 3)), loadings[1:], 0.0, 2


def _scores(rng: np.random.Generator, RANK: int) -> Iterator[tuple]:
    for shape, denominator in zip(_shapes(RANK), ("rank", "core"), strict=True):
        yield *_models(rng, shape, RANK), [length < RANK for length in shape], denominator


def _pairs(rng: np.random.Generator) -> Iterator[tuple]:
    yield tuple(_models(rng, (37, 5, 4), 4)[1] for _ in range(2))


def _orthonormal(rng: np.random.Generator, ROWS: int, CHUNKS: int) -> Iterator[tuple]:
    """More than one panel of rows where they are long enough, and a last chunk that is not full."""
    length = CHUNKS * WARP - 1
    yield (rng.standard_normal((_BLOCKS, min(8 * ROWS + 3, length - 6), length)),)


def _inverses(rng: np.random.Generator) -> Iterator[tuple]:
    yield rng.standard_normal((_BLOCKS, 37, 4)), 1e-13


def _products(rng: np.random.Generator) -> Iterator[tuple]:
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
