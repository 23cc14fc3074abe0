"""Tensors of known rank, with the noise and the model error of real data.

A case is kept only if it is identifiable: see :mod:`.margins`. That test uses the planted model
alone, and nothing of the rule that the cases are there to fit and to check.
"""

import itertools
import zlib

import numpy as np

from . import gradual, instruments, statistical
from .margins import IDENTIFIABLE, margin
from .parts import Case

FAMILIES = statistical.FAMILIES | instruments.FAMILIES | gradual.FAMILIES


def case(family: str, seed: int) -> Case:
    """The family's first identifiable tensor from this seed."""
    for attempt in itertools.count():
        drawn = FAMILIES[family](
            np.random.default_rng([zlib.crc32(family.encode()), seed, attempt])
        )
        if drawn and drawn.usable and (not drawn.rank or margin(drawn) >= IDENTIFIABLE):
            return drawn
    raise AssertionError
