"""Each kind of model, and all that is done with it, gives the CPU's answer on a GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import planted, with_gaps

import gpucorcon as gc
from gpucorcon.backend.arrays import to_host
from gpucorcon.cp import trials
from gpucorcon.data.remote import facing_host

from .needs import on_devices
from .test_calls import on_last_gpu

RNG = np.random.default_rng(0)
PEAKS = np.asarray(gc.datasets.fluorescence(shape=(9, 14, 8), rank=2))
RUNS = np.asarray(gc.datasets.chromatograms(shape=(6, 24, 8), compounds=2))
RATES = planted((9, 8, 7), 2, positive=True)[0]
COUNTS = RNG.poisson(5 * RATES / RATES.mean()).astype(float)
WEIGHTS = RNG.uniform(0.2, 1, PEAKS.shape)

KINDS = {
    "unimodal": (PEAKS, {"unimodal": 1, "nonnegative": True}),
    "orthogonal": (PEAKS, {"orthogonal": 0}),
    "weighted": (PEAKS, {"entry_weights": WEIGHTS}),
    "poisson": (COUNTS, {"loss": "poisson"}),
    "varying": (RUNS, {"varying": 1}),
    "varying, non-negative": (RUNS, {"varying": 1, "nonnegative": True}),
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def fitted(x, options):
    return (gc.parafac2 if "varying" in options else gc.parafac)(x, 2, starts=2, rng=0, **options)


def uses(model, x, options, folder):
    """What each use of a model comes to, as host arrays."""
    weights = {name: value for name, value in options.items() if name == "entry_weights"}
    model.save(folder / "model.json")
    model.export_loadings(folder / "loadings")
    found = {
        "reconstruct": model.reconstruct(),
        "saved": gc.CPModel.load(folder / "model.json").reconstruct(),
        "scores": model.scores,
        "predict": model.predict(x, **weights),
        "corcondia": gc.corcondia(x, model, **weights),
        "congruence": gc.congruence(model, model),
        "influence": model.influence(x, **weights)[0].residuals,
        "top": model.top(2).select_dtypes("number"),
        "text": len(str(model)),
    }
    if model.varying:
        found["peaks"] = model.peaks()[["area", "time"]]
    return {name: np.asarray(to_host(value), dtype=float) for name, value in found.items()}


def uploaded(xp, x, options):
    def up(value):
        return on_last_gpu(xp, value) if isinstance(value, np.ndarray) else value

    return up(x), {name: up(value) for name, value in options.items()}


@on_devices
@each_kind
@pytest.mark.parametrize(("gaps", "large"), [(0, False), (0, True), (0.05, True)])
def test_a_model_and_its_uses(xp, tmp_path, monkeypatch, kind, gaps, large):
    if large:  # the passes over it stay on the device
        monkeypatch.setattr(trials, "facing_host", lambda source, small: facing_host(source, 0))
    x, options = KINDS[kind]
    x = with_gaps(x, gaps)
    expected = uses(fitted(x, options), x, options, tmp_path / "host")
    resident, options = uploaded(xp, x, options)
    model = fitted(resident, options)
    assert model.weights.device.id == resident.device.id
    for name, found in uses(model, resident, options, tmp_path / "device").items():
        assert_allclose(found, expected[name], rtol=1e-4, atol=1e-5, err_msg=name)


@on_devices
@each_kind
def test_a_rank_selection(xp, kind):
    def evidence(x, options):
        found = gc.select_rank(x, max_rank=2, rng=0, **options)
        assert str(found)
        return [found.rank, found.model.explained, found.at(1).model.explained]

    x, options = KINDS[kind]
    expected = evidence(x, options)
    assert_allclose(evidence(*uploaded(xp, x, options)), expected, rtol=1e-5)
