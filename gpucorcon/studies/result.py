"""What :func:`gpucorcon.study` returns. Every array here is in host memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ..options import Ratio
from ..reporting.output import PathLike
from . import table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True)
class Baseline:
    """The uncompressed tensor's fit at one rank."""

    rank: int
    score: float
    explained: float
    converged: bool
    degenerate: bool
    informative: bool
    """False where the core has no spare entries, so that any converged fit scores 100."""


@dataclass(frozen=True, eq=False)
class Cell:
    """The samples of one rank, method and ratio: one raw score and two flags for each."""

    rank: int
    method: str
    ratio: Ratio
    shape: tuple[int, ...]
    too_far: bool
    """Compression made a mode shorter than the rank."""
    informative: bool
    scores: np.ndarray = field(repr=False)
    converged: np.ndarray = field(repr=False)
    degenerate: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class Study:
    """The scores of a compression study. ``print`` it for a table.

    Attributes
    ----------
    shape, ranks, methods, ratios, denominator
        What was studied.
    seed, backend
        Pass them as ``rng`` and ``backend`` to repeat the study.
    baseline
        The uncompressed fits, from rank 1 to two past the highest rank studied.
    cells
        The samples of each rank, method and ratio.
    """

    shape: tuple[int, ...]
    ranks: tuple[int, ...]
    methods: tuple[str, ...]
    ratios: tuple[Ratio, ...]
    denominator: str
    seed: int
    backend: str
    baseline: tuple[Baseline, ...] = field(repr=False)
    cells: tuple[Cell, ...] = field(repr=False)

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
        return table.find(self, rank, method, ratio).scores

    def summary(self) -> DataFrame:
        """A table with one row for each rank, method and ratio.

        Returns
        -------
        pandas.DataFrame
            ``q1``, ``median``, ``q3`` and ``mean`` describe the scores clipped at 0. The mean is
            taken after pulling outliers in to the box plot's whiskers. ``uncompressed`` is the
            raw score of the whole tensor. ``converged`` and ``degenerate`` are shares of the
            samples. ``too_far`` marks a mode compressed below the rank, and ``cannot_fail`` a
            core so small that every converged fit gets the same score.

        Examples
        --------
        >>> from gpucorcon import datasets, study
        >>> result = study(datasets.fluorescence(), 2, ratios=0.1, samples=5, rng=0)
        >>> result.summary()["method"].tolist()
        ['gaussian', 'orthonormal', 'tucker']
        """
        from pandas import DataFrame

        return DataFrame(table.rows(self))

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
        from .file import save

        save(self, path, overwrite)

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
        from .file import load

        return load(path)

    def __str__(self) -> str:
        return table.text(self)
