"""How often each rule finds the planted rank. The rule was developed on seeds below 1000."""

import numpy as np

import gpucorcon

from . import planted

FIRST_SEED = 10_000
CASES = dict(zip(planted.VARIANTS, (200, 60, 60, 60), strict=True))
HEADER = [
    "Planted tensors",
    "Cases",
    "Exactly right",
    "Too low",
    "Too high",
    "Threshold rule right",
]


def errors(variant):
    """The answer minus the truth, for the default rule and for the threshold rule."""
    found = []
    for seed in range(FIRST_SEED, FIRST_SEED + CASES[variant]):
        x, rank = planted.case(seed, variant)
        selection = gpucorcon.select_rank(x, rng=seed, backend="numpy")
        by_threshold = max((e.rank for e in selection.evidence if e.corcondia >= 50), default=0)
        found.append((selection.rank - rank, by_threshold - rank))
    return np.array(found).T


def test_planted(note):
    def measure():
        for variant, count in CASES.items():
            default, threshold = errors(variant)
            shares = [default == 0, default < 0, default > 0, threshold == 0]
            yield [variant, count, *(f"{100 * share.mean():.1f} %" for share in shares)]

    note("accuracy", HEADER, measure)
