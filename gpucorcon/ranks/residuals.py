"""What the residuals of a least-squares fit say of the noise, and of faults in the data."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..algebra.loadings import hadamard, mttkrp, reconstruct, unit, without
from ..algebra.spectra import gain_of_noise
from ..backend.arrays import squared_norm
from ..cp.search import Fit
from ..data import DenseSource, Source

_SCALE = 10  # the length from which a mode's neighbours can share their noise
_ONE_INDEX, _STRAY_CELLS = 1.25, 4  # effective numbers of indices
_STRAY_GAIN = 3  # times what a component gains from noise
_FAR, _FEW = 10, 0.05  # times the noise or the other cells; a share of the cells
_ROUNDING = 1e-6  # of the largest value, in single precision
_RIDGE_SHARE, _RIDGE_OF_DATA = 0.4, 1e-3  # of the residuals' sum of squares, and of the data's


def weighted(source: Source, loadings: Sequence[np.ndarray] = ()) -> np.ndarray:
    """The residuals, or with no loadings the values, times the roots of their weights."""
    whole = source.whole()
    found = whole.values - reconstruct(loadings)[0] if loadings else whole.values
    return found if whole.weights is None else found * np.sqrt(whole.weights, dtype=float)


def by_slice(source: Source, fit: Fit, component: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each mode, its slices' squared residuals: plain, and weighted by one unit component."""
    weights = [np.concatenate([np.ones_like(rows), rows**2], axis=1) for rows in component]
    return [sums[0] for sums in source.squared_residuals(fit.loadings, weights)]


def unevenness(sums: Sequence[np.ndarray]) -> float:
    """How much noisier than average the data is where that component lies; at least 1."""
    shape = [rows.shape[1] for rows in sums]
    local = sum(math.sqrt(rows[1].sum()) for rows in sums) ** 2
    even = sums[0][0].sum() / math.prod(shape) * sum(map(math.sqrt, shape)) ** 2
    return max(1.0, float(local / even)) if even else 1.0


def smoothness(source: Source, fit: Fit, component: Sequence[np.ndarray]) -> float:
    """How much more than from white noise a component gains if neighbours share their noise.

    Such noise is as strong along a loading as along its mirror image, which other structure is not.
    Where it is c times as strong as white noise, the mode has as good as c times fewer indices.
    """
    source, loadings = source.cheapest(), fit.loadings
    if not source.complete:
        source = DenseSource(reconstruct(loadings)[0] + weighted(source, loadings), source.memory)
    times = np.ones(len(loadings))
    for mode, rows in enumerate(component):
        mirrored = np.ascontiguousarray(rows[..., ::-1])
        if rows.size >= _SCALE and (data := source.reduced(mode, mirrored)):
            model = [r @ mirrored[0].T if n == mode else r for n, r in enumerate(loadings)]
            along = squared_norm(data.values - reconstruct(model)[0]) * rows.size / fit.loss
            times[mode] = np.clip(along, 1, rows.size)
    lengths = 1 + (np.array(source.shape) - 1) / times
    return float(times.prod()) * gain_of_noise(lengths.tolist()) / gain_of_noise(source.shape)


def _profiles(source: Source, fit: Fit) -> list[np.ndarray]:
    """For each mode, each component's size in every slice. Over a gap it can be anything."""
    squares = [rows**2 for rows in fit.loadings]
    modes = range(len(squares))
    if source.complete or not source.in_memory:
        others = [
            hadamard(s.sum(axis=2, keepdims=True) for s in without(squares, n)) for n in modes
        ]
    else:
        observed = (np.asarray(source.whole().weights) > 0).astype(float)
        others = [mttkrp(observed, squares, n) for n in modes]
    return [(rows * np.sqrt(size))[0] for rows, size in zip(fit.loadings, others, strict=True)]


def _peaks(profiles: Sequence[np.ndarray]) -> np.ndarray:
    """The largest cell of each component that lies along one mode."""
    return np.min([abs(rows).max(axis=1) for rows in profiles], axis=0)


def are_stray(source: Source, fit: Fit) -> np.ndarray:
    """Whether each component is one cell, or a few along one mode.

    A line that is strong in a few samples is not, for it varies far above the noise in the rest.
    """
    profiles = _profiles(source, fit)
    spans = np.sort([1 / np.maximum((unit(r) ** 4).sum(axis=1), 1e-12) for r in profiles], axis=0)
    stray = (spans[:-1].prod(axis=0) < _ONE_INDEX) & (spans[-1] < _STRAY_CELLS)
    noise = np.maximum(math.sqrt(abs(fit.loss) / source.observations), _ROUNDING * _peaks(profiles))
    for rows in profiles:
        if rows.shape[1] >= 2 * _STRAY_CELLS:
            varies = np.median(abs(rows - np.median(rows, axis=1, keepdims=True)), axis=1)
            stray &= varies < _FAR * noise
    return stray


def wild_cells(values: np.ndarray) -> np.ndarray:
    """The indices of a few scattered cells that are each many times as large as all the others.

    Those of a narrow component are not scattered: they share their fibres more than by chance.
    """
    sizes, none = abs(values), np.zeros((0, values.ndim), dtype=int)
    count = int(_FEW * sizes.size) + 1
    largest = np.sort(np.partition(sizes, -count, axis=None)[-count:])
    for below in largest[:-1][(largest[1:] > _FAR * largest[:-1]) & (largest[:-1] > 0)]:
        wild = sizes > below
        cells = np.argwhere(wild)
        sharing = sum((wild.sum(axis=n) ** 2).sum() / len(cells) - 1 for n in range(wild.ndim))
        if sharing < 1 + 2 * sum(wild.shape) * wild.mean():
            return cells
    return none


def spoiled(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The stray cells, and then those that centring has spread them over."""
    reached = np.zeros(values.shape, dtype=bool)
    for mode in range(values.ndim):
        if values.shape[mode] > 2 and abs(values.sum(mode)).max() < _ROUNDING * abs(values).max():
            reached[(*cells.T[:mode], slice(None), *cells.T[mode + 1 :])] = True
    reached[tuple(cells.T)] = False
    return np.concatenate([cells, np.argwhere(reached & (values != 0))])


def stray_cells(source: Source, fit: Fit) -> np.ndarray:
    """The indices, a row for each, of the stray components that are far above the noise.

    In a tensor at hand, any cell that the other components miss by half as much is one too, and
    none of them counts as noise.
    """
    loadings, stray = fit.loadings, are_stray(source, fit)
    peaks = _peaks(_profiles(source, fit))
    least = _STRAY_GAIN * gain_of_noise(source.shape) / source.observations
    if stray.any() and source.in_memory:
        missed = abs(weighted(source, [rows * ~stray[:, None] for rows in loadings]))
        for peak in np.sort(peaks[stray]):
            if peak**2 > least * squared_norm(missed[missed <= peak / 2]):
                return np.argwhere(missed > peak / 2)
    stray &= peaks**2 > least * fit.loss
    return np.transpose([abs(rows[0, stray]).argmax(axis=1) for rows in loadings])


def has_ridge(source: Source, fit: Fit, sample_mode: int) -> bool:
    """Whether much of the residuals lies near one slanted line across the samples' matrices."""
    if len(source.shape) != 3 or min(without(source.shape, sample_mode)) < 6:
        return False
    image = (weighted(source, fit.loadings) ** 2).sum(axis=sample_mode)
    image = image if len(image) >= len(image.T) else image.T
    rows, columns = np.arange(len(image))[:, None], np.arange(len(image.T))
    peaks, width = image.argmax(axis=0), max(1.0, len(image) / 30)
    # Lines through the peaks of two columns a quarter of the image apart.
    step = max(2, len(columns) // 4)
    for first in columns[: -step : max(1, len(columns) // 16)]:
        slope = (peaks[first + step] - peaks[first]) / step
        line = peaks[first] + slope * (columns - first)
        followed = columns[abs(peaks - line) <= width]
        near = image[abs(rows - line) <= width].sum()
        slanted = len(followed) >= 0.4 * len(columns) and np.ptp(peaks[followed]) > 4 * width
        if slanted and near > max(_RIDGE_SHARE * image.sum(), _RIDGE_OF_DATA * source.squared_norm):
            return True
    return False
