"""What a mode's loadings may be. Each constraint solves a mode, and projects a guess at it."""

from __future__ import annotations

from dataclasses import dataclass

from ..algebra.loadings import lengths, unit
from ..algebra.stacks import Equations
from ..backend.arrays import Array, dot, namespace, transpose
from ..backend.linalg import add_to_diagonal, diagonal, inverse, svd
from .least_squares.one_peak import one_peak
from .least_squares.rows import RIDGE, left_sides, solve_mode


@dataclass(frozen=True)
class Constraint:
    """None at all. Loadings are stacks of rows, (batch, rank, length)."""

    nonnegative = False
    either_sign = True
    """Whether a loading may be turned upside down."""
    exact = True
    """Whether :meth:`solve` finds the best loadings, and does not merely improve on ``near``."""

    def solve(self, equations: Equations, shared: Array, near: Array) -> Array:
        """The loadings, given the other modes. ``shared`` is the Gram matrix of complete data."""
        return solve_mode(equations, shared, self.nonnegative, near)

    def project(self, rows: Array) -> Array:
        """The nearest loadings that are allowed."""
        return rows

    def start(self, rows: Array) -> Array:
        """Allowed loadings to start from, given free ones whose signs mean nothing."""
        return self.project(rows)

    def draw(self, normal: Array) -> Array:
        """A random start, from standard normal values."""
        return self.start(normal)


@dataclass(frozen=True)
class NonNegative(Constraint):
    nonnegative = True
    either_sign = False

    def project(self, rows: Array) -> Array:
        return namespace(rows).maximum(rows, 0.0)

    def start(self, rows: Array) -> Array:
        return abs(rows)


@dataclass(frozen=True)
class Fixed(Constraint):
    """Held at the loadings of the start."""

    either_sign = exact = False

    def solve(self, equations: Equations, shared: Array, near: Array) -> Array:
        return near


@dataclass(frozen=True)
class Unimodal(Constraint):
    """Each loading rises to one peak and then falls (Bro & Sidiropoulos 1998)."""

    nonnegative: bool = False
    either_sign = exact = False

    def solve(self, equations: Equations, shared: Array, near: Array) -> Array:
        """One component at a time, each exactly."""
        xp, rows = namespace(near), near.copy()
        grams = shared[..., None] if equations[1] is None else equations[1]
        for r in range(rows.shape[1]):
            weights = grams[:, r, r] + RIDGE * shared[:, r, r, None]
            weights += weights == 0
            free = rows[:, r] + (equations[0][:, r] - (grams[:, r] * rows).sum(axis=1)) / weights
            rows[:, r] = one_peak(free, xp.broadcast_to(weights, free.shape), self.nonnegative)
        return rows

    def project(self, rows: Array) -> Array:
        return one_peak(rows, namespace(rows).ones(rows.shape), self.nonnegative)

    def start(self, rows: Array) -> Array:
        up, down = self.project(rows), self.project(-rows)
        return namespace(rows).where((dot(up, up) >= dot(down, down))[..., None], up, down)

    def draw(self, normal: Array) -> Array:
        """A broad peak at a random place."""
        xp, length = namespace(normal), normal.shape[-1]
        return xp.exp(-((4 / length * (xp.arange(length) - normal.argmax(-1)[..., None])) ** 2))


@dataclass(frozen=True)
class Orthogonal(Constraint):
    exact = False

    def solve(self, equations: Equations, shared: Array, near: Array) -> Array:
        """The directions at the sizes of ``near``, and then their sizes.

        With weights every index has its own Gram matrix. A multiple of ``shared`` that is at least
        as large as all of them gives a bound on the loss, and that bound is minimised (Kiers 1997).
        """
        sides = equations[0]
        if equations[1] is not None:
            bound = _bound(equations[1], shared)
            sides = sides - left_sides(equations, shared, near) + bound @ near
            shared = bound
        directions, energy = _polar(lengths(near)[..., None] * sides), diagonal(shared)
        return directions * (dot(directions, sides) / (energy + (energy == 0)))[..., None]

    def project(self, rows: Array) -> Array:
        return _polar(unit(rows)) * lengths(rows)[..., None]


FREE, NONNEGATIVE, FIXED, ORTHOGONAL = Constraint(), NonNegative(), Fixed(), Orthogonal()

Constraints = tuple[Constraint, ...]


def _polar(rows: Array) -> Array:
    """The nearest orthonormal rows. A step that overflowed gives NaN, and so is rejected."""
    xp = namespace(rows)
    finite = xp.isfinite(rows)
    u, _, vt = svd(xp.where(finite, rows, 0.0))
    return xp.where(finite, u @ vt, rows)


def _bound(grams: Array, shared: Array) -> Array:
    """A multiple of ``shared`` that no index's Gram matrix exceeds, by Gershgorin's theorem."""
    xp, scale = namespace(shared), diagonal(shared)
    shared = xp.nan_to_num(shared, nan=0.0, posinf=0.0, neginf=0.0)
    add_to_diagonal(shared, 1e3 * RIDGE * xp.nan_to_num(scale) + ~(scale > 0))
    whiten = inverse(xp.linalg.cholesky(shared))[:, None]
    relative = whiten @ grams.transpose(0, 3, 1, 2) @ transpose(whiten)
    return abs(relative).sum(axis=-1).max(axis=(1, 2))[:, None, None] * shared
