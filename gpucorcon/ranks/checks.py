"""The figures of a rank that are neither printed nor weighed, and so wait until they are read."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..backend.devices import on_input_device
from ..cp.consistency import Consistency
from ..cp.search import Fit, Search
from ..data.tensors import Tensor
from ..models.model import CPModel
from . import halves, reduction


@dataclass(frozen=True, eq=False)
class Work:
    """What it takes to check one fit."""

    model: CPModel
    """Its arrays say which device to work on."""
    search: Search
    tensor: Tensor
    fit: Fit
    core: Consistency
    denominator: str
    verify: Callable[[], None]
    """Refuses a tensor that has changed since it was fitted."""

    @on_input_device
    def excess(self, spare: int) -> float:
        problem = self.search.problem
        freedom = problem.objective.freedom(problem.source, self.model.rank)
        noise = spare * self.fit.loss / max(1, freedom)
        return self.core.excess(self.search.source) / noise if noise else math.nan

    @on_input_device
    def spread(self) -> tuple[float, float, float] | None:
        small = self._reduced()
        return small and reduction.spread(small, self.fit, self.search.seed, self.denominator)

    @on_input_device
    def halves(self) -> halves.SplitHalf | None:
        mode, rank = self.model.sample_mode, self.model.rank
        if not self.search.problem.objective.halves_samples:
            self.verify()
            return halves.validate_whole(self.search, self.fit, self.tensor)
        if not (halves.can_split(self.search.problem, rank, mode) and (small := self._reduced())):
            return None
        return halves.validate(self.search, self.fit, small, self.tensor, mode)

    def _reduced(self) -> reduction.Reduced | None:
        search, rank = self.search, self.model.rank
        if not reduction.has_room(search, rank, self.model.sample_mode):
            return None
        self.verify()
        return reduction.reduced(search, rank, self.model.sample_mode, reduction.is_small(search))


class Checks:
    """Each figure is computed when it is first read. One that was not given is ``None``."""

    def __init__(self, **jobs: Callable[[], Any]) -> None:
        self._jobs = {name: functools.cache(job) for name, job in jobs.items()}
        self._known: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self._jobs[name]() if name in self._jobs else self._known.get(name)

    def __getstate__(self) -> dict[str, Any]:
        """The tensor stays behind, so this is the last chance."""
        return {"_jobs": {}, "_known": self._known | {name: self[name] for name in self._jobs}}
