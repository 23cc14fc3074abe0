"""Numbers, shapes and tables as text, and results as CSV or plain JSON values."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from csv import writer
from typing import Any

import numpy as np

from ..options import Ratio


def number(value: float, decimals: int = 1) -> str:
    """Fixed decimals, or fewer digits when the value is huge; a dash for NaN."""
    if math.isnan(value):
        return "-"
    return f"{value:z.{decimals}f}" if abs(value) < 1e6 else f"{value:.1e}"


def share(value: float) -> str:
    """A fraction as whole percent, which reads 0 or 100 only when it is."""
    if math.isnan(value):
        return "-"
    return f"{min(max(100 * value, 1), 99) if 0 < value < 1 else 100 * value:.0f}%"


def ratio_text(ratio: Ratio) -> str:
    """A ratio in percent, with a dash for each mode that is left alone.

    >>> ratio_text(0.08), ratio_text((0.5, 0.125, None))
    ('8%', '50%:12.5%:-')
    """
    parts = ratio if isinstance(ratio, tuple) else (ratio,)
    return ":".join("-" if part is None else f"{100 * part:g}%" for part in parts)


def table(rows: Sequence[Mapping[str, str]], left: Sequence[str] = ()) -> str:
    """Columns under their headings, aligned to the right except for those in ``left``."""
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    lines = [{name: name for name in widths}, {n: "-" * w for n, w in widths.items()}, *rows]
    return "\n".join(
        "  ".join(
            line[name].ljust(width) if name in left else line[name].rjust(width)
            for name, width in widths.items()
        ).rstrip()
        for line in lines
    )


def csv(heading: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    """A table as CSV, in which NaN is an empty cell."""
    text = io.StringIO()
    writer(text).writerows(jsonable(list(row)) for row in (heading, *rows))
    content = text.getvalue()
    return content if content.isascii() else f"\ufeff{content}"  # how Excel recognises UTF-8


def inert(label: str) -> str:
    """A label that a spreadsheet will not run as a formula, whichever separator it splits at.

    >>> inert("=1+1"), inert("lake; -2 m"), inert("lake-2")
    ("'=1+1", "lake;' -2 m", 'lake-2')
    """
    return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""", r"\1'", label)


def printable(label: str) -> str:
    """A user's label on one line, with nothing that a terminal would act on."""
    return "".join(c if c.isprintable() else " " for c in label)


def jsonable(value: Any) -> Any:
    """``value`` in the types that strict JSON has; NaN and infinities become ``None``."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
