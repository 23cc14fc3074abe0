"""Counts with a known number of components, as hard as event logs are."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array


@dataclass(frozen=True)
class Counts:
    x: coo_array
    rank: int
    factors: list
    """Each column is a component's probabilities over one mode."""
    noise: str

    @property
    def density(self):
        return self.x.nnz / np.prod(self.x.shape)


def factors(rng, shape, rank):
    """Overlapping groups in every mode but the last, which is time. Activity is log-normal."""
    found = []
    for length in shape[:-1]:
        members = rng.random((length, rank)) < rng.uniform(0.02, 0.25)
        members[np.arange(length), rng.permutation(length) % rank] = True
        activity = rng.lognormal(0, rng.uniform(0.7, 1.3), (length, 1))
        found.append(activity * (members * rng.gamma(2, size=members.shape) + 0.02))
    found.append(rng.gamma(rng.uniform(0.5, 3), size=(shape[-1], rank)))
    return [factor / factor.sum(axis=0) for factor in found]


def draw(rng, factors, totals):
    """Events, ``totals`` of them for each component on average, without making the tensor."""
    sizes = rng.poisson(totals)
    coords = [
        np.concatenate([rng.choice(len(f), size, p=f[:, r]) for r, size in enumerate(sizes)])
        for f in factors
    ]
    events = np.ones(sizes.sum())
    x = coo_array((events, tuple(coords)), shape=[len(f) for f in factors])
    x.sum_duplicates()
    return x


def planted(seed):
    """Rank 3 to 12 and 0.5 to 20 % dense, with sizes up to four times apart.

    A third are overdispersed: half of those come in bursts, and half have a gamma-distributed
    rate in every entry, which makes them negative binomial.
    """
    rng = np.random.default_rng(seed)
    rank, density = int(rng.integers(3, 13)), np.exp(rng.uniform(np.log(0.005), np.log(0.2)))
    side = np.clip((600 * rank / density / 25) ** 0.5, 50, None)
    shape = (*(side * rng.uniform(0.8, 1.25, 2)).astype(int).tolist(), int(rng.integers(15, 36)))
    parts, sizes = factors(rng, shape, rank), 4 ** rng.random(rank)
    rates = np.einsum("r,ir,jr,kr->ijk", sizes / sizes.sum(), *parts, optimize=True)
    kind = ("poisson", "bursts", "gamma")[max(0, int(rng.integers(6)) - 3)]
    if kind == "gamma":
        rates = rates * rng.gamma(spread := rng.uniform(1, 4), 1 / spread, shape)
    total = density * rates.size
    for _ in range(12):
        total *= density / -np.expm1(-total * rates).mean()
    x = coo_array(rng.poisson(total * rates).astype(float))
    if kind == "bursts":
        x.data += rng.negative_binomial(x.data, 1 / rng.uniform(1.5, 3))
    return Counts(x, rank, parts, kind)
