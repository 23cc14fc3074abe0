"""A rank selection as one HTML file that needs no other."""

from __future__ import annotations

from ..cp.report import CAPTIONS
from ..labels import shape_text
from ..present import pages
from . import plot as selection_plot
from . import table as evidence
from .records import SelectionRecord

_CAPTIONS = {"scores": "The evidence by rank. Negative core consistencies are drawn at 0."}


def page(selection: SelectionRecord) -> str:
    return pages.page(
        "gpucorcon.ranks",
        "selection.html",
        lambda kind: selection_plot.draw(selection, kind),
        {kind: (CAPTIONS | _CAPTIONS)[kind] for kind in evidence.plots(selection)},
        title=evidence.answer(selection),
        settings=selection.settings,
        selection=selection,
        shape=shape_text(selection.shape, " × "),
        lines=[evidence.line(item) for item in selection.evidence],
        columns=evidence.COLUMNS,
        cannot_fail=evidence.CANNOT_FAIL,
    )
