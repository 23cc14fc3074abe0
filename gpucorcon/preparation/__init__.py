"""Preparing a tensor for a fit, and preparing new samples in the same way.

Every module that defines a kind of step is imported here, so that a saved step finds its class.
"""

from . import corrections, ratios, scaling, scatter

__all__ = ["corrections", "ratios", "scaling", "scatter"]
