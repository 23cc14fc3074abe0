"""Single fits of planted tensors drawn at random, which show where in size each library leads."""

import math

import numpy as np

from . import peers, planted
from .report import times
from .starts import DEFAULTS, ONE_START, costs

BANDS = {"under 10,000": (2.5, 4), "10,000 to 100,000": (4, 5), "100,000 to a million": (5, 6)}
CASES, SEEDS = 20, 4


def problem(rng, band):
    """A tensor whose second-longest mode is at least as long as its rank."""
    shares = rng.dirichlet(np.full(rng.choice([3, 3, 3, 4]), 12))
    shape = tuple(max(3, round(side)) for side in 10 ** (rng.uniform(*band) * shares))
    rank = round(math.exp(rng.uniform(math.log(2), math.log(min(20, sorted(shape)[-2])))))
    return planted.tensor(rng, shape, rank, rng.uniform(0, 0.7), rng.uniform(0.03, 0.5)), rank


def spread(gains):
    least, median, most = np.percentile(gains, [0, 50, 100])
    return f"{least:.1f}x / {times(median)} / {most:.0f}x"


def test_shapes(note):
    def rows():
        for index, (size, band) in enumerate(BANDS.items()):
            rng = np.random.default_rng([2027, index])
            found = [costs(*problem(rng, band), seeds=SEEDS, patience=2) for _ in range(CASES)]
            equal = {n: np.mean([c[n].equal / c[n].runs for c in found]) for n in found[0]}
            for peer in peers.FITTERS:
                yield [
                    size,
                    peer,
                    spread([c[peer].seconds / c[ONE_START].seconds for c in found]),
                    spread([c[peer].reliable_seconds / c[DEFAULTS].seconds for c in found]),
                    " / ".join(f"{equal[name]:.0%}" for name in (DEFAULTS, ONE_START, peer)),
                ]

    header = ["Entries", "Peer", "Gain for one start", "Gain at our defaults"]
    note("shapes", [*header, "Best fit reached: defaults / one start / peer"], rows)
