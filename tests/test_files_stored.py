"""What ``prepare --out`` stores, and text labels that meet the times of a table."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpucorcon
from gpucorcon import Axis, InputError, LabeledTensor, datasets, eem
from gpucorcon.cli import main

STORED = Path(__file__).parent / "formats" / "tensor-1.npz"
LINE = "--dataset lakes --slice :4,::6,::5 --raman-area 2 --exclude blank --mask-scatter --scale 0"


def test_an_archive_opens_whole_and_as_the_command_writes_it(tmp_path):
    raw = eem.correct(datasets.lakes()[:4, ::6, ::5].drop("blank"), raman=2)
    expected = gpucorcon.scale(eem.mask_scatter(raw), 0)
    assert main(["prepare", *LINE.split(), "--out", str(tmp_path / "x.npz")]) == 0
    for x in (gpucorcon.load(STORED), gpucorcon.load(tmp_path / "x.npz", variable="x")):
        np.testing.assert_allclose(x.data, expected.data, rtol=1e-9)
        assert [a.labels(0) for a in x.axes] == [a.labels(0) for a in expected.axes]
        assert [a.title for a in x.axes] == ["sample", "emission (nm)", "excitation (nm)"]
        assert [s.describe() for s in x.preparation] == [s.describe() for s in expected.preparation]
        ours, theirs = (gpucorcon.parafac(one, 1, rng=0, starts=1) for one in (x, expected))
        np.testing.assert_allclose(eem.fmax(ours), eem.fmax(theirs), rtol=1e-5)


def test_load_alone_knows_every_step():
    code = (
        f"import gpucorcon; assert gpucorcon.load({str(STORED)!r}).preparation[-1].name == 'scale'"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"version": 1', b'"version": 2', "upgrade"), (b'"lake01", ', b"", "labels")],
)
def test_a_newer_or_damaged_archive_is_refused(tmp_path, old, new, message):
    with np.load(STORED) as arrays:
        record = np.array(arrays["gpucorcon"].tobytes().replace(old, new))
        np.savez(tmp_path / "x.npz", x=arrays["x"], gpucorcon=record)
    with pytest.raises(InputError, match=message):
        gpucorcon.load(tmp_path / "x.npz")


STAMPS = pd.to_datetime(["2024-04-13 09:00", "2024-01-02 10:30", "2024-02-01 00:00"])


@pytest.mark.parametrize(
    "labels",
    [
        STAMPS,
        STAMPS.tz_localize("Europe/Berlin"),
        STAMPS - STAMPS[1],
        *(STAMPS.strftime(f) for f in ("%d.%m.%Y", "%m/%d/%Y %H:%M", "%Y-%m", "%FT%T+02:00")),
    ],
)
def test_text_labels_meet_the_times_that_they_spell(labels):
    rng = np.random.default_rng(0)
    values = np.einsum("ir,jr,kr->ijk", *(rng.random((n, 2)) for n in (4, 3, 5)))
    axes = Axis("sample"), Axis("when", [str(label) for label in labels]), Axis("depth")
    model = gpucorcon.parafac(LabeledTensor(values, axes), 2, rng=0, starts=1)
    index = pd.MultiIndex.from_product([range(4), labels, range(5)], names=[a.name for a in axes])
    x = gpucorcon.load(pd.Series(values.ravel(), index))
    np.testing.assert_equal(x.data, values[:, [1, 2, 0]])
    np.testing.assert_allclose(model.predict(x), model.predict(values), rtol=1e-8)


def test_text_that_spells_the_dates_in_two_ways_is_refused():
    axes = Axis("sample"), Axis("when", ["01/02/2024", "02/01/2024"]), Axis("depth")
    x = LabeledTensor(np.arange(1.0, 9).reshape(2, 2, 2), axes)
    dated = Axis("when", np.array(["2024-01-02", "2024-02-01"], "datetime64[D]"))
    with pytest.raises(InputError, match="when is 01/02/2024"):
        gpucorcon.parafac(x, 1, rng=0).predict(replace(x, axes=(axes[0], dated, axes[2])))
