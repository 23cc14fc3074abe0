"""Single fits of planted tensors drawn at random, which show where in size each library leads."""

import functools
import math
import timeit

import numpy as np
from threadpoolctl import threadpool_limits

import gpucorcon

from . import peers, planted
from .test_fits import EQUAL, LIMITS

BANDS = {"under 10,000": (2.5, 4), "10,000 to 100,000": (4, 5), "100,000 to a million": (5, 6)}
CASES, SEEDS = 20, 4


def problem(rng, band):
    """A tensor whose second-longest mode is at least as long as its rank."""
    shares = rng.dirichlet(np.full(rng.choice([3, 3, 3, 4]), 12))
    shape = tuple(max(3, round(side)) for side in 10 ** (rng.uniform(*band) * shares))
    rank = round(math.exp(rng.uniform(math.log(2), math.log(min(20, sorted(shape)[-2])))))
    return planted.tensor(rng, shape, rank, rng.uniform(0, 0.7), rng.uniform(0.03, 0.5)), rank


def ours(x, rank, seed):
    return tuple(gpucorcon.parafac(x, rank, rng=seed, backend="numpy"))


def costs(x, rank):
    """Each library's time for all seeds over its equally good fits (at least 1), and those."""
    fitters = {name: functools.partial(fit, **LIMITS) for name, fit in peers.FITTERS.items()}
    times, fits = {}, {}
    for name, fit in {"gpucorcon": ours, **fitters}.items():
        runs = [functools.partial(fit, x, rank, seed) for seed in range(SEEDS)]
        fits[name] = np.array([peers.explained(x, run()) for run in runs])
        times[name] = sum(timeit.timeit(run, number=1) for run in runs)
    best = max(found.max() for found in fits.values())
    good = {name: int((found >= best - EQUAL).sum()) for name, found in fits.items()}
    return {name: times[name] / max(1, good[name]) for name in times}, good


def test_shapes(note):
    def rows():
        for index, (size, band) in enumerate(BANDS.items()):
            rng = np.random.default_rng([2027, index])
            with threadpool_limits(1):
                times, good = zip(*(costs(*problem(rng, band)) for _ in range(CASES)), strict=True)
            share = {name: sum(g[name] for g in good) / (CASES * SEEDS) for name in good[0]}
            for peer in peers.FITTERS:
                ratios = np.array([time[peer] / time["gpucorcon"] for time in times])
                yield [
                    size,
                    peer,
                    f"{ratios.min():.1f}x / **{np.median(ratios):.1f}x** / {ratios.max():.0f}x",
                    f"{(ratios < 1).sum()} of {CASES}",
                    f"{100 * share['gpucorcon']:.0f} % and {100 * share[peer]:.0f} %",
                ]

    header = ["Entries", "Peer", "Least / median / greatest gain", "We are slower"]
    note("shapes", [*header, "Equal fits, ours and the peer's"], rows)
