"""The rule that weighs the evidence. ``python -m benchmarks.calibrate`` fits its weights.

It answers three questions. Does anything stand above the noise? Which rank does, among those
fitted? And could it lie beyond them? Every term runs from 0 to 1.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

Weights = Mapping[str, Mapping[str, float]]

FEWEST_RANKS = 6
"""In a scan that ``max_rank`` does not cut short."""
NOISE = (1.1, 1.5)
"""A gain of up to the first times that of noise is noise, and one from the second is not."""
PLAUSIBLE = 0.9
_MEAN = 100  # the first component is mostly the mean, so it must stand out this much further
_PATIENCE = 200  # ranks cost more and more, so rank n is worth a chance of n over this


class Measures(NamedTuple):
    """What the rule knows of one rank. Losses are shares of the loss with no component."""

    gained: float
    """The drop in loss from the rank before."""
    chance: float
    """What a component would gain from even noise of the residuals' size."""
    noise: float
    """The same for the noise where this component lies, and allowing for a small sample."""
    stray: bool
    """Whether the new component is only a stray cell."""
    kept: float
    """How well every component of the rank before is still there, as a congruence."""
    twins: float
    """The highest congruence in one mode, but the samples, of two components that do not cancel."""
    misfit: float
    """100 minus CORCONDIA, with the rank as its denominator."""
    exact: bool

    @property
    def counted(self) -> float:
        """A rough fit can gain nothing at all, where a better one would at least fit the noise."""
        return max(0.0 if self.stray else self.gained, self.chance / 2)

    @property
    def signal(self) -> float:
        return self.counted / self.noise


@functools.cache
def fitted() -> Weights:
    return dict(json.loads(resources.files(__package__).joinpath("weights.json").read_bytes()))


def ramp(values: Any, low: float, high: float) -> np.ndarray:
    """0 up to ``low``, 1 from ``high``, and linear in the logarithm between them."""
    return np.log(np.clip(values, low, high) / low) / np.log(high / low)


def _column(measures: Sequence[Measures], name: str) -> np.ndarray:
    return np.nan_to_num([getattr(item, name) for item in measures])


def _later(values: np.ndarray, at_end: float = 0.0) -> np.ndarray:
    """For each rank, the largest value at any higher one."""
    return np.append(np.maximum.accumulate(values[:0:-1])[::-1], at_end)


def drops(measures: Sequence[Measures]) -> np.ndarray:
    """Each rank's gain over the largest later one."""
    gains = _column(measures, "counted")
    return gains / _later(gains, measures[-1].chance)


def rank_terms(measures: Sequence[Measures]) -> dict[str, np.ndarray]:
    """Each term at every rank from 1. ``docs/choosing-a-rank.md`` says what they stand for."""
    drop, kept = drops(measures), _column(measures, "kept")
    drop[0] /= _MEAN
    above = ramp(_column(measures, "signal"), *NOISE)
    twins = 1 - ramp(1 - _column(measures, "twins"), 1e-4, 3e-3)
    misfit = _column(measures, "misfit")
    sound = above * (1 - twins) * (1 - ramp(misfit, 1, 1e4))
    stands_out, rivals = ramp(drop, 1, 2), ramp(drop, 1.5, 4) * sound
    return {
        "stands out": stands_out,
        "stands far out": ramp(drop, 1, 10),
        "only noise follows": above * (1 - _later(above)) * (1 - ramp(misfit, 1e3, 1e5)),
        "kept by the next rank": 1 - ramp(1 - np.append(kept[1:], kept[-1]), 1e-3, 1),
        "later ranks stand out": np.minimum((rivals.sum() - rivals.cumsum()) / 2, 1),
        "high for no reason": ramp(1 + np.arange(len(drop)), 1, 30) * (1 - stands_out),
        "twins": twins,
    }


def end_terms(measures: Sequence[Measures], scores: np.ndarray) -> dict[str, float]:
    """The signs that there are at least as many components as ranks fitted."""
    half = len(measures) // 2
    gains = np.log(_column(measures, "counted") / _column(measures, "chance"))
    # Noise alone fills the core's spare entries, which grow as the square of the rank.
    misfit = _column(measures, "misfit") / (1 + np.arange(len(measures))) ** 2
    found = {
        "constant": 1.0,
        "above the noise": ramp(measures[-1].signal, *NOISE),
        "gains hold up": ramp(np.exp(gains[-2:].mean() - gains[half - 1 : -2].mean()), 0.25, 2),
        "inconsistent cores": ramp(misfit[half:], 0.4, 400).mean(),
        "a rank stands out": np.logaddexp.reduce(scores) / 10,
    }
    return {name: float(value) for name, value in found.items()}


def weighed(terms: Mapping[str, Any], weights: Mapping[str, float]) -> Any:
    return sum(weights[name] * values for name, values in terms.items())


def _softmax(scores: Any) -> np.ndarray:
    return np.exp(scores - np.logaddexp.reduce(scores))


def chances(
    measures: Sequence[Measures], signal: float, finished: bool, weights: Weights | None = None
) -> tuple[np.ndarray, bool]:
    """The confidence in each rank from 0, and whether more ranks could change the answer.

    ``signal`` is the strongest gain over that of noise. The last rank has no successor to be judged
    by, so it has no confidence unless the scan is ``finished``. While the answer could change, what
    the confidences lack of 1 lies at that rank or beyond.
    """
    weights = weights or fitted()
    if measures[-1].exact:
        return np.eye(len(measures) + 1)[-1], False
    scores, something = weighed(rank_terms(measures), weights["ranks"]), float(ramp(signal, *NOISE))
    shares, goes_on = _softmax(scores if finished else scores[:-1]), False
    if something > 0.5 and not finished:
        ended, beyond = _softmax([0, weighed(end_terms(measures, scores[:-1]), weights["end"])])
        goes_on = beyond > len(measures) / _PATIENCE or shares.argmax() == len(shares) - 1
        shares = shares * (ended if goes_on else 1)
    return np.append(1 - something, something * shares), bool(goes_on)


def best(chances: np.ndarray) -> int:
    """The likeliest rank. It is 0 only if all the others together are less likely."""
    return 0 if chances[0] >= 0.5 else 1 + int(chances[1:].argmax())


def plausible(chances: np.ndarray, rank: int) -> range:
    """The fewest neighbouring ranks, ``rank`` among them, that hold 90 % of the confidence."""
    sums = np.append(0, np.cumsum(chances))
    spans = [range(a, b) for a in range(rank + 1) for b in range(rank + 1, len(sums))]
    enough = (span for span in spans if sums[span.stop] - sums[span.start] >= PLAUSIBLE * sums[-1])
    return min(enough, key=lambda span: (len(span), sums[span.start] - sums[span.stop]))
