"""False peaks in fluorescence spectra, which a fit can grow where it sees only gaps.

If all emission below the excitation is missing, nothing holds a component's excitation loading
down at wavelengths past its emission, and noise there can become its highest peak. Nothing emits
there, so such a peak is known to be false.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..labels import Axis
from ..preparation import scatter

_FALSE = 0.05  # of a component's energy below its excitation; real spectra overlap far less
_TAIL = 0.01  # of a spectrum's energy


def without_false_peaks(
    axes: Sequence[Axis], factors: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], list[int]]:
    """The factors with zeros for any false peaks, and the components that had one."""
    cleaned, modes = [factor.copy() for factor in factors], scatter.named_modes(axes)
    if modes is None or not all(scatter.in_nm(axes[n]) for n in modes):
        return cleaned, []
    emitted, absorbed = (scatter.wavelengths(axes[n]) for n in modes)
    possible = (emitted[:, None] > absorbed).astype(float)
    emission, excitation = (np.nan_to_num(factors[n]) ** 2 for n in modes)
    # Each spectrum's energy where light can be, which a false peak in the other does not change.
    seen = emission * (possible @ excitation), excitation * (possible.T @ emission)
    total = seen[0].sum(axis=0)
    false = total < (1 - _FALSE) * emission.sum(axis=0) * excitation.sum(axis=0)
    cleaned[modes[0]] *= ~(false & (possible @ seen[1] < _TAIL * total))
    cleaned[modes[1]] *= ~(false & (possible.T @ seen[0] < _TAIL * total))
    changed = sum(np.nansum(factors[n] ** 2 - cleaned[n] ** 2, axis=0) for n in modes)
    return cleaned, np.flatnonzero(changed > _FALSE).tolist()


def caution(component: int) -> str:
    return (
        f"Component {component + 1} has a false peak, with emission below excitation: mask scatter"
        ' with below="zero" (--zero-below).'
    )
