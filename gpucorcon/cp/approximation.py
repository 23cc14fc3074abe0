"""The proxy at the tensor's full size, where constraints have a meaning."""

from __future__ import annotations

from collections.abc import Sequence

from ..algebra.loadings import hadamard, mttkrp, reconstruct
from ..backend.arrays import Array, squared_norm, transpose
from ..backend.contraction import contract
from ..backend.linalg import gram
from ..data import Source
from ..tucker_models import Tucker, in_bases


class Approximation(Source):
    """A tensor whose contractions are those of its Tucker model, and so cost no pass."""

    in_memory = True

    def __init__(self, source: Source, model: Tucker) -> None:
        super().__init__(source.shape, source.xp, source.memory)
        self.source, self.bases = source, model.bases
        self.core = source.xp.ascontiguousarray(model.core)

    @property
    def squared_norm(self) -> float:
        return self.source.squared_norm

    def project(self, matrices: Sequence[Array | None]) -> Array:
        pairs = zip(matrices, map(transpose, self.bases), strict=True)
        return contract(self.core, [back if m is None else m @ back for m, back in pairs])

    def mttkrp(self, loadings: Sequence[Array], mode: int) -> Array:
        return mttkrp(self.core[0], in_bases(loadings, self.bases), mode) @ self.bases[mode]

    def squared_residuals(self, loadings: Sequence[Array], weights: Sequence[Array]) -> list[Array]:
        return self.source.squared_residuals(loadings, weights)

    def loss(self, loadings: Sequence[Array]) -> float:
        """The residuals within the bases, the model outside them, and the tensor outside them."""
        within = in_bases(loadings, self.bases)
        loss, grams = squared_norm(reconstruct(within) - self.core), list(map(gram, loadings))
        for n, basis in enumerate(self.bases):
            grams[n] = gram(loadings[n] - within[n] @ basis)
            loss += float(hadamard(grams).sum())
            grams[n] = gram(within[n])
        return loss + max(0.0, self.squared_norm - squared_norm(self.core))
