"""One model's fit, cautions and outliers, in words."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from ..labels import shape_text
from ..preparation.repeat import describe
from ..reporting.text import number, printable
from .diagnosis import Diagnosis
from .influence import Influence
from .record import ModelRecord

_MOST_OUTLIERS = 12


def title(model: ModelRecord) -> str:
    return f"{model.rank} component{'s' * (model.rank > 1)}"


def heading(model: ModelRecord) -> str:
    return f"{model.objective.title} model of a {shape_text(model.shape)} tensor, {title(model)}"


def explained(model: ModelRecord) -> str:
    return f"{model.explained:.3f} % of the {model.objective.measure}"


def facts(found: Diagnosis) -> dict[str, str]:
    model, scored = found.model, found.x is not None and found.scorable
    orthogonal = () if model.orthogonal is None else (model.orthogonal,)

    def names(modes: Sequence[int]) -> str:
        return ", ".join(printable(model.axes[mode].name) for mode in modes)

    others = {"unimodal": names(model.unimodal), "orthogonal": names(orthogonal)}
    others["entry weights"] = "given" * model.weighted
    return {
        "explained": explained(model),
        **({"CORCONDIA": number(found.consistency.score)} if scored else {}),
        "non-negative": names(model.nonnegative) or "no mode",
        **{name: words for name, words in others.items() if words},
        "preparation": "; ".join(describe(model.preparation)) or "none",
        "search": model.stopped or ("converged" if model.converged else "not converged"),
    }


def cautions(model: ModelRecord) -> list[str]:
    found: list[str] = []
    if model.degenerate:
        remedies = ["one orthogonal mode"] * (model.orthogonal is None and not model.varying)
        implied = {0} if model.varying else set()  # PARAFAC2's scores are never negative
        remedies += ["non-negativity"] * (not {*model.nonnegative} - implied)
        found.append(
            "The model is degenerate, with components that cancel or lie in the gaps, so do not"
            f" interpret them: try {' or '.join([*remedies, 'fewer components'])}."
        )
    elif model.overfactored:
        found.append("A component could be dropped at no cost: try a lower rank.")
    if not model.converged:
        found.append("The fit did not converge, so its loadings are approximate.")
    return found


def outliers(modes: Sequence[Influence]) -> dict[str, str]:
    """For each mode, the slices above a limit."""
    lines = {}
    for mode in modes:
        named = list(_stretches(mode))
        more = len(named) - _MOST_OUTLIERS
        listed = ", ".join(named[:_MOST_OUTLIERS]) + f" and {more} more" * (more > 0)
        lines[printable(mode.axis.title)] = listed or "none"
    return lines


def _stretches(mode: Influence) -> Iterator[str]:
    """Along a scale, neighbours that pass the same limit are named together."""
    values, found = mode.axis.values, mode.outliers
    scale = values is not None and values.dtype.kind == "f"
    for why, run in itertools.groupby(mode.axis.labels(len(mode.leverage)), found.get):
        labels = [printable(label) for label in run] if why else []
        if scale and len(labels) > 2:
            labels = [f"{labels[0]} to {labels[-1]}"]
        yield from (f"{label} ({why})" for label in labels)
