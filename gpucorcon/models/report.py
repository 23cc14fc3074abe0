"""One model as an HTML file that needs no other."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..labels import shape_text
from ..reporting import pages
from . import plot, strongest, summary
from .diagnosis import Diagnosis

CAPTIONS = {
    "loadings": "The loadings of each mode, largest component first.",
    "components": "Each component's contours, with the two loadings that make them.",
    "samples": "Samples to the right steer the model; samples at the top fit it badly.",
    "influence": "Leverage and residuals in every mode. Points above a dashed limit are orange.",
    "residuals": "One sample's data, the model of it, and what is left. Gaps are grey.",
    "core": "The best-fitting core. A trilinear model has ones on its superdiagonal and zeros "
    "elsewhere.",
}


def page(found: Diagnosis, sample: Any = None, settings: Mapping[str, Any] | None = None) -> str:
    model = found.model
    return pages.page(
        "gpucorcon.models",
        "model.html",
        lambda kind: plot.draw(found, kind, sample),
        {kind: CAPTIONS[kind] for kind in plot.kinds(found)},
        title=summary.title(model),
        settings=settings or {},
        model=model,
        shape=shape_text(model.shape, " × "),
        facts=summary.facts(found),
        strongest=strongest.names(model),
        cautions=summary.cautions(model),
        outliers={} if found.x is None else summary.outliers(found.influence),
    )
