"""What :func:`gpucorcon.study` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..options import Ratio
from ..present.output import PathLike
from . import file as study_file
from . import table as study_table
from .records import StudyRecord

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
        from . import plot as study_plot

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
