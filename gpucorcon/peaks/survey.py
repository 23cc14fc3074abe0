"""Every interval of a chromatogram with its rank and its compounds, and the tables of them."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..backend.arrays import to_host
from ..labels import LabeledTensor
from ..models import drift, profiles, tables
from ..preparation.loaded import on_host
from ..ranks.many import select_ranks
from ..ranks.result import RankSelection
from ..reporting.text import csv, inert
from . import intervals

SURE = 0.8
"""The confidence below which an interval is doubtful."""


class Compound(NamedTuple):
    """One component of an interval's model. A baseline has no time."""

    component: int
    label: str
    time: float
    areas: np.ndarray
    apexes: np.ndarray
    spectrum: np.ndarray


@dataclass(frozen=True)
class Interval:
    number: int
    start: float
    end: float
    found: RankSelection | None
    error: str
    step: float
    """The mean time between the whole chromatogram's scans. All areas are on its scale."""

    @property
    def confidence(self) -> float:
        return self.found.confidence if self.found else 0.0

    @property
    def notes(self) -> Sequence[str]:
        return self.found.cautions if self.found else [self.error]

    @functools.cached_property
    def compounds(self) -> list[Compound]:
        """In the order in which they elute, and then any baseline."""
        if not (model := self.found and self.found.model):
            return []
        names, areas = drift.names(model), to_host(model.scores)
        areas = areas * profiles.step(model.times) / self.step
        times = profiles.retention_times(model.elutions, model.times)
        apexes = profiles.apexes(model.elutions, model.times)
        return [
            Compound(n, f"{self.number}.{place} {names[n]}", times[n], *columns)
            for place, n in enumerate(np.argsort(times, kind="stable").tolist(), start=1)
            for columns in [(areas[:, n], apexes[:, n], model.spectra[:, n])]
        ]

    def row(self) -> dict[str, Any]:
        found = self.found
        return {
            "interval": self.number,
            "start": self.start,
            "end": self.end,
            "rank": found and found.rank,
            "confidence": self.confidence,
            "lowest plausible": found and found.plausible[0],
            "highest plausible": found and found.plausible[-1],
            "peaks": found and sum(bool(np.isfinite(one.time)) for one in self.compounds),
            "explained": found and found.model and found.model.explained,
            "notes": " ".join(self.notes),
        }


@dataclass(frozen=True)
class Survey:
    x: LabeledTensor
    varying: int
    times: np.ndarray
    total: np.ndarray
    """The mean run's signal at each time, summed over the channels."""
    intervals: list[Interval]

    @classmethod
    def of(
        cls,
        x: LabeledTensor,
        varying: int,
        spans: Sequence[tuple[float, float]] | None,
        **options: Any,
    ) -> Survey:
        """Select each interval's rank. Without ``spans``, cut at the valleys of the signal."""
        times = profiles.places(x.axes[varying], x.shape[varying])
        runs = np.array([on_host(x[n]).sum(axis=2 - varying) for n in range(x.shape[0])])
        seen = np.isfinite(runs).sum(axis=0)
        total = np.nansum(runs, axis=0) / np.maximum(seen, 1)
        if seen.any():
            total = np.interp(np.arange(len(total)), np.flatnonzero(seen), total[seen > 0])
        cuts = intervals.at_valleys(total) if spans is None else intervals.at_times(times, spans)
        found = select_ranks(_Parts(x, varying, cuts), varying=varying, **options)
        step = profiles.step([times])
        ends = [(float(times[cut].min()), float(times[cut].max())) for cut in cuts]
        listed = [
            Interval(n + 1, start, end, one, found.errors.get(n, ""), step)
            for n, ((start, end), one) in enumerate(zip(ends, found, strict=True))
        ]
        return cls(x, varying, times, total, listed)

    def tables(self) -> dict[str, str]:
        """The text of each of the :data:`TABLES`."""
        compounds = [one for interval in self.intervals for one in interval.compounds]
        rows = [interval.row() for interval in self.intervals]
        found = [csv(rows[0], ({**row, "notes": inert(row["notes"])}.values() for row in rows))]
        for mode, field in ((0, "areas"), (0, "apexes"), (3 - self.varying, "spectrum")):
            columns = {inert(one.label): getattr(one, field) for one in compounds}
            axis = self.x.axes[mode]
            found.append(tables.labeled(axis, columns) if columns else csv([inert(axis.title)], []))
        return dict(zip(TABLES, found, strict=True))


TABLES = ("intervals.csv", "peaks.csv", "times.csv", "spectra.csv")


@dataclass(frozen=True)
class _Parts:
    """The intervals' tensors, each read only when its turn comes."""

    x: LabeledTensor
    varying: int
    cuts: Sequence[slice]

    def __len__(self) -> int:
        return len(self.cuts)

    def __iter__(self) -> Iterator[LabeledTensor]:
        for cut in self.cuts:
            part = self.x[(slice(None),) * self.varying + (cut,)]
            yield LabeledTensor(on_host(part), part.axes)
