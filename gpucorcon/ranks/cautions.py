"""Warnings about an answer. Each names a likely cause, and something that the user can do."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..algebra.loadings import reconstruct, without
from ..cp.given import host_factors
from ..cp.problem import Problem
from ..cp.search import Search
from ..models import influence
from ..models.model import CPModel
from ..reporting.text import printable, share
from . import reasons
from .scan import Measures, Scan

if TYPE_CHECKING:
    from .result import RankSelection

_UNSURE = 0.6
_SAMPLES_EACH = 8  # for each component, from which a sound model's halves can be expected to agree
_EXCESS = 3  # times what noise alone would put in the core
_LOOKED_AT = 2**24  # entries up to which a tensor in memory is searched for causes
_NEGATIVE_SHARE, _NEGATIVE_COST = 0.01, 1.25
_WILD, _MOST_NAMED = 9, 5  # times the median squared residual; samples
_FLAT = 0.998  # the congruence of a baseline's loadings with a constant
_RIDGE_SHARE, _RIDGE_OF_DATA = 0.4, 1e-3  # of the residuals' sum of squares, and of the data's


def about(
    found: RankSelection, scan: Scan, measures: Sequence[Measures], by_user: bool, cut_short: bool
) -> Iterator[str]:
    source = scan.search.source
    at_hand = source.in_memory and math.prod(source.shape) <= _LOOKED_AT
    negative = 0.0
    if at_hand:
        negative = float((np.minimum(source.whole().values, 0) ** 2).sum()) / source.squared_norm
    if cut_short:
        limited = found.settings["max_rank"] == found.rank
        remedy = "raise max_rank, or leave it out" if limited else "no higher rank can be scored"
        yield f"The data seems to hold more than {reasons.components(found.rank)}: {remedy}."
    if negative > _NEGATIVE_SHARE and _constraint_costs(scan, max(found.rank, 1)):
        yield (
            f"Negative values make {share(negative)} of the sum of squares, and non-negative"
            " loadings cannot fit them: drop the constraint, or correct the blank."
        )
    if found.model is not None:
        yield from _of_model(found.model, measures[found.rank - 1], negative)
        if not cut_short and not measures[found.rank - 1].exact:
            yield from _outliers(found)
            if at_hand and _has_ridge(scan, found.rank):
                yield (
                    "The residuals lie along a diagonal ridge, as scatter does: set it to NaN,"
                    " for fluorescence with eem.mask_scatter."
                )
        if not cut_short:
            yield from _of_halves(found, measures[found.rank - 1], source.shape[found.sample_mode])
    if found.confidence < _UNSURE and not (by_user or cut_short):
        others = [rank for rank in found.candidates if rank and rank != found.rank]
        compare = f": compare the loadings at rank {others[0]}" if others else ""
        if found.settings["rule"] == "threshold":
            yield f"The other evidence gives this rank little support{compare}."
        else:
            yield f"No rank stands out, as happens when the data is not quite trilinear{compare}."


def _of_halves(found: RankSelection, measures: Measures, samples: int) -> Iterator[str]:
    """Few samples excuse failed halves, unless the core is inconsistent beyond its noise too."""
    if not found.halves or found.halves.passed:
        return
    threshold = found.settings["threshold"]
    if samples >= _SAMPLES_EACH * found.rank:
        yield (
            f"The components do not replicate ({found.halves.agreement_text}), so one may be"
            ' too weak or rest on a few samples: see which in plot("halves") before you'
            " interpret them."
        )
    elif measures.excess > _EXCESS and reasons.is_inconsistent(measures, threshold):
        yield (
            "Neither the core nor the split halves support this model, as happens when the data is"
            " not trilinear: compare it with a Tucker model before you interpret the components."
        )


def _of_model(model: CPModel, measures: Measures, negative: float) -> Iterator[str]:
    if model.degenerate:
        could = not model.nonnegative and negative <= _NEGATIVE_SHARE
        remedy = "non-negativity" if could else "fewer components"
        yield (
            "The model is degenerate, with components that cancel or lie in the gaps, so do not"
            f" interpret them: try {remedy}."
        )
    elif not model.converged:
        yield "The fit did not converge: refit it with parafac and a higher max_iter."
    elif measures.twins > reasons.TWINS:
        yield (
            "Two components have the same loading in one mode, so they may be one that shifts"
            " between samples: align the peaks, or try one component fewer."
        )
    others = without(host_factors(model), model.sample_mode)
    flatness = np.min([abs(np.nansum(f, 0)) / np.isfinite(f).sum(0) ** 0.5 for f in others], axis=0)
    if model.rank > 1 and flatness.max() > _FLAT:
        yield (
            f"Component {flatness.argmax() + 1} is a flat baseline, and counts in the rank:"
            " subtract it if you want the number of sources."
        )


def _constraint_costs(scan: Scan, rank: int) -> bool:
    """Whether the model would fit clearly better without non-negativity."""
    search = scan.search
    if not all(search.problem.nonnegative):
        return False
    free = Search(Problem(search.source), search.plan, search.seed).rough(rank)
    return scan.ranks[rank - 1].fit.loss > _NEGATIVE_COST * free.loss


def _outliers(found: RankSelection) -> Iterator[str]:
    """Samples that fit far worse than the rest, even for their size."""
    if found.residuals is None or found.model is None:
        return
    scores = host_factors(found.model)[found.sample_mode] * np.array(found.model.weights.tolist())
    residuals, sizes = found.residuals, (scores**2).sum(axis=1)
    allowed = _WILD * np.nanmedian(residuals) * np.maximum(sizes / (np.nanmedian(sizes) or 1), 1)
    wild = np.flatnonzero((residuals > allowed) & (residuals > influence.squares_limit(residuals)))
    part = residuals[wild].sum() / (np.nansum(residuals) or 1)
    if part > 0.25 and len(wild) <= max(1, len(residuals) // 5):
        labels = found.axes[found.sample_mode].labels(len(residuals))
        worst = wild[np.argsort(-residuals[wild])][:_MOST_NAMED]
        names = ", ".join(printable(labels[n]) for n in worst)
        more = f" and {len(wild) - len(worst)} more" * (len(wild) > len(worst))
        yield (
            f"Outlying samples hold {share(part)} of the residuals: check {names}{more}, and try"
            " again without them."
        )


def _has_ridge(scan: Scan, rank: int) -> bool:
    """Whether much of the residuals lies near one slanted line across the samples' matrices."""
    source = scan.search.source.whole()
    if len(source.shape) != 3 or min(without(source.shape, scan.sample_mode)) < 6:
        return False
    residuals = source.values - reconstruct(scan.ranks[rank - 1].fit.loadings)[0]
    if source.observed is not None:
        residuals *= source.observed
    image = np.square(residuals, out=residuals).sum(axis=scan.sample_mode)
    image = image if len(image) >= len(image.T) else image.T
    rows, columns = np.arange(len(image))[:, None], np.arange(len(image.T))
    peaks, width = image.argmax(axis=0), max(1.0, len(image) / 30)
    # Lines through the peaks of two columns a quarter of the image apart.
    step = max(2, len(columns) // 4)
    for first in columns[: -step : max(1, len(columns) // 16)]:
        slope = (peaks[first + step] - peaks[first]) / step
        line = peaks[first] + slope * (columns - first)
        followed = columns[abs(peaks - line) <= width]
        near = image[abs(rows - line) <= width].sum()
        slanted = len(followed) >= 0.4 * len(columns) and np.ptp(peaks[followed]) > 4 * width
        if slanted and near > max(_RIDGE_SHARE * image.sum(), _RIDGE_OF_DATA * source.squared_norm):
            return True
    return False
