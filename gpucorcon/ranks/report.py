"""A rank selection as one HTML file that needs no other."""

from __future__ import annotations

from ..labels import shape_text
from ..models import strongest
from ..models.report import CAPTIONS
from ..reporting import pages
from . import plot as selection_plot
from . import reasons
from . import table as evidence
from .record import SelectionRecord

_CAPTIONS = {
    "scores": "The evidence by rank. Negative core consistencies are drawn at 0.",
    "plausible": "The plausible ranks. A component keeps its colour from one to the next.",
    "halves": "Halves of the data, each fitted on its own. A sound component looks the same.",
}


def page(selection: SelectionRecord) -> str:
    return pages.page(
        "gpucorcon.ranks",
        "selection.html",
        lambda kind: selection_plot.draw(selection, kind),
        {kind: (CAPTIONS | _CAPTIONS)[kind] for kind in evidence.plots(selection)},
        title=reasons.components(selection.rank),
        choice=reasons.choice(selection),
        settings=selection.settings,
        selection=selection,
        shape=shape_text(selection.shape, " × "),
        lines=[evidence.line(item) for item in selection.evidence],
        strongest=strongest.names(selection.model),
        columns=evidence.COLUMNS,
        cannot_fail=evidence.cannot_fail(selection),
        kind=evidence.objective(selection).title,
    )
