"""The compression study against a loop over each peer."""

import functools

import numpy as np
import pytest

import gpucorcon
from gpucorcon import batched
from gpucorcon.backend.arrays import to_host
from gpucorcon.studies.compression import rows_for

from . import inputs, peers

METHODS = ("gaussian", "orthonormal")
SAMPLES = 1000
STUDIES = [  # tensor, rank, ratios, samples a cell for the peers
    ("sugar", 3, (0.5, 0.2, 0.08), 60),
    ("sugar", 4, (0.5, 0.2, 0.08), 4),
    ("sugar", 5, (0.5, 0.2, 0.08), 3),
    ("amino", 3, (0.5, 0.2), 10),
    ("COVID-19 serology", 3, (0.2, 0.08), 6),
    ("chromatograms", 4, ((0.5, 0.5, 0.5), (0.5, 0.2, 0.2)), 10),
    ("Indian Pines", 3, (0.08, 0.04), 6),
    ("90x70x50", 5, (0.3, 0.15), 10),
]
RACES = [  # the first study has every peer, and the others the two fastest
    *((peer, *STUDIES[0]) for peer in [*peers.FITTERS, "TensorLy, our pilot start"]),
    *((peer, *study) for study in STUDIES[1:] for peer in ("TensorLy", "pygenten")),
]


def work(name, rank, ratios):
    return f"{name}, rank {rank}, {2 * len(ratios) * SAMPLES} compressions"


def near_best(cells, rank):
    """The share of clipped scores within 1 point of those of a fit from at least 30 starts."""
    near = []
    for tensors, scores in cells:
        best = batched.corcondia(
            tensors, batched.parafac(tensors, rank, starts=30, max_iter=400, rng=1)
        )
        near.extend(abs(np.clip(scores, 0, None) - best.clip(0)) <= 1)
    return f"{100 * np.mean(near):.1f} % of {len(near)}", np.mean(near) >= 0.9


@pytest.mark.parametrize(("name", "rank", "ratios", "few"), STUDIES)
def test_ours(race, ours, name, rank, ratios, few):
    x, backend = inputs.tensor(name), ours[1].__name__
    options = {"rng": 0, "backend": backend}

    def judge(result):
        cells = []
        for cell in result.cells:
            some = gpucorcon.compress(x, cell.ratio, method=cell.method, samples=5 * few, **options)
            cells.append((to_host(some.tensors), cell.scores[: 5 * few]))
        return near_best(cells, rank)

    run = functools.partial(
        gpucorcon.study, x, rank, ratios=ratios, methods=METHODS, samples=SAMPLES, **options
    )
    race("study", work(name, rank, ratios), ours[0], run, judge)


@pytest.mark.parametrize(("peer", "name", "rank", "ratios", "few"), RACES)
def test_peer(race, peer, name, rank, ratios, few):
    x = inputs.tensor(name)
    weights, pilot = gpucorcon.parafac(x, rank, rng=0)

    def one(shape, method, rng, seed):
        y, matrices = peers.compression(x, shape, method, rng)
        options = {"tol": 1e-9, "max_iter": 3000}
        if "pilot" in peer:
            start = [matrices[n] @ f if n in matrices else f.copy() for n, f in enumerate(pilot)]
            options["init"] = (np.ones(rank), [start[0] * weights, *start[1:]])
        return y, peers.corcondia(y, peers.FITTERS[peer.split(",")[0]](y, rank, seed, **options))

    def loop(count=few):
        rng, cells = np.random.default_rng(0), []
        for method in METHODS:
            for ratio in ratios:
                shape = [
                    new or old for new, old in zip(rows_for(x.shape, ratio), x.shape, strict=True)
                ]
                cells.append(
                    [
                        np.array(a)
                        for a in zip(
                            *(one(shape, method, rng, s) for s in range(count)), strict=True
                        )
                    ]
                )
        return cells

    one((4,) * x.ndim, "gaussian", np.random.default_rng(0), 0)  # imports
    race(
        "study",
        work(name, rank, ratios),
        peer,
        loop,
        lambda cells: near_best(cells, rank),
        share=few / SAMPLES,
    )
