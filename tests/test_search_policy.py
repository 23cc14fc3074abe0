"""Each stage of the search wins fits that the search would miss without it."""

from dataclasses import replace

import numpy as np
import pytest
from references import full

import gpucorcon as gc
from gpucorcon.algebra.stacks import DenseStack
from gpucorcon.cp.plan import COMPRESSED, Plan
from gpucorcon.cp.problem import Problem
from gpucorcon.cp.search import Search
from gpucorcon.cp.stack_trials import StackTrials
from gpucorcon.cp.stages import search
from gpucorcon.cp.trials import TensorTrials
from gpucorcon.data import DenseSource

WEIGHTS = np.linspace(1.2, 1, 9)
FACTORS = [np.linalg.qr(np.random.default_rng(n).normal(size=(n, 9)))[0] for n in (10, 11, 12)]
X = full(FACTORS, WEIGHTS)
"""Every subset of its components is a local minimum, and the best is known."""
PROBLEM = Problem(DenseSource(X, 2**30))
SEEDS = range(20)


def excess(losses, rank):
    return np.mean(losses) - (WEIGHTS[rank:] ** 2).sum()


def searched(plan, rank):
    found = (search(TensorTrials(PROBLEM, plan, seed), rank, plan) for seed in SEEDS)
    return excess([one.best.loss[0] for one in found], rank)


def test_swaps_improve_on_the_best_of_the_rounds():
    plan = Plan(starts=4)
    assert searched(plan, 4) < 0.6 * searched(replace(plan, swaps=False), 4)


def test_finalists_overturn_the_order_of_the_trials():
    plan = Plan(proxy_steps=1, rounds=1, finalists=8)
    assert searched(plan, 2) < 0.6 * searched(replace(plan, finalists=1), 2)


def test_a_fit_that_one_start_found_is_tried_again_with_every_round():
    plan = Plan(starts=3, quorum=0.1)
    losses = [Search(PROBLEM, plan, seed).fit(2).loss for seed in SEEDS]
    assert excess(losses, 2) < 0.6 * searched(plan, 2)


def test_only_a_given_start_whose_fit_is_in_doubt_gets_rivals():
    """The first start is the worst minimum itself. The second is far from it, but ends there."""
    worst = [np.stack([f[:, -1:].T] * 2) for f in FACTORS]
    worst[0][1] += np.linalg.svd(FACTORS[0])[0][:, -1]
    trials = StackTrials(DenseStack.of(np.stack([X, X])), COMPRESSED, 0)
    loss = search(trials, 1, COMPRESSED, worst).best.loss
    assert loss[0] == pytest.approx((WEIGHTS[:-1] ** 2).sum())
    assert loss[1] < loss[0] - 0.04


def test_a_studys_restarts_find_the_best_fits_of_its_samples():
    x = full([f[:, :5] for f in FACTORS], WEIGHTS[:5])
    ratio, options = (0.5, 0.5, 0.5), {"samples": 100, "rng": 0}
    scores = gc.study(x, 3, ratios=[ratio], methods="orthonormal", **options).cells[0].scores
    tensors = gc.compress(x, ratio, **options).tensors
    best = gc.batched.corcondia(tensors, gc.batched.parafac(tensors, 3, max_iter=200, rng=0))
    assert np.mean(abs(scores.clip(0) - best.clip(0)) < 1) > 0.91  # 0.84 without restarts


def test_a_stack_is_searched_as_each_of_its_tensors_alone():
    tensors = np.stack([X, full([f[:, :2] for f in FACTORS], [2, 1]), X[::-1]])
    plan = Plan(starts=3, finalists=1, most_finalists=1)

    def losses(stack):
        return search(StackTrials(DenseStack.of(stack), plan, 0), 2, plan).best.loss

    alone = [losses(tensor[None])[0] for tensor in tensors]
    np.testing.assert_allclose(losses(tensors), alone, atol=1e-9)
