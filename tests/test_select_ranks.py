"""Many tensors at once."""

import pickle
import weakref

import numpy as np
import pytest

from gpucorcon import InputError, datasets, select_rank, select_ranks
from gpucorcon.ranks import many


def tensor(rank):
    return datasets.fluorescence(shape=(12, 14, 8), rank=rank, noise=0.01)


@pytest.fixture
def one_core(monkeypatch):
    monkeypatch.setattr(many, "cores", lambda: 1)


def test_cores_give_what_select_rank_does_and_a_bad_tensor_loses_nothing(monkeypatch):
    monkeypatch.setattr(many, "cores", lambda: 2)
    tensors, calls = {"a": tensor(2), "empty": np.zeros((5, 5, 5)), "b": tensor(1)}, []
    with pytest.warns(UserWarning, match="no rank for 'empty'.*all zeros"):
        found = select_ranks(tensors, max_rank=3, rng=4, progress=lambda *at: calls.append(at))
    alone = select_rank(tensors["a"], max_rank=3, rng=4)
    assert found[0].confidence == pytest.approx(alone.confidence, abs=1e-6)
    assert found[1] is None
    assert calls == [(1, 3), (2, 3), (3, 3)]
    table = pickle.loads(pickle.dumps(found)).summary()
    assert table["rank"].dropna().to_dict() == {"a": 2, "b": 1}
    assert "all zeros" in table.loc["empty", "error"]


def test_tensors_from_a_generator_are_not_kept(one_core):
    seen = []

    def tensors():
        for _ in range(2):
            x = tensor(1).data
            seen.append(weakref.ref(x))
            yield x

    found = select_ranks(tensors(), max_rank=2, rng=0)
    assert [one.rank for one in found] == [1, 1]
    assert all(ref() is None for ref in seen)


def test_a_dask_client_takes_the_tensors():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(processes=False, **settings) as client:
        found = select_ranks([tensor(2), tensor(1)], max_rank=3, rng=0, client=client)
    assert found.summary()["rank"].tolist() == [2, 1]


def test_mistakes_in_the_call_are_refused_at_once(one_core):
    with pytest.raises(TypeError, match="maxrank"):
        select_ranks([tensor(1)], maxrank=3)
    with pytest.raises(InputError, match="use select_rank"):
        select_ranks(tensor(1))
    assert select_ranks([]).summary().empty
