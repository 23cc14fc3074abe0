"""The rule that weighs the evidence. ``python -m benchmarks.calibrate`` fits its weights.

Each rank gets a score, the weighted sum of some terms that run from 0 to 1. The confidences are
the softmax of the scores. A second, logistic model says whether the answer lies beyond the scan.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence
from importlib import resources
from types import SimpleNamespace
from typing import Any

import numpy as np

from .scan import Measures

Terms = dict[str, np.ndarray]
Weights = Mapping[str, Mapping[str, float]]

FEWEST_RANKS = 6
"""In a scan that ``max_rank`` does not cut short."""
CONTENDS, CONTENDERS = 0.1, 3
"""The confidence from which a rank is converged and compressed, and how many at most are."""

_UNSETTLED = 0.1  # the chance of a higher answer from which the scan goes on


@functools.cache
def fitted() -> Weights:
    return dict(json.loads(resources.files(__package__).joinpath("weights.json").read_bytes()))


def ramp(values: Any, low: float, high: float) -> np.ndarray:
    """0 up to ``low``, 1 from ``high``, and linear in the logarithm between them."""
    return np.log(np.clip(values, low, high) / low) / np.log(high / low)


class _Columns:
    """The measures as arrays over the ranks from 1, with the quantities that terms share."""

    def __init__(self, measures: Sequence[Measures]) -> None:
        columns = zip(Measures._fields, np.array(measures, dtype=float).T, strict=True)
        self.raw = raw = SimpleNamespace(**dict(columns))
        # A rough fit can gain nothing at all, where a better one would at least fit the noise.
        self.gained = gained = np.maximum(raw.gained, 0.5 * raw.chance * raw.top_colour)
        self.local_gain = gained / raw.chance / raw.unevenness
        self.net_gain = gained / raw.chance / np.maximum(raw.unevenness, raw.colour)
        self.share = gained / np.maximum(1 - raw.left, gained)
        self.cliff = gained / _later(gained, 0.8 * raw.chance[-1])[1:]
        self.clear = ramp(self.local_gain, 1.1, 1.4) * ramp(raw.reach, 2, 10)
        self.twins = 1 / np.maximum(1 - raw.twins, 1e-12)
        self.kept = 1 / np.maximum(1 - raw.kept, 1e-12)
        self.misfit = 1 + raw.misfit
        consistent = 1 - ramp(self.misfit, 10, 1e4)
        self.sound = self.clear * consistent * (1 - ramp(self.twins, 100, 1000))


def _own(values: np.ndarray, at_zero: float = 0.0) -> np.ndarray:
    return np.append(at_zero, values)


def _next(values: np.ndarray) -> np.ndarray:
    return np.append(values, values[-1])


def _later(values: np.ndarray, at_end: float = 0.0, combine: np.ufunc = np.maximum) -> np.ndarray:
    """For each rank from 0, the largest value at any higher rank, or else their combination."""
    return np.append(combine.accumulate(values[::-1])[::-1], at_end)


def rank_terms(measures: Sequence[Measures]) -> Terms:
    """Each term at every rank from 0. ``docs/choosing-a-rank.md`` says what they stand for."""
    c, ranks = _Columns(measures), np.arange(len(measures) + 1)
    last = _own(c.clear * (1 - ramp(c.raw.colour, 1.3, 3)), 1) * (1 - _later(c.clear))
    cliffs = ramp(c.cliff, 1, 4) * c.sound
    return {
        "stands out": _own(ramp(c.cliff, 1, 2)),
        "cliff": _own(ramp(c.cliff, 1, 30)),
        "last above white noise": last,
        "kept by the next rank": _next(ramp(c.kept, 1, 1000)),
        "next is inconsistent": _next(ramp(c.misfit, 100, 1e4)),
        "next is large": _next(ramp(c.share, 0.01, 1)),
        "next is the last": np.append(last[1:] * c.sound, 0),
        "later cliff": _later(cliffs),
        "later cliffs": np.minimum(_later(cliffs, combine=np.add) / 3, 1),
        "within the noise": _own(1 - ramp(c.net_gain, 0.5, 1.5)),
        "stray entries": _own(np.maximum.accumulate(1 - ramp(c.raw.reach, 3, 100))),
        "twins": _own(ramp(c.twins, 300, 1e4)),
        "inconsistent": _own(ramp(c.misfit, 1, 1e6)),
        "starts disagree": _own(1 - ramp(c.raw.agreement, 0.1, 0.5)),
        "rank 0": 1.0 * (ranks == 0),
        "rank 1": 1.0 * (ranks == 1),
    }


def end_terms(measures: Sequence[Measures], scores: np.ndarray) -> dict[str, float]:
    """The signs, in the last three ranks, that there are at least as many components as ranks."""
    c = _Columns(measures)
    latest, best = c.gained[-3:], c.gained[max(scores.argmax() - 1, 0)]
    second = c.gained[:2][-1]  # the first component is often just the mean
    found = {
        "constant": 1.0,
        "length": ramp(len(measures), 4, 30),
        "gain": ramp(c.local_gain[-3:], 0.7, 3).mean(),
        "large gain": ramp(c.local_gain[-3:], 3, 300).mean(),
        "fall since the second": ramp(second / latest.mean(), 1, 1000),
        "fall since halfway": ramp(c.gained[len(measures) // 2] / latest.mean(), 1, 10),
        "rise": ramp(c.local_gain[-3:].mean() / c.local_gain[-6:][:3].mean(), 0.25, 2),
        "least fall since the best": ramp(best / latest.max(), 1, 100),
        "last fall since the best": ramp(best / latest[-1], 1, 100),
        "colour": ramp(c.raw.top_colour[-3:], 1, 30).mean(),
        "reach": ramp(c.raw.reach[-3:], 2, 30).mean(),
        "degenerate": c.raw.degenerate[-3:].mean(),
        "sound": c.sound[-3:].mean(),
        "best score": scores.max() / 10,
        "best chance": softmax(scores).max(),
    }
    return {name: float(value) for name, value in found.items()}


def weighed(terms: Mapping[str, Any], weights: Mapping[str, float]) -> Any:
    return sum(weights[name] * values for name, values in terms.items())


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


def chances(
    measures: Sequence[Measures], finished: bool, weights: Weights | None = None
) -> np.ndarray:
    """The confidence in each rank from 0. What they lack of 1 lies at the last rank or beyond.

    That last rank has no successor to be judged by, so it has none unless the scan is ``finished``.
    """
    weights = weights or fitted()
    if measures[-1].exact:
        return np.eye(len(measures) + 1)[-1]
    scores = weighed(rank_terms(measures), weights["ranks"])
    if finished:
        return softmax(scores)
    beyond = weighed(end_terms(measures, scores[:-1]), weights["end"])
    return softmax(scores[:-1]) * softmax(np.array([0, beyond]))[0]


def unsettled(chances: np.ndarray) -> bool:
    """Whether another rank is worth fitting: an answer needs two after it."""
    return bool(1 - chances[:-1].sum() > _UNSETTLED)


def halves_term(scores: Any, samples: int) -> np.ndarray:
    """How far split halves differ. With few samples, those of a right model differ too."""
    alike = ramp(1 / np.maximum(1 - np.asarray(scores), 1e-12), 2, 20)
    return (1 - alike) * ramp(samples, 15, 60)


def halves_could_decide(chance: float, best: float) -> bool:
    """Whether split halves could put a rank of this confidence ahead of the best one."""
    return bool(chance >= best * np.exp(-abs(fitted()["halves"]["halves differ"])))


def with_halves(chances: np.ndarray, scores: Mapping[int, float], samples: int) -> np.ndarray:
    """Share out again the confidence of the ranks whose split halves have been scored."""
    ranks, chances = [r for r in scores if r < len(chances) and chances[r] > 0], chances.copy()
    if len(ranks) > 1:
        shift = fitted()["halves"]["halves differ"] * halves_term(
            [scores[r] for r in ranks], samples
        )
        chances[ranks] = chances[ranks].sum() * softmax(np.log(chances[ranks]) + shift)
    return chances
