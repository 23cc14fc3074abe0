"""Preparing a tensor for a fit, and preparing new samples in the same way.

Every module that defines a kind of step is imported here, so that a saved step finds its class.
A file may hold steps, so this is also where the package takes ``load`` from.
"""

from ..files import load
from . import corrections, ratios, scaling, scatter

__all__ = ["corrections", "load", "ratios", "scaling", "scatter"]
