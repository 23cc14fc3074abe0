"""What :func:`gpucorcon.study` and :func:`gpucorcon.select_rank` return."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .models.compression import Ratio
from .present import evidence, study_file, study_table
from .present.evidence import PlotKind
from .present.output import PathLike
from .workflows.records import SelectionRecord, StudyRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Study(StudyRecord):
    """The scores of a compression study. ``print`` it for a table."""

    def scores(self, rank: int, method: str, ratio: Ratio) -> np.ndarray:
        """The raw score of each sample in one cell, negative ones included."""
        return study_table.find(self, rank, method, ratio).scores

    def summary(self) -> DataFrame:
        """One row for each rank, method and ratio.

        ``q1``, ``median``, ``q3`` and ``mean`` describe the scores clipped at 0, and the mean is
        taken after pulling outliers in to the box plot's whiskers. ``uncompressed`` is the raw
        score of the whole tensor. ``converged`` and ``degenerate`` are shares of the samples.
        ``too_far`` marks a mode compressed below the rank, and ``cannot_fail`` a core so small
        that every converged fit gets the same score.
        """
        from pandas import DataFrame

        return DataFrame(study_table.rows(self))

    def plot(self, rank: int | None = None) -> Figure:
        """The uncompressed scores by rank, and box plots of each method's scores at ``rank``.

        The default is the studied rank whose uncompressed score is nearest to 50, where
        compression has the most to spoil. Write the figure with its ``savefig`` method.
        """
        from .present import study_plot

        return study_plot.draw(self, rank)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write everything, raw scores included, as JSON; see ``docs/study-format.md``."""
        study_file.save(self, path, overwrite)

    @classmethod
    def load(cls, path: PathLike) -> Study:
        """Read a study that :meth:`save` wrote."""
        return cls(**vars(study_file.load(path)))

    def __str__(self) -> str:
        return study_table.text(self)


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
        from .present import selection_plot

        return selection_plot.draw(self, kind, rank)

    def report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the answer, evidence, figures and settings as one self-contained HTML file."""
        from .present import report

        report.write(self, path, overwrite)

    def export_loadings(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write ``weights.csv`` and one ``mode_N.csv`` for each mode, and return their paths."""
        from .present import loadings

        return loadings.export(self, folder, overwrite)

    def __str__(self) -> str:
        return evidence.text(self)
