"""The runs as the solver takes them: (run, scan, channel), with a sum of squares of 1."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from ...algebra.spectra import leading_pairs
from ...backend.arrays import Array, move, namespace, squared_norm, to_host, transpose
from ...backend.linalg import qr
from ...data import Source

_BRIDGED = 2  # missing scans in a row that are interpolated


@dataclass(frozen=True, eq=False)
class Runs:
    values: Array
    """Zero in the gaps."""
    scale: float
    """What the data was divided by."""
    known: Array
    """Which scans of each run take part. Zeros in the others leave the fit as it is without."""
    gaps: Array
    """The flat positions of the missing entries in those scans."""

    @classmethod
    def of(cls, source: Source, varying: int) -> Runs:
        """Nothing in the model says what a wholly missing scan held, but its neighbours do."""
        dense, order = source.whole(), (0, varying, 3 - varying)
        xp, values = dense.xp, dense.values.transpose(order)
        known, gaps = np.ones(values.shape[:2], dtype=bool), np.zeros(0, dtype=int)
        if dense.observed is not None:
            host = np.where(to_host(dense.observed).transpose(order), to_host(values), np.nan)
            known = _bridge(host)
            gaps = np.flatnonzero(np.isnan(host) & known[..., None])
            values = move(np.nan_to_num(host), xp)
        scale = math.sqrt(squared_norm(values)) or 1.0
        return cls(xp.ascontiguousarray(values / scale), scale, move(known, xp), move(gaps, xp))

    def scans(self, guesses: Array) -> Array:
        """Every run's scans in one matrix, for each of a batch of ``guesses`` at the gaps."""
        flat = self.values.reshape(1, -1)
        if len(self.gaps):
            flat = flat.repeat(len(guesses), axis=0)
            flat[:, self.gaps] = guesses
        return flat.reshape(len(flat), -1, self.values.shape[2])

    def guesses(self, elutions: Array, spectra: Array) -> Array:
        """The model's values in the gaps."""
        if not len(self.gaps):
            return namespace(spectra).zeros((len(spectra), 0))
        return (transpose(elutions) @ spectra).reshape(len(spectra), -1).take(self.gaps, axis=1)

    @functools.cached_property
    def filled(self) -> Array:
        """The scans in one matrix, with each gap at its channel's last reading before it."""
        xp, values = namespace(self.values), self.values
        if len(self.gaps):
            latest = np.broadcast_to(np.arange(values.shape[1])[:, None], values.shape).copy()
            latest.reshape(-1)[to_host(self.gaps)] = 0
            values = np.take_along_axis(to_host(values), np.maximum.accumulate(latest, 1), 1)
        return move(values, xp).reshape(-1, values.shape[2])

    def directions(self, count: int) -> Array:
        """The strongest directions among the channels, as rows."""
        return self._pairs[1][0, :count]

    def noise(self, rank: int) -> float:
        """Its standard deviation, if all beyond this many directions is noise."""
        left = max(0.0, float(self._pairs[0][0, rank:].sum()))
        return math.sqrt(left / max(1, int(self.known.sum()) * (self.values.shape[2] - rank)))

    def energies(self, guesses: Array) -> Array:
        """The sum of squares in each such direction, for one set of guesses at the gaps."""
        return (_pairs(self.scans(guesses)) if len(self.gaps) else self._pairs)[0][0]

    @functools.cached_property
    def _pairs(self) -> tuple[Array, Array]:
        return _pairs(self.filled[None])

    def compressed(self, width: int) -> Runs:
        """Runs of ``width`` scans, with the cross products of these in as many directions.

        PARAFAC2 sees a run only through its cross products, so they have nearly the same model.
        """
        xp, directions = namespace(self.values), self.directions(width)
        small = (self.filled @ directions.T).reshape(*self.values.shape[:2], -1)
        values = (qr(small)[1] if small.shape[1] > small.shape[2] else small) @ directions
        return Runs(values, self.scale, xp.ones(values.shape[:2], dtype=bool), self.gaps[:0])


def _pairs(scans: Array) -> tuple[Array, Array]:
    return leading_pairs(scans, 1, min(scans.shape[1:]))


def _bridge(values: np.ndarray) -> np.ndarray:
    """Interpolate short stretches of missing scans, in place. Returns which scans now have data."""
    known = ~np.isnan(values).all(axis=2)
    for run, seen in zip(values, known, strict=True):
        at = np.flatnonzero(seen)
        for n in np.flatnonzero((np.diff(at) > 1) & (np.diff(at) <= _BRIDGED + 1)):
            before, after = at[n : n + 2]
            run[before + 1 : after] = np.linspace(run[before], run[after], after - before + 1)[1:-1]
    return ~np.isnan(values).all(axis=2)
