"""Compressing a long mode without drawing its matrix.

A fit and its score see a mode only through the Gram matrix of the unfolding that has that mode
down its n rows. Let the other modes, once compressed, give that unfolding p columns, and let
C^T C be its Gram matrix. Then m Gaussian rows give a Gram matrix distributed as that of L^T C,
where L L^T is a p by p Wishart matrix with m degrees of freedom. For orthonormal rows L becomes
T^-1 L, where T T^T is L L^T plus an independent Wishart matrix with n - m. Neither cost depends
on n.

A tensor with gaps is filled twice and both copies are compressed alike, so their unfoldings are
treated as one, side by side.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from types import ModuleType

import numpy as np

from ..algebra.loadings import hadamard, khatri_rao, unit, without
from ..backend.arrays import Array, move, namespace, transpose
from ..backend.contraction import plan, product
from ..backend.linalg import (
    EPS,
    add_to_diagonal,
    diagonal,
    gram,
    solve,
    solve_lower,
    top_eigenpairs,
)
from ..backend.random import chi, normal
from ..data import DenseSource, Source
from .compression import RANDOM_METHODS, Compression, Key, Scheme

_SAVING = 4  # times fewer operations from which it is worth drawing other samples than `compress`
_LEAST_WORK = 1e7  # operations for a sample, below which the fit takes longer than compressing
_DRAW_WORK = 100  # operations that take as long as drawing one number
_MOST_COLUMNS = 6000  # their Gram matrix takes 288 MB
_CLEAR = 1e4  # times the rounding error, from which a pivot is the data's own
_KEY = 105


def reduced_if_it_pays(scheme: Scheme, copies: int) -> Scheme:
    """Only shapes decide, so that a seed's samples do not depend on storage or on other cells."""
    length = max(scheme.original)
    mode = scheme.original.index(length)
    rows, whole = scheme.rows[mode], copies * math.prod(scheme.original) // length
    if rows is None or whole > min(length // 2, _MOST_COLUMNS):
        return scheme
    reduced = ReducedScheme(**vars(replace(scheme, prefix=(_KEY,))), mode=mode, copies=copies)
    short, columns = reduced.short, reduced.columns
    before = copies * plan(scheme.original, scheme.rows).operations + _DRAW_WORK * rows * length
    after = copies * plan(short.original, short.rows).operations
    after += (whole + 4 * columns + _DRAW_WORK) * columns**2
    return reduced if before >= max(_LEAST_WORK, _SAVING * after) else scheme


@dataclass(frozen=True, kw_only=True)
class ReducedScheme(Scheme):
    """Samples with the same scores, in distribution, made from the tensors of :func:`shortened`."""

    mode: int
    copies: int
    """How many tensors are compressed alike."""

    @property
    def columns(self) -> int:
        """Those of the long mode's unfolding when the other modes have been compressed."""
        return self.copies * math.prod(without(self.shape, self.mode))

    @property
    def short(self) -> Scheme:
        """The compression of the shortened tensors that takes matrices.

        Tucker compression to as many rows as there are columns loses nothing, so it is skipped.
        """
        original, rows = list(self.original), list(self.rows)
        original[self.mode] = self.copies * math.prod(without(self.original, self.mode))
        if self.method in RANDOM_METHODS or self.shape[self.mode] * self.copies >= self.columns:
            rows[self.mode] = None
        return Scheme(
            tuple(original), tuple(rows), self.method, self.seed, self.stream, prefix=self.key
        )

    @property
    def fitted_shape(self) -> tuple[int, ...]:
        sides = list(self.short.shape)
        if self.method in RANDOM_METHODS:
            sides[self.mode] = min(self.shape[self.mode], self.columns)
        return tuple(sides)

    @property
    def matrix_entries(self) -> int:
        return self.short.matrix_entries + self.columns**2 * (self.method in RANDOM_METHODS)

    @property
    def scratch_entries(self) -> int:
        return max(self.matrix_entries, self.short.scratch_entries, math.prod(self.short.shape))

    def laid_out(self, source: DenseSource) -> DenseSource:
        return self.short.laid_out(source)

    def apply(self, sources: Sequence[Source], start: int, stop: int) -> Compression:
        if self.method not in RANDOM_METHODS:
            return self.short.apply(sources, start, stop)
        matrices = self.short.draw(sources[0], start, stop)
        (factor,) = self.from_blocks(functools.partial(self._factors, sources[0]), start, stop)
        sides = without(self.shape, self.mode)
        columns = _columns([source.project(matrices) for source in sources], self.mode)
        mixed = transpose(product(_roots(columns, math.prod(sides)), factor))
        return Compression(_folded(mixed, sides, self.mode), matrices)

    def compressed_loadings(self, loadings: Sequence[Array], found: Compression) -> list[Array]:
        """The long mode has no matrix to take its loadings along, so they are solved for."""
        starts = super().compressed_loadings(loadings, _without_mode(found, self.mode))
        xp, tensors = namespace(starts[0]), found.stacks[0]
        rest = [
            xp.broadcast_to(unit(rows), (len(tensors), *rows.shape[1:]))
            for rows in without(starts, self.mode)
        ]
        products = hadamard(gram(rows) for rows in rest).copy()
        add_to_diagonal(products, 1e-9)
        starts[self.mode] = solve(
            products, product(khatri_rao(rest), _columns([tensors], self.mode))
        )
        return starts

    def _factors(self, source: Source, key: Key) -> list[Array]:
        """One block of the long mode's L."""
        xp, size = self.generator(source), self.columns
        kept, length = self.shape[self.mode], self.original[self.mode]
        values = normal(xp, self.seed, (*key, self.mode), (self.block, size, size))
        factor = _bartlett(values, kept, self.seed, (*key, self.mode, 0))
        if self.method == "orthonormal" and kept < length:
            other = _bartlett(transpose(values), length - kept, self.seed, (*key, self.mode, 1))
            factor = solve_lower(xp.linalg.cholesky(gram(factor) + gram(other)), factor)
        elif self.method == "orthonormal":  # a rotation
            factor = xp.broadcast_to(xp.eye(size), factor.shape)
        return [move(factor, source.xp)]


def shortened(sources: Sequence[Source], mode: int) -> list[Source]:
    """Tensors whose unfoldings have the Gram matrix of these, and no more rows than columns."""
    first, sides = sources[0], without(sources[0].shape, mode)
    xp, width = first.xp, math.prod(sides)
    size = len(sources) * width
    cut = max(without(range(len(first.shape)), mode), key=first.shape.__getitem__)
    slab = 8 * math.prod(first.shape) // first.shape[cut]
    job = f"reducing the {first.shape[mode]:,} indices of mode {mode}"
    first.require(32 * size**2 + 3 * slab, job, "take a smaller slice")

    places, step = np.arange(width).reshape(sides), max(1, first.memory // 4 // slab)

    def slabs() -> Iterator[tuple[Array, Array]]:
        """Some columns of the unfoldings at a time, with their numbers."""
        for index, at in itertools.product(range(len(sources)), range(0, first.shape[cut], step)):
            chosen = np.arange(at, min(at + step, first.shape[cut]))
            pick = None if step >= first.shape[cut] else _selection(xp, chosen, first.shape[cut])
            numbers = index * width + places.take(chosen, axis=cut - (cut > mode)).ravel()
            part = sources[index].project(_only(pick, cut, first))
            yield xp.asarray(numbers), _columns([part], mode)

    def times_unfoldings(parts: Iterable[tuple[Array, Array]]) -> Array:
        products = xp.empty((1, size, size))
        for numbers, columns in parts:
            images = [source.project(_only(columns, mode, first)) for source in sources]
            products[0, numbers] = transpose(_columns(images, mode))[0]
        return products

    root, blurred = _cholesky(times_unfoldings(slabs()), width)
    if bool(blurred[0]):
        # Divided by that root, the columns have no direction that dwarfs the others.
        evening = solve_lower(root, xp.eye(size)[None])
        evened = (
            (rows, sum(product(evening[:, rows][..., some], part) for some, part in slabs()))
            for rows, _ in slabs()
        )
        products = product(times_unfoldings(evened), transpose(evening))
        values, vectors = top_eigenpairs((products + transpose(products)) / 2, size)
        root = product(root, transpose(vectors * xp.sqrt(xp.maximum(values, 0.0))[..., None]))
    stacks = _folded(transpose(root), sides, mode)
    return [DenseSource(xp.ascontiguousarray(stack[0]), first.memory) for stack in stacks]


def _selection(xp: ModuleType, chosen: np.ndarray, length: int) -> Array:
    return xp.asarray(1.0 * (chosen[:, None] == np.arange(length)))[None]


def _only(matrices: Array | None, mode: int, source: Source) -> list[Array | None]:
    return [matrices if n == mode else None for n in range(len(source.shape))]


def _without_mode(found: Compression, mode: int) -> Compression:
    return found._replace(matrices=[None if n == mode else m for n, m in enumerate(found.matrices)])


def _columns(stacks: Sequence[Array], mode: int) -> Array:
    """The fibres along ``mode`` of each tensor as rows, those of one stack after another's."""
    xp = namespace(stacks[0])
    parts = [
        transpose(xp.moveaxis(stack, mode + 1, 1).reshape(len(stack), stack.shape[mode + 1], -1))
        for stack in stacks
    ]
    return parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=1)


def _folded(matrices: Array, sides: Sequence[int], mode: int) -> list[Array]:
    """Unfoldings that lie side by side as stacks of tensors, with their rows along ``mode``."""
    xp = namespace(matrices)
    tensors = matrices.reshape(*matrices.shape[:2], -1, *sides)
    return [xp.moveaxis(tensors[:, :, n], 1, mode + 1) for n in range(tensors.shape[2])]


def _roots(columns: Array, measured: int) -> Array:
    """The Cholesky factor of each matrix's Gram matrix, by QR where rounding would blur it."""
    xp = namespace(columns)
    roots, blurred = _cholesky(gram(columns), measured)
    if len(items := xp.flatnonzero(blurred)):
        upper = xp.linalg.qr(transpose(columns[items]), mode="r")
        roots[items] = transpose(upper) * (1.0 - 2.0 * (diagonal(upper) < 0))[:, None]
    return roots


def _cholesky(products: Array, measured: int) -> tuple[Array, Array]:
    """Factors of Gram matrices, which are overwritten and may be singular, and which are blurred.

    The diagonal is raised by more than rounding can have lowered an eigenvalue. That is like
    noise of about a millionth of each column's size. It blurs the factor if the data's own noise
    is not well above that. The first ``measured`` columns tell, for any others repeat them.
    """
    energy = diagonal(products).copy()
    floor = EPS * energy.max(axis=-1, keepdims=True) + 1e-280
    raised = 16 * EPS * products.shape[-1] * (energy + floor)
    add_to_diagonal(products, raised)
    roots = namespace(products).linalg.cholesky(products)
    lost = (diagonal(roots) ** 2 < _CLEAR * raised) & (energy > 0)
    return roots, lost[:, :measured].any(axis=1)


def _bartlett(values: Array, freedom: int, seed: int, key: tuple[int, ...]) -> Array:
    """Factors L of Wishart matrices, from the normal ``values`` below the diagonal.

    With fewer degrees of freedom than rows, L has only that many columns.
    """
    xp = namespace(values)
    factor = xp.tril(values[..., :freedom], -1)
    count, _, width = factor.shape
    add_to_diagonal(factor, chi(xp, seed, key, freedom - np.arange(width), count))
    return factor
