"""What a study would hand to a GPU, for ``auto`` to weigh."""

from __future__ import annotations

import math

from ..backend.contraction import plan
from ..backend.cost import HOST_ENTRIES, Job
from ..cp import stack_trials
from .compression import RANDOM_METHODS
from .design import Design
from .long_mode import ReducedScheme
from .scheduling import in_processes

_DRAW = 25  # operations that take as long as drawing one number
_TUCKER_PASSES = 16
_BATCH_ENTRIES = 2**28  # of the compressed tensors that a card holds at once


def job(design: Design) -> Job:
    """The samples, and the Tucker cells of a tensor large enough to stay on the GPU for them."""
    parts, entries = [], math.prod(design.shape)
    for scheme in design.schemes():
        count, shape = design.count(scheme), scheme.fitted_shape
        applied = scheme.short if isinstance(scheme, ReducedScheme) else scheme
        products = count * plan(applied.original, applied.rows).operations
        if scheme.method in RANDOM_METHODS:
            longest = max(new or 0 for new in applied.rows)
            products += count * scheme.matrix_entries * 4 * longest * (scheme.method != "gaussian")
            parts.append(Job(products, _DRAW * count * scheme.matrix_entries, calls=50, waits=0))
        elif entries > HOST_ENTRIES:
            parts.append(Job(_TUCKER_PASSES * products))
        batches = math.ceil(count * math.prod(shape) / _BATCH_ENTRIES)
        parts += [stack_trials.job(shape, rank, count, batches) for rank in design.ranks]
    fits = len(design.ranks) * sum(map(design.count, design.schemes()))
    products, small, _, calls, waits, _ = map(sum, zip(*parts, strict=True))
    return Job(products, small, 0, calls, waits, workers=in_processes(fits, entries))
