"""Damaged text of every layout gives a tensor, or an error that names the cause."""

import random
import re

import numpy as np
import pandas as pd
import pytest
from test_files_samples import EM, EX, LAYOUTS, NAMES, X, as_text
from test_files_spectra import graphs

from gpucorcon.errors import InputError
from gpucorcon.files import load, long_text

CELLS = ["", "", "NaN", "0", "-1", "250", "1e999", "1,5", "1.234", "x", "Total", "#REF!", '"', "\0"]
FRAME = pd.Series(
    X.ravel(), pd.MultiIndex.from_product([NAMES, EM, EX], names=["id", "em", "ex"]), name="value"
)
SAMPLES = {name: rows_of for name, (rows_of, _, _) in LAYOUTS.items()} | {
    "spectrum": lambda name, m: [["nm", "Abs"], *zip(EM, m[:, 0], strict=True)],
    "absorbance": lambda name, m: graphs(m[:5, 0] / 1000),
    "chromatogram": lambda name, m: [
        ["Time", *EX],
        *([n + len(name) / 10, *row] for n, row in enumerate(m.tolist())),
    ],
}
TABLES = {
    "long": FRAME.to_csv(),
    "long without a header": FRAME.to_csv(header=False),
    "wide": FRAME.unstack().to_csv(),
}


def mutate(text, rng):
    rows = [line.split(",") for line in text.splitlines()]
    for _ in range(rng.randint(1, 3)):
        at = rng.choice([0, 1, -1, rng.randrange(len(rows))]) % len(rows)
        row, place = rows[at], rng.randrange(len(rows[at]))
        head, tail, cell = row[:place], row[place + 1 :], rng.choice(CELLS)
        rows = rng.choice(
            [
                [*rows[:at], [*head, cell, *tail], *rows[at + 1 :]],
                [*rows[:at], [*head, cell, *row[place:]], *rows[at + 1 :]],
                [*rows[:at], [*head, *tail] or [""], *rows[at + 1 :]],
                [*rows[:at], [cell] * len(row), *rows[at + 1 :]],
                [*rows[:at], row, *rows[at:]],
                [*rows[:at], *rows[at + 1 :]] or [[""]],
                [*rows[:at], [*head, row[place][:1]]],
                rows[at:],
                [other[: place + 1] for other in rows],
                [[*other[:place], cell, *other[place + 1 :]] for other in rows],
                rng.sample(rows, len(rows)),
            ]
        )
    return as_text(rows, rng.choice(",,;\t "))


def check(path, text, **options):
    try:
        x = load(path, **options)
    except InputError as error:
        message = str(error)
    else:
        assert [len(a.labels(size)) for a, size in zip(x.axes, x.shape, strict=True)] == [*x.shape]
        assert 0 < np.prod(x.shape) <= 100 * len(text), text
        return
    # That is how `load` words an exception that no reader foresaw.
    assert not re.search("truncated or corrupt|\n", message), (message, text, options)


@pytest.mark.parametrize("layout", SAMPLES)
def test_mutated_samples(tmp_path, layout):
    rng = random.Random(layout)
    for _ in range(30):
        seed, alike = rng.random(), rng.random() < 0.6
        for n in range(2):
            text = as_text(SAMPLES[layout](NAMES[n], X[n]))
            text = mutate(text, random.Random(seed)) if alike or n else text
            (tmp_path / f"{n}.csv").write_text(text)
        axes = {"axes": rng.choice(["both", "rows", "columns", "none"])}
        options = rng.choice([{}, {}, {}, axes, {"header": rng.randint(1, 3)}])
        check(rng.choice([tmp_path, tmp_path, tmp_path / "1.csv"]), text, **options)


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.parametrize("ends", [9, long_text.ENDS], ids=["by pandas", "by rows"])
@pytest.mark.parametrize("layout", TABLES)
def test_mutated_tables(tmp_path, monkeypatch, layout, ends):
    monkeypatch.setattr(long_text, "ENDS", ends)
    rng = random.Random(layout)
    for _ in range(60):
        text = mutate(TABLES[layout], rng)
        (tmp_path / "x.csv").write_text(text)
        options = rng.choice([{}, {}, {"modes": "id,em"}, {"variable": "value"}])
        check(tmp_path / "x.csv", text, **options)
