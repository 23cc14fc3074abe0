"""Centring across a mode and scaling within one (Bro & Smilde 2003, J. Chemometrics 17:16)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import options
from ..algebra.loadings import without
from ..backend.arrays import Array, move, namespace, to_host
from ..backend.devices import on_input_device
from ..errors import InputError
from ..labels import LabeledTensor, Step, shape_text
from .loaded import labeled, stored, values
from .means import means_of, patterns_of
from .scatter import sample_mode


@on_input_device
def center(x: Any, mode: options.Mode = 0) -> LabeledTensor:
    """Centre across a mode: subtract from each entry the mean over that mode.

    Parameters
    ----------
    x
        A dense tensor. Gaps stay gaps. In the means, each counts at the value that the rest of
        the data predicts for it, so that it adds no false component.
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
    # Across another mode than theirs, new samples get means of their own, and may have gaps.
    return _centred(tensor, mode, patterns_of, always=mode != sample_mode(tensor.axes))


def _centred(
    x: LabeledTensor, mode: int, learn: Callable[[np.ndarray], Any], always: bool
) -> LabeledTensor:
    """``learn`` gives the patterns by which to fill the gaps of some fibres, or ``None``.

    It is asked ``always``, or only if plain means would be wrong.
    """
    entries = values(x, "center")
    xp, means, patterns = namespace(entries), _mean(entries, (mode,)), None
    # Without this a constant keeps its rounding error, which `scale` would blow up to size 1.
    means += _mean(entries - xp.expand_dims(means, mode), (mode,))
    observed = xp.moveaxis(~xp.isnan(entries), mode, -1).reshape(-1, x.shape[mode])
    uneven = int(observed.sum()) < int(observed.any(axis=0).sum()) * int(observed.any(axis=1).sum())
    if uneven or always:
        left = to_host(entries - xp.expand_dims(means, mode))
        fibres = np.moveaxis(left, mode, -1).reshape(-1, x.shape[mode])
        patterns = learn(fibres)
        if patterns is not None and (np.isnan(fibres).any() or np.isnan(patterns).any()):
            means += move(np.nan_to_num(means_of(fibres, patterns)).reshape(means.shape), xp)
    return Center(mode, to_host(means), patterns).apply(replace(x, data=entries))


@on_input_device
def scale(x: Any, mode: options.Mode) -> LabeledTensor:
    """Scale within a mode: divide each of its slices by that slice's root mean square.

    Centre first if you do both, since centring changes the slices' sizes.

    Parameters
    ----------
    x
        A tensor. Gaps are left out of the means, and stay gaps. A sparse one stays sparse.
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
    if hasattr(tensor.data, "nnz"):
        data, length = stored(tensor), tensor.shape[mode]
        sums = np.bincount(data.coords[mode], data.data**2, length)
        means = sums / float(math.prod(without(tensor.shape, mode)))
    else:
        data = values(tensor, "scale")
        with np.errstate(over="ignore"):
            squares = data * data
        means = to_host(_mean(squares, tuple(without(range(tensor.ndim), mode))))
    return Scale(mode, np.sqrt(np.where(means > 0, means, 1.0))).apply(replace(tensor, data=data))


@dataclass(frozen=True, eq=False)
class Center(Step):
    """The ``means`` have the shape of one slice of the mode."""

    name = "center"
    centres = True

    mode: int
    means: np.ndarray
    patterns: np.ndarray | None = None
    """What predicts the gaps, if this data or new samples could need it."""

    def describe(self) -> str:
        return f"centred across mode {self.mode}"

    def apply(self, x: LabeledTensor) -> LabeledTensor:
        _require(without(x.shape, self.mode), self.means, "centred")
        entries = values(x, "center")
        data = entries - move(np.expand_dims(self.means, self.mode), namespace(entries))
        return replace(x, data=data, preparation=(*x.preparation, self))

    def pools(self, samples: int) -> bool:
        return self.mode != samples

    def repeat(self, x: LabeledTensor, samples: int) -> LabeledTensor:
        if not self.pools(samples):
            return self.apply(x)
        if self.patterns is not None:
            _require(x.shape[self.mode : self.mode + 1], self.patterns[:, 0], "centred")
        return _centred(x, self.mode, lambda fibres: self.patterns, always=True)

    def check(self) -> None:
        super().check()
        if self.patterns is not None and (self.patterns.ndim != 2 or not self.patterns.size):
            raise ValueError("the patterns of a centring are no matrix")

    def same(self, other: Center, samples: int) -> bool:
        return self.mode == other.mode and (self.pools(samples) or _close(self.means, other.means))


@dataclass(frozen=True, eq=False)
class Scale(Step):
    """There is one of the ``sizes`` for each slice of the mode."""

    name = "scale"

    mode: int
    sizes: np.ndarray

    def describe(self) -> str:
        return f"scaled within mode {self.mode}"

    def apply(self, x: LabeledTensor) -> LabeledTensor:
        _require(x.shape[self.mode : self.mode + 1], self.sizes, "scaled")
        if hasattr(x.data, "nnz"):
            data = stored(x)
            data.data /= self.sizes[data.coords[self.mode]]
        else:
            entries = values(x, "scale")
            sizes = np.expand_dims(self.sizes, without(range(x.ndim), self.mode))
            data = entries / move(sizes, namespace(entries))
        return replace(x, data=data, preparation=(*x.preparation, self))

    def pools(self, samples: int) -> bool:
        return self.mode == samples

    def repeat(self, x: LabeledTensor, samples: int) -> LabeledTensor:
        return scale(x, self.mode) if self.pools(samples) else self.apply(x)

    def same(self, other: Scale, samples: int) -> bool:
        return self.mode == other.mode and (self.pools(samples) or _close(self.sizes, other.sizes))


def _close(a: np.ndarray, b: np.ndarray) -> bool:
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=0, equal_nan=True)


def _require(shape: Sequence[int], stored: np.ndarray, done: str) -> None:
    if tuple(shape) != stored.shape:
        raise InputError(
            f"the model's data was {done} with {shape_text(stored.shape)} values, and the new data"
            f" has {shape_text(shape)} there: measure it on the same axes"
        )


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
