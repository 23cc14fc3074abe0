"""A caller's tensor in memory, where it can be prepared."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..backend.arrays import namespace, on_gpu, to_host
from ..data.tensors import Input
from ..errors import InputError
from ..labels import LabeledTensor, unmasked


def labeled(x: Any, least_modes: int = 2) -> LabeledTensor:
    """Any tensor with whatever labels it has, still unread."""
    given = Input.of(x, least_modes)
    source = x.source if isinstance(x, LabeledTensor) else ""
    return LabeledTensor(given.data, given.axes, source, given.preparation)


def values(x: LabeledTensor, call: str) -> Any:
    """The entries as float64 with NaN for gaps. They may be the caller's own, so never write."""
    given = Input.of(x, least_modes=1)
    if given.sparse:
        raise InputError(
            f"{call} takes dense input: convert the sparse tensor if it fits in memory"
        )
    return given.array(namespace(given.data))


def stored(x: LabeledTensor) -> Any:
    """A sparse tensor as a float64 ``coo_array`` of our own, with each entry stored once."""
    from scipy.sparse import coo_array

    source: Any = Input.of(x, least_modes=1).open(np).source
    return coo_array((source.values, tuple(source.coords)), shape=source.shape)


def on_host(x: LabeledTensor) -> np.ndarray:
    """A small part of any tensor, sparse or on a GPU too, as float64 with NaN for gaps."""
    return (to_host(x.data) if on_gpu(x.data) else unmasked(x.data)).astype(np.float64, copy=False)
