"""The ranks of many tensors, one at a time on each core or on each worker of a cluster."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Iterable, Mapping, Sized
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..backend.resources import cores, free_memory
from ..backend.workers import cluster_map, parallel_map
from ..errors import GpucorconError, InputError
from ..options import Progress, Rng, memory_bytes, seed_of
from ..reporting import progress as bar
from .call import select_rank
from .checks import Checks
from .result import RankSelection

if TYPE_CHECKING:
    from pandas import DataFrame


class Selections(list[RankSelection | None]):
    """A selection for each tensor, in order. One that failed is ``None``."""

    def __init__(self, outcomes: Iterable[RankSelection | str], names: Iterable[Any]) -> None:
        by_name = dict(zip(names, outcomes, strict=True))
        super().__init__(None if isinstance(one, str) else one for one in by_name.values())
        self.names = list(by_name)
        """The tensors' keys, or else their positions."""
        self.errors = {name: one for name, one in by_name.items() if isinstance(one, str)}
        """Why each tensor that failed did, by its name."""

    def summary(self) -> DataFrame:
        """The answers as a table.

        Returns
        -------
        pandas.DataFrame
            A row for each tensor, with its ``rank``, ``confidence``, ``plausible`` ranks,
            ``explained`` percentage and ``cautions``, or else its ``error``.

        Examples
        --------
        >>> from gpucorcon import datasets
        >>> select_ranks({"a": datasets.fluorescence(rank=2)}, rng=0).summary()["rank"].to_dict()
        {'a': 2}
        """
        from pandas import DataFrame

        rows = [
            {"cautions": "", "error": self.errors[name]}
            if found is None
            else {
                "rank": found.rank,
                "confidence": found.confidence,
                "plausible": list(found.plausible),
                "explained": found.model.explained if found.model else 0.0,
                "cautions": " ".join(found.cautions),
                "error": "",
            }
            for name, found in zip(self.names, self, strict=True)
        ]
        columns = ["rank", "confidence", "plausible", "explained", "cautions", "error"]
        return DataFrame(rows, self.names, columns).astype({"rank": "Int64"})


def select_ranks(
    tensors: Iterable[Any] | Mapping[Any, Any],
    *,
    rng: Rng = None,
    memory: int | str | None = None,
    client: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Selections:
    """Run :func:`select_rank` on many tensors, such as a chromatogram's intervals, on every core.

    A tensor that fails gives a warning, and the others go on.

    Parameters
    ----------
    tensors
        A list, a dictionary by name, or a generator. Only a few are drawn from it at a time.
    rng
        The seed. Each answer is the one that ``select_rank`` gives with it.
    memory
        The memory that this machine's cores share, or that each task on a cluster may take.
    client
        A Dask client, whose workers then take the tensors.
    progress
        Called with the tensors done and their number, in place of the bar that a terminal shows.
    **options
        Any other options of ``select_rank``, such as ``varying``.

    Returns
    -------
    Selections
        A list, with ``summary()`` and ``errors``. Its selections do not keep their tensors, and so
        have no split halves or compressions.

    Examples
    --------
    >>> from gpucorcon import datasets
    >>> [found.rank for found in select_ranks([datasets.fluorescence(rank=2)], rng=0)]
    [2]
    """
    inspect.signature(select_rank).bind(None, **options)
    if len(getattr(tensors, "shape", ())) in (1, 2, 3) and getattr(tensors, "dtype", 0) != "O":
        raise InputError("select_ranks takes a list of tensors: for one, use select_rank")
    count = len(tensors) if isinstance(tensors, Sized) else None
    items = tensors.values() if isinstance(tensors, Mapping) else tensors
    workers = 1 if client or options.get("backend") == "cupy" else min(cores(), count or cores())
    if memory is not None or not client:
        allowed = 0.8 * free_memory() if memory is None else memory_bytes(memory)
        options["memory"] = max(1, int(allowed / workers))
    work = functools.partial(_attempt, options | {"rng": seed_of(rng)})
    outcomes: list[RankSelection | str] = []
    with ExitStack() as stack:
        progress = progress or stack.enter_context(bar.progress())
        stream = (
            cluster_map(work, items, client)
            if client
            else parallel_map(work, items, workers, processes=True)
        )
        for outcome in stack.enter_context(closing(stream)):
            outcomes.append(outcome)
            progress(len(outcomes), count or len(outcomes) + 1)
    found = Selections(outcomes, tensors if isinstance(tensors, Mapping) else range(len(outcomes)))
    for name, error in found.errors.items():
        warnings.warn(f"no rank for {name!r}: {error}", stacklevel=2)
    return found


def _attempt(options: dict[str, Any], x: Any) -> RankSelection | str:
    """A selection without its tensor, or the checks that would need it, or why there is none."""
    try:
        found = select_rank(x, **options)
    except GpucorconError as error:
        return str(error)
    except Exception as error:  # whatever it is, it must not cost the other tensors' answers
        return f"{type(error).__name__}: {error}"
    evidence = tuple(replace(item, checks=Checks()) for item in found.evidence)
    return replace(found, evidence=evidence, _selector=None)
