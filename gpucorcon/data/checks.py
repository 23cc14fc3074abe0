"""Values that no model can be fitted to."""

from __future__ import annotations

import math

from ..backend.arrays import Array, namespace
from ..errors import InputError


def checked_norm(squared_norm: float, all_zero: bool) -> float:
    """Refuse a tensor of finite values that no model can be fitted to."""
    if all_zero:
        raise InputError(
            "the tensor is all zeros, so it has no components: check the data or slice"
        )
    if not 1e-200 < squared_norm < 1e200:
        raise InputError("the values are beyond 1e±100, too extreme to square: rescale the tensor")
    return squared_norm


def has_gaps(values: Array, squared_norm: float) -> bool:
    """Whether ``values``, of this norm, hold NaN. Infinite ones are refused."""
    if not math.isfinite(squared_norm) and bool(namespace(values).isinf(values).any()):
        raise InputError(
            "the tensor holds infinite values: replace them, with NaN if they stand for missing"
        )
    return math.isnan(squared_norm)
