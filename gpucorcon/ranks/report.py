"""A rank selection as one HTML file that needs no other."""

from __future__ import annotations

import base64
import warnings

import jinja2
from matplotlib import rc_context

from .. import __version__
from ..labels import shape_text
from ..present import figures, output
from . import plot as selection_plot
from . import table as evidence
from .records import SelectionRecord

_CAPTIONS = {
    "scores": "The evidence by rank. Negative core consistencies are drawn at 0.",
    "core": "The least-squares core. A trilinear model has ones on its superdiagonal and zeros "
    "elsewhere.",
    "loadings": "The loadings of each mode, largest component first.",
    "samples": "Samples to the right steer the model; samples at the top fit it badly.",
}


def write(selection: SelectionRecord, path: output.PathLike, overwrite: bool) -> None:
    output.check(path, overwrite)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gpucorcon.ranks"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        selection=selection,
        answer=evidence.answer(selection),
        shape=shape_text(selection.shape, " × "),
        lines=[evidence.line(item) for item in selection.evidence],
        columns=evidence.COLUMNS,
        cannot_fail=evidence.CANNOT_FAIL,
        figures=[(_svg(selection, kind), _CAPTIONS[kind]) for kind in evidence.plots(selection)],
        version=__version__,
    )
    output.write(path, page, overwrite)


def _svg(selection: SelectionRecord, kind: str) -> str:
    """A figure in base 64. Its text stays text, so the browser's fonts cover every script."""
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        svg = figures.render(selection_plot.draw(selection, kind), "svg")
    return base64.b64encode(svg).decode()
