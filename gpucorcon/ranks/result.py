"""What :func:`gpucorcon.select_rank` returns."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..present import output
from ..present.output import PathLike
from . import table as evidence
from .records import SelectionRecord
from .table import PlotKind

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class RankSelection(SelectionRecord):
    """A recommended number of components. ``print`` it for the evidence and the reason."""

    def summary(self) -> DataFrame:
        """One row of evidence for each rank; NaN marks a figure that was not computed."""
        from pandas import DataFrame

        return DataFrame(evidence.rows(self))

    def plot(self, kind: PlotKind = "scores", *, rank: int | None = None) -> Figure:
        """A figure, to show in a notebook or write with its ``savefig`` method.

        Parameters
        ----------
        kind
            ``"scores"`` for the evidence by rank, ``"core"`` for the core's elements,
            ``"loadings"`` for each mode's loadings, ``"samples"`` for leverage against residuals.
        rank
            For ``"core"`` and ``"loadings"``, a rank to show in place of the recommended one.
        """
        from ..ranks import plot as selection_plot

        return selection_plot.draw(self, kind, rank)

    def report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the answer, evidence, figures and settings as one self-contained HTML file."""
        from ..ranks import report

        output.check(path, overwrite)
        output.write(path, report.page(self), overwrite)

    def export_loadings(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write ``weights.csv`` and one ``mode_N.csv`` for each mode, and return their paths."""
        return evidence.at_rank(self).model.export_loadings(folder, overwrite=overwrite)

    def __str__(self) -> str:
        return evidence.text(self)
