"""All of ``select_rank``, against a peer's fits and scores of six ranks."""

import functools
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import gpucorcon

from . import inputs, peers
from .calibrate.cases import real_tensors
from .report import duration
from .starts import LIMITS, rivals

RANKS, STARTS = range(1, 7), 10
SCANS = [  # tensor, non-negative, target, starts that the peers run
    ("sugar", False, 60, 10),
    ("sugar with gaps", False, 40, 2),
    ("sugar", True, 40, 2),
    ("sugar with gaps", True, 40, 2),
    ("drEEM tutorial", True, 40, 1),
    ("150x150x150", False, None, 1),
]
each_scan = pytest.mark.parametrize(("name", "nonnegative", "target", "peer_starts"), SCANS)


def work(name, nonnegative):
    return name + ", non-negative" * nonnegative


def shown(explained):
    return " / ".join(f"{value:.4f}" for value in explained[2:6])


@each_scan
def test_select_rank(race, ours, name, nonnegative, target, peer_starts):
    def judge(found):
        return f"{shown([item.explained for item in found.evidence])}; answer {found.rank}", True

    options = {"nonnegative": nonnegative, "rng": 0, "backend": ours[1].__name__}
    run = functools.partial(gpucorcon.select_rank, inputs.tensor(name, 4), **options)
    race("scans", work(name, nonnegative), ours[0], run, judge, target=target)


@each_scan
@pytest.mark.parametrize("peer", [*peers.FITTERS, "tensortools"])
def test_peer_scan(race, peer, name, nonnegative, target, peer_starts):
    x = inputs.tensor(name, 4)
    if (fitter := rivals(x, nonnegative).get(peer)) is None:
        pytest.skip("it has no such fit")

    def run():
        fits = [[fitter(x, rank, seed, **LIMITS) for seed in range(peer_starts)] for rank in RANKS]
        return fits, [peers.corcondia(np.nan_to_num(x), models[0]) for models in fits]

    def judge(result):
        return shown([max(peers.explained(x, m) for m in models) for models in result[0]]), True

    peers.corcondia(np.nan_to_num(x), fitter(x, 1, 0, **LIMITS))  # imports
    race("scans", work(name, nonnegative), peer, run, judge, share=peer_starts / STARTS)


def test_slowest_real_tensors(note):
    """The target is 20 s for the slowest."""
    if not (cases := list(real_tensors())):
        pytest.skip("GPUCORCON_DATA has no ranks.csv")

    def timed(case):
        start = time.perf_counter()
        with threadpool_limits(1):
            found = gpucorcon.select_rank(case.x, nonnegative=case.nonnegative, rng=0)
        return time.perf_counter() - start, case.name, len(found.evidence)

    def rows():
        for seconds, name, ranks in sorted(map(timed, cases), reverse=True)[:3]:
            yield [f"`{name}`", ranks, duration(seconds)]

    note("slowest", ["Tensor", "Ranks fitted", "Time"], rows)
