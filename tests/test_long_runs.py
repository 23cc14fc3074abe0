"""Checkpoints and a real Dask cluster on loopback."""

import json
import os
import signal
import subprocess
import sys

import dask.array
import numpy as np
import pytest
from distributed import Client, LocalCluster
from references import planted, with_gaps

import gpucorcon as gc
from gpucorcon.data.tensors import Input
from gpucorcon.studies.compression import Scheme
from gpucorcon.studies.sampling import Sampler

X = planted((40, 30, 8), 3, noise=0.2)[0]
OPTIONS = {"ratios": (0.5, 0.3, 0.2), "samples": 120, "backend": "numpy"}


def scores(x=X, **options):
    return np.concatenate([cell.scores for cell in gc.study(x, 3, **OPTIONS | options).cells])


@pytest.fixture(scope="module")
def expected():
    return scores(rng=1)


def test_an_interrupted_run_resumes_where_it_stopped(tmp_path, expected, monkeypatch):
    def interrupt(done, total):
        if done > total / 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scores(rng=1, checkpoint=tmp_path, progress=interrupt)
    calls = []
    found = scores(checkpoint=tmp_path, memory="9MB", progress=lambda *call: calls.append(call))
    np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert calls[0][1] / 3 < calls[0][0] < calls[0][1]
    monkeypatch.setattr(Sampler, "run", lambda *_: pytest.fail("computed again"))
    np.testing.assert_array_equal(scores(checkpoint=tmp_path), found)


def test_a_killed_run_resumes(tmp_path, expected):
    import filelock  # noqa: F401 - the child process needs it

    np.save(tmp_path / "x.npy", X)
    code = f"""import os, numpy, gpucorcon
gpucorcon.study(numpy.load("x.npy"), 3, rng=1, checkpoint="run", **{OPTIONS},
                progress=lambda done, total: done > 200 and os.kill(os.getpid(), 9))"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False).returncode == -9
    assert list((tmp_path / "run").glob("batch-*.npy"))
    np.testing.assert_allclose(scores(checkpoint=tmp_path / "run"), expected, rtol=1e-9)


def test_other_data_or_settings_are_refused(tmp_path):
    scores(rng=1, samples=2, checkpoint=tmp_path)
    edited = X.copy()
    edited[5, 5, 5] += 1e-5
    for x, changes, name in (
        (edited, {}, "data"),
        (X[::-1], {}, "data"),
        (X, {"rng": 2}, "seed"),
        (X, {"ratios": 0.5}, "ratios"),
    ):
        with pytest.raises(gc.InputError, match=f"made with other {name}"):
            scores(x, samples=2, checkpoint=tmp_path, **changes)


def test_damaged_or_newer_checkpoints_are_named(tmp_path):
    scores(rng=1, samples=2, checkpoint=tmp_path)
    batch, manifest = tmp_path / "batch-0-0.npy", tmp_path / "checkpoint.json"
    batch.write_bytes(batch.read_bytes()[:-5])
    with pytest.raises(gc.InputError, match=r"batch-0-0\.npy is corrupt"):
        scores(samples=2, checkpoint=tmp_path)
    manifest.write_text(json.dumps({"checkpoint_version": 3}))
    with pytest.raises(gc.InputError, match="version 3"):
        scores(samples=2, checkpoint=tmp_path)


def test_a_version_1_checkpoint_opens(tmp_path):
    x = np.arange(1.0, 145).reshape(18, 4, 2) ** 0.5
    settings = {
        "shape": [18, 4, 2],
        "ranks": [1],
        "methods": ["gaussian"],
        "ratios": [0.5],
        "samples": 3,
        "denominator": "rank",
        "seed": 7,
        "backend": "numpy",
    }
    marks = [
        -2.418469316860572,
        -26.540639706511172,
        0.04365764236516142,
        0.8021623195150206,
        -0.49639106518552745,
        -5.7566463714870615,
        -0.0209681496167088,
        -0.028905381397980816,
    ]
    (tmp_path / "checkpoint.json").write_text(
        json.dumps({"checkpoint_version": 1, "settings": settings, "data": marks})
    )
    np.save(tmp_path / "batch-0-0.npy", [[[12.0, 34.0]], [[1, 0]], [[0, 1]]])
    (cell,) = gc.study(
        x, 1, ratios=0.5, methods="gaussian", samples=3, backend="numpy", checkpoint=tmp_path
    ).cells
    assert cell.scores == pytest.approx([12, 34, 100])
    assert (cell.converged.tolist(), cell.degenerate.tolist()) == (
        [True, False, True],
        [False, True, False],
    )


def test_the_randomized_method_has_the_samples_of_the_first_release():
    """Each value is the sum of one sample's absolute entries, as 0.1.0 gave it."""
    scheme = Scheme(X.shape, (8, 6, None), "randomized", 7, "numpy")
    (samples,) = scheme.apply([Input.of(X).open(np).source], 0, 5).stacks
    released = [1098.456291, 1099.327466, 1102.841117, 1098.705124, 1101.9846]
    assert np.abs(samples).sum(axis=(1, 2, 3)) == pytest.approx(released, abs=1e-4)


def test_a_folder_serves_one_study_at_a_time(tmp_path):
    """The second study starts while the first is still reading its tensor."""
    refused = []

    class Slow:
        shape, dtype = X.shape, X.dtype

        def __getitem__(self, key):
            with pytest.raises(gc.InputError, match="another study is using") as error:
                scores(X[::-1] ** 2, rng=1, samples=2, checkpoint=tmp_path)
            refused.append(error)
            return X[key]

    found = scores(Slow(), rng=1, samples=2, checkpoint=tmp_path)
    assert refused
    np.testing.assert_allclose(found, scores(rng=1, samples=2), rtol=1e-9)
    np.testing.assert_array_equal(scores(samples=2, checkpoint=tmp_path), found)


def test_a_folder_that_cannot_be_written_is_refused_before_the_tensor_is_read(tmp_path):
    unread = np.full(X.shape, np.inf)
    (tmp_path / "file").touch()
    (tmp_path / "closed").mkdir(0o500)
    closed = [] if os.access(tmp_path / "closed", os.W_OK) else ["closed", "closed/run"]
    for name in ["file", "file/run", "n" * 300, *closed]:
        with pytest.raises(gc.InputError, match="cannot keep a checkpoint in"):
            scores(unread, checkpoint=tmp_path / name)


def test_a_run_with_gaps_resumes_between_ranks(tmp_path):
    def run(**options):
        options |= {"ratios": (0.5, 0.3), "methods": "gaussian", "samples": 4, "rng": 0}
        cells = gc.study(with_gaps(X, 0.1), [2, 3], backend="numpy", **options).cells
        return [cell.scores for cell in cells]

    def interrupt(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path, progress=interrupt)
    calls = []
    found = run(checkpoint=tmp_path, progress=lambda *call: calls.append(call))
    np.testing.assert_allclose(found, run(), rtol=1e-9)
    assert calls == [(6, 8), (8, 8)]


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_workers_share_the_samples_and_give_the_same_scores(client, expected):
    before = tasks_run(client)
    np.testing.assert_allclose(scores(rng=1, client=client), expected, rtol=1e-9)
    assert all(count > before[worker] for worker, count in tasks_run(client).items())


def test_a_dask_array_is_contracted_on_the_cluster(client, expected):
    def only_on_workers(block, here=os.getpid()):  # noqa: B008
        assert os.getpid() != here
        return block

    x = dask.array.from_array(X, chunks=(20, 30, 8)).map_blocks(only_on_workers, meta=X[:0, :0, :0])
    model = gc.parafac(x, 3, rng=0, client=client)
    assert gc.corcondia(x, model, client=client) == pytest.approx(gc.corcondia(X, model))
    options = {"ratios": 0.5, "methods": "gaussian", "samples": 120, "rng": 1, "client": client}
    np.testing.assert_allclose(scores(x, **options), expected[:120], rtol=1e-9)


def test_workers_read_a_file_themselves(client, expected, tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", X)
    monkeypatch.setattr("gpucorcon.data.tensors.LOADED_SHARE", 0)
    found = scores(np.load(tmp_path / "x.npy", mmap_mode="r"), rng=1, client=client)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_a_worker_killed_midway_changes_nothing(client, expected):
    victims = list(client.run(os.getpid).values())[:1]

    def kill(done, total):
        if done and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    np.testing.assert_allclose(scores(rng=1, client=client, progress=kill), expected, rtol=1e-9)
    assert not victims


def test_gaps_in_place_of_zeros_are_other_data(tmp_path):
    scores(np.where(X > 2, 0, X), rng=1, samples=2, checkpoint=tmp_path)
    with pytest.raises(gc.InputError, match="made with other data"):
        scores(np.where(X > 2, np.nan, X), samples=2, checkpoint=tmp_path)
