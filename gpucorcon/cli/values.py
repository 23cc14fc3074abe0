"""The values of options, from the text that was typed. The library checks their ranges."""

from __future__ import annotations

import functools
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from decimal import Decimal
from typing import TypeVar

T = TypeVar("T")

_LONGEST_SPAN = 1000
_MOST_WAVELENGTHS = 100_000


def _written_as(example: str) -> Callable[[Callable[[str], T]], Callable[[str], T]]:
    """Answer text that a parser cannot read with an example of what it can."""

    def decorate(parse: Callable[[str], T]) -> Callable[[str], T]:
        @functools.wraps(parse)
        def checked(text: str) -> T:
            try:
                return parse(text)
            except (ValueError, ArithmeticError):
                raise ArgumentTypeError(f"cannot read {text!r}; write {example}") from None

        return checked

    return decorate


def names(text: str) -> tuple[str, ...]:
    return tuple(name.strip().lower() for name in text.split(","))


@_written_as("whole numbers such as 3, 2,4 or 1-5")
def integers(text: str) -> tuple[int, ...]:
    """
    >>> integers("1-3,5")
    (1, 2, 3, 5)
    """
    found: list[int] = []
    for part in text.split(","):
        first, dash, last = part.partition("-")
        span = range(int(first), int(last if dash else first) + 1)
        if not 0 < len(span) <= _LONGEST_SPAN:
            raise ValueError(part)
        found += span
    return tuple(dict.fromkeys(found))


def mode(text: str) -> int | str:
    """A mode's number, or else its name."""
    return int(text) if re.fullmatch(r"\s*-?\d+\s*", text) else text.strip()


def modes(text: str) -> tuple[int | str, ...]:
    """
    >>> modes("0-1,time")
    (0, 1, 'time')
    """
    parts = text.split(",")
    spans = (integers(p) if re.fullmatch(r"[\d\s-]*", p) else [mode(p)] for p in parts)
    return tuple(dict.fromkeys(item for span in spans for item in span))


@_written_as("ratios such as 0.5,0.2 or 50%,20%, or one for each mode such as 50%:20%:none")
def ratios(text: str) -> tuple[float | tuple[float | None, ...], ...]:
    """
    >>> ratios("8%,0.5:none:100%")
    (0.08, (0.5, None, 1.0))
    """
    return tuple(_per_mode(part) if ":" in part else _fraction(part) for part in text.split(","))


def _per_mode(text: str) -> tuple[float | None, ...]:
    parts = (part.strip().lower() for part in text.split(":"))
    return tuple(None if part in ("none", "-") else _fraction(part) for part in parts)


def _fraction(text: str) -> float:
    text = text.strip()
    return float(Decimal(text[:-1]) / 100) if text.endswith("%") else float(text)


@_written_as("one rank for each mode such as 64,64,3, or one for all modes")
def core_shape(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.split("[,x×]", text))


@_written_as(
    "a width in nm such as 15, one for each order such as 15,20, or two sides such as 5:20"
)
def widths(text: str) -> tuple[tuple[float, ...], ...]:
    return tuple(tuple(map(float, order.split(":"))) for order in text.split(","))


@_written_as("the first, the last and the step in nm such as 250:450:5, or a list such as 250,265")
def wavelengths(text: str) -> tuple[float, ...]:
    """
    >>> wavelengths("260:250:5"), wavelengths("230,250:251:0.5")
    ((260.0, 255.0, 250.0), (230.0, 250.0, 250.5, 251.0))
    """
    found: list[Decimal] = []
    for part in text.split(","):
        first, last, step = map(Decimal, part.split(":") if ":" in part else (part, part, "1"))
        steps, left = divmod(abs(last - first), abs(step))
        if left or steps > _MOST_WAVELENGTHS:
            raise ValueError(part)
        found += [first + n * step.copy_sign(last - first) for n in range(int(steps) + 1)]
    return tuple(map(float, found))


@_written_as("a mode's name and its range such as emission=300:600, or emission=300: for no end")
def between(text: str) -> tuple[str, tuple[str | None, ...]]:
    """The ends stay text, since the mode's labels tell whether they are numbers or dates."""
    name, ends = text.rsplit("=", 1)
    low, high = ends.split(":")
    return name.strip(), (low.strip() or None, high.strip() or None)


@_written_as("a line's name and its text such as creator=Lakes lab")
def named_text(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name.strip(), value


@_written_as("a whole number, 0 or more")
def seed(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def memory(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


def spans(text: str) -> list[tuple[float, float]] | str:
    """Pairs of times, or else the name of a file.

    >>> spans("1.5-1.8, 3:4")
    [(1.5, 1.8), (3.0, 4.0)]
    """
    pairs = [re.fullmatch(r"\s*(\d*\.?\d+)\s*[-:]\s*(\d*\.?\d+)\s*", p) for p in text.split(",")]
    return [(float(pair[1]), float(pair[2])) for pair in pairs if pair] if all(pairs) else text
