"""How often ``select_rank`` is right. Its weights were fitted on simulator seeds below 1000."""

import collections
import os
from pathlib import Path

import numpy as np
import pytest

import gpucorcon

from . import planted, simulator

FIRST_SEED = 10_000
CASES = dict.fromkeys(simulator.FAMILIES, 20) | {"white noise": 100, "ranks 15 to 30": 10}
PLAIN_CASES = dict(zip(planted.VARIANTS, (100, 20, 20, 20), strict=True))
REAL_SEEDS = range(5)
SURE = 0.9
HEADER = ["Cases", "Right", "Too low", "Too high", "Confidence of 0.9 or more", "Wrong among those"]


def answer(x, seed, **options):
    found = gpucorcon.select_rank(x, rng=seed, backend="numpy", **options)
    return found.rank, found.confidence


def tallied(name, outcomes):
    """A row from each case's planted rank, answer and confidence."""
    truth, rank, confidence = np.array(outcomes).T
    sure = confidence >= SURE
    right, certain = (f"{100 * flags.mean():.1f} %" for flags in (rank == truth, sure))
    misses = (rank < truth, rank > truth, sure & (rank != truth))
    low, high, sure_but_wrong = (int(flags.sum()) for flags in misses)
    return [name, len(truth), right, low, high, certain, sure_but_wrong]


def simulated_rows():
    every = []
    for family, count in CASES.items():
        for seed in range(FIRST_SEED, FIRST_SEED + count):
            case = simulator.case(family, seed)
            every.append((case.rank, *answer(case.x, seed, nonnegative=case.nonnegative)))
        yield tallied(family, every[-count:])
    yield tallied("**all**", every)


def plain_rows():
    for variant, count in PLAIN_CASES.items():
        cases = {
            seed: planted.case(seed, variant) for seed in range(FIRST_SEED, FIRST_SEED + count)
        }
        yield tallied(variant, [(rank, *answer(x, seed)) for seed, (x, rank) in cases.items()])


def real_rows(paths):
    hits = []
    for path in paths:
        with np.load(path) as file:
            x, truth, nonnegative = file["x"], int(file["rank"]), bool(file["nonnegative"])
        ranks, chances = zip(
            *(answer(x, s, nonnegative=nonnegative) for s in REAL_SEEDS), strict=True
        )
        evidence = gpucorcon.select_rank(
            x, nonnegative=nonnegative, rule="threshold", rng=0
        ).evidence
        limits = [max(e.rank for e in evidence if e.corcondia >= limit) for limit in (50, 90)]
        hits.append(np.array([*ranks, *limits]) == truth)

        def shown(rank, truth=truth):
            return str(rank) if rank == truth else f"**{rank}**"

        counts = collections.Counter(ranks).most_common()
        answers = ", ".join(
            shown(r) + f" ({n} of {len(ranks)})" * (n < len(ranks)) for r, n in counts
        )
        sure = " to ".join(dict.fromkeys(f"{value:.2f}" for value in (min(chances), max(chances))))
        yield [f"`{path.stem}`", truth, answers, sure, *map(shown, limits)]
    *by_seed, at_50, at_90 = np.sum(hits, axis=0).tolist()
    yield [f"right, of {len(hits)}", "", ", ".join(map(str, by_seed)), "", at_50, at_90]


def test_simulated(note):
    note("accuracy", ["Simulated family", *HEADER], simulated_rows)


def test_plain(note):
    note("planted", ["Planted tensors", *HEADER], plain_rows)


def test_real(note):
    paths = sorted(Path(os.environ.get("GPUCORCON_DATA", ""), "known_rank").glob("*.npz"))
    if not paths:
        pytest.skip("GPUCORCON_DATA has no folder known_rank")
    header = ["Tensor", "Rank", "`select_rank`", "Confidence", "CORCONDIA ≥ 50", "CORCONDIA ≥ 90"]
    note("real", header, lambda: real_rows(paths))
