"""What :func:`gpucorcon.select_rank` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend.devices import on_input_device
from ..errors import InputError
from ..labels import Axis
from ..models.model import CPModel
from ..reporting import output
from ..reporting.output import PathLike
from . import table
from .halves import SplitHalf
from .table import PlotKind

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from .selection import Selector


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of one rank. NaN marks a figure that was not computed."""

    rank: int
    explained: float
    """Percent of the observed entries' sum of squares."""
    corcondia: float
    informative: bool
    """False where the score is 100 only because the core has no spare entries."""
    spread: tuple[float, float, float]
    """Quartiles of the score, clipped at 0, under random orthonormal compression."""
    gain: float
    """What this rank explains beyond the one before, over what fitting noise would explain."""
    excess: float
    """What a free core explains beyond the model, over what fitting noise would explain."""
    agreement: float
    """The share of starts that reached the best fit, from 0 to 1."""
    twins: float
    """The highest congruence of two components in one mode, other than the samples."""
    split_half: float
    """The congruence that every component reaches in most split halves. They pass from 0.95."""
    confidence: float
    converged: bool
    degenerate: bool
    supported: bool
    verdict: str
    """A few words on why the rule does or does not support this rank."""
    model: CPModel = field(repr=False)
    """Only roughly fitted at a rank that could not win: :meth:`RankSelection.at` converges it."""
    core: np.ndarray = field(repr=False)
    """The least-squares core behind ``corcondia``."""


@dataclass(frozen=True, eq=False)
class RankSelection:
    """A number of components. ``print`` it for the evidence and the reason.

    Rank 0 means no trilinear structure, and no model.
    """

    rank: int
    confidence: float
    """The chance that ``rank`` is right, from 0 to 1, as calibrated on simulated tensors."""
    candidates: dict[int, float]
    """The confidence in the recommended rank, and then in each other that has 0.01 or more."""
    reason: str
    cautions: tuple[str, ...]
    """One sentence for each thing that should change what you do next; often there is none."""
    model: CPModel | None = field(repr=False)
    halves: SplitHalf | None = field(repr=False)
    """The model's split halves, as many of six as it took to settle whether most pass."""
    evidence: tuple[Evidence, ...] = field(repr=False)
    """One for each rank from 1 up."""
    shape: tuple[int, ...] = field(repr=False)
    axes: tuple[Axis, ...] = field(repr=False)
    sample_mode: int = field(repr=False)
    leverage: np.ndarray | None = field(repr=False)
    """Each sample's leverage in the model; NaN for a sample that is wholly missing."""
    residuals: np.ndarray | None = field(repr=False)
    """Each sample's sum of squared residuals."""
    settings: dict[str, Any] = field(repr=False)
    """The options of the call, with the seed and the backend that it used."""
    _selector: Selector | None = field(default=None, repr=False)

    @on_input_device
    def at(self, rank: int) -> RankSelection:
        """The same selection at a rank of your choice.

        It goes back to the tensor, so do not change that in the meantime.

        Parameters
        ----------
        rank
            Any rank from 1, whether or not it is in the table.

        Returns
        -------
        RankSelection
            With that rank's converged model, confidence, cautions, plots, report and exports.
            Its ``candidates`` are unchanged.

        Examples
        --------
        >>> from gpucorcon import datasets, select_rank
        >>> found = select_rank(datasets.fluorescence(rank=3), rng=0)
        >>> found.rank, found.at(2).model.rank
        (3, 2)
        """
        if self._selector is None:
            raise InputError(
                "a copied or unpickled selection no longer has its tensor: call select_rank again,"
                " or parafac at this rank"
            )
        return self._selector.at(rank)

    def summary(self) -> DataFrame:
        """The evidence as a table.

        Returns
        -------
        pandas.DataFrame
            One row for each rank. NaN marks a figure that was not computed.

        Examples
        --------
        >>> from gpucorcon import datasets, select_rank
        >>> select_rank(datasets.fluorescence(), max_rank=3, rng=0).summary()["rank"].tolist()
        [1, 2, 3]
        """
        from pandas import DataFrame

        return DataFrame(table.rows(self))

    def plot(self, kind: PlotKind = "scores", *, rank: int | None = None) -> Figure:
        """A figure, to show in a notebook or write with its ``savefig`` method.

        Parameters
        ----------
        kind
            ``"scores"`` for the evidence by rank, ``"core"`` for the core's elements,
            ``"loadings"`` for each mode's loadings, ``"samples"`` for leverage against residuals,
            ``"halves"`` for the split halves overlaid.
        rank
            For ``"core"`` and ``"loadings"``, another rank of the table to show, as it was fitted.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from gpucorcon import datasets, select_rank
        >>> len(select_rank(datasets.fluorescence(), max_rank=3, rng=0).plot("loadings").axes)
        3
        """
        from . import plot

        return plot.draw(self, kind, rank)

    def report(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the answer, evidence, figures and settings as one self-contained HTML file.

        Parameters
        ----------
        path
            The file to write.
        overwrite
            Whether to replace it if it exists.

        Examples
        --------
        >>> found.report("report.html")  # doctest: +SKIP
        """
        from . import report

        output.check(path, overwrite)
        output.write(path, report.page(self), overwrite)

    def export_loadings(self, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write ``weights.csv`` and one ``mode_N.csv`` for each mode.

        Parameters
        ----------
        folder
            Where to write them. It is made if need be.
        overwrite
            Whether to replace files that exist.

        Returns
        -------
        list of pathlib.Path
            The files written.

        Examples
        --------
        >>> found.export_loadings("loadings")  # doctest: +SKIP
        """
        return table.at_rank(self).model.export_loadings(folder, overwrite=overwrite)

    def __getstate__(self) -> dict[str, Any]:
        """The tensor stays behind: it may be huge, or an open file."""
        return {**vars(self), "_selector": None}

    def __str__(self) -> str:
        return table.text(self)
