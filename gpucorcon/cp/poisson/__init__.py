"""PARAFAC by maximum likelihood for counts. Time and memory follow those that are not 0."""

from .objective import POISSON

__all__ = ["POISSON"]
