"""What :func:`gpucorcon.study` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..options import Ratio
from ..reporting import output
from ..reporting.output import PathLike
from . import file, summary, table
from .record import StudyRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Study(StudyRecord):
    """The scores of a compression study. ``print`` it for a table.

    Attributes
    ----------
    shape, ranks, methods, ratios, denominator
        What was studied.
    seed, backend
        Pass them as ``rng`` and ``backend`` to repeat the study.
    baseline
        The uncompressed fits, from rank 1 to two past the highest rank studied. Those that were
        not studied are fitted when this is first read, on a copy of the tensor.
    cells
        The samples of each rank, method and ratio.
    """

    def scores(self, rank: int, method: str, ratio: Ratio) -> np.ndarray:
        """The raw score of each sample in one cell.

        Parameters
        ----------
        rank, method, ratio
            The cell, as it was given to :func:`gpucorcon.study`.

        Returns
        -------
        numpy.ndarray
            One score for each sample. Negative scores are not clipped.

        Examples
        --------
        >>> from gpucorcon import datasets, study
        >>> result = study(datasets.fluorescence(), 2, ratios=0.1, samples=5, rng=0)
        >>> result.scores(2, "gaussian", 0.1).round()
        array([100., 100., 100., 100., 100.])
        """
        return summary.find(self, rank, method, ratio).scores

    def safe_ratio(self, rank: int, method: str) -> Ratio | None:
        """How far the tensor can be compressed and keep its score.

        Parameters
        ----------
        rank, method
            One of each that was studied.

        Returns
        -------
        float, tuple or None
            The smallest ratio down to which both quartiles stay within 10 points of the
            uncompressed score, with all scores clipped at 0. A cell that is too far, or cannot
            fail, is never safe. ``None`` if even the mildest compression is not safe. A ratio that
            shortens no mode does not count.

        Examples
        --------
        >>> from gpucorcon import datasets, study
        >>> result = study(datasets.fluorescence(), 3, ratios=[0.5, 0.03], samples=20, rng=0)
        >>> result.safe_ratio(3, "orthonormal")
        0.5
        """
        return summary.safe_ratio(self, rank, method)

    def summary(self) -> DataFrame:
        """A table with one row for each rank, method and ratio.

        Returns
        -------
        pandas.DataFrame
            ``q1``, ``median``, ``q3`` and ``mean`` describe the scores clipped at 0. The mean is
            taken after pulling outliers in to the box plot's whiskers. ``uncompressed`` is the
            raw score of the whole tensor. ``converged`` and ``degenerate`` are shares of the
            samples. ``too_far`` marks a mode compressed below the rank, and ``cannot_fail`` a
            core so small that the score says nothing about the data.
            ``uncompressed_degenerate`` marks a rank whose uncompressed score is unstable.

        Examples
        --------
        >>> from gpucorcon import datasets, study
        >>> result = study(datasets.fluorescence(), 2, ratios=0.1, samples=5, rng=0)
        >>> result.summary()["method"].tolist()
        ['gaussian', 'orthonormal', 'tucker']
        """
        from pandas import DataFrame

        return DataFrame(summary.rows(self))

    def plot(self, rank: int | None = None) -> Figure:
        """The uncompressed scores by rank, and box plots of each method's scores at one rank.

        Parameters
        ----------
        rank
            One of the studied ranks. The default is the one whose uncompressed score is nearest
            to 50, where compression has the most to spoil.

        Returns
        -------
        matplotlib.figure.Figure
            Write it to a file with its ``savefig`` method.

        Examples
        --------
        >>> from gpucorcon import datasets, study
        >>> result = study(datasets.fluorescence(), 2, ratios=0.1, samples=5, rng=0)
        >>> len(result.plot().axes)
        4
        """
        from .plot import draw

        return draw(self, rank)

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write everything, raw scores included, as JSON; see ``docs/study-format.md``.

        Parameters
        ----------
        path
            The file to write. Its folder is made if need be.
        overwrite
            Whether an existing file may be replaced.

        Examples
        --------
        See :meth:`load`.
        """
        output.write(path, file.text(self), overwrite)

    @staticmethod
    def load(path: PathLike) -> Study:
        """Read a study that :meth:`save` wrote.

        Parameters
        ----------
        path
            The file to read.

        Returns
        -------
        Study

        Examples
        --------
        >>> import tempfile
        >>> from gpucorcon import datasets, study
        >>> result = study(datasets.fluorescence(), 2, ratios=0.1, samples=5, rng=0)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.save(f"{folder}/study.json")
        ...     Study.load(f"{folder}/study.json").ranks
        (2,)
        """
        return Study(**vars(file.load(path)))

    def __str__(self) -> str:
        return table.text(self)
