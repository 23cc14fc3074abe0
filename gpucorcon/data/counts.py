"""Whether a tensor holds counts, and those that are not zero, however it is stored."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ..backend.arrays import to_host
from ..errors import InputError
from .remote import RemoteSource
from .source import DenseSource, Source
from .sparse import SparseSource
from .streamed import DaskSource, StreamedSource, read

_BLOCK = 2**20  # entries of an array in memory that are looked at together
_GLANCE = 4096  # entries in the corner that shows most other data not to be counts
_BYTES_A_COUNT = 32  # in each mode, with the copies that a fit makes

Entries = tuple[list[np.ndarray], np.ndarray]
"""Coordinates in each mode, and values."""


def _are_counts(values: np.ndarray) -> np.ndarray:
    return (values >= 0) & (values == np.floor(values)) & (values < 2**53)


def mostly_zero_counts(source: Source) -> bool:
    """Whether all known entries are non-negative whole numbers, and more than half are 0."""
    source = source.source if isinstance(source, RemoteSource) else source
    corner = (slice(math.ceil(_GLANCE ** (1 / len(source.shape)))),) * len(source.shape)
    if isinstance(source, DenseSource) and not _are_counts(to_host(source.values[corner])).all():
        return False
    streamed = isinstance(source, StreamedSource | DaskSource)
    if streamed and not _are_counts(read(source.data, corner)).all():  # type: ignore[attr-defined]
        return False
    found = 0
    for _, values in _nonzero(source):
        found += len(values)
        if 2 * found >= source.observations or not _are_counts(values).all():
            return False
    return True


def nonzero_counts(source: Source) -> Entries:
    """The entries that are not 0, on the host. Anything but counts is refused."""
    parts, found = [], 0
    for coords, values in _nonzero(source):
        _require_counts(coords, values)
        parts.append((*coords, values))
        found += len(values)
        needed = _BYTES_A_COUNT * len(coords) * found
        source.require(needed, "holding the counts", "take a smaller slice")
    *coords, values = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return coords, values


def dealt(source: Source, rng: np.random.Generator) -> tuple[Source, Source]:
    """Two tensors on the host, between which a coin has dealt each event. Both have the gaps."""
    coords, values = nonzero_counts(source)

    def tensor(part: np.ndarray) -> Source:
        half = SparseSource(coords, part, source.shape, np, source.memory)
        if source.observed is None:
            return half
        return DenseSource(half.whole().values, source.memory, to_host(source.observed))

    first = rng.binomial(values.astype(np.int64), 0.5).astype(float)
    return tensor(first), tensor(values - first)


def _require_counts(coords: list[np.ndarray], values: np.ndarray) -> None:
    if (fine := _are_counts(values)).all():
        return
    value = values[first := fine.argmin()]
    if math.isnan(value):
        raise InputError("missing values need the whole tensor in memory: raise the memory option")
    kind = "negative" if value < 0 else "too large" if value > 1e15 else "not a whole number"
    raise InputError(
        f"the Poisson loss is for counts, and the entry at {tuple(int(c[first]) for c in coords)}"
        f" is {kind} ({value:.10g}): use the raw counts, neither centred nor scaled, or set the"
        " loss to squares"
    )


def _nonzero(source: Source) -> Iterator[Entries]:
    if isinstance(source, SparseSource):
        kept = slice(None) if source.values.all() else source.values != 0
        yield [c[kept] for c in source.coords], source.values[kept]
        return
    for window, block in _blocks(source):
        places = block.nonzero()
        yield [p + part.start for p, part in zip(places, window, strict=True)], block[places]


def _blocks(source: Source) -> Iterator[tuple[tuple[slice, ...], np.ndarray]]:
    if isinstance(source, StreamedSource | DaskSource):
        yield from ((window, read(source.data, window)) for window in source.windows())
        return
    values = source.whole().values
    step = max(1, _BLOCK // values[0].size)
    for at in range(0, len(values), step):
        window = (slice(at, at + step), *(slice(0, length) for length in values.shape[1:]))
        yield window, to_host(values[window])
