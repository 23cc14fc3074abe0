"""The two losses that the solver descends: PARAFAC2 itself, and one for non-negative profiles."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass
from typing import NamedTuple, Self

from ...algebra.loadings import lengths, unit
from ...backend.arrays import Array, dot, inner, namespace, transpose
from ...backend.contraction import matmul
from ...backend.linalg import EPS, gram, svd
from ..constraints import FREE, NONNEGATIVE, Constraint
from .runs import Runs

_TRACE = 1e-7  # of its largest score, at which a run keeps a compound that it lacks, to regain it
_COUPLING = 0.5  # less lets noise mix weak spectra; more slows the fit and trusts the shapes more
_SLACK = 1.5  # noise deviations by which an elution may dip below 0 until the fit is over
_PASSES = 2  # over the elutions, one component at a time; their exact solution costs far more


class Unknowns(NamedTuple):
    """Each is a stack. Shapes and spectra have rows of length 1."""

    shapes: Array
    scores: Array
    spectra: Array
    elutions: Array
    """(batch, rank, every scan), or without a scan where the other unknowns determine them."""
    guesses: Array
    """At the gaps. As unknowns of their own, they are accelerated with the rest."""


class Point(NamedTuple):
    rest: Array
    """The unknowns, end to end."""
    bases: Array
    """The best ones for them: (batch, run, rank, scan)."""
    sides: Array
    """The scans' products with the spectra: (batch, rank, every scan)."""
    loss: Array


def by_run(rows: Array, runs: int) -> Array:
    """(batch, rank, every scan) as (batch, run, rank, scan)."""
    return rows.reshape(*rows.shape[:2], runs, -1).swapaxes(1, 2)


def shapes_of(elutions: Array, scores: Array) -> Array:
    """Shapes with the profiles' mean cross products."""
    xp, scale = namespace(scores), gram(scores)
    values, vectors = xp.linalg.eigh(gram(elutions) / (scale + (scale == 0)))
    return unit(vectors * xp.sqrt(abs(values) + EPS)[:, None])


def bases_for(shapes: Array, scores: Array, sides: Array) -> Array:
    """The bases that turn the model closest to ``sides``: a polar factor for each run.

    It takes an SVD, for the eigenvectors of the matrix's square would lose a weak compound.
    """
    xp = namespace(scores)
    pulls = transpose(_mixes(shapes, scores)) @ by_run(sides, scores.shape[2])
    u, _, vt = svd(xp.nan_to_num(pulls, posinf=0.0, neginf=0.0))  # an overflow's loss rejects it
    return u @ vt


def _mixes(shapes: Array, scores: Array) -> Array:
    """Each run's elutions in its basis."""
    least = _TRACE * scores.max(axis=2, keepdims=True)
    return shapes[:, None] * transpose(namespace(scores).maximum(scores, least))[..., None]


def _shaped(shapes: Array, scores: Array, bases: Array) -> Array:
    return (_mixes(shapes, scores) @ bases).swapaxes(1, 2).reshape(*scores.shape[:2], -1)


def _direction(rows: Array, old: Array) -> tuple[Array, Array]:
    """Rows of length 1, and their lengths. One that dropped to zero keeps its old direction."""
    sizes = lengths(rows)[..., None]
    return namespace(rows).where(sizes > 0, unit(rows), old), sizes


@dataclass(frozen=True)
class Exact:
    """The squared residuals of PARAFAC2, with the bases solved for at every point."""

    runs: Runs
    rank: int
    spectra: Constraint = FREE
    shapes: Constraint = FREE

    def at(self, shapes: Array, scores: Array, spectra: Array, elutions: Array) -> Point:
        guesses = self.runs.guesses(elutions, spectra)
        kept = elutions[..., : self._widths[3]]
        return self.evaluate(_joined(shapes, scores, spectra, kept, guesses))

    def evaluate(self, proposal: Array, near: Point | None = None) -> Point:
        now = self.split(proposal)
        sides = matmul(now.spectra, transpose(self.runs.scans(now.guesses)))
        bases, elutions, penalty = self._eluted(now, sides)
        fitted = 2 * inner(sides, elutions) - inner(gram(elutions), gram(now.spectra))
        total = self._total + dot(now.guesses, now.guesses)
        return Point(proposal, bases, sides, total - fitted + penalty)

    def elutions(self, point: Point) -> Array:
        return _shaped(*self.split(point.rest)[:2], point.bases)

    def sweep(self, point: Point) -> Array:
        now = self.split(point.rest)
        shapes, scores = self._amounts(now, point.bases, point.sides, gram(now.spectra))
        elutions = _shaped(shapes, scores, point.bases)
        return self._with_spectra(now, shapes, scores, elutions, gram(elutions))

    def project(self, proposal: Array) -> Array:
        shapes, scores, spectra, elutions, guesses = self.split(proposal)
        scores, spectra = NONNEGATIVE.project(scores), self.spectra.project(spectra)
        return _joined(unit(shapes), scores, unit(spectra), self._allowed(elutions), guesses)

    def rounding(self, loss: Array) -> Array:
        return 16 * EPS

    def take(self, items: Array) -> Self:
        return self

    def split(self, rest: Array) -> Unknowns:
        edges = [self.rank * end for end in (0, *itertools.accumulate(self._widths))]
        parts = zip(itertools.pairwise(edges), self._widths, strict=True)
        shapes, scores, spectra, elutions = (
            rest[:, a:b].reshape(len(rest), self.rank, width) for (a, b), width in parts
        )
        return Unknowns(shapes, scores, spectra, elutions, rest[:, edges[-1] :])

    @property
    def _widths(self) -> tuple[int, ...]:
        return self.rank, len(self.runs.values), self.runs.values.shape[2], 0

    @functools.cached_property
    def _total(self) -> Array:
        return inner(self.runs.values[None], self.runs.values[None])

    def _allowed(self, elutions: Array) -> Array:
        return elutions

    def _eluted(self, now: Unknowns, sides: Array) -> tuple[Array, Array, Array]:
        """The bases, the elutions, and what these cost besides their residuals."""
        bases = bases_for(now.shapes, now.scores, sides)
        return bases, _shaped(now.shapes, now.scores, bases), 0.0

    def _amounts(self, now: Unknowns, bases: Array, sides: Array, alike: Array) -> list[Array]:
        """New shapes and scores. ``alike`` holds the cross products of the spectra."""
        turned = (by_run(sides, bases.shape[1]) @ transpose(bases)).swapaxes(1, 2)
        equations = (turned @ now.shapes[..., None])[..., 0], None
        scores = NONNEGATIVE.solve(equations, gram(now.shapes) * alike, now.scores)
        equations = (scores[:, :, None] @ turned)[:, :, 0], None
        found = self.shapes.solve(equations, gram(scores) * alike, now.shapes)
        shapes, sizes = _direction(found, now.shapes)
        return [shapes, scores * sizes]

    def _with_spectra(
        self, now: Unknowns, shapes: Array, scores: Array, elutions: Array, shared: Array
    ) -> Array:
        equations = matmul(elutions, self.runs.scans(now.guesses)), None
        found = self.spectra.solve(equations, shared, now.spectra)
        spectra, sizes = _direction(found, now.spectra)
        kept = elutions[..., : self._widths[3]] * sizes
        return _joined(shapes, scores * sizes, spectra, kept, self.runs.guesses(elutions, found))


class Coupled(Exact):
    """Non-negative elutions, which pay for their distance from PARAFAC2's (Cohen & Bro 2018).

    A floor at exactly 0 would reward mixing a little of the others into each, to fit the noise.
    """

    @property
    def _widths(self) -> tuple[int, ...]:
        return *super()._widths[:3], self.runs.known.size

    def elutions(self, point: Point) -> Array:
        """The nearest without a dip that keep their areas. Clipping would turn noise into area."""
        xp, dipping = namespace(point.rest), self.split(point.rest).elutions
        runs = dipping.reshape(*dipping.shape[:2], *self.runs.known.shape)
        sums = xp.cumsum(-xp.sort(-runs, axis=3), axis=3)
        excess = (sums - xp.maximum(sums[..., -1:], 0.0)) / xp.arange(1, runs.shape[3] + 1)
        return xp.maximum(runs - excess.max(axis=3, keepdims=True), 0.0).reshape(dipping.shape)

    def sweep(self, point: Point) -> Array:
        now = self.split(point.rest)
        eye = namespace(point.rest).eye(self.rank)
        shapes, scores = self._amounts(now, point.bases, now.elutions, eye)
        shaped = _shaped(shapes, scores, point.bases)
        sides, alike = point.sides + _COUPLING * shaped, gram(now.spectra) * (1 - eye)
        elutions = now.elutions.copy()
        for r in [*range(self.rank)] * _PASSES:
            left = sides[:, r] - (alike[:, r, None] @ elutions)[:, 0]
            elutions[:, r] = self._allowed(left / (1 + _COUPLING))
        ridge = _COUPLING * eye * lengths(elutions - shaped)[..., None] ** 2
        return self._with_spectra(now, shapes, scores, elutions, gram(elutions) + ridge)

    @functools.cached_property
    def _floor(self) -> float:
        return -_SLACK * self.runs.noise(self.rank)

    def _allowed(self, elutions: Array) -> Array:
        return namespace(elutions).maximum(elutions, self._floor)

    def _eluted(self, now: Unknowns, sides: Array) -> tuple[Array, Array, Array]:
        bases, shaped, _ = super()._eluted(now, now.elutions)
        apart = shaped - now.elutions
        return bases, now.elutions, _COUPLING * inner(apart, apart)


def _joined(*stacks: Array) -> Array:
    flat = [stack.reshape(len(stack), stack.size // len(stack)) for stack in stacks]
    return namespace(flat[0]).concatenate(flat, axis=1)
