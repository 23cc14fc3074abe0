"""How often ``select_rank`` is right. Its weights were fitted on simulator seeds below 1000."""

import collections
import json
from unittest import mock

import numpy as np
import pytest

import gpucorcon
from gpucorcon.ranks import rule

from . import planted, simulator
from .calibrate.__main__ import LEFT_OUT
from .calibrate.cases import real_tensors

FIRST_SEED = 20_000
CASES = dict.fromkeys(simulator.FAMILIES, 20) | {"white noise": 100, "ranks 15 to 30": 10}
PLAIN_CASES = dict(zip(planted.VARIANTS, (100, 20, 20, 20), strict=True))
REAL_SEEDS = range(5)
SURE = 0.9
HEADER = ["Cases", "Right", "Too low", "Too high", "Confidence of 0.9 or more", "Wrong among those"]
Answer = collections.namedtuple("Answer", "rank confidence plausible")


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
    every, sharp = [], []
    for family, count in CASES.items():
        for seed in range(FIRST_SEED, FIRST_SEED + count):
            case = simulator.case(family, seed)
            every.append((case.rank, *answer(case.x, seed, nonnegative=case.nonnegative)))
        yield tallied(family, every[-count:])
        if family not in simulator.gradual.FAMILIES:
            sharp += every[-count:]
    yield tallied("**all with a sharp rank**", sharp)
    yield tallied("**all**", every)


def plain_rows():
    for variant, count in PLAIN_CASES.items():
        cases = {
            seed: planted.case(seed, variant) for seed in range(FIRST_SEED, FIRST_SEED + count)
        }
        yield tallied(variant, [(rank, *answer(x, seed)) for seed, (x, rank) in cases.items()])


def left_out(case, seed):
    """The selection by weights that were fitted without any tensor of this source."""
    weights = json.loads(LEFT_OUT.read_text()).get(case.source, rule.fitted())
    with mock.patch.object(rule, "fitted", return_value=weights):
        found = gpucorcon.select_rank(case.x, nonnegative=case.nonnegative, rng=seed)
    return Answer(found.rank, found.confidence, found.plausible)


def counted(texts):
    counts = collections.Counter(texts).most_common()
    return ", ".join(text + f" ({n} of {len(texts)})" * (n < len(texts)) for text, n in counts)


def span(values, form=""):
    return " to ".join(dict.fromkeys(format(value, form) for value in (min(values), max(values))))


def real_row(case, found, limits):
    def shown(text, right):
        return str(text) if right else f"**{text}**"

    return [
        f"`{case.name}`",
        f"{case.rank}" + " by design" * case.by_design,
        counted([shown(one.rank, one.rank == case.rank) for one in found]),
        span([one.confidence for one in found], ".2f"),
        shown(span(found[0].plausible), case.rank in found[0].plausible),
        *(shown(rank, rank == case.rank) for rank in limits),
    ]


def by_threshold(case):
    options = {"nonnegative": case.nonnegative, "rule": "threshold", "rng": 0}
    evidence = gpucorcon.select_rank(case.x, **options).evidence
    return [max(e.rank for e in evidence if e.corcondia >= limit) for limit in (50, 90)]


def real_summary(cases, selections, limits):
    truth, design = np.array([(case.rank, case.by_design) for case in cases]).T[..., None]
    rank, confidence, low, high = np.transpose(
        [
            [(f.rank, f.confidence, f.plausible[0], f.plausible[-1]) for f in row]
            for row in selections
        ],
        (2, 0, 1),
    )
    for name, flags in {
        "exactly right": rank == truth,
        "the same, of those with a rank by design": (rank == truth)[design[:, 0] == 1],
        "the known rank is plausible": (low <= truth) & (truth <= high),
        "wrong with a confidence of 0.8 or more": (rank != truth) & (confidence >= 0.8),
        "answered 0": rank == 0,
        "the same answer on all seeds": np.ptp(rank, axis=1, keepdims=True) == 0,
        "right by CORCONDIA ≥ 50": np.array(limits)[:, :1] == truth,
        "right by CORCONDIA ≥ 90": np.array(limits)[:, 1:] == truth,
    }.items():
        yield [name, f"{span(flags.sum(axis=0))} of {len(flags)}"]
    for name, kind in (("by design", 1), ("chosen by an analyst", 0)):
        width = (high - low + 1)[design[:, 0] == kind].mean()
        yield [f"plausible ranks on average, where the rank is {name}", f"{width:.1f}"]


def test_simulated(note):
    note("accuracy", ["Simulated family", *HEADER], simulated_rows)


def test_plain(note):
    note("planted", ["Planted tensors", *HEADER], plain_rows)


@pytest.fixture(scope="module")
def real():
    if not (cases := list(real_tensors())):
        pytest.skip("GPUCORCON_DATA has no ranks.csv")
    selections = [[left_out(case, seed) for seed in REAL_SEEDS] for case in cases]
    return cases, selections, list(map(by_threshold, cases))


def test_real_summary(note, real):
    note("summary", ["Real tensors", "Over five seeds"], lambda: real_summary(*real))


def test_real(note, real):
    header = ["Tensor", "Rank", "`select_rank`", "Confidence", "Plausible"]
    note("real", [*header, "CORCONDIA ≥ 50", "CORCONDIA ≥ 90"], lambda: map(real_row, *real))
