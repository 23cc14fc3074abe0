"""A model names each component's strongest labels."""

import numpy as np
import pytest

import gpucorcon
from gpucorcon.labels import Axis, LabeledTensor

PEOPLE = np.array(["ann", "bo", "<b>cy</b>", "di\x1b[2J", "ed"])


@pytest.fixture(scope="module")
def model():
    people = np.array([[4, 3, 0, 0, 0], [0, 0, 2, -1, 0]], dtype=float)
    topics = np.array([[1, 5, 2], [3, 0, 1]])
    days = np.array([[1, 2, 3, 4], [2, 1, 0, 0]])
    x = np.einsum("ri,rj,rk->ijk", people, topics, days)
    axes = Axis("person", PEOPLE), Axis("topic"), Axis("day", np.arange(10, 14))
    return gpucorcon.parafac(LabeledTensor(x, axes), 2, rng=0)


def test_top_lists_the_largest_loadings_of_either_sign(model):
    table = model.top(2)
    assert table["label"].tolist() == ["ann", "bo", 1, 2, 13, 12, *PEOPLE[2:4], 0, 2, 10, 11]
    assert table["component"].tolist() == [1] * 6 + [2] * 6
    np.testing.assert_allclose(table["loading"][:2], [0.8, 0.6], atol=1e-6)
    assert table["loading"][7] < 0
    assert len(model.top(99)) == 2 * sum(model.shape)
    with pytest.raises(gpucorcon.InputError, match="count"):
        model.top(0)


def test_print_shows_modes_of_names_without_faint_labels(model):
    assert str(model).splitlines()[-2:] == [
        "1  person  ann, bo",
        "2  person  <b>cy</b>, di [2J (negative)",
    ]


def test_a_model_without_names_prints_one_line():
    x = gpucorcon.datasets.fluorescence(shape=(6, 8, 5), rank=1, noise=0)
    assert len(str(gpucorcon.parafac(x, 1, rng=0)).splitlines()) == 1


def test_the_report_shows_labels_as_text(model, tmp_path):
    model.report(tmp_path / "model.html")
    assert "<td>&lt;b&gt;cy&lt;/b&gt;, di" in (tmp_path / "model.html").read_text("utf-8")
