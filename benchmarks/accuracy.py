"""How often each rule finds the planted rank: ``python -m benchmarks.accuracy [FIRST_SEED [CASES]]``."""

import sys

import numpy as np

import gpucorcon

from . import planted

MAX_RANK = 9


def errors(variant, seeds):
    """The answer minus the truth, for the default rule and for the threshold rule."""
    found = []
    for seed in seeds:
        x, rank = planted.case(seed, variant)
        selection = gpucorcon.select_rank(x, max_rank=MAX_RANK, rng=seed, backend="numpy")
        by_threshold = max((e.rank for e in selection.evidence if e.corcondia >= 50), default=0)
        found.append((selection.rank - rank, by_threshold - rank))
    return np.array(found).T


def rows(first_seed, cases):
    for variant in planted.VARIANTS:
        count = cases if variant == planted.VARIANTS[0] else cases // 4
        default, threshold = errors(variant, range(first_seed, first_seed + count))
        shares = [default == 0, default < 0, default > 0, threshold == 0]
        yield [variant, count, *(f"{100 * share.mean():.0f} %" for share in shares)]


HEADER = [
    "Planted tensors",
    "Cases",
    "Exactly right",
    "Too low",
    "Too high",
    "Threshold rule right",
]
