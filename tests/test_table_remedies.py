"""Every remedy that an error about a table names works, from Python and from the command."""

import ast
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import rdata

from gpucorcon import GpucorconError, load
from gpucorcon.cli import common, parser

REMEDY = re.compile(r'(\w+)=(True|"(?:[^"\\]|\\.)*")? \((--[^()]+)\)')


def table(values=None, **labels):
    labels = {"site": ["a", "b", "c"], "day": [1, 2, 3, 4], "depth": [5, 20]} | labels
    frame = pd.MultiIndex.from_product(labels.values(), names=list(labels)).to_frame(index=False)
    return frame.assign(y=np.arange(len(frame)) + 1.5 if values is None else values)


def changed(frame, column, cell):
    frame = frame.astype({column: object})
    frame.loc[7, column] = cell
    return frame


T, CUBE = table(), (3, 4, 2)
MODES = {"modes": "site,day,depth"}
STAMPS = pd.date_range("2024-01-01", periods=120, freq="h")
LOG = pd.DataFrame({"from": list("ab") * 60, "to": list("xyz") * 40, "time": STAMPS})
SPARSE = pd.DataFrame({name: range(600) for name in "ijk"}).assign(y=1.5)
WIDE = T.pivot_table("y", ["site", "day"], "depth").reset_index()
MANY = WIDE.iloc[:, :2].assign(base=0.5, **{f"w {n}": n + 0.5 for n in range(11)})
DOUBTFUL = table(day=["03/01/2024", "01/02/2024", "02/03/2024", "01/01/2024"])

# A table, the options that it is refused with, what the error says, and for each option that
# it names, the shape that this gives. A value goes with those that the error leaves open.
CASES = {
    "spare columns": (
        T.assign(kind=T["site"] + "s").iloc[:, [0, 4, 1, 2, 3]],
        {},
        "'kind'",
        [CUBE],
    ),
    "names to quote": (
        T.rename(columns={"day": "day, #"}).assign(lab="x"),
        {},
        "without 'lab'",
        [CUBE],
    ),
    "two values": (T.assign(z=0.5), MODES, "one of 'y', 'z'", [("z", CUBE), (*CUBE, 2), CUBE]),
    "many values": (MANY, {"modes": "site,day"}, "'base'", [("base", (3, 4)), (3, 4, 12), (3, 4)]),
    "repeats": (pd.concat([T, T]), MODES, "both give", [CUBE, CUBE, CUBE]),
    "too few modes": (
        T,
        {"modes": "site,day", "variable": "y"},
        "both give",
        [(3, 4), (3, 4), ("site,day,depth", CUBE)],
    ),
    "a log": (LOG.iloc[:, :2], {}, "one event", [(2, 3)]),
    "a log with modes": (LOG, {"modes": "from,to", "repeats": "sum"}, "one event", [(2, 3)]),
    "time stamps": (LOG, {"count": True}, "120 labels", [(2, 3, 5), (2, 3, 120)]),
    "an identifier": (LOG.assign(time=np.arange(120) * 7), {"count": True}, "120 labels", [(2, 3)]),
    "seconds": (
        LOG.assign(time=1704067200 + 3600 * np.arange(120)),
        {"count": True, "period": "day"},
        "since 1970",
        [(2, 3, 5)],
    ),
    "short years": (
        LOG.assign(time=STAMPS.strftime("%d/%m/%y %H:%M")),
        {"count": True, "period": "day"},
        "no dates",
        [(2, 3, 5)],
    ),
    "day or month": (DOUBTFUL, {}, "month first", [CUBE, CUBE]),
    "another format": (
        DOUBTFUL.replace("/2024", "/24", regex=True),
        {"dates": "%Y"},
        "no dates written",
        [("%d/%m/%y", CUBE)],
    ),
    "counts": (table(range(1, 25)).drop(5), {}, "could be counts", [CUBE, CUBE]),
    "mostly absent": (SPARSE[:9], {"modes": "i,j,k"}, "most are absent", [(9, 9, 9), (9, 9, 9)]),
    "too large": (
        SPARSE,
        {"modes": "i,j,k", "variable": "y"},
        "600x600x600",
        [(600,) * 3, ("i,j", None)],
    ),
    "a stray word": (
        changed(T, "day", "x"),
        {},
        "among the numbers",
        [("site,day,depth", (3, 5, 2))],
    ),
    "a stray date": (
        changed(table(day=STAMPS[:4].astype(str)), "day", "today"),
        {},
        "among the dates",
        [("site,day,depth", (3, 5, 2))],
    ),
    "a blank": (
        changed(T.assign(note="x"), "note", None),
        {"modes": "site,day,depth,note"},
        "no 'note'",
        [("site,day,depth", CUBE)],
    ),
    "thousands": (table([f"1,{n:03}" for n in range(24)]), {}, "thousands", [(",", CUBE)]),
}


def from_command(path, flags):
    return common.read(parser.build().parse_args(["rank", str(path), *flags]))


def as_flags(options):
    return [f"--{name}" + ("" if value is True else f"={value}") for name, value in options.items()]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(("frame", "options", "message", "results"), CASES.values(), ids=CASES)
def test_remedies(tmp_path, suffix, frame, options, message, results):
    path = tmp_path / f"x{suffix}"
    if suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        pytest.importorskip("pyarrow")
        texts = frame.select_dtypes(object, exclude="string")
        frame.astype(dict.fromkeys(texts, "string")).to_parquet(path, index=False)
    follow(path, options, message, results)


def follow(path, options, message, results):
    with pytest.raises(GpucorconError, match=message) as caught:
        load(path, **options)
    remedies = REMEDY.findall(str(caught.value))
    assert len(remedies) == len(results), caught.value
    for (name, value, flag), result in zip(remedies, results, strict=True):
        chosen, shape = (ast.literal_eval(value), result) if value else result
        flags = shlex.split(flag) + [chosen] * (not value)
        if shape is None:  # it leads to the next question
            with pytest.raises(GpucorconError, match="--absent missing"):
                load(path, **options | {name: chosen})
            continue
        x = load(path, **options | {name: chosen})
        y = from_command(path, as_flags(options) + flags)
        assert x.shape == y.shape == shape
        assert [axis.labels(0) for axis in x.axes] == [axis.labels(0) for axis in y.axes]


def test_one_of_several_frames_in_r(tmp_path):
    frame = T.astype({"site": "category", "day": float, "depth": float}).assign(z=0.5)
    rdata.write_rda(tmp_path / "x.rda", {"old": frame[:16], "new": frame})
    follow(tmp_path / "x.rda", MODES | {"variable": "y,z"}, "old, new", [(2, 4, 2, 2)])
    assert load(tmp_path / "x.rda", variable="new/y", **MODES).shape == CUBE


def test_repeats_whose_column_of_values_is_not_named(tmp_path):
    pd.concat([T, T]).to_csv(tmp_path / "x.csv", index=False)
    with pytest.raises(GpucorconError, match=r"--repeats mean\) along with .*--variable y\)"):
        load(tmp_path / "x.csv")
    x = from_command(tmp_path / "x.csv", ["--repeats", "mean", "--variable", "y"])
    np.testing.assert_array_equal(x, load(T))


def test_a_matrix(tmp_path):
    matrix = pd.DataFrame(np.arange(36).reshape(3, 12) + 0.5, [300, 310, 320], range(240, 252))
    matrix.to_csv(tmp_path / "x.csv")
    with pytest.raises(GpucorconError, match="--axes both"):
        load(tmp_path / "x.csv")
    assert from_command(tmp_path / "x.csv", ["--axes", "both"]).shape == (1, 3, 12)
    with pytest.raises(GpucorconError, match="array of its true shape") as caught:
        load(matrix)
    assert "axes" not in str(caught.value)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (T, {"count": True, "variable": "y"}, "--repeats sum"),
        (T, {"absent": "nan"}, "'zero' or 'missing'"),
        (T, {"period": "daily"}, "'day'"),
        (T, {"dates": "dmy"}, "%d/%m/%Y"),
        (T, {"shared": "site"}, "two or more"),
        (T, {"shared": "site,y"}, "no columns named 'y' among 'site', 'day', 'depth'"),
        (T, {"modes": "site,site"}, "twice"),
        (T, {"variable": "y,y"}, "once"),
        (T, {"sheet": "a"}, "leave it out"),
        (T, {"decimal": ";"}, "must be"),
        (T[:0], {}, "no rows"),
        (T[["y"]], {"variable": "y"}, "no index columns"),
        (table(np.inf), MODES, "line 1 has an infinite 'y'"),
        (table("12 mg"), MODES, "'y' has '12 mg'"),
        (LOG, {"variable": "time", "repeats": "sum"}, "holds dates"),
        (T.set_axis(["a", "a", "b", "y"], axis=1), {"modes": "a,b"}, "rename one"),
        (changed(T, "site", "a."), {}, "both 'a' and 'a.'"),
    ],
)
def test_other_faults(frame, options, message):
    with pytest.raises(GpucorconError, match=message):
        load(frame, **options)


def test_a_log_tells_of_labels_that_differ_in_case():
    with pytest.warns(UserWarning, match="'b' and 'B'"):
        assert load(changed(LOG, "from", "B"), count=True, period="day").shape == (3, 3, 5)
