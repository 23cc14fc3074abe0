"""One launcher for each CUDA kernel, with the name and parameters of the function it replaces.

A launcher returns a :class:`~.loading.Launch`, which queues the kernel on the current stream and
never waits for it. It returns ``None`` for arrays that its kernel cannot take, or would be slower
on than the array function.
"""

from .blas import stacked_product
from .checks import trusted
from .linalg import orthonormalize, pinv
from .parafac import congruence, gauss_newton_fits, scores

__all__ = [
    "congruence",
    "gauss_newton_fits",
    "orthonormalize",
    "pinv",
    "scores",
    "stacked_product",
    "trusted",
]
