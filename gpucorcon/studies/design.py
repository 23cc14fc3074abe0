"""What a study is to compute."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

from ..options import Ratio
from .compression import RANDOM_METHODS, TUCKER_SAMPLES, Scheme, rows_for
from .long_mode import ReducedScheme, reduced_if_it_pays
from .record import SETTINGS


@dataclass(frozen=True)
class Design:
    """Everything that determines a study's scores, apart from the tensor's values."""

    shape: tuple[int, ...]
    ranks: tuple[int, ...]
    methods: tuple[str, ...]
    ratios: tuple[Ratio, ...]
    denominator: str
    seed: int
    backend: str
    samples: int
    gaps: bool
    version: int

    def settings(self) -> dict[str, Any]:
        """The fields that the result repeats."""
        return {name: getattr(self, name) for name in SETTINGS}

    def scheme(self, method: str, ratio: Ratio) -> Scheme:
        rows = rows_for(self.shape, ratio)
        scheme = Scheme(self.shape, rows, method, self.seed, self.backend)
        return scheme if self.version == 1 else reduced_if_it_pays(scheme, copies=1 + self.gaps)

    def schemes(self) -> list[Scheme]:
        """Each distinct scheme once: two ratios may round to the same shape."""
        cells = itertools.product(self.methods, self.ratios)
        return list(dict.fromkeys(itertools.starmap(self.scheme, cells)))

    @property
    def long_mode(self) -> int | None:
        """The mode that some schemes reduce, if any does."""
        return next((s.mode for s in self.schemes() if isinstance(s, ReducedScheme)), None)

    def count(self, scheme: Scheme) -> int:
        """How many samples the scheme gets."""
        random = scheme.method in RANDOM_METHODS
        return self.samples if random else min(self.samples, TUCKER_SAMPLES)
