"""Fmax: a model's scores in the unit of the data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..algebra.loadings import without
from ..backend.arrays import to_host
from ..cp.given import host_factors
from ..errors import InputError
from ..labels import Step, preparation_of
from ..models.model import CPModel
from ..preparation import repeat, scatter
from ..preparation.scaling import Scale


def fmax(model: CPModel, x: Any = None, *, entry_weights: Any = None) -> np.ndarray:
    """Each component's fluorescence at its peak in each sample, in the unit of the data.

    It is the sample's score times the peaks of the component's emission and excitation loadings.
    Whatever ``scale`` divided the data by is multiplied back.

    Parameters
    ----------
    model
        A model of samples, emission and excitation, in any order. Its data must not be centred.
    x
        New samples to predict, as for :meth:`CPModel.predict`, in place of the model's own.
    entry_weights
        Those of ``x``, as for :meth:`CPModel.predict`.

    Returns
    -------
    numpy.ndarray
        Of shape (samples, rank).

    Examples
    --------
    >>> from gpucorcon import datasets, parafac
    >>> x = datasets.fluorescence(shape=(4, 20, 8), rank=1, noise=0)
    >>> np.allclose(fmax(parafac(x, 1, rng=0))[:, 0], x.data.max(axis=(1, 2)))
    True
    """
    samples = sample_mode(model)
    if x is None:
        require_uncentred(model.preparation)
        factors = unscaled(model)
        return factors.pop(samples) * to_host(model.weights) * _peaks(factors)
    return at_peaks(model, to_host(model.predict(x, samples, entry_weights=entry_weights)), x)


def at_peaks(model: CPModel, scores: np.ndarray, x: Any) -> np.ndarray:
    """The Fmax of the scores that were predicted for ``x``."""
    require_uncentred(model.preparation)
    samples = sample_mode(model)
    shape = [len(scores) if n == samples else size for n, size in enumerate(model.shape)]
    if any(isinstance(step, Scale) for step in preparation_of(x)) and x.ndim < len(shape):
        raise InputError("a scaled sample must keep its mode: pass x[i : i + 1], not x[i]")
    sizes = repeat.divisors(preparation_of(x), shape).get(samples, 1.0)
    return scores * np.reshape(sizes, (-1, 1)) * _peaks(without(unscaled(model), samples))


def require_uncentred(steps: Sequence[Step]) -> None:
    if any(step.centres for step in steps):
        raise InputError("a model of centred data has no Fmax: use its scores, or do not centre")


def _peaks(spectra: list[np.ndarray]) -> np.ndarray:
    first, second = (f[np.nanargmax(np.abs(f), axis=0), range(f.shape[1])] for f in spectra)
    return first * second


def unscaled(model: CPModel) -> list[np.ndarray]:
    """The factors on the host, with whatever ``scale`` divided the data by multiplied back."""
    sizes, factors = repeat.divisors(model.preparation, model.shape), host_factors(model)
    return [factor * np.reshape(sizes.get(n, 1.0), (-1, 1)) for n, factor in enumerate(factors)]


def sample_mode(model: CPModel) -> int:
    """The mode that is neither emission nor excitation."""
    if not isinstance(model, CPModel) or len(model.factors) != 3 or model.varying:
        raise InputError("pass a PARAFAC model with three modes: samples, emission and excitation")
    try:
        return 3 - sum(spectral_modes(model, None))
    except InputError:
        return model.sample_mode


def spectral_modes(model: CPModel, modes: Any) -> tuple[int, int]:
    sizes = [np.nan_to_num(np.abs(factor)) for factor in host_factors(model)]
    weights = to_host(model.weights)
    return scatter.spectral_modes(model.axes, lambda a, b: sizes[a] * weights @ sizes[b].T, modes)
