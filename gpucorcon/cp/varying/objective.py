"""PARAFAC2 for the search.

Its loadings are the scores, the spectra and, in the varying mode, all runs' elutions end to end,
at length 1. So two fits are alike as far as the compounds that the runs do hold are.
"""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...algebra.loadings import lengths, unit
from ...algebra.spectra import gain_of_noise
from ...backend.arrays import Array, dot, namespace, to_host, transpose
from ...backend.linalg import gram
from ...data import DenseSource, Source
from .. import components, consistency
from ..consistency import Consistency
from ..constraints import FIXED, FREE, NONNEGATIVE, Constraint, Constraints
from ..fits import Fits
from ..objective import Normal, Objective
from ..plan import Plan
from ..solver.descent import descend
from ..solver.sweeps import HISTORY, Sweeps
from .runs import Runs
from .tasks import Coupled, Exact, bases_for, by_run, shapes_of

_SPARE = 2  # directions that the compressed runs keep beyond the rank
_STEPS, _TOL = 30, 1e-5  # of a start on the compressed runs
_GREED = 3.0  # the power of a scan's new energy to which its chance of being picked rises
_TWINS = 0.999  # the congruence from which two starts are one

_RUNS: weakref.WeakKeyDictionary[Source, dict[int, Runs]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Parafac2(Objective):
    """Least squares, for runs in mode 0 whose profiles in mode ``varying`` differ."""

    varying: int
    title = "PARAFAC2"
    draws_fits = True

    def implied(self, constraints: Constraints) -> Constraints:
        """A negative score would only turn a run's profile over."""
        return NONNEGATIVE, *constraints[1:]

    def runs(self, source: Source) -> Runs:
        made = _RUNS.setdefault(source, {})
        if self.varying not in made:
            made[self.varying] = Runs.of(source, self.varying)
        return made[self.varying]

    def ordered(self, by_mode: Sequence[Array]) -> list[Array]:
        """From the order of the modes to runs, scans and channels, or back."""
        return [by_mode[0], by_mode[self.varying], by_mode[3 - self.varying]]

    def total(self, source: Source) -> float:
        return self.runs(source).scale ** 2 if source.squared_norm else 0.0

    def draw(self, source: Source, constraints: Constraints, normal: Normal) -> list[Array]:
        """Fits to the compressed runs, from spectra that are picked among the purest scans."""
        runs, constraint = self.runs(source), self.ordered(constraints)[2]
        chance, noise = normal([runs.known.size, runs.values.shape[2]])
        spectra = unit(constraint.project(_pure_scans(runs, chance)) + 1e-3 * unit(abs(noise)))
        rank = spectra.shape[1]
        small = Exact(runs.compressed(rank + _SPARE), rank, constraint)
        start = _begin(small, _unmixed(small.runs, spectra), spectra)
        fitted = small.split(descend(small, start, Sweeps, _TOL, _STEPS).point.rest)
        whole = Exact(runs, rank)
        point = whole.at(*fitted[:3], _unmixed(runs, fitted.spectra))
        return self.loadings(runs, whole.elutions(point), fitted.spectra)

    def descend(
        self, source: Source, constraints: Constraints, starts: list[Array], tol: float, steps: int
    ) -> Fits:
        """Starts that have already met are fitted as one."""
        xp, runs, (own, copies) = namespace(starts[0]), self.runs(source), _different(starts)
        _, profiles, constraint = self.ordered(constraints)
        task = _task(runs, starts[0].shape[1], profiles, constraint)
        start = _begin(task, *self.parts(runs, [rows[xp.asarray(own)] for rows in starts]))
        point, converged, iterations = descend(task, start, Sweeps, tol, steps, race=True)
        loadings = self.loadings(runs, task.elutions(point), task.split(point.rest).spectra)
        fits = Fits(loadings, point.loss * runs.scale**2, converged, iterations)
        return fits.take(xp.asarray(copies))

    def loadings(self, runs: Runs, elutions: Array, spectra: Array) -> list[Array]:
        return self.ordered([runs.scale * _scores(runs, elutions), unit(elutions), spectra])

    def parts(self, runs: Runs, loadings: Sequence[Array]) -> tuple[Array, Array]:
        """The elutions, on the scale of the runs, and the spectra at length 1."""
        scores, elutions, spectra = self.ordered(loadings)
        sizes = lengths(scores) * lengths(spectra) / runs.scale
        return sizes[..., None] * elutions, unit(spectra)

    def extended(
        self, source: Source, constraints: Constraints, loadings: list[Array], mode: int
    ) -> list[Array]:
        """The new runs' profiles keep the cross products of the old."""
        runs, profiles = self.runs(source), self.ordered(constraints)[1]
        scores, elutions, spectra = self.ordered(loadings)
        shapes, spectra = shapes_of(elutions, unit(scores)), unit(spectra)
        task = _task(runs, spectra.shape[1], profiles, FIXED, FIXED)
        elutions = profiles.project(_unmixed(runs, spectra))
        start = task.at(shapes, _scores(runs, elutions), spectra, elutions)
        point = descend(task, start, Sweeps, Plan.tol, Plan.max_iter).point
        return self.loadings(runs, task.elutions(point), spectra)

    def by_index(self, loadings: list[Array]) -> list[Array]:
        """With each compound's mean profile."""
        scores, elutions, spectra = self.ordered(loadings)
        return self.ordered([scores, unit(by_run(elutions, scores.shape[2]).sum(axis=1)), spectra])

    def identities(self, loadings: list[Array]) -> list[Array]:
        """A compound is its spectrum. A spare component can take any share of its elutions."""
        return self.ordered(loadings)[2:]

    def residuals(self, source: Source, loadings: list[Array]) -> list[Array]:
        runs, dense = self.runs(source), source.whole().on(np)
        elutions, spectra = (rows[0] for rows in self.parts(runs, loadings))
        left = (runs.scale * elutions.T @ spectra).reshape(runs.values.shape)
        left = left.transpose(self.ordered(range(3))) - dense.values
        squares = left**2 if dense.observed is None else left**2 * dense.observed
        return [squares.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1))]

    def largest_rank(self, source: Source) -> int:
        """It takes a scan and a channel for every compound."""
        return min(source.shape[1:])

    def working_bytes(self, source: Source, rank: int) -> int:
        runs = self.runs(source)
        unknowns = rank * runs.known.size + len(runs.gaps)
        return 8 * ((8 + 4 * HISTORY) * unknowns + 2 * runs.values.size * bool(len(runs.gaps)))

    def consistency(self, source: Source, loadings: list[Array], denominator: str) -> Consistency:
        """That of the runs in their bases, which are trilinear (Kamstrup-Nielsen et al. 2013)."""
        runs = self.runs(source)
        elutions, spectra = self.parts(runs, loadings)
        scores = _scores(runs, elutions)
        shapes = shapes_of(elutions, scores)
        scans = runs.scans(runs.guesses(elutions, spectra)).reshape(runs.values.shape)
        turned = DenseSource(
            runs.scale * bases_for(shapes, scores, elutions)[0] @ scans, source.memory
        )
        return consistency.diagnose(turned, [runs.scale * scores, shapes, spectra], denominator)

    def judged_loss(self, source: Source, loadings: list[Array], loss: float) -> float:
        """That of as many spectra with profiles of any shape, which no fit can beat.

        A fit's own loss also falls where a component mends a peak's shape, or a local minimum.
        """
        runs, rank = self.runs(source), loadings[0].shape[1]
        energies = runs.energies(runs.guesses(*self.parts(runs, loadings)))
        return max(0.0, float(energies[rank:].sum())) * runs.scale**2

    def noise_gain(self, source: Source, loadings: list[Array], loss: float) -> float:
        """A new component's profiles are all but free, as in a matrix of all the scans."""
        runs = self.runs(source)
        matrix = int(runs.known.sum()), runs.values.shape[2]
        return gain_of_noise(matrix) * loss / max(1, self.freedom(source, loadings[0].shape[1]))

    def freedom(self, source: Source, rank: int) -> int:
        runs = self.runs(source)
        scans, channels = int(runs.known.sum()), runs.values.shape[2]
        return (scans - rank) * (channels - rank) - len(runs.gaps)

    def least_seen(self, source: Source, loadings: list[Array]) -> Array:
        runs = self.runs(source)
        elutions, spectra = (unit(rows) ** 2 for rows in self.ordered(loadings)[1:])
        if not len(runs.gaps):
            return np.ones(len(spectra))
        missing = np.zeros(runs.values.shape)
        missing.reshape(-1)[to_host(runs.gaps)] = 1
        hidden = dot(elutions @ missing.reshape(-1, spectra.shape[2]), spectra)
        return (1 - hidden.max(axis=1)) / (1 - missing.mean())


def _task(runs: Runs, rank: int, profiles: Constraint, *others: Constraint) -> Exact:
    return (Coupled if profiles.nonnegative else Exact)(runs, rank, *others)


def _begin(task: Exact, elutions: Array, spectra: Array) -> Array:
    scores = _scores(task.runs, elutions)
    return task.at(shapes_of(elutions, scores), scores, spectra, elutions)


def _scores(runs: Runs, elutions: Array) -> Array:
    return transpose(lengths(by_run(elutions, len(runs.values))))


def _unmixed(runs: Runs, spectra: Array) -> Array:
    """The least-squares elutions, of any shape."""
    return FREE.solve((spectra @ runs.filled.T, None), gram(spectra), None)


def _pure_scans(runs: Runs, chance: Array) -> Array:
    """Scans picked in turn, mostly for what they add to those before (successive projection).

    The strongest scan outside the span of some pure ones is itself as pure as any.
    """
    xp, (count, rank, _) = namespace(chance), chance.shape
    directions = runs.directions(rank)
    scans, starts = runs.filled @ directions.T, xp.arange(count)
    left, picked = scans[None].repeat(count, axis=0), []
    for r in range(rank):
        picked.append((_GREED * xp.log(dot(left, left) + 1e-300) + chance[:, r]).argmax(axis=1))
        along = unit(left[starts, picked[-1]])[:, None]
        left -= (left @ transpose(along)) * along
    return unit(scans[xp.stack(picked, axis=1)] @ directions)


def _different(starts: Sequence[Array]) -> tuple[list[int], list[int]]:
    """The starts that are like no earlier one, and which of those stands for each start."""
    own, copies = list[int](), np.full(len(starts[0]), -1)
    while len(left := np.flatnonzero(copies < 0)):
        one = [rows[left[0]][None] for rows in starts]
        alike = to_host(components.likeness(starts, one)) > _TWINS
        copies[alike & (copies < 0)] = copies[left[0]] = len(own)
        own.append(int(left[0]))
    return own, copies.tolist()
