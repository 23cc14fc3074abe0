"""The fits of a study's compressed tensors, each started from the uncompressed model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..algebra.stacks import DenseStack
from ..backend.arrays import Array, namespace
from ..cp import components, solver
from ..cp.batch import best_of_starts
from ..cp.plan import Plan
from ..cp.solver import Fits


@dataclass(frozen=True)
class Effort:
    """Every threshold of the fit of one compressed tensor."""

    tol: float = 1e-8
    """A fit has converged when a step is worth less than this share of the loss."""
    max_iter: int = 200
    """Nearly all fits that take more steps are diverging."""
    near_pilot: float = 0.97
    """A fit is doubtful if a component ends below this congruence with its start."""
    restarts: int = 2
    """Random starts for each doubtful fit."""
    trial_tol: float = 1e-5
    trial_steps: int = 40
    """A restart goes on past ``trial_tol`` or this many steps only if it is ahead by then."""


THOROUGH = Effort()
QUICK = Effort(tol=1e-6, max_iter=40, restarts=0)


def from_pilot(stack: DenseStack, pilot: Sequence[Array], seed: int, effort: Effort) -> Fits:
    """Fit each tensor from its own ``pilot`` loadings, and the doubtful ones from random too.

    A fit is doubtful when it did not converge, is degenerate, or left the pilot's components.
    """
    xp, tol, max_iter = namespace(stack.unfolded), effort.tol, effort.max_iter
    fits = solver.fit_from(stack, pilot, tol, max_iter)
    if not effort.restarts:
        return fits
    near = components.likeness(fits.loadings, pilot) >= effort.near_pilot
    sound = fits.converged & near & ~components.degenerate(fits.loadings)
    if len(doubtful := xp.flatnonzero(~sound)):
        some, rank = stack.take(doubtful), pilot[0].shape[1]
        trial = Plan(effort.restarts, effort.trial_tol, effort.trial_steps, rounds=1)
        rivals = best_of_starts(some, rank, trial, seed)
        if len(ahead := xp.flatnonzero(rivals.loss < fits.loss[doubtful])):
            finished = solver.fit_from(some.take(ahead), rivals.take(ahead).loadings, tol, max_iter)
            fits.improve(doubtful[ahead], finished)
    return fits
