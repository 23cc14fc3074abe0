import functools
import hashlib
import http.server
import sys
import threading

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from gpucorcon import datasets
from gpucorcon.errors import BackendError, InputError

X = np.arange(24.0).reshape(2, 3, 4)


@pytest.mark.parametrize("rank", [1, 3, 6])
def test_fluorescence_has_its_rank_and_its_noise(rank):
    x = datasets.fluorescence(rank=rank, noise=0.05)
    signal = np.einsum("ir,jr,kr->ijk", *x.factors)
    assert [np.linalg.matrix_rank(factor) for factor in x.factors] == [rank] * 3
    assert x.data.min() >= 0
    error = x.data - signal
    assert np.linalg.norm(error) / np.linalg.norm(signal) == pytest.approx(0.05, rel=0.15)
    assert abs(error.mean()) < 4 * error.std() / np.sqrt(error.size)


def test_fluorescence_follows_its_seed_and_shape():
    a, b, c = (datasets.fluorescence(shape=(5, 6, 7), rng=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(a, b)
    assert not np.allclose(a, c)
    assert [len(axis.values) for axis in a[:, 2:].axes[1:]] == [4, 7]


@pytest.mark.parametrize(
    "bad", [{"shape": (3, 4)}, {"shape": (3, 0, 4)}, {"rank": 0}, {"noise": -1}, {"noise": np.nan}]
)
def test_fluorescence_refuses(bad):
    with pytest.raises(InputError, match=f"{next(iter(bad))} must be"):
        datasets.fluorescence(**bad)


def test_real_data(data_dir):
    if not all((data_dir / name).exists() for name in ("claus.mat", "brod.mat")):
        pytest.skip("needs claus.mat and brod.mat")
    raw = loadmat(data_dir / "sugar.mat")
    sugar = datasets.sugar()
    np.testing.assert_array_equal(sugar, raw["X"][:, 9:])
    np.testing.assert_array_equal(sugar.axes[1].values, raw["EmAx"][0, 9:])
    assert (sugar.shape, np.isnan(sugar).any()) == ((268, 44, 7), False)
    assert np.isnan(datasets.sugar(complete=False)).mean() == pytest.approx(0.0431, abs=1e-4)
    assert datasets.amino().shape == (5, 201, 61)
    assert datasets.amino().axes[2].title == "excitation (nm)"
    assert datasets.bread().shape == (10, 11, 8)
    assert datasets.bread().axes[1].values[3] == "Colour"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server that stands in for the publisher of brod.mat, and an empty data folder."""
    (tmp_path / "site").mkdir()
    savemat(tmp_path / "site/brod.mat", {"X": X})
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        checksum = hashlib.sha256((tmp_path / "site/brod.mat").read_bytes()).hexdigest()
        monkeypatch.setattr(datasets, "_URL", f"http://127.0.0.1:{httpd.server_port}/")
        monkeypatch.setitem(datasets._SHA256, "brod.mat", checksum)
        monkeypatch.setenv("GPUCORCON_DATA", str(tmp_path / "data/new"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield httpd
        httpd.shutdown()


def test_downloads_once_and_then_reads_a_read_only_folder(server, tmp_path):
    np.testing.assert_array_equal(datasets.bread(), X)
    (tmp_path / "site/brod.mat").unlink()
    (tmp_path / "data/new").chmod(0o555)
    np.testing.assert_array_equal(datasets.bread(), X)


def test_default_folder_is_the_cache(server, tmp_path, monkeypatch):
    monkeypatch.delenv("GPUCORCON_DATA")
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: str(tmp_path / name))
    datasets.bread()
    assert (tmp_path / "gpucorcon/brod.mat").exists()


def test_only_a_download_needs_pooch(server, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(BackendError, match="pip install pooch, or save http"):
        datasets.bread()
    monkeypatch.setenv("GPUCORCON_DATA", str(tmp_path / "site"))
    np.testing.assert_array_equal(datasets.bread(), X)
    monkeypatch.delenv("GPUCORCON_DATA")
    monkeypatch.setattr("platformdirs.user_cache_dir", lambda name: str(tmp_path / "site"))
    np.testing.assert_array_equal(datasets.bread(), X)


def test_a_users_own_file_is_kept(server, tmp_path):
    (tmp_path / "data/new").mkdir(parents=True)
    (tmp_path / "data/new/brod.mat").write_text("mine")
    with pytest.raises(InputError, match="wrong checksum"):
        datasets.bread()
    assert (tmp_path / "data/new/brod.mat").read_text() == "mine"


def test_a_damaged_download_is_not_kept(server, tmp_path):
    (tmp_path / "site/brod.mat").write_text("damaged")
    with pytest.raises(InputError, match="wrong checksum"):
        datasets.bread()
    assert not list((tmp_path / "data/new").iterdir())


def test_no_network_says_which_file_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError) as caught:
        datasets.bread()
    assert f"save {datasets._URL}brod.mat as {tmp_path / 'data/new/brod.mat'}" in str(caught.value)
    assert "\n" not in str(caught.value)
