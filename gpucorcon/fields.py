"""Records to and from the plain values of JSON. A record's annotations say what is valid."""

from __future__ import annotations

import dataclasses
import json
import math
import typing
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union

import numpy as np

Indices: TypeAlias = Annotated[np.ndarray, int]
Flags: TypeAlias = Annotated[np.ndarray, bool]

_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
_RANGE = ("start", "stop", "step")


def plain(value: Any) -> Any:
    """Lists, dictionaries, text and finite numbers. A class may have its own ``to_plain``."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif isinstance(value, range):
        value = {name: getattr(value, name) for name in _RANGE}
    elif dataclasses.is_dataclass(value):
        value = value.to_plain() if hasattr(value, "to_plain") else entries(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def entries(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def typed(kind: Any, value: Any) -> Any:
    """The reverse of :func:`plain`. A class may have its own ``from_plain``.

    A value of another type raises TypeError or ValueError, and a missing key KeyError.
    """
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is float and (type(value) is int or value in _NOT_FINITE):
        return float(value)
    if kind in (np.ndarray, Any):  # real numbers, nested to any depth
        return np.array([typed(kind if type(v) is list else float, v) for v in typed(list, value)])
    if kind is range:
        return range(*(typed(int, typed(dict, value)[name]) for name in _RANGE))
    if origin is Annotated:
        return np.array(typed(list[parts[1]], value), parts[1])  # type: ignore[valid-type]
    if origin in (list, tuple):
        items = typed(list, value)
        each = parts[:1] * len(items) if origin is list or parts[-1] is ... else parts
        return origin(typed(*pair) for pair in zip(each, items, strict=True))
    if origin in (Union, UnionType):
        for part in parts:
            with suppress(TypeError):
                return typed(part, value)
    elif hasattr(kind, "from_plain"):
        return kind.from_plain(typed(dict, value))
    elif dataclasses.is_dataclass(kind) or typing.is_typeddict(kind):
        return record(kind, typed(dict, value))
    elif value in parts if origin is Literal else type(value) is kind:
        return value
    name = getattr(kind, "__name__", kind)
    raise TypeError(f"found {value!r:.40} in place of a value of type {name}")


def record(kind: Any, found: dict[str, Any], optional: Any = ()) -> Any:
    """A dataclass from its entries. Those named as ``optional`` may be left to their defaults."""
    hints = typing.get_type_hints(kind, include_extras=True)
    names = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else hints
    return kind(**{n: typed(hints[n], found[n]) for n in names if n in found or n not in optional})
