"""Warnings about an answer. Each names a likely cause, and something that the user can do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ..algebra.loadings import without
from ..cp.given import host_factors
from ..cp.problem import Problem
from ..cp.search import Search
from ..models import influence, summary
from ..models.model import CPModel
from ..reporting.text import printable, share
from . import reasons, residuals
from .record import SelectionRecord
from .scan import Scan
from .shifts import Drift

_NEGATIVE_SHARE, _NEGATIVE_COST = 0.01, 1.25
_WILD, _MOST_NAMED = 9, 5  # times the median squared residual; samples or cells
_ALONE = 0.95  # the leverage from which a sample has a component to itself
_FLAT = 0.998  # the congruence of a baseline's loadings with a constant
_EXACT = 100 - 1e-10  # percent explained


def about(
    found: SelectionRecord,
    scan: Scan,
    cut_short: bool,
    left_in: Sequence[Sequence[int]],
    by_user: bool,
    drift: Drift | None,
) -> Iterator[str]:
    source, top = scan.problem.source, found.settings["max_rank"]
    at_hand = scan.at_hand
    if drift:
        name = printable(found.axes[drift.mode].name)
        yield (
            f"Peaks seem to drift along {name}, which misleads both the rank and the scores: name"
            " that mode as varying, so that each sample has its own profiles."
        )
    if cut_short:
        remedy = "raise the highest rank, or leave it out" if top else "no more can be scored"
        held = reasons.components(top or len(found.evidence) - 1)
        yield f"The data seems to hold more than {held}: {remedy}."
    elif found.rank not in found.plausible and not by_user:
        yield "The other evidence does not support this rank: compare it with the plausible ones."
    if found.strays:
        yield (
            f"Stray cells were left out, at {_cells(found, found.strays)}: correct them, or mark"
            " them as missing before any other fit."
        )
    if left_in:
        yield (
            f"Stray cells at {_cells(found, left_in)} could not be left out, and may count in the"
            " rank: correct them, and try again."
        )
    if at_hand and all(scan.problem.nonnegative):
        yield from _negative_values(scan, max(found.rank, 1))
    if model := found.model:
        yield from summary.cautions(model)
        if drift:  # it explains the twins, and the samples that stand out
            return
        yield from _of_components(model, found.evidence[found.rank - 1].twins)
        # With a varying mode, a compound may well be in one run alone.
        yield from _of_profiles(scan, found.rank) if model.varying else _lone_samples(found)
        if not cut_short and model.explained < _EXACT:
            yield from _outliers(found, model)
            fit = scan.ranks[found.rank - 1].fit
            if at_hand and residuals.has_ridge(source, fit, found.sample_mode):
                yield "The residuals lie along a diagonal ridge, as scatter does: mask the scatter."


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(map(printable, names[:_MOST_NAMED])) + f" and {more} more" * (more > 0)


def _cells(found: SelectionRecord, cells: Sequence[Sequence[int]]) -> str:
    labels = [axis.labels(length) for axis, length in zip(found.axes, found.shape, strict=True)]
    named = ([names[i] for names, i in zip(labels, cell, strict=True)] for cell in cells)
    return _listed([f"({', '.join(cell)})" for cell in named])


def _samples(found: SelectionRecord, indices: np.ndarray) -> str:
    labels = found.axes[found.sample_mode].labels(found.shape[found.sample_mode])
    return _listed([labels[n] for n in indices])


def _negative_values(scan: Scan, rank: int) -> Iterator[str]:
    """If the model would fit clearly better without non-negativity."""
    search, source = scan.search, scan.problem.source.whole()
    negative = source.sum_of_squares(np.minimum(source.values, 0)) / source.squared_norm
    if negative > _NEGATIVE_SHARE:
        free = Search(Problem(source), search.plan, search.seed).rough(rank)
        if scan.ranks[rank - 1].fit.loss > _NEGATIVE_COST * free.loss:
            yield (
                f"Negative values make {share(negative)} of the sum of squares, and non-negative"
                " loadings cannot fit them: drop the constraint, or correct the blank."
            )


def _of_components(model: CPModel, twins: float) -> Iterator[str]:
    if twins > reasons.TWINS and not model.overfactored:
        remedy = "try" if model.varying else "name the mode that drifts as varying, or try"
        yield (
            "Two components have the same loading in one mode, so they may be one that changes"
            f" between samples: {remedy} one component fewer."
        )
    others = without(host_factors(model), model.sample_mode)
    flatness = np.min([abs(np.nansum(f, 0)) / np.isfinite(f).sum(0) ** 0.5 for f in others], axis=0)
    if model.rank > 1 and flatness.max() > _FLAT:
        yield (
            f"Component {flatness.argmax() + 1} is a flat baseline, and counts in the rank:"
            " subtract it if you want the number of sources."
        )


def _of_profiles(scan: Scan, rank: int) -> Iterator[str]:
    """The rank counts spectra, which PARAFAC2's profiles may not be able to follow."""
    fit, own = scan.ranks[rank - 1].fit, scan.measures()[rank - 1]
    if (missed := (fit.loss - fit.judged_loss) / scan.problem.total) > own.gained / 2:
        cause = "allow negative values, or " * any(scan.problem.nonnegative[1:])
        yield (
            f"The model misses {100 * missed:.2g} % that profiles of any shape would explain, so"
            f" its areas are unsure: {cause}cut the interval so that its peaks move together."
        )
    if scan.finished and rank == len(scan.ranks) and not own.exact:
        yield "There may be more compounds than so few scans or channels can show: use more."


def _lone_samples(found: SelectionRecord) -> Iterator[str]:
    """Among few samples, a high leverage is nothing unusual."""
    leverage = found.leverage
    if leverage is not None and influence.leverage_limit(leverage) < 1 and any(leverage > _ALONE):
        named = _samples(found, np.flatnonzero(leverage > _ALONE))
        yield (
            f"A component rests on one sample alone: check {named}, and unless it should differ,"
            " try again without it."
        )


def _outliers(found: SelectionRecord, model: CPModel) -> Iterator[str]:
    """Samples that fit far worse than the rest, even for their size."""
    if found.residuals is None or found.leverage is None:
        return
    occupied = influence.occupied(found.leverage, found.residuals)
    squares = np.where(occupied, found.residuals, np.nan)
    scores = host_factors(model)[found.sample_mode] * np.array(model.weights.tolist())
    sizes = np.where(occupied, (scores**2).sum(axis=1), np.nan)
    allowed = _WILD * np.nanmedian(squares) * np.maximum(sizes / (np.nanmedian(sizes) or 1), 1)
    wild = np.flatnonzero((squares > allowed) & (squares > influence.squares_limit(squares)))
    part = squares[wild].sum() / (np.nansum(squares) or 1)
    if part > 0.25 and len(wild) <= max(1, occupied.sum() // 5):
        remedy = (
            "which may hold a further compound" if model.varying else "and try again without them"
        )
        yield (
            f"Outlying samples hold {share(part)} of the residuals: check"
            f" {_samples(found, wild[np.argsort(-squares[wild])])}, {remedy}."
        )
