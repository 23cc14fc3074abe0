"""The call that compresses a tensor, and its result."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .. import options
from ..backend.arrays import Array
from ..backend.choice import BackendName
from ..backend.contraction import plan
from ..backend.cost import Job
from ..backend.devices import on_input_device
from ..data.tensors import Input
from ..options import Ratio, Rng
from .compression import METHODS, Method, Scheme, rows_for


@dataclass(frozen=True, eq=False)
class Compressed:
    """Compressions of one tensor. Unpacks as ``(tensors, matrices)``.

    ``tensors[s]`` is the tensor multiplied in each mode n by ``matrices[n][s]``; ``matrices[n]``
    is ``None`` for a mode that was left alone.
    """

    tensors: Array
    matrices: list[Array | None]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.tensors, self.matrices))


@on_input_device
def compress(
    x: Any,
    ratio: Ratio,
    *,
    method: Method = "orthonormal",
    samples: int = 1,
    rng: Rng = None,
    backend: BackendName = "auto",
    memory: int | str | None = None,
    client: Any = None,
) -> Compressed:
    """Compress a tensor several times, and keep the matrices.

    These are the samples of a study with the same seed, unless the study reduces a long mode.

    Parameters
    ----------
    x
        The tensor, with three or more modes and no missing values.
    ratio
        The fraction to keep of every mode longer than 16. A tuple gives each mode its own, and
        ``None`` in it leaves a mode alone.
    method
        ``"gaussian"``, ``"orthonormal"``, ``"tucker"`` or ``"randomized"``.
    samples
        How many compressions to make.
    rng, backend, memory, client
        As in :func:`gpucorcon.study`.

    Returns
    -------
    Compressed
        The stack of compressed tensors, and a stack of matrices for each mode.

    Examples
    --------
    >>> import numpy as np
    >>> compress(np.ones((268, 44, 7)), 0.2, samples=5).tensors.shape
    (5, 54, 9, 7)
    """
    given = Input.of(x)
    rows = rows_for(given.shape, options.ratio(ratio, len(given.shape)))
    options.one_of(method, "method", METHODS)
    samples = options.whole(samples, "samples")
    xp = given.backend(backend, Job(samples * plan(given.shape, rows).operations))
    tensor = given.open(xp, memory, client)
    tensor.require_complete("compress")
    scheme = Scheme(given.shape, rows, method, options.seed_of(rng), xp.__name__)
    needed = 16 * samples * (math.prod(scheme.shape) + scheme.matrix_entries)
    tensor.source.require(
        needed, f"keeping {samples} compressions", "use fewer samples or a smaller ratio"
    )
    matrices = scheme.draw(tensor.source, 0, samples)
    tensors = tensor.source.project(matrices)
    return Compressed(
        xp.array(xp.broadcast_to(tensors, (samples, *scheme.shape)), order="C"), matrices
    )
