"""How often the default search finds the best fit that many independent starts can."""

import collections
from dataclasses import replace

import numpy as np
import tensorly
from threadpoolctl import threadpool_limits

import gpucorcon
from gpucorcon.algebra.stacks import DenseStack
from gpucorcon.cp.constraints import NONNEGATIVE
from gpucorcon.cp.plan import Plan
from gpucorcon.cp.stack_trials import StackTrials
from gpucorcon.cp.stages import search

CASES, SEED = 500, 2030
WITHIN = 1e-3  # of the best loss


def case(seed, index):
    """A planted tensor, the rank to fit, whether it is non-negative, and the kinds it is of."""
    rng = np.random.default_rng([seed, index])
    shape = rng.integers(5, 13, 4) if rng.random() < 0.2 else rng.integers(7, 36, 3)
    planted, nonnegative = int(rng.integers(2, 8)), bool(rng.random() < 0.15)
    shared = rng.uniform(0, 0.7)
    factors = [
        rng.random((n, planted)) ** 2
        if nonnegative
        else (1 - shared) ** 0.5 * rng.standard_normal((n, planted))
        + shared**0.5 * rng.standard_normal((n, 1))
        for n in shape
    ]
    x = tensorly.cp_to_tensor((rng.uniform(1, 2, planted), factors))
    x = x + 10 ** rng.uniform(-3, -0.3) * x.std() * rng.standard_normal(x.shape)
    rank = max(1, planted + int(rng.choice([-3, -2, -1, 0, 1], p=[0.1, 0.15, 0.25, 0.4, 0.1])))
    kinds = [
        ["too few components", "the planted rank", "one too many"][np.sign(rank - planted) + 1]
    ]
    if rng.random() < 0.35:
        x[rng.random(x.shape) < rng.uniform(0.1, 0.6)] = np.nan
        kinds.append("10 to 60 % missing")
    return x, rank, nonnegative, ["all", *kinds, *["non-negative"] * nonnegative]


def best_of_50(x, rank, nonnegative):
    """Random starts on the whole tensor, with no proxy and none given up."""
    observed = None if np.isfinite(x).all() else np.isfinite(x)[None]
    plan = replace(Plan.converging(50, 1e-7, 300), rounds=1)
    stack = DenseStack.of(np.nan_to_num(x)[None], observed)
    fits = search(
        StackTrials(stack, plan, 1, (NONNEGATIVE,) * x.ndim * nonnegative), rank, plan
    ).best
    return float(fits.loss[0] / np.nansum(x**2))


def test_search(note):
    def rows():
        excess = collections.defaultdict(list)
        for index in range(CASES):
            x, rank, nonnegative, kinds = case(SEED, index)
            with threadpool_limits(1):
                model = gpucorcon.parafac(x, rank, nonnegative=nonnegative, rng=index + 2)
                over = (1 - model.explained / 100) / best_of_50(x, rank, nonnegative) - 1
            for kind in kinds:
                excess[kind].append(over)
        for kind, values in sorted(excess.items(), key=lambda pair: -len(pair[1])):
            share = 100 * np.mean(np.array(values) <= WITHIN)
            yield [kind, len(values), f"{share:.1f} %", f"{100 * max(0, *values):.2f} %"]

    note("search", ["Fits", "Cases", "Within 0.1 % of the best loss", "Worst excess"], rows)
