"""A caution names its cause, and sound data gets none."""

import numpy as np
import pytest
import xarray
from references import full, planted

import gpucorcon as gc

X = planted((24, 30, 16), 3, noise=0.02, positive=True)[0]


def said(x, **options):
    return " ".join(gc.select_rank(x, rng=0, **options).cautions)


@pytest.mark.parametrize("options", [{}, {"nonnegative": True}, {"max_rank": 3}])
def test_sound_data_gets_none(options):
    assert not said(X, **options)


def test_scatter():
    offset = np.linspace(0, 1, 30)[:, None] - np.linspace(0.1, 0.9, 16)
    ridge = np.linspace(1, 2, 24)[:, None, None] * np.exp(-((offset / 0.03) ** 2))
    x = X + 0.1 * np.linalg.norm(X) / np.linalg.norm(ridge) * ridge
    assert "mask the scatter" in said(x)
    assert "mask the scatter" not in said(np.where(abs(offset) < 0.08, np.nan, x))


def test_outlying_samples_are_named():
    x = X.copy()
    x[[4, 17]] += 0.3 * X.std() * np.random.default_rng(0).standard_normal((2, 30, 16))
    labelled = xarray.DataArray(
        x, dims=("id", "b", "c"), coords={"id": [f"s{n}" for n in range(24)]}
    )
    assert {"s4,", "s17,"} == {
        word for word in said(labelled).split() if word[0] == "s" and word[1].isdigit()
    }


def test_a_baseline():
    x = planted((20, 15, 12), 2, noise=0.05)[0]
    found = gc.select_rank(x + 5 * x.std(), rng=0)
    assert found.rank == 3
    assert "Component 1 is a flat baseline" in " ".join(found.cautions)


@pytest.mark.parametrize("x", [X - X.mean(axis=0), -X])
def test_negative_data_under_the_constraint(x):
    assert "drop the constraint" in said(x, nonnegative=True, max_rank=3)


def test_a_degenerate_model_and_advice_that_fits_the_options():
    a, b = np.random.default_rng(0).random((2, 3, 12, 1))
    x = sum(full([b[n] if n == m else a[n] for n in range(3)]) for m in range(3))
    x += 1e-3 * np.random.default_rng(1).standard_normal(x.shape)

    def at_two(x, **options):
        return " ".join(gc.select_rank(x, max_rank=2, rng=0, **options).at(2).cautions)

    assert all(word in at_two(x) for word in ("degenerate", "orthogonal", "non-negativity"))
    assert "degenerate" not in at_two(x, orthogonal=0)
    assert "non-negativity" not in at_two(x, nonnegative=[0])


def test_tucker_structure_is_not_called_clear():
    rng = np.random.default_rng(0)
    x = np.einsum("abc,ia,jb,kc", rng.standard_normal((5, 5, 5)), *rng.standard_normal((3, 16, 5)))
    found = gc.select_rank(x + 0.1 * rng.standard_normal(x.shape), max_rank=4, rng=0)
    assert "clear rank" not in str(found)
