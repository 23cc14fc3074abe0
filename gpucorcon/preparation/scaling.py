"""Centring across a mode and scaling within one (Bro & Smilde 2003, J. Chemometrics 17:16)."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .. import options
from ..algebra.loadings import without
from ..backend.arrays import Array, move, namespace, to_host
from ..backend.devices import on_input_device
from ..errors import InputError
from ..labels import LabeledTensor, Step
from .loaded import labeled, values


@on_input_device
def center(x: Any, mode: options.Mode = 0) -> LabeledTensor:
    """Centre across a mode: subtract from each entry the mean over that mode.

    Parameters
    ----------
    x
        A dense tensor. Gaps are left out of the means, and stay gaps.
    mode
        The mode to average over, usually that of the samples.

    Returns
    -------
    LabeledTensor
        A centred copy with the same labels.

    Examples
    --------
    >>> center([[1.0, 10.0], [3.0, np.nan]], 0).data
    array([[-1.,  0.],
           [ 1., nan]])
    """
    tensor = labeled(x)
    mode = options.mode(mode, tensor.axes)
    entries = values(tensor, "center")
    means = _mean(entries, (mode,))
    # Without this a constant keeps its rounding error, which `scale` would blow up to size 1.
    means += _mean(entries - namespace(entries).expand_dims(means, mode), (mode,))
    return subtract(replace(tensor, data=entries), mode, to_host(means))


@on_input_device
def scale(x: Any, mode: options.Mode) -> LabeledTensor:
    """Scale within a mode: divide each of its slices by that slice's root mean square.

    Centre first if you do both, since centring changes the slices' sizes.

    Parameters
    ----------
    x
        A dense tensor. Gaps are left out of the means, and stay gaps.
    mode
        The mode whose slices are to weigh the same. A slice of zeros stays as it is.

    Returns
    -------
    LabeledTensor
        A scaled copy with the same labels.

    Examples
    --------
    >>> scale([[2.0, -2.0], [50.0, np.nan]], 0).data
    array([[ 1., -1.],
           [ 1., nan]])
    """
    tensor = labeled(x)
    mode = options.mode(mode, tensor.axes)
    entries = values(tensor, "scale")
    with np.errstate(over="ignore"):
        squares = entries * entries
    sizes = np.sqrt(to_host(_mean(squares, tuple(without(range(tensor.ndim), mode)))))
    return divide(replace(tensor, data=entries), mode, np.where(sizes > 0, sizes, 1.0))


def subtract(x: LabeledTensor, mode: int, means: np.ndarray) -> LabeledTensor:
    """Centre with these means, which have the shape of one slice of ``mode``."""
    entries = values(x, "center")
    data = entries - move(np.expand_dims(means, mode), namespace(entries))
    step = Step("center", {"mode": mode, "means": means})
    return replace(x, data=data, preparation=(*x.preparation, step))


def divide(x: LabeledTensor, mode: int, sizes: np.ndarray) -> LabeledTensor:
    """Scale with these sizes, one for each slice of ``mode``."""
    entries = values(x, "scale")
    data = entries / move(np.expand_dims(sizes, without(range(x.ndim), mode)), namespace(entries))
    step = Step("scale", {"mode": mode, "sizes": sizes})
    return replace(x, data=data, preparation=(*x.preparation, step))


def _mean(entries: Array, modes: tuple[int, ...]) -> Array:
    """The mean of the observed entries, and NaN where there is none."""
    xp = namespace(entries)
    if bool(xp.isinf(entries).any()):
        raise InputError(
            "the tensor holds infinite or huge values: replace them, with NaN if they are missing"
        )
    observed = ~xp.isnan(entries)
    counts = observed.sum(axis=modes)
    return xp.where(observed, entries, 0.0).sum(axis=modes) / xp.where(counts > 0, counts, np.nan)
