"""The figures of one model."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from ... import options
from ...errors import InputError
from ...reporting.figures import STYLE
from ..diagnosis import PLOTS, Diagnosis
from . import core, loadings, maps, outliers

_ALONE = ("loadings", "components")  # these need no data


def kinds(found: Diagnosis) -> list[str]:
    """The figures that there is something for."""
    every = [kind for kind in PLOTS if kind != "core" or found.scorable]
    return list(_ALONE if found.x is None else every)


@rc_context(STYLE)
def draw(found: Diagnosis, kind: str, sample: Any = None) -> Figure:
    """``sample`` counts only for the residuals."""
    model, mode = found.model, found.model.sample_mode
    if options.one_of(kind, "kind of plot", PLOTS) in _ALONE:
        return loadings.draw(model, mode) if kind == "loadings" else maps.components(model, mode)
    if found.x is None:
        raise InputError(f"this plot needs the data that was fitted: call plot({kind!r}, x)")
    if kind == "core":
        return core.draw(found.consistency.core[0], found.consistency.score, model.shape)
    if kind == "residuals":
        if sample is None:
            index = int(np.nanargmax(found.influence[mode].rms))
        else:
            index = model.axes[mode].find(sample, model.shape[mode])[0]
        return maps.residuals(model, found.data, mode, index)
    if kind == "influence":
        return outliers.every_mode(found.influence, model.rank, mode)
    one = found.influence[mode]
    limits = one.leverage_limit, one.rms_limit
    return outliers.samples(one.axis, model.rank, (one.leverage, one.rms), limits, outliers.RMS)
