"""Tables and logs give one tensor, whether they are text, Excel, Parquet, R or a data frame."""

from collections import Counter

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array

from gpucorcon import CPModel, InputError, load, parafac, scale
from gpucorcon.files import long_text

X = np.random.default_rng(0).uniform(1, 9, (3, 4, 2)).round(2)
SITES, DEPTHS = ["river", "lake", "pond"], [5, 20]
DAYS = pd.to_datetime(["2024-03-15", "2023-12-20", "2024-01-02", "2024-02-01"])
IN_TIME = np.argsort(DAYS)


def long(*labels, values=X):
    index = pd.MultiIndex.from_product(
        labels or [SITES, DAYS, DEPTHS], names=["site", "day", "depth"]
    )
    return pd.Series(values.ravel(), index, name="oxygen").reset_index()


def labels(x):
    return [axis.values.tolist() for axis in x.axes]


def r_vector(values, **attributes):
    converter = rdata.conversion.ConverterFromPythonToR()
    vector = converter.convert_to_r_object(values)
    vector.attributes = converter.convert_to_r_attributes(attributes)
    vector.info.attributes, vector.info.object = True, "class" in attributes
    return vector


def write_rds(path, frame):
    """With dates as R keeps them, which is as days or seconds."""
    dated = [n for n, dtype in enumerate(frame.dtypes) if dtype.kind == "M"]
    kinds = {name: "category" if t.kind == "O" else float for name, t in frame.dtypes.items()}
    plain = frame.assign(**{frame.columns[n]: 0.0 for n in dated}).astype(kinds)
    data = rdata.conversion.convert_python_to_r_data(plain)
    for n in dated:
        seconds = frame.iloc[:, n].to_numpy("datetime64[s]").astype(float)
        kind, unit = (["POSIXct", "POSIXt"], 1) if (seconds % 86400).any() else (["Date"], 86400)
        data.object.value[n] = r_vector(seconds / unit, **{"class": np.array(kind)})
    rdata.unparser.unparse_file(path, data)


@pytest.fixture(params=["frame", "arrow", "csv", "long csv", "xlsx", "parquet", "rds"])
def saved(request, tmp_path, monkeypatch):
    """A frame as something that `load` takes."""
    kind = request.param.split()[-1]
    if request.param == "long csv":
        monkeypatch.setattr(long_text, "ENDS", 4)

    def saved(frame):
        path = tmp_path / f"x.{kind}"
        if kind in ("frame", "arrow"):
            return frame if kind == "frame" else pyarrow.table(frame)
        if kind == "rds":
            write_rds(path, frame)
        else:
            getattr(frame, "to_excel" if kind == "xlsx" else f"to_{kind}")(path, index=False)
        return path

    return saved


def test_dates_come_in_time_order(saved):
    x = load(saved(long()))
    np.testing.assert_array_equal(x, X[:, IN_TIME])
    assert labels(x) == [SITES, sorted(DAYS.date), DEPTHS]
    assert x.drop("2024-01-02", "day").shape == (3, 3, 2)


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y/%m/%d",
        "%Y-%m-%dT%H:%MZ",
    ],
)
def test_dates_as_text(form):
    x = load(long(SITES, DAYS.strftime(form), DEPTHS))
    np.testing.assert_array_equal(x, X[:, IN_TIME])
    assert labels(x)[1] == sorted(DAYS.date)


def test_dates_in_a_given_format(saved):
    for form, kind in (("%Y%m%d", int), ("%d/%m/%y", str)):
        x = load(saved(long(SITES, DAYS.strftime(form).astype(kind), DEPTHS)), dates=form)
        assert labels(x)[1] == sorted(DAYS.date)


def test_doubtful_dates_that_are_in_order_and_times_of_day_stay_text():
    days = ["01/11/2023", "01/12/2023", "01/01/2024", "01/02/2024"]
    assert labels(load(long(SITES, days, DEPTHS)))[1] == days
    x = load(long(SITES, ["1:00 PM", "9:30 AM", "10:00 AM", "12:15 PM"], DEPTHS))
    np.testing.assert_array_equal(x, X[:, IN_TIME])


@pytest.mark.parametrize(
    "codes",
    [
        ["1", "007", "12"],
        ["3", "1E2", "200"],
        ["5", "20240105103000001", "20240105103000002"],
        ["1.05", "1.1", "1.10"],
    ],
)
def test_sample_codes_stay_as_typed(saved, codes):
    x = load(saved(long(codes, range(4), DEPTHS)))
    assert labels(x)[0] == sorted(codes, key=float)
    np.testing.assert_array_equal(x.take(x.axes[0].find(codes[1], 3)), X[1:2])


def test_whole_numbers_stay_whole():
    codes = 20240105103000001 + np.arange(3)
    x = load(long(codes, np.arange(4.0), DEPTHS))
    assert [x.axes[n].labels(0)[0] for n in range(3)] == [str(codes[0]), "0", "5"]


@pytest.mark.parametrize(
    "headings",
    [
        ("baseline", "week1", "week2"),
        ("30min", "1h", "2h"),
        ("pre.1", "post.1", "post.2"),
        ("mass", "1", "2"),
        ("count", "area", "mass"),
    ],
)
def test_no_column_of_numbers_is_dropped_unseen(saved, headings):
    frame = long().assign(**{name: n + X.ravel() for n, name in enumerate(headings)})
    table = saved(frame.drop(columns="oxygen"))
    with pytest.raises(InputError, match=f"'{headings[0]}'.*--variable"):
        load(table, modes="site,day,depth")
    with pytest.raises(InputError, match=f"without '({'|'.join(headings)})'"):
        load(table)
    for variable in (",".join(headings), headings, f"{headings[0]}:{headings[-1]}"):
        x = load(table, variable=variable)
        np.testing.assert_allclose(x, X[:, IN_TIME, :, None] + np.arange(3))
        assert labels(x)[3] == list(headings)


def test_a_column_called_value_is_read_and_the_others_are_named():
    with pytest.warns(UserWarning, match="'oxygen' are left out"):
        x = load(long().assign(value=-X.ravel(), note="ok"), modes="site,day,depth")
    np.testing.assert_array_equal(x, -X[:, IN_TIME])


def test_row_numbers_are_skipped(saved):
    frame = long().rename_axis("rownames").reset_index()
    for options in ({}, {"variable": "oxygen"}, {"modes": "site,day,depth"}):
        np.testing.assert_array_equal(load(saved(frame), **options), X[:, IN_TIME])


def test_frames_with_an_index():
    series = long().set_index(["site", "day", "depth"])["oxygen"]
    kept = long().set_index("site", drop=False)
    for table in (
        series,
        series.unstack(),
        series.rename_axis([None] * 3).rename(None),
        kept,
        long().astype("category"),
    ):
        before = table.copy()
        x = load(table)
        order = [labels(x)[0].index(site) for site in SITES]
        np.testing.assert_array_equal(x.data[order], X[:, IN_TIME])
        assert table.equals(before)


def test_merged_cells(tmp_path):
    long().set_index(["site", "day", "depth"]).to_excel(tmp_path / "x.xlsx")
    np.testing.assert_array_equal(load(tmp_path / "x.xlsx"), X[:, IN_TIME])
    book = openpyxl.load_workbook(tmp_path / "x.xlsx")
    book.active.unmerge_cells("A10:A17")
    book.save(tmp_path / "x.xlsx")
    with pytest.raises(InputError, match="line 11 has no 'site'"):
        load(tmp_path / "x.xlsx")


def test_parquet_in_parts(tmp_path):
    long(["007", "08", "9"], DAYS, DEPTHS).to_parquet(
        tmp_path / "x", partition_cols=["site", "depth"]
    )
    (tmp_path / "x" / "_SUCCESS").touch()
    x = load(tmp_path / "x")
    np.testing.assert_array_equal(x, X[:, IN_TIME].transpose(0, 2, 1))
    assert labels(x)[0] == ["007", "08", "9"]


def test_lists_of_matrices_and_unfolded_tensors_in_r(tmp_path):
    path = tmp_path / "x.rds"
    rdata.write_rds(path, dict(zip(SITES, X, strict=True)))
    np.testing.assert_array_equal(load(path), X)
    assert labels(load(path)[:, 0, 0]) == [SITES]
    np.testing.assert_array_equal(load(path, variable="lake"), X[1])
    rdata.write_rds(path, {"X": X.reshape(3, 8, order="F"), "DimX": np.int32(X.shape)})
    np.testing.assert_array_equal(load(path), X)

    def write(*rows):
        data = rdata.conversion.convert_python_to_r_data({"a": 0.0, "b": 0.0})
        for n, names in enumerate(rows):
            dimnames = [np.array(list(names)), np.array(["5", "20"])]
            data.object.value[n] = r_vector(
                X[n].ravel("F"), dim=np.int32([4, 2]), dimnames=dimnames
            )
        rdata.unparser.unparse_file(path, data)
        return path

    assert labels(load(write("pqrs", "pqrs"))) == [["a", "b"], list("pqrs"), DEPTHS]
    with pytest.raises(InputError, match="a and b differ in their dimnames"):
        load(write("pqrs", "qprs"))


def events(rows=60):
    rng = np.random.default_rng(1)
    times = pd.Timestamp("2024-01-27") + pd.to_timedelta(rng.integers(0, 9 * 86400, rows), "s")
    people = {"from": rng.choice(["ann", "bo", "cy"], rows), "to": rng.choice(["bo", "di"], rows)}
    return pd.DataFrame(people | {"time": times, "bytes": rng.integers(1, 99, rows)})


def entries(x):
    assert isinstance(x.data, coo_array)
    names = zip(
        *(axis.values[c].tolist() for axis, c in zip(x.axes, x.data.coords, strict=True)),
        strict=True,
    )
    return dict(zip(names, x.data.data.tolist(), strict=True))


def test_a_log_is_counted_or_summed(saved):
    log = events()
    groups = log.groupby(["from", "to", log["time"].dt.date])["bytes"]
    options = {"modes": "from,to,time", "period": "day"}
    assert entries(load(saved(log), count=True, **options)) == groups.size().to_dict()
    assert entries(load(saved(log), repeats="sum", **options)) == groups.sum().to_dict()
    means = load(saved(log), repeats="mean", absent="zero", **options)
    assert entries(means) == pytest.approx(groups.mean().to_dict())
    x = load(saved(log.iloc[:, :3]), count=True, period="day", shared=("from", "to"))
    assert entries(x) == groups.size().to_dict()
    assert labels(x)[0] == labels(x)[1]
    assert x.shape == (4, 4, 9)


@pytest.mark.parametrize(
    ("period", "code"), [("hour", "h"), ("week", "W"), ("month", "M"), ("year", "Y")]
)
def test_periods(period, code):
    log = events().iloc[:, :3]
    expected = log["time"].dt.to_period(code).dt.start_time.value_counts().sort_index()
    unix = log.assign(time=log["time"].to_numpy("datetime64[s]").astype(int))
    for x in (
        load(log, count=True, period=period),
        load(unix, count=True, period=f"time={period}"),
    ):
        np.testing.assert_array_equal(x.axes[2].values, expected.index)
        np.testing.assert_array_equal(np.sum(np.asarray(x), axis=(0, 1)), expected)


def test_time_zones():
    night = pd.date_range("2024-10-26 22:30", periods=4, freq="h", tz="UTC")
    frame = long(SITES, night.tz_convert("Europe/Paris"), DEPTHS)  # 02:30 comes twice
    for table in (frame, frame.astype({"day": str})):
        x = load(table)
        np.testing.assert_array_equal(x.axes[1].values, night.tz_localize(None))
        assert x.axes[1].unit == "UTC"
    days = load(frame, repeats="sum", variable="oxygen", period="day").axes[1]
    assert (days.labels(0), days.unit) == (["2024-10-27"], "Europe/Paris")


WORDS = st.sampled_from(
    ["room 1", "room 2 b", "a;b", "c,d", "total", "NA", "é", "x" * 20, "y" * 40]
)


@given(
    rows=st.lists(st.tuples(WORDS, WORDS, WORDS), min_size=3, max_size=30),
    separator=st.sampled_from(",;\t"),
    ends=st.sampled_from([3, 99]),
)
def test_every_event_is_counted(tmp_path, monkeypatch, rows, separator, ends):
    monkeypatch.setattr(long_text, "ENDS", ends)
    pd.DataFrame(rows, columns=list("ijk")).to_csv(tmp_path / "x.csv", sep=separator, index=False)
    for modes in (None, "i,j,k"):
        assert entries(load(tmp_path / "x.csv", count=True, modes=modes)) == Counter(rows)


@pytest.mark.parametrize("ends", [5, 999])
def test_logs_without_a_header_or_joined_with_theirs(tmp_path, monkeypatch, ends):
    monkeypatch.setattr(long_text, "ENDS", ends)
    log, path = events(), tmp_path / "x.csv"
    path.write_text(log[["from", "to"]].to_csv(header=False, index=False))
    assert entries(load(path, count=True)) == log.value_counts(["from", "to"]).to_dict()
    path.write_text("Mail log\n\n" + 2 * (log.to_csv(index=False) + "\n"))
    found = entries(load(path, count=True, modes="from,to"))
    assert found == (2 * log.value_counts(["from", "to"])).to_dict()


def test_modes_with_the_same_labels_have_one_order():
    x = load(pd.DataFrame({"i": list("abc"), "j": list("cab"), "k": list("uuv")}), count=True)
    assert labels(x) == [list("abc"), list("abc"), list("uv")]
    assert entries(x) == {tuple(key): 1 for key in ("acu", "bau", "cbv")}


def test_absent_rows():
    counts = np.random.default_rng(2).poisson(1.5, X.shape)
    frame = long(range(3), range(4), DEPTHS, values=counts).query("oxygen > 0")
    with pytest.raises(InputError, match="could be counts"):
        load(frame)
    np.testing.assert_array_equal(load(frame, absent="zero").data.toarray(), counts)
    np.testing.assert_array_equal(load(frame, absent="missing"), np.where(counts, counts, np.nan))
    for values in (frame["oxygen"] - 1, frame["oxygen"] / 4):  # with zeros, or not whole
        np.testing.assert_array_equal(np.isnan(load(frame.assign(oxygen=values)).data), counts == 0)
    gap = load(frame.assign(oxygen=frame["oxygen"].replace(3, np.nan)), absent="zero")
    np.testing.assert_array_equal(gap, np.where(counts == 3, np.nan, counts))
    wide = frame.pivot_table("oxygen", ["site", "day"], "depth", fill_value=0)
    np.testing.assert_array_equal(load(wide, absent="zero").data.toarray(), counts)


def test_a_log_whose_tensor_has_more_entries_than_an_integer_holds():
    rng = np.random.default_rng(3)
    rows = np.tile(rng.integers(0, 10**6, (3000, 6)), (3, 1))
    x = load(pd.DataFrame(rows, columns=list("abcdef")), count=True)
    assert entries(x) == Counter(map(tuple, rows.tolist()))


def test_a_counted_log_stays_sparse_and_its_model_keeps_the_labels(tmp_path):
    x = load(events(), modes="from,to,time", count=True, period="hour")
    part = scale(x.drop("bo", "from")[:, :, 2:], "to")
    assert isinstance(part.data, coo_array)
    kept = np.delete(np.asarray(x), labels(x)[0].index("bo"), axis=0)[:, :, 2:]
    np.testing.assert_allclose(part, scale(kept, 1))
    parafac(part, 1, rng=0).save(tmp_path / "model.json")
    assert labels(CPModel.load(tmp_path / "model.json")) == labels(part)


def test_the_school(data_dir):
    path = data_dir / "school_contacts.csv.gz"
    if not path.exists():
        pytest.skip("needs school_contacts.csv.gz")
    x = load(path, count=True)
    assert (x.shape, x.data.nnz) == ((242, 242, 19), 53206)
    assert entries(x) == pd.read_csv(path).value_counts().to_dict()
    np.testing.assert_array_equal(x, np.transpose(x, (1, 0, 2)))
