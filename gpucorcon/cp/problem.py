"""What is to be fitted: the data, and a constraint for each mode."""

from __future__ import annotations

from dataclasses import dataclass

from ..data import Source


@dataclass(frozen=True)
class Problem:
    """One tensor, with flags by mode. No flags at all means that no mode has that constraint."""

    source: Source
    nonnegative: tuple[bool, ...] = ()
    fixed: tuple[bool, ...] = ()
    """The modes that are held at the loadings of the starting model."""
    filled: Source | None = None
    """The tensor with its gaps roughly filled, if that is at hand, to find starts from."""

    @property
    def plain(self) -> bool:
        """Whether there are neither gaps nor constraints, so that any basis serves as well."""
        return self.source.complete and not any(self.nonnegative) and not any(self.fixed)
