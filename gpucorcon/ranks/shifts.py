"""Whether a PARAFAC model's residuals look like peaks that drift between the samples."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..algebra.loadings import mttkrp, unit
from ..backend.arrays import squared_norm
from ..backend.linalg import gram
from ..cp.search import Fit
from ..data import Source
from . import residuals

_SCANS = 10  # the length from which a mode can show a peak that moves
_SIGNS = 0.9  # what the two shares must add up to; those of fluorescence reach 0.8
_ROUNDING = 1e-12  # of the sum of squares: smaller residuals are those of an exact fit


class Drift(NamedTuple):
    mode: int
    share: float
    """Of the tensor's sum of squares, what each sample's own profiles would explain."""


def find(source: Source, fit: Fit) -> Drift | None:
    """Drift leaves residuals that have the model's own spectra, and the slopes of its profiles.

    Each sign is a share of the residuals, beyond what it would be of noise.
    """
    if len(source.shape) != 3 or fit.loss < _ROUNDING * source.squared_norm:
        return None
    left, found = residuals.weighted(source, fit.loadings), []
    total, rank = squared_norm(left), fit.loadings[0].shape[1]
    for mode in (1, 2):
        profiles, spectra = (unit(fit.loadings[n]) for n in (mode, 3 - mode))
        if source.shape[mode] < _SCANS or rank >= source.shape[3 - mode]:
            continue
        within = squared_norm(np.tensordot(left, np.linalg.qr(spectra[0].T)[0], (3 - mode, 0)))
        chance, slopes = rank / source.shape[3 - mode], np.gradient(profiles, axis=2)
        moved = [slopes if n == mode else spectra for n in (1, 2)]
        sides = mttkrp(left, [fit.loadings[0], *moved], 0)[0]
        along = (sides * (np.linalg.pinv((gram(slopes) * gram(spectra))[0]) @ sides)).sum()
        shiftable = (within / total - chance) / (1 - chance)
        found.append((shiftable + along / total - chance / source.shape[mode], mode, shiftable))
    signs, mode, shiftable = max(found, default=(0.0, 0, 0.0))
    return Drift(mode, shiftable * total / source.squared_norm) if signs > _SIGNS else None


def doubted(chances: np.ndarray, rank: int, missed: float) -> np.ndarray:
    """The rank shares its confidence with its neighbours, up to half of it.

    ``missed`` is what each sample's own profiles would gain, over the weakest component's gain.
    """
    doubt, found = 0.5 * min(1.0, missed) ** 0.5, chances.copy()
    near = slice(max(1, rank - 1), rank + 2)
    found[near] += doubt * (chances[near].mean() - chances[near])
    return found
