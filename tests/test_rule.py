"""The rule's weights: the manual prints them, and the command that refits them works."""

from pathlib import Path

import numpy as np
import pytest

from gpucorcon.ranks import rule

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[1])
    from benchmarks import simulator
    from benchmarks.calibrate import fitting, manual


def test_the_manual_prints_the_weights_in_use():
    assert manual.table(rule.fitted()) in manual.PAGE.read_text("utf-8")


def test_fitting_recovers_the_weights_behind_simulated_choices():
    rng, weights = np.random.default_rng(0), np.array([2.0, -1.0])
    tables = [rng.standard_normal((rng.integers(2, 6), 2)) for _ in range(2000)]
    picks = [np.argmax(t @ weights + rng.gumbel(size=len(t))) for t in tables]
    choices = [(t, pick, 1) for t, pick in zip(tables, picks, strict=True)]
    assert fitting.conditional_logit(choices, "ab", 0.05) == pytest.approx(
        {"a": 2, "b": -1}, abs=0.21
    )


@pytest.mark.parametrize("family", simulator.FAMILIES)
def test_a_seed_repeats_a_simulated_case(family):
    first, second = simulator.case(family, 0), simulator.case(family, 0)
    np.testing.assert_array_equal(first.x, second.x)
    assert [len(f) for f in first.factors] == list(first.x.shape) * bool(first.rank)
