"""The simulated cases that the rule is fitted to, each scanned once and then kept in a folder."""

import functools
import itertools
import json
import zlib
from typing import NamedTuple

import numpy as np

from gpucorcon.cp.plan import Plan
from gpucorcon.cp.problem import Problem
from gpucorcon.cp.search import Search
from gpucorcon.data.tensors import Input
from gpucorcon.ranks import halves, reduction, rule
from gpucorcon.ranks.scan import Measures, Scan

from .. import simulator

COUNTS = (
    dict.fromkeys(simulator.FAMILIES, 40)
    | dict.fromkeys(simulator.instruments.FAMILIES, 160)
    | dict.fromkeys(["white noise", "weak component", "noise alone", "baseline"], 120)
    | {"weights to 100x": 80, "ranks 7 to 14": 160, "ranks 15 to 30": 80}
)
"""Seeds count from 0. Families with model error get the most, as real data always has some. So do
high ranks, whose scans have many chances to stop too soon."""

_FAR_SEEDS = 16
"""Model error can keep a scan going, so the rule must know what very high ranks look like."""
_BLURRED_SEEDS = range(100, 160)


class Scanned(NamedTuple):
    family: str
    seed: int
    rank: int
    measures: list[Measures]
    """To some ranks past the planted one, and at least to rank 7."""
    finished: bool


def opened(case, seed):
    """A case's tensor, and its scan before any rank is fitted."""
    tensor = Input.of(case.x).open(np)
    search = Search(Problem(tensor.source, (case.nonnegative,) * case.x.ndim), Plan(), seed)
    return tensor, Scan(search, "rank", 0)


def remembered(folder, name, case, compute):
    """``compute()``, from a file in ``folder`` if it has been done for this very tensor."""
    path = folder / f"{name} {zlib.crc32(case.x.astype(np.float32).tobytes()):08x}.json"
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def scanned(folder, family, seed):
    far = family in simulator.instruments.FAMILIES and seed < _FAR_SEEDS
    return _scanned(folder, family, seed, simulator.case(family, seed), 11 if far else 4)


def blurred(folder):
    """Scans in which no rank stands out, as in much real data.

    From identifiable cases alone, the rule would learn to go on until one does.
    """
    keys = itertools.product(simulator.instruments.FAMILIES, _BLURRED_SEEDS)
    return [_scanned(folder, *key, simulator.blurred(*key), 6) for key in keys]


def _scanned(folder, family, seed, case, past):
    def compute():
        scan = opened(case, seed)[1]
        while scan.extensible and len(scan.ranks) < max(7, case.rank + past):
            scan.extend()
        return [item._asdict() for item in scan.measures()], scan.finished

    measures, finished = remembered(folder, f"{family} {seed} +{past}", case, compute)
    return Scanned(family, seed, case.rank, [Measures(**item) for item in measures], finished)


def contest(folder, scan, chances):
    """The rival ranks' chances and split-half terms, and which is right; None if there is none."""
    ranks = [int(r) for r in np.argsort(-chances)[: rule.CONTENDERS] if chances[r] >= rule.CONTENDS]
    ranks = [rank for rank in ranks if rank]
    if len(ranks) < 2 or scan.rank not in ranks:
        return None
    case = simulator.case(scan.family, scan.seed)
    if len(case.x) < halves.FEWEST_SAMPLES:
        return None

    def score(rank):
        tensor, fitted = opened(case, scan.seed)
        search = fitted.search
        small = reduction.reduced(search, rank, 0, reduction.is_small(search))
        return halves.quickly(search, search.rough(rank), small, tensor, 0).score

    name = f"{scan.family} {scan.seed} halves"
    scores = [remembered(folder, f"{name} {r}", case, functools.partial(score, r)) for r in ranks]
    return chances[ranks], rule.halves_term(scores, len(case.x)), ranks.index(scan.rank)


def seeds():
    """Every family and seed, in an order that keeps the families in proportion."""
    every = [(family, seed) for family, count in COUNTS.items() for seed in range(count)]
    return sorted(every, key=lambda item: item[1] / COUNTS[item[0]])
