"""What a PARAFAC fit costs each library: for one start, and for as many as make it reliable."""

import functools
import math
import time
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import gpucorcon

from . import peers

LIMITS = {"tol": 1e-8, "max_iter": 1000}  # TensorLy's default tolerance
EQUAL = 1e-3  # points of explained variance within which two fits are equally good
RELIABLE = 0.995
DEFAULTS, ONE_START = "gpucorcon", "gpucorcon, one start"


class Cost(NamedTuple):
    seconds: float
    equal: int
    runs: int

    @property
    def starts(self):
        """How many make a miss as rare as gpucorcon's. One, if no run was seen to miss."""
        if self.equal == self.runs:
            return 1
        hit = self.equal / self.runs if self.equal else 1 / (self.runs + 1)
        return math.ceil(math.log(1 - RELIABLE) / math.log(1 - hit))

    @property
    def reliable_seconds(self):
        return self.starts * self.seconds


def rivals(x, nonnegative):
    """The libraries that have this least-squares fit."""
    if nonnegative and not np.isfinite(x).all():  # TensorLy's masked updates are far slower
        return {"tensortools": peers.tensortools}
    if nonnegative:
        return {"TensorLy": peers.tensorly_nonnegative, "tensortools": peers.tensortools}
    return peers.FITTERS if np.isfinite(x).all() else {"TensorLy": peers.tensorly}


def costs(x, rank, nonnegative=False, seeds=8, patience=6.0):
    """Each library's mean time. It gets no further seed after ``patience`` seconds."""

    def ours(x, rank, seed, **options):
        options |= {"nonnegative": nonnegative, "rng": seed, "backend": "numpy"}
        return tuple(gpucorcon.parafac(x, rank, **options))

    fitters = {DEFAULTS: ours, ONE_START: functools.partial(ours, starts=1)}
    fitters |= {n: functools.partial(fit, **LIMITS) for n, fit in rivals(x, nonnegative).items()}
    times, fits = {name: [] for name in fitters}, {name: [] for name in fitters}
    with threadpool_limits(1):
        for name, fit in fitters.items():
            fit(np.random.default_rng(0).random((30, 30, 20)), 1, 0)  # imports
            while len(times[name]) < seeds and sum(times[name]) < patience:
                start = time.perf_counter()
                weights, factors = fit(x, rank, len(times[name]))
                times[name].append(time.perf_counter() - start)
                fits[name].append(peers.explained(x, (weights, list(map(np.nan_to_num, factors)))))
    best = max(map(max, fits.values()))
    return {
        name: Cost(float(np.mean(times[name])), sum(e >= best - EQUAL for e in found), len(found))
        for name, found in fits.items()
    }


def fastest_peer(found, measure):
    return min(set(found) - {DEFAULTS, ONE_START}, key=lambda name: getattr(found[name], measure))
