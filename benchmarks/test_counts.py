"""The Poisson loss: a school's contacts, planted counts, and ten million entries."""

import collections
import functools
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import gpucorcon
from gpucorcon.cp.specification import Specification

from . import planted_counts
from .jobs import timed
from .report import duration, times

HEADER = ["Work", "Time", "Result"]
RANK, SEEDS = 13, range(5)
PLANTED = range(1000, 1060)
"""The simulator's seeds below 1000 were in view when the noise's gain was chosen."""


@functools.cache
def school():
    path = Path(os.environ.get("GPUCORCON_DATA", ""), "school_contacts.csv.gz")
    if not path.exists():
        pytest.skip(f"GPUCORCON_DATA has no {path.name}")
    return gpucorcon.load(path, count=True)


def judged(model):
    """Σ x log m − Σ m, and how many classes have a cosine above 0.7 with some component."""
    (weights, factors), x = model, school()
    rates = np.prod([f[c] for f, c in zip(factors, x.data.coords, strict=True)], axis=0) @ weights
    expected = np.prod([f.sum(axis=0) for f in factors], axis=0) @ weights
    groups = np.array([label.split("-")[0] for label in x.axes[0].values])
    members = np.array([groups == name for name in set(groups) if name[0].isdigit()], dtype=float)
    unit = [a / np.linalg.norm(a, axis=1, keepdims=True) for a in (members, factors[0].T)]
    classes = ((unit[0] @ unit[1].T).max(axis=1) > 0.7).sum()
    return x.data.data @ np.log(np.maximum(rates, 1e-10)) - expected, int(classes)


def span(runs):
    values, classes = zip(*(judged(model) for _, model in runs), strict=True)
    likelihoods = " to ".join(dict.fromkeys(f"{v:,.0f}" for v in (min(values), max(values))))
    return f"log-likelihood {likelihoods}; classes found: {', '.join(map(str, classes))}"


def toolbox():
    import pyttb

    x = school().data
    return pyttb.sptensor(np.stack(x.coords, axis=1).astype(int), x.data[:, None], x.shape)


def cp_apr(seed):
    import pyttb

    np.random.seed(seed)  # noqa: NPY002  pyttb draws its start from the global stream
    model = pyttb.cp_apr(toolbox(), RANK, maxiters=100, printitn=0)[0]
    return model.weights, model.factor_matrices


def gcp():
    """The best of the settings tried. With its default ``loss_eps`` it ends far lower."""
    import pygenten

    options = {"rate": 1e-2, "loss_eps": 1e-4, "maxiters": 12, "printitn": 0}
    options |= {"seed": 1, "gcp_seed": 1}
    options |= {"num_samples_nonzeros_grad": 2000, "num_samples_zeros_grad": 2000}
    model = pygenten.gcp_sgd(toolbox(), rank=RANK, type="poisson", **options)[0]
    return model.weights.copy(), [factor.copy() for factor in model.factor_matrices]


def test_school_fit(note):
    def rows():
        fit = functools.partial(gpucorcon.parafac, school(), RANK, loss="poisson")
        ours = [timed(functools.partial(fit, rng=seed)) for seed in SEEDS]
        mean = np.mean([seconds for seconds, _ in ours])
        yield [f"`parafac` at rank {RANK}, each of five seeds", duration(mean), span(ours)]
        for work, runs in (
            ("pyttb `cp_apr`, five starts of 100 iterations", [(cp_apr, s) for s in SEEDS]),
            ("pygenten `gcp_sgd`, one start", [(gcp,)]),
        ):
            theirs = [timed(functools.partial(*run)) for run in runs]
            total = sum(seconds for seconds, _ in theirs)
            yield [work, f"{duration(total)}: {times(total / mean)} ours", span(theirs)]

    note("counts", HEADER, rows)


def test_school_scan(note):
    def rows():
        seconds, found = timed(lambda: gpucorcon.select_rank(school(), rng=0))
        low, high = found.plausible[0], found.plausible[-1]
        yield ["`select_rank`", duration(seconds), f"rank {found.rank}; plausible {low} to {high}"]

    note("counts", HEADER, rows)


def large(events):
    rng = np.random.default_rng(0)
    factors = planted_counts.factors(rng, (20_000, 20_000, 365), 10)
    return planted_counts.draw(rng, factors, np.full(10, events / 10))


def step_seconds(x, steps):
    """Those of one start, once the counts are arranged."""
    problem = Specification.of(x, loss="poisson").open("numpy", 0, None, None)[1]
    start = [np.random.default_rng(1).random((1, 10, length)) for length in x.shape]
    problem.descend(start, 0, 1)
    return timed(lambda: problem.descend(start, 0, steps))[0] / (steps + 1)


def test_ten_million(note):
    def rows():
        small, x = large(1_001_000), large(10_080_000)
        tenth, whole = step_seconds(small, 9), step_seconds(x, 3)
        work = f"one step at rank 10, {small.nnz:,} and {x.nnz:,} counts in 20000x20000x365"
        yield [work, f"{duration(tenth)} and {duration(whole)}", times(whole / tenth)]
        tracemalloc.start()  # it sees NumPy's arrays
        seconds, _ = timed(
            lambda: gpucorcon.parafac(x, 10, loss="poisson", starts=1, max_iter=1, rng=0)
        )
        peak = tracemalloc.get_traced_memory()[1] + sum(a.nbytes for a in (x.data, *x.coords))
        tracemalloc.stop()
        work = "`parafac` on the larger, with `starts=1, max_iter=1`"
        yield [work, duration(seconds), f"{peak / 1e9:.1f} GB at the peak, with the data"]

    note("counts", HEADER, rows)


def test_planted_ranks(note):
    def rows():
        errors = collections.defaultdict(list)
        for seed in PLANTED:
            counts = planted_counts.planted(seed)
            found = gpucorcon.select_rank(counts.x, rng=seed)
            for noise in (counts.noise, "all"):
                errors[noise].append((found.rank - counts.rank, counts.rank in found.plausible))
        for noise, found in sorted(errors.items()):
            off, plausible = np.array(found).T
            yield [noise, len(off), (off == 0).sum(), (abs(off) <= 1).sum(), plausible.sum()]

    note("planted counts", ["Noise", "Tensors", "Right", "Within 1", "Plausible"], rows)
