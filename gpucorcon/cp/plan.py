"""Every threshold of the search for a PARAFAC model, and the route that they give a problem."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

from ..backend.cost import HOST_ENTRIES
from .problem import Problem
from .solver import sweeps_first


@dataclass(frozen=True)
class Route:
    """Where each stage of one rank's search runs."""

    basis_width: int
    """Strongest directions found in each mode. Ranks with the same width share them."""
    proxy_width: int
    """How many of them the proxy keeps. With 0, there is no proxy."""
    trial_on: Literal["proxy", "approximation", "tensor"]
    """What every start is tried on. The approximation is the proxy at the tensor's full size,
    where constraints have a meaning. Weights have one only on the tensor."""
    trial_steps: int
    trial_tol: float
    rough_steps: int
    """The steps on the tensor that end a rough fit."""


@dataclass(frozen=True)
class Plan:
    """How hard the search tries. ``benchmarks/test_search.py`` measures what the defaults find."""

    starts: int = 10
    """Starts in one round."""
    tol: float = 1e-9
    """A fit has converged when a step gains less than this share of the loss."""
    max_iter: int = 2000

    rounds: int = 6
    """The most rounds of random starts. With 0, a start that is given is the only one."""
    swaps: bool = True
    """Whether each round after the first also earns a round of swaps."""
    regrouped_rounds: int = 3
    """The most rounds for an objective that regroups, since each is a search of its own."""
    regrouped_steps: int = 18
    """Its steps for every start. More gain less than they would in regrouping the best."""
    regroupings: float = 1.5
    """The most tries at that, for each start. They end when a third as many fail in a row."""
    near_given: float = 0.97
    """The fit from a given start is in doubt if a component ends below this congruence with it."""
    quorum: float = 0.8
    """Rounds go on until the best fit has been found this many times ``starts``. A poor minimum
    often draws half of all starts, so finding it twice proves little."""
    same_components: float = 0.95
    """Two fits agree if every component of each has this congruence with one of the other."""
    same_loss: float = 1e-5
    """They also agree if their losses differ by less than this share: either would do."""

    spare_directions: int = 4
    """The proxy is at least this much wider than the rank."""
    small_proxy: int = 4096
    """Up to this many entries a step costs only the interpreter's time, so a proxy has them."""
    small_tensor: int = 2**14
    """Entries up to which finding a proxy costs more than it saves."""
    largest_proxy: int = 2**22
    proxy_steps: int = 60
    """Gauss-Newton steps. A start that needs more seldom ends better than one that does not."""
    proxy_sweeps: int = 40
    """For each component, the most sweeps before those steps, at ranks that begin with sweeps."""
    proxy_tol: float = 1e-6
    uneven: float = 100.0
    """The ratio of singular values, within the rank, from which half the starts are evened out."""
    even_steps: int = 30

    trial_steps: int = 40
    """Steps for every start with its gaps and constraints."""
    trial_tol: float = 1e-4
    fitted_steps: int = 10
    fitted_rounds: int = 2
    """Those steps, and the most rounds, for starts that are fits already."""
    fitted_rough_starts: int = 3
    """How many of such starts a rough fit takes."""

    finalists: int = 3
    """How many different fits go on to the tensor, for each round that was needed. With 0,
    the best trial is the answer."""
    most_finalists: int = 16
    finalist_margin: float = 0.5
    """A finalist's loss is at most this share above the best."""
    stage_steps: int = 160
    """Steps that the finalists share, after which the better half go on."""

    rough_steps: int = 8
    """Steps on the tensor for a rough fit."""
    large: int = 2**22
    """Stored entries above which a rough fit takes no step on the tensor."""
    device_entries: int = HOST_ENTRIES
    """Entries above which passes run on a GPU that holds the tensor. Steps run on the host in any
    case, since each is a hundred small operations."""

    least_seen: float = 0.02
    """A component has run away into the gaps if it has less than this much of a fair share of its
    sum of squares on observed entries."""
    runaway_handicap: float = 0.02
    """A fit with such a component must beat the loss of a sound one by this share."""

    @classmethod
    def converging(cls, starts: int, tol: float, max_iter: int) -> Plan:
        """For a stack of small tensors: every start converges, and the best is the answer."""
        return cls(
            starts, tol, max_iter, swaps=False, finalists=0, trial_tol=tol, trial_steps=max_iter
        )

    @property
    def confirmations(self) -> int:
        return math.ceil(self.quorum * self.starts)

    def suited(self, problem: Problem) -> Plan:
        if problem.objective.draws_fits:
            rounds = min(self.rounds, self.fitted_rounds)
            return replace(self, rounds=rounds, trial_steps=self.fitted_steps)
        if not problem.objective.regroups:
            return self
        rounds = min(self.rounds, self.regrouped_rounds)
        return replace(self, rounds=rounds, swaps=False, trial_steps=self.regrouped_steps)

    def route(self, problem: Problem, rank: int) -> Route:
        source = problem.source
        modes, least = len(source.shape), rank + self.spare_directions
        # Each basis costs several passes, so they come in few widths, with cores 8 times apart.
        width = max(8, 28 - 4 * modes)
        while width < least:
            width = math.ceil(width * 8 ** (1 / modes))
        kept = min(width, max(least, round(self.small_proxy ** (1 / modes))))
        core, size = (math.prod(min(n, w) for n in source.shape) for w in (width, math.inf))
        partial = max(core // min(n, width) * n for n in source.shape)  # on the way to the core
        room = core <= self.largest_proxy and 24 * partial <= source.memory
        if size <= self.small_tensor or not (room and problem.objective.has_proxy):
            kept = 0
        rough = 0 if kept and source.entries > self.large else min(self.rough_steps, self.max_iter)
        if problem.plain:
            where: Literal["proxy", "approximation", "tensor"] = "proxy" if kept else "tensor"
            sides = [min(length, kept or length) for length in source.shape]
            sweeps = min(sweeps_first(sides, rank), self.proxy_sweeps * rank)
            steps, tol = sweeps + self.proxy_steps, self.proxy_tol
        else:
            where = "approximation" if kept and source.complete else "tensor"
            steps, tol = self.trial_steps, self.trial_tol
        return Route(width, kept, where, min(steps, self.max_iter), max(tol, self.tol), rough)


VARYING = Plan(tol=1e-7, max_iter=500)
"""For PARAFAC2, whose steps close in only linearly. What that tolerance leaves is far below the
noise, and a fit that takes more steps mostly has too many components."""
COMPRESSED = Plan(starts=2, tol=1e-8, max_iter=200, rounds=1, finalists=1, trial_tol=1e-5)
"""For a study's tensors, which start from the uncompressed model. Nearly all fits that take more
steps are diverging."""
COMPRESSED_ROUGHLY = Plan(tol=1e-6, max_iter=40, rounds=0)
HALF = Plan(starts=8, tol=1e-6, max_iter=200, rounds=1)
"""For a split half, which shares no start with the other. With fewer, local minima fail sound
models."""
