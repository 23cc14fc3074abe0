"""From whatever the caller passes as a tensor to a checked source."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np

from ..algebra.loadings import without
from ..backend.arrays import Array, move, namespace, on_gpu, squared_norm, to_host
from ..backend.choice import choose
from ..backend.cost import HOST_ENTRIES, Job
from ..backend.resources import free_memory
from ..errors import InputError, TooLargeError
from ..labels import Axis, Step, default_axes, preparation_of
from ..options import MOST_MODES, memory_bytes
from . import DaskSource, DenseSource, Source, SparseSource, StreamedSource
from .checks import checked_norm, has_gaps
from .streamed import read
from .unwrap import more_modes, unwrap
from .weights import checked_weights

LOADED_SHARE = 0.25
_BYTES_AN_INDEX = 64  # the least that any job takes


@dataclass(frozen=True)
class Input:
    """The caller's tensor before any of it is read."""

    data: Any
    axes: tuple[Axis, ...]
    preparation: tuple[Step, ...] = ()
    weights: np.ndarray | None = None
    """Each entry's weight, in a shape that broadcasts to the tensor's."""
    varying: int | None = None
    """The mode in which each sample has its own profiles. It keeps its wholly missing slices."""
    lengths: tuple[int, ...] = ()
    """Each sample's length in that mode, if they came as a list of matrices."""
    times: tuple[np.ndarray, ...] = ()
    """Their labels in that mode, if those are numbers that one axis cannot hold."""

    @classmethod
    def of(cls, x: Any, least_modes: int = 3) -> Input:
        """Check all that the type and shape can tell."""
        preparation, remedy = preparation_of(x), more_modes(x)
        x, axes = (x, None) if type(x) is np.ndarray else unwrap(x)
        if x.dtype.kind == "c":
            raise InputError("the tensor is complex: pass its real part or its magnitude")
        if x.dtype.kind not in "biuf":
            raise InputError(f"the tensor holds {x.dtype} values: pass an array of real numbers")
        if len(x.shape) < least_modes:
            raise InputError(
                f"the data has shape {tuple(x.shape)}, but at least {least_modes} modes are"
                f" needed: {remedy}"
            )
        if math.isnan(entries := math.prod(x.shape)):  # Dask gives NaN for unknown lengths
            raise InputError("the Dask array's shape is unknown: call its compute_chunk_sizes()")
        if not entries:
            raise InputError(
                f"the tensor is empty (shape {tuple(x.shape)}): check the data or slice"
            )
        return cls(x, axes or default_axes(len(x.shape)), preparation)

    def weighted(self, entry_weights: Any) -> Input:
        if entry_weights is None:
            return self
        return replace(self, weights=checked_weights(entry_weights, self.axes, self.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    @property
    def sparse(self) -> bool:
        return hasattr(self.data, "nnz")

    def backend(self, name: str, work: Job | float) -> ModuleType:
        """Where to do a job. A number stands for that many operations an entry, in passes.

        A GPU would not get the passes over a small tensor or a Dask array. Those over a sparse
        tensor would be thousands of calls, so ``auto`` leaves all its work on the CPU.
        """
        entries = math.prod(self.shape)
        if not isinstance(work, Job):
            work = Job(entries * work * (entries > HOST_ENTRIES and not hasattr(self.data, "dask")))
        job = Job() if self.sparse else work._replace(upload=8 * entries)
        return choose(name, resident=on_gpu(self.data), work=job)

    def array(self, xp: ModuleType, dtype: Any = np.float64) -> Array:
        """The whole tensor in memory, with NaN where it is masked; no copy if it already is."""
        if self.sparse:
            raise InputError(
                "this call takes dense input: for a sparse tensor use tucker or compress"
            )
        if on_gpu(self.data) or type(self.data) is np.ndarray:
            return move(self.data, xp, dtype)
        if 8 * math.prod(self.shape) > free_memory():
            raise TooLargeError(
                f"this call needs the whole tensor, {8e-6 * math.prod(self.shape):,.0f} MB, in"
                " memory: use tucker or compress, which stream"
            )
        return move(read(self.data, ...), xp, dtype)

    def open(self, xp: ModuleType, memory: int | str | None = None, client: Any = None) -> Tensor:
        """Load the tensor if it takes at most a quarter of the memory allowed, else stream it."""
        if len(self.shape) > MOST_MODES:
            raise InputError(
                f"the tensor has {len(self.shape)} modes, and the limit is {MOST_MODES}: drop those"
                " of length 1, or merge some by reshaping"
            )
        size = 8 * math.prod(self.shape)
        allowed = memory_bytes(memory) if memory is not None else int(0.8 * free_memory())
        if xp is not np:
            allowed = min(allowed, int(0.8 * free_memory(xp)))
        loads = size <= LOADED_SHARE * allowed
        source: Source
        if self.weights is not None:
            if self.sparse or not (loads or on_gpu(self.data)):
                raise InputError(
                    "entry weights need the whole tensor in memory, and dense: convert it, raise"
                    " the memory option, or take a smaller slice"
                )
            return self.in_memory(xp, allowed)
        if self.sparse:
            source = _sparse_source(self.data, xp, allowed)
        elif hasattr(self.data, "dask") and (client or _default_client() or not loads):
            source = DaskSource(self.data, xp, allowed, client)
        elif loads or on_gpu(self.data):
            return self.in_memory(xp, allowed)
        else:
            source = StreamedSource(self.data, xp, allowed)
        return self._tensor(source, {})

    def _tensor(self, source: Source, kept: dict[int, np.ndarray]) -> Tensor:
        given = self.preparation, self.weights, self.lengths, self.times
        return Tensor(source, self.axes, self.shape, kept, *given)

    def in_memory(self, xp: ModuleType, allowed: int) -> Tensor:
        values = self.array(xp)
        if not (values.flags.c_contiguous or values.flags.f_contiguous):
            values = xp.ascontiguousarray(values)
        norm, weights = squared_norm(values), None
        if self.weights is not None:
            values = xp.where(move(self.weights, xp) > 0, values, np.nan)
            norm = squared_norm(values)
        if has_gaps(values, norm):
            weights = ~xp.isnan(values)
            if not bool(weights.any()):
                raise InputError("every entry is missing: check the data or slice")
            values = xp.where(weights, values, 0.0)
            norm = squared_norm(values)
        norm = checked_norm(norm, all_zero=not norm and not bool(values.any()))
        if self.weights is None:
            return self._without_empty_slices(DenseSource(values, allowed, weights, norm))
        weights = move(self.weights, xp) * (xp.ones(self.shape) if weights is None else weights)
        weights /= weights.sum() / xp.count_nonzero(weights)  # so residuals keep the data's unit
        return self._without_empty_slices(DenseSource(values, allowed, weights))

    def _without_empty_slices(self, source: DenseSource) -> Tensor:
        kept = {}
        for mode, axis in enumerate(self.axes):
            if source.observed is None:
                break
            seen = to_host(source.observed.any(axis=tuple(without(range(len(self.shape)), mode))))
            if not seen.all() and mode != self.varying:
                gone = np.flatnonzero(~seen)
                names = [
                    str(i) if axis.values is None else f"{i} ({axis.values[i]})" for i in gone[:8]
                ]
                listed = ", ".join(names) + (f" and {len(gone) - 8} more" if len(gone) > 8 else "")
                warnings.warn(
                    f"{axis.name} is wholly missing at index {listed}: left out, with NaN loadings",
                    stacklevel=6,
                )
                kept[mode] = np.flatnonzero(seen)
                source = source.select(mode, source.xp.asarray(kept[mode]))
        if source.weights is not None and bool((source.weights == 1).all()):
            source = DenseSource(source.values, source.memory)
        return self._tensor(source, kept)


@dataclass(frozen=True)
class Tensor:
    """A source and what is needed to give results back in the caller's terms."""

    source: Source
    axes: tuple[Axis, ...]
    shape: tuple[int, ...]
    kept: dict[int, np.ndarray] = field(default_factory=dict)
    """For each mode that has wholly missing slices, the indices that the source holds."""
    preparation: tuple[Step, ...] = ()
    entry_weights: np.ndarray | None = None
    """As the caller gave them, to broadcast to ``shape``."""
    lengths: tuple[int, ...] = ()
    times: tuple[np.ndarray, ...] = ()

    def widen(self, mode: int, rows: Array) -> Array:
        """Values for the source's indices of a mode, with NaN for the slices left out."""
        if mode not in self.kept:
            return rows
        xp = namespace(rows)
        full = xp.full((self.shape[mode], *rows.shape[1:]), np.nan)
        full[xp.asarray(self.kept[mode])] = rows
        return full

    def narrow(self, loadings: Sequence[Array]) -> list[Array]:
        """One model's loadings as a batch of one, without the slices that were left out."""
        xp, kept = namespace(loadings[0]), self.kept
        cut = (r[:, xp.asarray(kept[n])] if n in kept else r for n, r in enumerate(loadings))
        return [rows[None] for rows in cut]

    def require_complete(self, call: str) -> None:
        if self.kept or not self.source.complete:
            raise InputError(
                f"{call} cannot take missing values (NaN): slice them off, or use tucker, parafac"
                " or study, which can"
            )


def _default_client() -> bool:
    distributed = sys.modules.get("distributed")
    try:
        return distributed is not None and bool(distributed.default_client())
    except ValueError:
        return False


def _sparse_source(data: Any, xp: ModuleType, allowed: int) -> SparseSource:
    from scipy.sparse import coo_array

    if getattr(data, "fill_value", 0) != 0:
        raise InputError(
            "a sparse tensor's fill value must be 0: pass it dense, with NaN for missing"
        )
    if (needed := _BYTES_AN_INDEX * sum(data.shape)) > allowed:
        raise TooLargeError(
            f"a sparse tensor of shape {tuple(data.shape)} needs about {needed / 1e6:,.0f} MB for"
            " its indices, used or not: number them without holes, or raise the memory option"
        )
    coo = data.asformat("coo")
    coords: Sequence[np.ndarray] = tuple(coo.coords)
    summed = coo_array((coo.data.astype(np.float64), coords), shape=coo.shape, copy=True)
    summed.sum_duplicates()
    if not np.isfinite(summed.data).all():
        raise InputError("a sparse tensor cannot hold NaN or infinite values: remove those entries")
    source = SparseSource(summed.coords, summed.data, summed.shape, xp, allowed)
    checked_norm(source.squared_norm, all_zero=not summed.data.any())
    return source
