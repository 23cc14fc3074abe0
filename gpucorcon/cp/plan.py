"""Every threshold of the search for a PARAFAC model."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """How hard the search tries."""

    starts: int = 10
    tol: float = 1e-9
    max_iter: int = 2000
