"""A caller's PARAFAC model, whichever library made it, as checked loadings."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ..backend.arrays import Array, to_host, transpose
from ..data.tensors import Input
from ..errors import InputError


def model_parts(model: Any, xp: ModuleType) -> tuple[Array | None, list[Array]]:
    """The weights, if any, and the factors of a pair, a pyttb model or a tensortools model."""
    if hasattr(model, "factor_matrices") and hasattr(model, "weights"):
        model = model.weights, model.factor_matrices
    elif hasattr(model, "by_index"):
        model = model.weights, model.by_index
    elif type(model).__module__.startswith("tensortools"):
        model = None, getattr(model, "factors", None)  # a KTensor, or the result that holds one
    try:
        weights, factors = model
        return (
            None if weights is None else Input.of(weights, least_modes=0).array(xp),
            [Input.of(factor, least_modes=2).array(xp) for factor in factors],
        )
    except (TypeError, ValueError):
        raise InputError(
            "the model must be a pair (weights, list of real factor matrices); weights may be None"
        ) from None


def model_loadings(
    model: Any, shape: Sequence[int], xp: ModuleType, batch: tuple[int, ...] = ()
) -> list[Array]:
    """A caller's model as loadings, (*batch, rank, length), with the weights in the first mode."""
    weights, factors = model_parts(model, xp)
    rank = factors[0].shape[-1] if factors else 0
    found, expected = [f.shape for f in factors], [(*batch, length, rank) for length in shape]
    if found != expected:
        raise InputError(f"the factors have shapes {found}, but this tensor needs {expected}")
    if weights is not None:
        if weights.shape != (*batch, rank):
            raise InputError(f"the weights need shape {(*batch, rank)}, not {weights.shape}")
        factors[0] = factors[0] * weights[..., None, :]
    return [transpose(factor) for factor in factors]


def host_factors(model: Any) -> list[np.ndarray]:
    return [to_host(factor) for factor in model.by_index]


def require_finite(arrays: Sequence[Array]) -> None:
    if not all(math.isfinite(float(abs(array).max())) for array in arrays):
        raise InputError("the model holds NaN or infinite values: fit it again")
