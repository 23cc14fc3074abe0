"""Split-half validation: whether two halves of the samples give the same components."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..algebra.loadings import unit, without
from ..cp import components
from ..cp.plan import HALF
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
SPLITS = 6
MOST_SPLITS = 1000
FEWEST_SAMPLES = 4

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
    halves: np.ndarray = field(repr=False)
    """The half that each sample was in, 0 or 1, indexed ``[split, sample]``; -1 if in neither."""
    axes: tuple[Axis, ...] = field(repr=False)
    sample_mode: int

    @property
    def rank(self) -> int:
        return self.congruence.shape[2]

    @property
    def worst(self) -> np.ndarray:
        """Each split's lowest congruence, of any component in any mode but the samples."""
        return np.delete(self.congruence, self.sample_mode, axis=1).min(axis=(1, 2))

    @property
    def score(self) -> float:
        """The highest congruence that every component reaches in most splits."""
        return float(np.sort(self.worst)[(len(self.worst) - 1) // 2])

    @property
    def passed(self) -> bool:
        """Whether more than half of the splits pass, by reaching 0.95 for every component."""
        return self.score >= SAME

    @property
    def agreement_text(self) -> str:
        """How many splits pass, in words."""
        return f"{(self.worst >= SAME).sum()} of {len(self.worst)} split halves agree"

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

        return halves_plot.draw(self)

    def __str__(self) -> str:
        lowest = np.delete(self.congruence, self.sample_mode, axis=1).min(axis=1)
        lines = [
            {
                "split": str(split + 1),
                **{f"component {n + 1}": number(value, 3) for n, value in enumerate(values)},
                "passes": "yes" if min(values) >= SAME else "no",
            }
            for split, values in enumerate(lowest.tolist())
        ]
        verdict = "passes" if self.passed else "fails"
        return (
            f"Lowest congruence between the halves, in any mode but the samples\n\n{table(lines)}"
            f"\n\nRank {self.rank} {verdict}: {self.agreement_text} to {SAME}."
        )


def draw_splits(groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Up to ``count`` different splits of the groups, numbered from 0, as each sample's half."""
    rng, size = np.random.default_rng([seed, _KEY]), int(groups.max()) + 1
    found: dict[bytes, np.ndarray] = {}
    possible = math.comb(min(size, 64), min(size, 64) // 2) // (2 - size % 2)
    while len(found) < min(count, possible):
        sides = rng.permutation(size) % 2
        found.setdefault((sides ^ sides[0]).tobytes(), sides ^ sides[0])
    return np.array(list(found.values()))[:, groups]


def numbered(groups: Any, tensor: Tensor, mode: int) -> np.ndarray:
    """The caller's group labels as numbers from 0, for the samples that are not wholly missing."""
    count = tensor.source.shape[mode]
    if groups is None:
        if count < FEWEST_SAMPLES:
            raise InputError(
                f"two halves need {FEWEST_SAMPLES} samples, not {count}: check sample_mode"
            )
        return np.arange(count)
    labels = np.asarray(groups, dtype=object)
    if labels.shape != (tensor.shape[mode],):
        raise InputError(
            f"groups needs one label for each of the {tensor.shape[mode]} samples, such as its site"
        )
    names = labels[tensor.kept.get(mode, slice(None))].astype(str)
    _, numbers, sizes = np.unique(names, return_inverse=True, return_counts=True)
    if len(sizes) < 2 or np.sort(sizes)[: len(sizes) // 2].sum() < 2:
        raise InputError("these groups could leave a half with fewer than two samples: merge some")
    return numbers


def validate(
    search: Search,
    fit: Fit,
    small: Reduced,
    splits: np.ndarray,
    tensor: Tensor,
    mode: int,
    until_settled: bool = False,
) -> SplitHalf:
    """Fit the halves of each split. ``fit``, of the whole, only orders and signs the components.

    With ``until_settled``, the splits that could not change the verdict are left out.
    """
    loadings = small.objective.by_index(fit.loadings)
    whole = [f[0].T for f in components.standard_form(loadings, search.problem.constraints)[1]]
    found, passes = [], 0
    for index, sides in enumerate(splits):
        found.append(_fit_split(small, sides, whole, mode, [search.seed, _KEY, index]))
        passes += int(np.min(without(_match(found[-1]), mode)) >= SAME)
        if until_settled and not 2 * passes <= len(splits) < 2 * (
            passes + len(splits) - len(found)
        ):
            break
    by_mode = [np.moveaxis(np.array(rows), -1, 0) for rows in zip(*found, strict=True)]
    return SplitHalf(
        congruence=np.array([_match(pair) for pair in found]),
        factors=[np.moveaxis(tensor.widen(n, rows), 0, 2) for n, rows in enumerate(by_mode)],
        halves=np.nan_to_num(tensor.widen(mode, splits[: len(found)].T), nan=-1).T.astype(int),
        axes=tensor.axes,
        sample_mode=mode,
    )


def quickly(search: Search, fit: Fit, small: Reduced, tensor: Tensor, mode: int) -> SplitHalf:
    """The default splits, as far as it takes to settle the verdict."""
    drawn = draw_splits(np.arange(search.source.shape[mode]), SPLITS, search.seed)
    return validate(search, fit, small, drawn, tensor, mode, until_settled=True)


def _fit_split(
    small: Reduced, sides: np.ndarray, whole: Sequence[np.ndarray], mode: int, key: list[int]
) -> list[np.ndarray]:
    """For each mode, the loadings (half, component, index) of two fits that share no start."""
    rng, rank = np.random.default_rng(key), len(whole[0])
    pair, guide = [], whole
    for half in (0, 1):
        problem = small.part(mode, np.flatnonzero(sides == half))
        if not problem.source.squared_norm:  # a half of zeros has no components, so the split fails
            pair.append([np.zeros_like(rows) for rows in whole])
            continue
        fit = Search(problem, HALF, seed_of(rng)).fit(rank)
        pair.append(guide := _like(guide, _with_all_scores(small, fit, mode), mode))
    return [np.array(rows) for rows in zip(*pair, strict=True)]


def _match(pair: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [(first * second).sum(axis=1).clip(0, 1) for first, second in pair]


def _like(guide: Sequence[np.ndarray], loadings: list[np.ndarray], mode: int) -> list[np.ndarray]:
    """The loadings in the order, and with the signs, of ``guide``."""
    order = partners(cosines(without(guide, mode), without(loadings, mode)))
    pairs = zip(guide, (rows[order] for rows in loadings), strict=True)
    return [np.where((a * b).sum(axis=1, keepdims=True) < 0, -b, b) for a, b in pairs]


def _with_all_scores(small: Reduced, fit: Fit, mode: int) -> list[np.ndarray]:
    """A half's unit loadings, with scores for every sample in place of those for its own."""
    scored = small.objective.extended(small.source, small.constraints, fit.loadings, mode)
    return [unit(rows[0]) for rows in small.lifted(small.objective.by_index(scored))]
