"""What :func:`gpucorcon.select_rank` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..backend.devices import on_input_device
from ..errors import InputError
from ..reporting import output
from ..reporting.output import PathLike
from . import table
from .record import SelectionRecord
from .selection import Selector
from .table import PlotKind

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class RankSelection(SelectionRecord):
    """A number of components. ``print`` it for the evidence and the reason.

    Rank 0 means that nothing stands above the noise, so there is no model.
    """

    _selector: Selector | None = field(default=None, repr=False)

    @on_input_device
    def at(self, rank: int) -> RankSelection:
        """The same selection at a rank of your choice.

        Parameters
        ----------
        rank
            Any rank from 1, whether or not it is in the table.

        Returns
        -------
        RankSelection
            With that rank's converged model, confidence, cautions, plots, report and exports.
            Its ``candidates`` and ``plausible`` are unchanged.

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
        return RankSelection(**vars(self._selector.at(rank)), _selector=self._selector)

    def summary(self) -> DataFrame:
        """The evidence as a table.

        Returns
        -------
        pandas.DataFrame
            One row for each rank. NaN marks a figure that does not apply. The split halves and
            compressions are computed now, if they were not before.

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
            ``"halves"`` for the split halves overlaid, ``"plausible"`` for the loadings of the
            plausible ranks side by side.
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
