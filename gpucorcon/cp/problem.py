"""What is to be fitted: the data, and a constraint for each mode."""

from __future__ import annotations

from dataclasses import dataclass

from ..data import Source


@dataclass(frozen=True)
class Problem:
    """One tensor, and which of its modes are non-negative. No flags at all means none."""

    source: Source
    nonnegative: tuple[bool, ...] = ()

    @property
    def plain(self) -> bool:
        """Whether there are neither gaps nor constraints, so that any basis serves as well."""
        return self.source.complete and not any(self.nonnegative)
