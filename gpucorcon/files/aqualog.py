"""The endings by which an Aqualog tells a sample's files apart."""

from __future__ import annotations

import re
from typing import NamedTuple

_KINDS = {
    "Waterfall Plot Sample": "sample",
    "SEM": "sample",
    "Waterfall Plot Blank": "blank",
    "BEM": "blank",
    "Abs Spectra Graphs": "absorbance",
    "ABS": "absorbance",
    "Sample - Blank Waterfall Plot": "processed",
    "PEM": "processed",
}
_NAME = re.compile(rf"(.*?[^/])([ _-]*({'|'.join(_KINDS)}))")


class Name(NamedTuple):
    """A file's name without its extension, taken apart."""

    sample: str
    ending: str
    kind: str


def name(stem: str) -> Name:
    """Take a name apart.

    >>> name("lake (01) - Waterfall Plot Blank")
    Name(sample='lake (01)', ending=' - Waterfall Plot Blank', kind='blank')
    >>> name("lake")
    Name(sample='lake', ending='', kind='other')
    """
    match = _NAME.fullmatch(stem)
    return Name(match[1], match[2], _KINDS[match[3]]) if match else Name(stem, "", "other")
