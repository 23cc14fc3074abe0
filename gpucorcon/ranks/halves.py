"""Split-half validation: whether two halves of the samples give the same components."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..algebra.loadings import unit
from ..cp import components
from ..cp.constraints import ORTHOGONAL
from ..cp.plan import HALF
from ..cp.problem import Problem
from ..cp.search import Fit, Search
from ..data.tensors import Tensor
from ..errors import InputError
from ..labels import Axis
from ..options import seed_of
from ..reporting.text import number, table
from .pairing import cosines, partners
from .reduction import Reduced

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SAME = 0.95
"""The congruence from which loadings count as equal (Lorenzo-Seva and ten Berge 2006)."""
SPLITS, SPLITS_IN_DOUBT = 6, 24
"""By default, the fewest and the most."""
_LUCK = 0.05  # a majority is in doubt if tossing a coin would give as large a one this often
MOST_SPLITS = 1000

_KEY = 104  # of the random stream


@dataclass(frozen=True, eq=False)
class SplitHalf:
    """How well the components of a model replicate. ``print`` it for a table and the verdict."""

    congruence: np.ndarray = field(repr=False)
    """Between the two halves, indexed ``[split, mode, component]``. Components come in the order
    of the whole tensor's model. The halves share no sample, so in the sample mode it compares the
    scores that each half's loadings give to all the samples; that does not count for passing."""
    factors: list[np.ndarray] = field(repr=False)
    """For each mode, unit-length loadings indexed ``[split, half, index, component]``."""
    halves: np.ndarray | None = field(repr=False)
    """The half that each sample was in, 0 or 1, indexed ``[split, sample]``; -1 if in neither."""
    axes: tuple[Axis, ...] = field(repr=False)
    sample_mode: int | None
    """Like ``halves``, it is ``None`` if the counts were split, and every mode is compared."""
    in_doubt: bool = False
    """Whether the majority is so narrow that other splits could well overturn it."""

    @property
    def rank(self) -> int:
        return self.congruence.shape[2]

    @property
    def _lowest(self) -> np.ndarray:
        return self.congruence[:, _compared(len(self.axes), self.sample_mode)].min(axis=1)

    @property
    def worst(self) -> np.ndarray:
        """Each split's lowest congruence, of any component in any mode but the samples."""
        return self._lowest.min(axis=1)

    @property
    def score(self) -> float:
        """The highest congruence that every component reaches in most splits."""
        return float(np.sort(self.worst)[(len(self.worst) - 1) // 2])

    @property
    def passed(self) -> bool:
        """Whether more than half of the splits pass, by reaching 0.95 for every component."""
        return self.score >= SAME

    @property
    def _verdict(self) -> str:
        agree = f"{(self.worst >= SAME).sum()} of {len(self.worst)} split halves agree to {SAME}"
        doubt = ", but the verdict is in doubt" * self.in_doubt
        return f"Rank {self.rank} {'passes' if self.passed else 'fails'}{doubt}: {agree}"

    def plot(self) -> Figure:
        """Every half's loadings overlaid, with a row for each component and a column for each mode.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from gpucorcon import datasets, split_half
        >>> len(split_half(datasets.fluorescence(), 3, rng=0).plot().axes)
        6
        """
        from . import halves_plot

        modes = _compared(len(self.axes), self.sample_mode)
        return halves_plot.draw(self.factors, self.congruence, self.axes, modes, self._verdict)

    def __str__(self) -> str:
        lines = [
            {
                "split": str(split + 1),
                **{f"component {n + 1}": number(value, 3) for n, value in enumerate(values)},
                "passes": "yes" if min(values) >= SAME else "no",
            }
            for split, values in enumerate(self._lowest.tolist())
        ]
        which = " of the counts, in any mode"
        if self.sample_mode is not None:
            which = ", in any mode but the samples"
        return f"Lowest congruence between the halves{which}\n\n{table(lines)}\n\n{self._verdict}."


def _compared(modes: int, sample_mode: int | None) -> list[int]:
    return [n for n in range(modes) if n != sample_mode]


def _draw_splits(groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Up to ``count`` different splits of the groups, numbered from 0, as each sample's half."""
    rng, size = np.random.default_rng([seed, _KEY]), int(groups.max()) + 1
    found: dict[bytes, np.ndarray] = {}
    possible = math.comb(min(size, 64), min(size, 64) // 2) // (2 - size % 2)
    while len(found) < min(count, possible):
        sides = rng.permutation(size) % 2
        found.setdefault((sides ^ sides[0]).tobytes(), sides ^ sides[0])
    return np.array(list(found.values()))[:, groups]


def can_split(problem: Problem, rank: int, mode: int) -> bool:
    """Whether each half gets enough samples. Orthogonal scores need one for each component."""
    return problem.source.shape[mode] // 2 >= _fewest(problem, rank, mode)


def _fewest(problem: Problem, rank: int, mode: int) -> int:
    return max(2, rank * (problem.constraints[mode] is ORTHOGONAL))


def numbered(groups: Any, tensor: Tensor, problem: Problem, rank: int, mode: int) -> np.ndarray:
    """The caller's group labels as numbers from 0, for the samples that are not wholly missing."""
    count, fewest = tensor.source.shape[mode], _fewest(problem, rank, mode)
    if groups is None:
        if not can_split(problem, rank, mode):
            remedy = "check sample_mode" if fewest == 2 else "make another mode orthogonal"
            raise InputError(f"two halves need {2 * fewest} samples, not {count}: {remedy}")
        return np.arange(count)
    labels = np.asarray(groups, dtype=object)
    if labels.shape != (tensor.shape[mode],):
        raise InputError(
            f"groups needs one label for each of the {tensor.shape[mode]} samples, such as its site"
        )
    names = labels[tensor.kept.get(mode, slice(None))].astype(str)
    _, numbers, sizes = np.unique(names, return_inverse=True, return_counts=True)
    if len(sizes) < 2 or np.sort(sizes)[: len(sizes) // 2].sum() < fewest:
        raise InputError(
            f"these groups could leave a half with fewer than {fewest} samples: merge some"
        )
    return numbers


def validate(
    search: Search,
    fit: Fit,
    small: Reduced,
    tensor: Tensor,
    mode: int,
    groups: np.ndarray | None = None,
    count: int | None = None,
) -> SplitHalf:
    """Fit the halves of each split. ``fit``, of the whole, only orders and signs the components.

    Without a ``count``, the splits go on while the verdict is in doubt.
    """
    groups = np.arange(tensor.source.shape[mode]) if groups is None else groups
    most, whole = count or SPLITS_IN_DOUBT, _standard(search, fit)
    splits = _draw_splits(groups, most + 1, search.seed)  # one more, to know if there are others

    def pair(index: int) -> list[np.ndarray]:
        parts = (small.part(mode, np.flatnonzero(splits[index] == half)) for half in (0, 1))
        rng = np.random.default_rng([search.seed, _KEY, index])
        return _fit_pair(parts, whole, mode, rng, lambda fit: _with_all_scores(small, fit, mode))

    found = _tally(pair, count, len(splits), tensor, mode)
    sides = tensor.widen(mode, splits[: len(found.worst)].T)
    return replace(found, halves=np.nan_to_num(sides, nan=-1).T.astype(int))


def validate_whole(search: Search, fit: Fit, tensor: Tensor, count: int | None = None) -> SplitHalf:
    """:func:`validate` for an objective that makes its own halves, each with every index."""
    problem, whole = search.problem, _standard(search, fit)

    def pair(index: int) -> list[np.ndarray]:
        rng = np.random.default_rng([search.seed, _KEY, index])
        parts = (replace(problem, source=s) for s in problem.objective.halved(search.source, rng))
        return _fit_pair(parts, whole, None, rng, lambda fit: [unit(r[0]) for r in fit.loadings])

    return _tally(pair, count, MOST_SPLITS + 1, tensor, None)


def _standard(search: Search, fit: Fit) -> list[np.ndarray]:
    loadings = search.problem.objective.by_index(fit.loadings)
    return [f[0].T for f in components.standard_form(loadings, search.problem.constraints)[1]]


def _tally(
    pair: Callable[[int], list[np.ndarray]],
    count: int | None,
    possible: int,
    tensor: Tensor,
    mode: int | None,
) -> SplitHalf:
    found, passes, compared = [], 0, _compared(len(tensor.shape), mode)
    for index in range(min(count or SPLITS_IN_DOUBT, possible)):
        found.append(pair(index))
        passes += int(np.array(_match(found[-1]))[compared].min() >= SAME)
        if not count and len(found) >= SPLITS and not _in_doubt(passes, len(found)):
            break
    by_mode = [np.moveaxis(np.array(rows), -1, 0) for rows in zip(*found, strict=True)]
    return SplitHalf(
        congruence=np.array([_match(each) for each in found]),
        factors=[np.moveaxis(tensor.widen(n, rows), 0, 2) for n, rows in enumerate(by_mode)],
        halves=None,
        axes=tensor.axes,
        sample_mode=mode,
        in_doubt=len(found) < possible and _in_doubt(passes, len(found)),
    )


def _in_doubt(passes: int, splits: int) -> bool:
    as_large = sum(math.comb(splits, n) for n in range(min(passes, splits - passes) + 1))
    return bool(as_large / 2**splits > _LUCK)


def _fit_pair(
    halves: Iterable[Problem],
    whole: Sequence[np.ndarray],
    mode: int | None,
    rng: np.random.Generator,
    loadings_of: Callable[[Fit], list[np.ndarray]],
) -> list[np.ndarray]:
    """For each mode, the loadings (half, component, index) of two fits that share no start."""
    rank, pair, guide = len(whole[0]), [], whole
    for problem in halves:
        if not problem.source.squared_norm:  # a half of zeros has no components, so the split fails
            pair.append([np.zeros_like(rows) for rows in whole])
            continue
        fit = Search(problem, HALF, seed_of(rng)).fit(rank)
        pair.append(guide := _like(guide, loadings_of(fit), mode))
    return [np.array(rows) for rows in zip(*pair, strict=True)]


def _match(pair: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [(first * second).sum(axis=1).clip(0, 1) for first, second in pair]


def _like(
    guide: Sequence[np.ndarray], loadings: list[np.ndarray], mode: int | None
) -> list[np.ndarray]:
    """The loadings in the order, and with the signs, of ``guide``."""
    modes = _compared(len(guide), mode)
    order = partners(cosines([guide[n] for n in modes], [loadings[n] for n in modes]))
    pairs = zip(guide, (rows[order] for rows in loadings), strict=True)
    return [np.where((a * b).sum(axis=1, keepdims=True) < 0, -b, b) for a, b in pairs]


def _with_all_scores(small: Reduced, fit: Fit, mode: int) -> list[np.ndarray]:
    """A half's unit loadings, with scores for every sample in place of those for its own."""
    scored = small.objective.extended(small.source, small.constraints, fit.loadings, mode)
    return [unit(rows[0]) for rows in small.lifted(small.objective.by_index(scored))]
