"""The PARAFAC model that users get back."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import options
from ..algebra.loadings import reconstruct
from ..backend.arrays import Array, move, namespace
from ..backend.devices import on_input_device
from ..backend.resources import free_memory
from ..cp import components
from ..cp.problem import Problem
from ..cp.search import Fit
from ..cp.specification import constrained_modes
from ..data.tensors import Tensor
from ..data.weights import condensed
from ..errors import InputError, TooLargeError
from ..labels import LabeledTensor
from ..preparation import scatter
from ..reporting import output
from . import drift, file, gate, prediction, strongest, summary, tables
from .diagnosis import Diagnosis, PlotKind
from .influence import Influence
from .record import ModelRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class CPModel(ModelRecord):
    """A PARAFAC model. Unpacks as ``(weights, factors)``.

    Components come largest first. Each factor has unit-length columns, whose sums are
    non-negative in every mode but the first unconstrained one.
    """

    @classmethod
    def of(cls, fit: Fit, problem: Problem, tensor: Tensor) -> CPModel:
        """A search's fit in the caller's terms: with labels, and on the job's backend."""
        xp, norm = problem.source.xp, problem.source.squared_norm
        loadings = problem.objective.by_index(fit.loadings)
        weights, factors = components.standard_form(loadings, problem.constraints)
        given = np.ones(1) if tensor.entry_weights is None else condensed(tensor.entry_weights)
        weighted = given.size > 1
        model = cls(
            weights=xp.asarray(weights[0]),
            factors=[xp.asarray(tensor.widen(n, f[0]), order="C") for n, f in enumerate(factors)],
            explained=fit.explained,
            converged=fit.converged,
            degenerate=fit.degenerate,
            overfactored=fit.degenerate
            or fit.needless
            or bool(components.redundant(fit.loadings, norm)[0]),
            iterations=fit.iterations,
            axes=tensor.axes,
            stopped=fit.stopped.value,
            preparation=tensor.preparation,
            sample_mode=scatter.sample_mode(tensor.axes),
            loss=problem.objective.loss,
            weighted=weighted,
            entry_weights=given if weighted and 1 in given.shape else None,
            **constrained_modes(problem.constraints),
        )
        return drift.with_profiles(model, fit.loadings, problem, tensor)

    def __str__(self) -> str:
        heading = f"{summary.heading(self)}, {summary.explained(self)} explained"
        cautions = [f"Caution: {caution}" for caution in summary.cautions(self)]
        return "\n".join([heading, *strongest.lines(self), *cautions])

    def top(self, count: int = strongest.SHOWN) -> DataFrame:
        """Each component's strongest labels in each mode.

        Parameters
        ----------
        count
            How many to list for one component and mode.

        Returns
        -------
        pandas.DataFrame
            With the columns ``component`` (from 1), ``mode``, ``label`` and ``loading``. The
            largest loading comes first, whatever its sign. An index stands in for a missing label.

        Examples
        --------
        >>> from gpucorcon import datasets, parafac
        >>> model = parafac(datasets.fluorescence(shape=(9, 20, 8)), 2, rng=0)
        >>> model.top(1)["mode"].tolist()[:3]
        ['sample', 'emission', 'excitation']
        """
        return strongest.frame(self, options.whole(count, "count"))

    def peaks(self) -> DataFrame:
        """Of a PARAFAC2 model, each component's area and retention time in each run.

        Returns
        -------
        pandas.DataFrame
            With the columns ``run``, ``component`` (from 1), ``name``, ``area`` and ``time``. The
            name is ``baseline``, or says when the peak usually comes. The time is NaN where a run
            shows no peak.

        Examples
        --------
        >>> from gpucorcon import datasets, parafac2
        >>> x = datasets.chromatograms(shape=(6, 30, 12), compounds=1, baseline=True)
        >>> parafac2(x, 2, rng=0).peaks()["name"][1]
        'baseline'
        """
        return drift.peaks(self)

    @on_input_device
    def reconstruct(self) -> Array:
        """The tensor that the model describes.

        Returns
        -------
        array
            Of the data's shape, with the model's values in the gaps too. For runs of unequal
            length, a list of matrices.

        Examples
        --------
        >>> from gpucorcon import datasets, parafac
        >>> parafac(datasets.fluorescence(shape=(9, 20, 8)), 3, rng=0).reconstruct().shape
        (9, 20, 8)
        """
        if self.varying:
            return drift.reconstruct(self)
        if (size := 8 * math.prod(self.shape)) > free_memory(namespace(self.weights)):
            raise TooLargeError(
                f"the whole tensor would take {size / 1e6:,.0f} MB, which is more than is free:"
                " multiply the rows of the factors that you need"
            )
        first, *others = self.factors
        return reconstruct([f.T[None] for f in (first * self.weights, *others)])[0]

    @on_input_device
    def predict(
        self, x: Any, mode: options.Mode | None = None, *, entry_weights: Any = None
    ) -> Array:
        """The scores of new samples, with the other modes held at the model's loadings.

        The model's non-negativity and scatter mask apply. If its data was sliced, centred or
        scaled, pass ``model.prepare(x)``.

        Parameters
        ----------
        x
            New slices on the model's other axes, or a single slice. They may have gaps.
        mode
            The model's mode that the slices are new in; by default that of the samples.
        entry_weights
            Those of ``x``, as for :func:`parafac`. By default, the ones that the model keeps.

        Returns
        -------
        array
            Of shape (slices, rank), on the scale of ``factors[mode] * weights``. A score is NaN
            if a slice's gaps make its standard error ten times as large, or more.

        Examples
        --------
        >>> from gpucorcon import datasets, parafac
        >>> x = datasets.fluorescence(shape=(12, 20, 8))
        >>> parafac(x[:9], 3, rng=0).predict(x[9:]).shape
        (3, 3)
        """
        found = prediction.predict(self, x, self._mode(mode), entry_weights)
        return move(found.scores, namespace(self.weights))

    @on_input_device
    def prepare(self, x: Any, mode: options.Mode | None = None) -> LabeledTensor:
        """Repeat on new samples the slicing, masking, centring and scaling that the model had.

        Parameters
        ----------
        x
            New samples as they load. A labelled axis may hold more than the model's does, and
            named modes may come in any order.
        mode
            The mode of the samples, as for ``predict``.

        Returns
        -------
        LabeledTensor
            Ready for ``predict``. Means and sizes are those of the model's data.

        Examples
        --------
        >>> from gpucorcon import center, datasets, parafac
        >>> x = datasets.fluorescence(shape=(12, 20, 8))
        >>> parafac(center(x[:9, 5:]), 3, rng=0).prepare(x[9:]).shape
        (3, 15, 8)
        """
        return gate.prepare(self, drift.on_one_axis(self, x), self._mode(mode))

    def influence(
        self, x: Any, *, entry_weights: Any = None, memory: int | str | None = None
    ) -> tuple[Influence, ...]:
        """The leverage and residuals of every slice of every mode, with limits and outliers.

        Parameters
        ----------
        x
            The data that the model was fitted to.
        entry_weights
            Those of ``x``, as for :func:`parafac`. By default, the ones that the model keeps.
        memory
            The memory to stay within, as for :func:`parafac`.

        Returns
        -------
        tuple of Influence
            One for each mode, with ``leverage``, ``residuals``, ``rms``, ``leverage_limit``,
            ``rms_limit`` and ``outliers``.

        Examples
        --------
        >>> from gpucorcon import datasets, parafac
        >>> x = datasets.fluorescence(shape=(30, 20, 8), rank=2).data
        >>> x[7, 3] += 1
        >>> parafac(x, 2, rng=0).influence(x)[0].outliers["7"]
        'residual'
        """
        return Diagnosis(self, x, memory, entry_weights=entry_weights).influence

    def plot(
        self,
        kind: PlotKind = "loadings",
        x: Any = None,
        *,
        sample: Any = None,
        mode: options.Mode | None = None,
        entry_weights: Any = None,
    ) -> Figure:
        """A figure, to show in a notebook or write with its ``savefig`` method.

        Parameters
        ----------
        kind
            ``"loadings"`` for each mode's loadings, or ``"components"`` for each component's
            contours with its two spectra. With ``x``, also ``"samples"`` for their leverage
            against their residuals, ``"influence"`` for both in every mode, ``"residuals"`` for
            one sample's data, model and residual, and ``"core"`` for the core's elements.
        x
            The data that the model was fitted to.
        sample
            For ``"residuals"``, the sample's label, or its index if the samples have no labels.
            By default, the sample that fits worst.
        mode
            The mode of the samples.
        entry_weights
            Those of ``x``, as for :func:`parafac`. By default, the ones that the model keeps.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from gpucorcon import datasets, parafac
        >>> x = datasets.fluorescence(shape=(9, 20, 8))
        >>> parafac(x, 3, rng=0).plot("residuals", x, sample=4).get_suptitle()
        'sample 4'
        """
        from .plot import draw

        if sample is not None and kind != "residuals":
            raise InputError(f"sample does not apply to the {kind} plot; leave it out")
        model = replace(self, sample_mode=self._mode(mode))
        return draw(Diagnosis(model, x, entry_weights=entry_weights), kind, sample)

    def report(
        self,
        path: output.PathLike,
        x: Any = None,
        *,
        entry_weights: Any = None,
        overwrite: bool = False,
    ) -> None:
        """Write the fit, its figures and its outliers as one self-contained HTML file.

        Parameters
        ----------
        path
            The file to write.
        x
            The data that the model was fitted to. Without it there are only the loadings.
        entry_weights
            Those of ``x``, as for :func:`parafac`. By default, the ones that the model keeps.
        overwrite
            Replace the file if it exists.

        Examples
        --------
        >>> import tempfile
        >>> from gpucorcon import datasets, parafac
        >>> model = parafac(datasets.fluorescence(shape=(9, 20, 8)), 1, rng=0)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.report(f"{folder}/model.html")
        """
        from .report import page

        output.check(path, overwrite)
        output.write(path, page(Diagnosis(self, x, entry_weights=entry_weights)), overwrite)

    def export_loadings(self, folder: output.PathLike, *, overwrite: bool = False) -> list[Path]:
        """Write ``weights.csv`` and one ``mode_N.csv`` for each mode.

        Parameters
        ----------
        folder
            Where to write them.
        overwrite
            Replace an earlier export, as a whole.

        Returns
        -------
        list of Path
            The files written.

        Examples
        --------
        >>> import tempfile
        >>> from gpucorcon import datasets, parafac
        >>> model = parafac(datasets.fluorescence(shape=(9, 20, 8)), 1, rng=0)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     [path.name for path in model.export_loadings(folder)]
        ['weights.csv', 'mode_0.csv', 'mode_1.csv', 'mode_2.csv']
        """
        return output.write_all(tables.loadings(self, folder), overwrite)

    def save(self, path: output.PathLike, *, overwrite: bool = False) -> None:
        """Write the model, with its labels, constraints and preparation, as a JSON file.

        Parameters
        ----------
        path
            The file to write.
        overwrite
            Replace the file if it exists.

        Examples
        --------
        >>> import tempfile
        >>> from gpucorcon import datasets, parafac
        >>> model = parafac(datasets.fluorescence(shape=(9, 20, 8)), 1, rng=0)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/model.json")
        """
        output.write(path, file.text(self), overwrite)

    @classmethod
    def load(cls, path: output.PathLike) -> CPModel:
        """Read a saved model.

        Parameters
        ----------
        path
            A file that :meth:`save` or ``gpucorcon fit --save`` wrote.

        Returns
        -------
        CPModel
            With the same numbers, bit for bit, as NumPy arrays.

        Examples
        --------
        >>> import tempfile
        >>> from gpucorcon import datasets, parafac
        >>> model = parafac(datasets.fluorescence(shape=(9, 20, 8)), 1, rng=0)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/model.json")
        ...     CPModel.load(f"{folder}/model.json").shape
        (9, 20, 8)
        """
        return file.load(path, cls)

    def _mode(self, mode: options.Mode | None) -> int:
        return options.mode(self.sample_mode if mode is None else mode, self.axes)
