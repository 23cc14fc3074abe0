"""Checks of the options that the public calls share."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .errors import InputError

Rng: TypeAlias = "int | np.random.Generator | None"
Mode: TypeAlias = int | str
"""A mode's number or its name."""
Modes: TypeAlias = bool | Mode | Sequence[Mode]
"""All modes, none, or those listed."""
Ratio: TypeAlias = float | tuple[float | None, ...]
Progress: TypeAlias = Callable[[int, int], object]

HIGHEST_RANK = 250
MOST_STARTS = 10_000
MOST_MODES = 16


def seed_of(rng: Rng) -> int:
    """A seed that repeats the run: the one given, one drawn from a generator, or a fresh one."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**32))
    return whole(rng, "rng, unless it is a numpy Generator,", least=0)


def _is_integer(value: Any) -> bool:
    """``int`` is named first because the abstract class takes a microsecond to check."""
    return isinstance(value, (int, numbers.Integral)) and not isinstance(value, bool)


def whole(value: Any, name: str, least: int = 1) -> int:
    if not _is_integer(value) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def positive(value: Any, name: str, below: float = np.inf) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < below:
        limit = f" below {below:g}" if below < np.inf else ""
        raise InputError(f"{name} must be a positive number{limit}, not {value!r}")
    return float(value)


def one_of(value: Any, name: str, allowed: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"unknown {name} {value!r}: use one of {', '.join(allowed)}")
    return value


def denominator(value: Any) -> str:
    return one_of(value, "denominator", ("rank", "core"))


def several(values: Any, name: str) -> list[Any]:
    """One value or any number of them, as a list that is not empty."""
    items = (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )
    if not items:
        raise InputError(f"{name} is empty: give at least one")
    return items


def mode(value: Any, axes: Sequence[Any] | int, name: str = "mode") -> int:
    """A mode's number, from that or its name. ``axes`` are the tensor's, or just how many."""
    ndim = axes if isinstance(axes, int) else len(axes)
    if isinstance(value, str) and not isinstance(axes, int):
        if len(found := modes_named(value, axes)) != 1:
            names = [axis.name for axis in axes]
            raise InputError(
                f"{name} is {value!r}, and the modes are {', '.join(names)}: give a name that"
                f" stands there once, or a number from 0 to {ndim - 1}"
            )
        return found[0]
    if not _is_integer(value) or not -ndim <= int(value) < ndim:
        raise InputError(f"{name} must be from 0 to {ndim - 1} for this tensor, not {value!r}")
    return int(value) % ndim


def modes_named(name: str, axes: Sequence[Any]) -> list[int]:
    """The modes of exactly this name, or else of this name in any case."""
    found = [n for n, axis in enumerate(axes) if axis.name == name]
    return found or [n for n, axis in enumerate(axes) if axis.name.casefold() == name.casefold()]


def largest_rank(shape: Sequence[int]) -> int:
    """A bound on the rank of any tensor of this shape: its fibres along the longest mode."""
    return math.prod(shape) // max(shape)


def rank(value: Any, shape: Sequence[int]) -> int:
    if whole(value, "the rank") > largest_rank(shape):
        raise InputError(
            f"no tensor of shape {tuple(shape)} has rank {value}: use at most {largest_rank(shape)}"
        )
    if value > HIGHEST_RANK:
        raise InputError(f"the rank is {value}, and the limit is {HIGHEST_RANK}: use a lower one")
    return int(value)


def tucker_ranks(values: Any, shape: Sequence[int]) -> list[int]:
    ranks = several(values, "ranks") if isinstance(values, Iterable) else [values] * len(shape)
    if len(ranks) != len(shape):
        raise InputError(f"give one rank for each of the {len(shape)} modes, not {len(ranks)}")
    for n, (value, length) in enumerate(zip(ranks, shape, strict=True)):
        if whole(value, f"the rank of mode {n}") > length:
            raise InputError(
                f"mode {n} has only {length} entries: lower its rank from {value} to at most"
                f" {length}"
            )
    return [int(value) for value in ranks]


def mode_flags(value: Any, axes: Sequence[Any] | int, name: str) -> tuple[bool, ...]:
    """``True``, ``False`` or some modes, as one flag for each mode."""
    ndim = axes if isinstance(axes, int) else len(axes)
    if isinstance(value, bool | np.bool_):
        return (bool(value),) * ndim
    given = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    modes = {mode(n, axes, f"each mode in {name}") for n in given}
    return tuple(n in modes for n in range(ndim))


def starts(value: Any) -> int:
    if whole(value, "starts") > MOST_STARTS:
        raise InputError(f"starts is {value:,}, and the limit is {MOST_STARTS:,}: use fewer")
    return int(value)


def stopping(tol: Any, max_iter: Any) -> tuple[float, int]:
    return positive(tol, "tol"), whole(max_iter, "max_iter")


def ratio(value: Any, ndim: int) -> Ratio:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return _fraction(value)
    parts = tuple(None if part is None else _fraction(part) for part in value)
    if len(parts) != ndim:
        raise InputError(
            f"the ratio {parts} needs one entry for each of the {ndim} modes; None leaves a mode"
            " alone"
        )
    return parts


def _fraction(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) <= 1:
        raise InputError(
            f"a ratio is the fraction kept, above 0 and at most 1 (0.2 for 20 %), not {value!r}"
        )
    return float(value)


def memory_bytes(value: int | float | str) -> int:
    """A number of bytes, or a size such as ``"2GB"`` or ``"512 MiB"``."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?)\s*([kmgt]?)(i?)b?", str(value).strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"memory must be a number of bytes or a size such as '2GB', not {value!r}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))
