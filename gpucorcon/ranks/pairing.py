"""Pairing the components of two models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import options
from ..algebra.loadings import unit
from ..backend.devices import on_input_device
from ..cp.given import model_parts
from ..errors import InputError
from ..models import gate


def cosines(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> np.ndarray:
    """The congruence (mode, first's component, second's) of two lists of (rank, length) rows."""
    found = np.array([unit(a) @ unit(b).T for a, b in zip(first, second, strict=True)])
    return np.minimum(abs(found), 1.0)


def partners(cosines: np.ndarray) -> np.ndarray:
    """The second model's component for each of the first's, or -1 if too few are left."""
    from scipy.optimize import linear_sum_assignment

    found = np.full(cosines.shape[1], -1)
    rows, columns = linear_sum_assignment(cosines.prod(axis=0), maximize=True)
    found[rows] = columns
    return found


@on_input_device
def congruence(a: Any, b: Any, *, ignore: options.Modes = (), return_pairs: bool = False) -> Any:
    """Pair the components of two models, and give their congruence in each mode.

    The congruence of two loadings is the cosine between them, without its sign (Tucker's
    coefficient). The pairing maximises the sum, over the pairs, of its product over the modes.

    Parameters
    ----------
    a, b
        Any ``(weights, factors)`` with the same number of modes. Their ranks may differ. Rows of
        NaN, as for wholly missing slices, are left out. Two CPModels are matched by their labels.
    ignore
        Modes not to compare, such as the samples of two different experiments. A mode whose
        length differs between the models is never compared, nor are samples of other names.
    return_pairs
        Whether to return the pairing too.

    Returns
    -------
    congruence : numpy.ndarray
        From 0 to 1, indexed ``[mode, component of a]``. It is NaN for a mode that is not
        compared, and for a component that has no partner because ``b`` has too few.
    pairs : numpy.ndarray
        Only with ``return_pairs``: the component of ``b`` for each of ``a``, or -1.

    Examples
    --------
    >>> first = None, [np.eye(3)[:, :2]] * 3
    >>> second = None, [np.eye(3)[:, [1, 0]]] * 3
    >>> values, pairs = congruence(first, second, return_pairs=True)
    >>> float(values.min()), pairs.tolist()
    (1.0, [1, 0])
    """
    first, second = _factors(a), _factors(b)
    if len(first) != len(second):
        raise InputError(
            f"the models have {len(first)} and {len(second)} modes: compare models of like tensors"
        )
    ignored = options.mode_flags(ignore, getattr(a, "axes", len(first)), "ignore")
    compared = gate.side_by_side(a, b, (first, second), ignored)
    if not (modes := list(compared)):
        raise InputError("no mode is left to compare: at least one must have the same length")
    known = {n: ~np.isnan(np.hstack(pair)).any(axis=1) for n, pair in compared.items()}
    table = cosines(*([compared[n][side][known[n]].T for n in modes] for side in (0, 1)))
    pairs = partners(table)
    values = np.full((len(first), len(pairs)), np.nan)
    values[modes] = np.where(pairs < 0, np.nan, table[:, np.arange(len(pairs)), pairs])
    return (values, pairs) if return_pairs else values


def _factors(model: Any) -> list[np.ndarray]:
    factors = model_parts(model, np)[1]
    if len({factor.shape[1:] for factor in factors}) != 1 or factors[0].ndim != 2:
        raise InputError("each factor must be a matrix with one column for each component")
    if any(np.isinf(factor).any() for factor in factors):
        raise InputError("the model holds infinite values: fit it again")
    return factors
