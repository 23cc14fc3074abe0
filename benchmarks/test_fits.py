"""Single PARAFAC fits and rank scans."""

import functools

import numpy as np
import pytest

import gpucorcon
from gpucorcon.api.tensors import Input
from gpucorcon.backend.arrays import to_host
from gpucorcon.models.parafac import Fitter
from gpucorcon.workflows.evidence import Scan

from . import inputs, peers

LIMITS = {"tol": 1e-8, "max_iter": 1000}  # TensorLy's default tolerance
EQUAL = 1e-3  # points of explained variance within which two fits are equally good
FITS = [  # tensor, rank, non-negative, target
    ("20x15x10", 2, False, 2),
    ("sugar", 3, False, 2),
    ("amino", 3, False, 2),
    ("COVID-19 serology", 4, False, 2),
    ("Indian Pines", 5, False, 2),
    ("5000x30x12", 5, False, 2),
    ("12x30x5000 F", 5, False, 2),
    ("60x60x60", 10, False, 2),
    ("100x100x100 F", 20, False, 2),
    ("200x200x200", 3, False, 2),
    ("30x25x20x15", 6, False, 2),
    ("sugar with gaps", 3, False, 10),
    ("sugar with gaps", 4, False, 10),
    ("60x50x40 with gaps", 5, False, 10),
    ("IL-2 with gaps", 3, False, 10),
    ("kinetic with gaps", 3, False, 10),
    ("sugar", 4, True, 10),
    ("amino", 3, True, 10),
    ("sugar with gaps", 4, True, 10),
]
each_fit = pytest.mark.parametrize(("name", "rank", "nonnegative", "target"), FITS)


def fit_work(name, rank, nonnegative):
    return f"{name}, rank {rank}" + ", non-negative" * nonnegative


@functools.cache
def best_known(name, rank, nonnegative):
    return gpucorcon.parafac(
        inputs.tensor(name, rank), rank, starts=20, nonnegative=nonnegative, rng=1
    ).explained


def fit_judge(name, rank, nonnegative):
    def judge(model):
        weights, factors = model
        found = peers.explained(
            inputs.tensor(name, rank),
            (to_host(weights), [np.nan_to_num(to_host(f)) for f in factors]),
        )
        return f"{found:.4f}", found >= best_known(name, rank, nonnegative) - EQUAL

    return judge


@each_fit
@pytest.mark.parametrize("starts", [10, 1])
def test_fit(race, ours, starts, name, rank, nonnegative, target):
    x = ours[1].asarray(inputs.tensor(name, rank))
    run = functools.partial(
        gpucorcon.parafac,
        x,
        rank,
        starts=starts,
        nonnegative=nonnegative,
        rng=0,
        backend=ours[1].__name__,
    )
    race(
        "fits",
        fit_work(name, rank, nonnegative),
        ours[0] + ", 1 start" * (starts == 1),
        run,
        fit_judge(name, rank, nonnegative),
        target=target,
    )


@each_fit
@pytest.mark.parametrize("peer", peers.FITTERS)
def test_peer_fit(race, peer, name, rank, nonnegative, target):
    if peer != "TensorLy" and (nonnegative or "gaps" in name):
        pytest.skip("its least-squares solver takes no constraint or mask")
    fitter = peers.tensorly_nonnegative if nonnegative else peers.FITTERS[peer]
    run = functools.partial(fitter, inputs.tensor(name, rank), rank, 0, **LIMITS)
    race("fits", fit_work(name, rank, nonnegative), peer, run, fit_judge(name, rank, nonnegative))


RANKS = range(1, 7)
each_scan = pytest.mark.parametrize(("name", "peer_starts"), [("sugar", 9), ("150x150x150", 1)])


def scan_judge(explained):
    return " / ".join(f"{value:.4f}" for value in explained[2:]), True


@each_scan
def test_scan(race, ours, name, peer_starts):
    def run():
        scan = Scan(Fitter(Input.of(inputs.tensor(name, 4)).open(ours[1]).source, 0), "rank", 0)
        return [(scan.fitter.explained(scan.fit(r)), scan.consistency(r))[0] for r in RANKS]

    race("scans", f"{name}, ranks 1-6, 10 starts", ours[0], run, scan_judge, target=50)


@each_scan
@pytest.mark.parametrize("max_rank", [8])
def test_select_rank(race, ours, name, peer_starts, max_rank):
    run = functools.partial(
        gpucorcon.select_rank,
        inputs.tensor(name, 4),
        max_rank=max_rank,
        rng=0,
        backend=ours[1].__name__,
    )
    race(
        "scans",
        f"{name}, ranks 1-6, 10 starts",
        f"{ours[0]}, all of select_rank (ranks 1-8)",
        run,
        lambda found: scan_judge([e.explained for e in found.evidence[:6]]),
        target=5,
    )


@each_scan
@pytest.mark.parametrize("peer", peers.FITTERS)
def test_peer_scan(race, peer, name, peer_starts):
    x = inputs.tensor(name, 4)

    def run():
        fits = [[peers.FITTERS[peer](x, r, s, **LIMITS) for s in range(peer_starts)] for r in RANKS]
        return fits, [peers.corcondia(x, models[0]) for models in fits]

    def judge(result):
        return scan_judge(
            [max(peers.explained(x, model) for model in models) for models in result[0]]
        )

    peers.corcondia(x, peers.FITTERS[peer](x, 1, 0, **LIMITS))  # imports
    race("scans", f"{name}, ranks 1-6, 10 starts", peer, run, judge, share=peer_starts / 10)
