"""Reports: HTML files that need no other."""

from __future__ import annotations

import base64
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
from matplotlib import rc_context
from matplotlib.figure import Figure

from .. import __version__
from .figures import render


def page(
    package: str,
    template: str,
    draw: Callable[[Any], Figure],
    captions: Mapping[Any, str],
    **values: Any,
) -> str:
    """Fill a package's template, which extends ``report.html``, with a figure for each caption.

    ``values`` holds a ``title``, the ``settings`` and whatever else the template names.
    """
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(p) for p in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A figure's text stays text, so the browser's fonts cover every script.
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figures = [
            (base64.b64encode(render(draw(kind), "svg")).decode(), caption)
            for kind, caption in captions.items()
        ]
    return environment.get_template(template).render(figures=figures, version=__version__, **values)
