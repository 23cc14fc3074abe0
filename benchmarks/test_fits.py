"""Single PARAFAC fits and rank scans."""

import functools

import numpy as np
import pytest

import gpucorcon
from gpucorcon.backend.arrays import to_host
from gpucorcon.cp.parafac import Fitter
from gpucorcon.data.tensors import Input
from gpucorcon.ranks.evidence import Scan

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
    ("48x37x29", 7, False, 2),
    ("400x350x6", 4, False, 2),
    ("16x14x12x10x8", 3, False, 2),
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


def peer_fitter(peer, name, nonnegative):
    if peer != "TensorLy" and (nonnegative or "gaps" in name):
        pytest.skip("its ALS takes no constraint or mask")
    return peers.tensorly_nonnegative if nonnegative else peers.FITTERS[peer]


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
        return found, found >= best_known(name, rank, nonnegative) - EQUAL

    return judge


@each_fit
def test_fit(race_seeds, ours, name, rank, nonnegative, target):
    (who, xp), case = ours, (name, rank, nonnegative)
    x = xp.asarray(inputs.tensor(name, rank))

    def run(seed):
        return gpucorcon.parafac(x, rank, nonnegative=nonnegative, rng=seed, backend=xp.__name__)

    race_seeds("fits", fit_work(*case), who, run, fit_judge(*case), target=target)


@each_fit
@pytest.mark.parametrize("peer", peers.FITTERS)
def test_peer_fit(race_seeds, peer, name, rank, nonnegative, target):
    fitter, case = peer_fitter(peer, name, nonnegative), (name, rank, nonnegative)
    run = functools.partial(fitter, inputs.tensor(name, rank), rank, **LIMITS)
    fitter(inputs.tensor("20x15x10") ** 2, 1, 0, **LIMITS)  # imports
    race_seeds("fits", fit_work(*case), peer, run, fit_judge(*case))


RANKS = range(1, 7)
SCANS = [  # tensor, non-negative, target, starts that the peers run
    ("sugar", False, 50, 10),
    ("150x150x150", False, 50, 1),
    ("sugar with gaps", False, 10, 3),
    ("sugar", True, 10, 3),
]
each_scan = pytest.mark.parametrize(("name", "nonnegative", "target", "peer_starts"), SCANS)


def scan_work(name, nonnegative):
    return name + ", non-negative" * nonnegative


def scan_judge(explained):
    return " / ".join(f"{value:.4f}" for value in explained[2:]), True


@each_scan
def test_scan(race, ours, name, nonnegative, target, peer_starts):
    def run():
        source = Input.of(inputs.tensor(name, 4)).open(ours[1]).source
        scan = Scan(Fitter(source, 0, nonnegative=(nonnegative,) * 3, tally=True), "rank")
        return [(scan.fitter.explained(scan.fit(r)), scan.consistency(r))[0] for r in RANKS]

    race("scans", scan_work(name, nonnegative), ours[0], run, scan_judge, target=target)


@each_scan
def test_select_rank(race, ours, name, nonnegative, target, peer_starts):
    options = {"nonnegative": nonnegative, "rng": 0, "backend": ours[1].__name__}
    race(
        "scans",
        scan_work(name, nonnegative),
        f"{ours[0]}, all of select_rank to rank 8",
        functools.partial(gpucorcon.select_rank, inputs.tensor(name, 4), **options),
        lambda found: scan_judge([item.explained for item in found.evidence[:6]]),
        target=5 if scan_work(name, nonnegative) == "sugar" else None,
    )


@each_scan
@pytest.mark.parametrize("peer", peers.FITTERS)
def test_peer_scan(race, peer, name, nonnegative, target, peer_starts):
    x, fitter = inputs.tensor(name, 4), peer_fitter(peer, name, nonnegative)

    def run():
        fits = [[fitter(x, rank, seed, **LIMITS) for seed in range(peer_starts)] for rank in RANKS]
        return fits, [peers.corcondia(np.nan_to_num(x), models[0]) for models in fits]

    def judge(result):
        return scan_judge([max(peers.explained(x, m) for m in models) for models in result[0]])

    peers.corcondia(np.nan_to_num(x), fitter(x, 1, 0, **LIMITS))  # imports
    race("scans", scan_work(name, nonnegative), peer, run, judge, share=peer_starts / 10)
