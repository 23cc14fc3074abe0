"""Long tables, folders of matrices and .tns files, as people and instruments save them."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import coo_array

from gpucorcon.errors import InputError, TooLargeError
from gpucorcon.files import load, long_text

X = np.random.default_rng(0).uniform(-50, 3000, (2, 3, 4)).round(2)
SAMPLES, EM, EX = ["s2", "s10"], [300, 304.5, 309], [230, 235, 240, 245]
LONG = "sample,em,ex,height\n" + "".join(
    f"{SAMPLES[i]},{EM[j]},{EX[k]},{X[i, j, k]}\n" for i, j, k in np.ndindex(X.shape)
)
TENSORS = arrays(
    float,
    array_shapes(min_dims=3, max_dims=4, min_side=2, max_side=3),
    elements=st.floats(allow_nan=False, allow_infinity=False),
)


def european(text):
    return text.replace(",", ";").replace(".", ",")


SAVED_AS = {
    "clean": str,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "spaces": lambda text: text.replace(",", "   "),
    "padded": lambda text: text.replace(",", " , "),
    "decimal commas": european,
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "thousands": lambda text: re.sub(r"(\d)(\d{3},)", r"\1.\2", european(text)),
    "spaced thousands": lambda text: re.sub(r"(\d)(\d{3},\d+)", "\\1\xa0\\g<2>0", european(text)),
    "unicode minus": lambda text: text.replace("-", "\u2212"),
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "empty first column": lambda text: re.sub(r"(?m)^(?=.)", ",", text),
    "title": lambda text: "Run 7, lake water,,\nSlits,5\n2024\n\n" + text,
    "units": lambda text: text.replace("\n", "\nid,nm,nm,RU\n", 1),
    "wordy title": lambda text: "Lake study, spring, final\n" + text,
    "footer": lambda text: text + "\nExported by version 2.1\n",
}


@pytest.fixture
def write(tmp_path):
    def write(text, name="x.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture
def folder(write, tmp_path):
    def folder(change=str, arrange=lambda frame: frame):
        for sample, matrix in zip(SAMPLES, X, strict=True):
            text = arrange(pd.DataFrame(matrix, EM, EX)).to_csv(lineterminator="\n")
            write(change(text), f"{sample}.CSV")
        return tmp_path

    return folder


def assert_is_x(x):
    np.testing.assert_array_equal(x.data, X, strict=True)
    assert [axis.values.tolist() for axis in x.axes] == [SAMPLES, EM, EX]


@pytest.fixture(params=["short", "long"])
def length(request, monkeypatch):
    """Have a small table read as a long one is: its layout from its ends, the rest by pandas."""
    if request.param == "long":
        monkeypatch.setattr(long_text, "ENDS", 9)


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_long_table_as_saved(write, length, change):
    x = load(write(change(LONG)))
    assert_is_x(x)
    assert [axis.name for axis in x.axes] == ["sample", "em", "ex"]


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_folder_as_saved(folder, change):
    assert_is_x(load(folder(change)))


@given(x=TENSORS, seed=st.integers(0, 99))
def test_shuffled_long_table_round_trip(tmp_path, length, x, seed):
    index = pd.MultiIndex.from_product(map(range, x.shape), names=list("ijkl")[: x.ndim])
    series = pd.Series(x.ravel(), index, name="Value")
    series.sample(frac=1, random_state=seed).to_csv(tmp_path / "x.csv.gz")
    np.testing.assert_array_equal(load(tmp_path / "x.csv.gz"), x)


def test_long_table_layouts(write, length):
    frame = pd.read_csv(write(LONG))
    assert_is_x(load(write(LONG + "Total,7308,5700,99\n")))
    assert_is_x(load(write(LONG + "Total,,,99\n")))
    assert_is_x(load(write(LONG.replace("s2", "s\uff12", 1))))  # a full-width digit
    assert_is_x(load(write(frame.to_csv())))  # with row numbers
    assert_is_x(load(write(frame.to_csv(index_label=False))))  # and no heading over them
    assert_is_x(load(write(frame.to_csv(index=False, header=False))))
    assert_is_x(load(write(frame[["height", "sample", "em", "ex"]].to_csv(index=False))))


@pytest.mark.parametrize("missing", ["", "NA", "NaN", "#N/A", None])
@pytest.mark.parametrize("row", [0, 12, 23])
def test_missing_values_and_absent_rows_are_nan(write, length, missing, row):
    lines = LONG.splitlines()
    lines[row + 1] = "" if missing is None else f"{lines[row + 1].rpartition(',')[0]},{missing}"
    expected = X.copy()
    expected.flat[row] = np.nan
    np.testing.assert_array_equal(load(write("\n".join(lines))), expected)


def test_text_indices_with_a_missing_first_value(write):
    x = load(write("a,b,score\np,u,\np,v,2\nq,u,3\nq,v,4\n"))
    np.testing.assert_array_equal(x, [[np.nan, 2], [3, 4]])


def test_further_columns_need_modes_and_variable(write):
    frame = pd.read_csv(write(LONG))
    frame.insert(1, "site", frame["sample"].map({"s2": "lake", "s10": "river"}))
    with pytest.raises(InputError, match=r"without 'site'.*--modes"):
        load(write(frame.to_csv(index=False)))
    path = write(frame.assign(area=2 * frame["height"]).to_csv(index=False))
    with pytest.raises(InputError, match=r"'height', 'area', with variable="):
        load(path, modes="sample, em, ex")
    x = load(path, modes=["EX", "sample", "em"], variable="area")
    np.testing.assert_array_equal(x, 2 * X.transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG + "s2,300.0,230,1\n", "lines 2 and 26 both give 'height' for sample s2, em 300"),
        (LONG + "s2,400,230,<LOD\n", "line 26 has '<LOD' in place of a number"),
        (LONG + 's2,400,230,"1,5"\n', "line 26 has '1,5'.*--decimal"),
        (LONG + "s2,400,230,1,5\n", "line 26 has 5 cells"),
        (LONG + "s2,40", "line 26 has 2 cells"),
        (LONG + "s2,,230,99\n", "line 26 has no 'em'"),
        (LONG + "s2,#REF!,230,99\n", "line 26 has '#REF!' among the numbers of 'em'"),
        (pd.DataFrame(X[0], EM, EX).to_csv(), "give the folder"),
        (LONG + "S2,400,230,1\n", "both 's2' and 'S2'"),
        (LONG[: LONG.index("\n")], "not a long table"),
        (pd.DataFrame(np.ones((3, 20))).to_csv(), "give the folder"),
    ],
    ids=lambda value: value[-20:],
)
def test_long_table_faults(write, length, text, message):
    with pytest.raises(InputError, match=message):
        load(write(text))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("s2,400,12.5", "line 13 has 3 cells"),
        ("s2,400,230,1,5", "line 13 has 5 cells"),
        ("s2,400,230,inf", "line 13 has 'inf'"),
        ("s2,400,230,True", "line 13 has 'True'"),
        ("s2,400,230,1_0", "line 13 has '1_0'"),
        ("\n,,,\ns2,,230,1", "line 15 has no 'em'"),
        ("\n\ns2,300,230,1", "lines 2 and 15 both"),
    ],
)
def test_faults_in_the_middle_of_a_table(write, length, line, message):
    lines = LONG.splitlines()
    with pytest.raises(InputError, match=message):
        load(write("\n".join([*lines[:12], line, *lines[12:]])))


def test_tables_joined_with_their_headers_and_names_with_spaces(write, length):
    lines = LONG.splitlines()
    assert_is_x(load(write("\n".join([*lines[:13], lines[0], *lines[13:]]))))
    x = load(write(LONG.replace("s2", "site 2 1").replace("s10", "site 2 5").replace(",", "\t")))
    np.testing.assert_array_equal(x, X)


WIDE = pd.DataFrame(
    X.reshape(6, 4), pd.MultiIndex.from_product([SAMPLES, EM], names=["id", "em"]), EX
)


@pytest.mark.parametrize("change", SAVED_AS.values(), ids=SAVED_AS)
def test_wide_table_as_saved(write, change):
    assert_is_x(load(write(change(WIDE.to_csv(lineterminator="\n")))))


def test_wide_table_layouts(write):
    x = load(write(WIDE.iloc[:, ::-1].add_prefix("ex_").reset_index().to_csv()))
    assert_is_x(x)
    assert [axis.name for axis in x.axes] == ["id", "em", "ex"]
    assert_is_x(load(write(WIDE.rename_axis([None, None]).to_csv())))
    assert_is_x(load(write(WIDE.assign(note="ok").to_csv()), modes="id,em"))
    x = load(
        write(WIDE.set_axis(["Fz", "Cz", "Pz", "Oz"], axis=1).to_csv()), variable="Fz,Cz,Pz,Oz"
    )
    np.testing.assert_array_equal(x, X)
    assert x.axes[2].values.tolist() == ["Fz", "Cz", "Pz", "Oz"]
    sites = WIDE.reset_index().assign(em=list("abcabc"))
    np.testing.assert_array_equal(load(write(sites.to_csv(index=False))), X)
    sites.insert(0, "site", "lake")
    path = write(sites.to_csv(index=False))
    with pytest.raises(InputError, match="--modes"):
        load(path)
    np.testing.assert_array_equal(load(path, modes="em,id"), X.transpose(1, 0, 2))


@pytest.mark.parametrize("mark", [".", ","])
def test_thousands_or_decimals_are_not_guessed(write, mark):
    path = write(f"i;j;value\n1;1;1{mark}234\n1;2;5\n2;1;6\n2;2;7\n")
    with pytest.raises(InputError, match=r"line 2 has '1.234'.*--decimal"):
        load(path)
    assert load(path, decimal=mark).data[0, 0] == 1.234
    assert load(path, decimal=".,".replace(mark, "")).data[0, 0] == 1234


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named(write, encoding):
    path = write(LONG.replace("s2", "Sø"), encoding=encoding)
    with pytest.raises(InputError, match="--encoding"):
        load(path)
    assert load(path, encoding=encoding).axes[0].values.tolist() == ["Sø", "s10"]
    with pytest.raises(InputError, match="unknown encoding: klingon"):
        load(path, encoding="klingon")


def test_a_table_too_sparse_to_be_dense_names_the_remedy(write):
    text = "i,j,k,value\n" + "".join(f"{n},{n},{n},1.5\n" for n in range(2000))
    with pytest.raises(TooLargeError, match=r"2000x2000x2000.*--absent zero"):
        load(write(text), modes="i,j,k")
    assert load(write(text), modes="i,j,k", absent="zero").data.nnz == 2000


@pytest.mark.parametrize("corner", ["Wavelength,", "Em/Ex 1,", "0,", "NaN,", ""])
def test_folder_corners(folder, corner):
    assert_is_x(load(folder(lambda text: corner + text[1:])))


@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame.iloc[::-1, ::-1],
        lambda frame: frame.add_prefix("X"),
        lambda frame: frame.add_suffix(" nm").add_suffix(" nm", axis=0),
    ],
)
def test_folder_axes(folder, write, arrange):
    for other in ("README.txt", "._s2.csv", "notes.pdf"):
        write("not a sample", other)
    assert_is_x(load(folder(arrange=arrange)))


def test_folder_with_masked_scatter_and_an_axis_from_zero(folder):
    mask = np.tri(3, 4, -1, dtype=bool)
    path = folder(arrange=lambda frame: frame.where(mask).add_prefix("X").set_axis([0, 1, 2]))
    np.testing.assert_array_equal(load(path), np.where(mask, X, np.nan))


def test_mismatched_axes_are_listed(folder, write):
    write(pd.DataFrame(X[0], EM, [230, 235, 240, 250]).to_csv(), "odd.csv")
    with pytest.raises(InputError, match=r"230 to 250 in odd.csv; .* 245 in s2.CSV, s10.CSV"):
        load(folder())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text + "313,1,2", "line 5 has 2 values"),
        (lambda text: text + "313,1,2,3,4,5", "line 5 has 5 values"),
        (lambda text: text + "313,1,over,3,4", "line 5 has 'over'"),
        (lambda text: text + "3l3,1,2,3,4", "line 5 has '3l3'"),
        (lambda text: text + "309,1,2,3,4", "line 5 has the axis value '309'"),
        (lambda text: text.replace(",230", ",#DIV/0!", 1), "line 1 does not give each column"),
        (lambda text: text.replace(",235", ",230", 1), "line 1 does not give each column"),
        (lambda text: text.replace("\n300.0,", "\n#REF!,", 1), "lines 1, 2 could each head"),
    ],
)
def test_folder_faults_name_the_file(folder, change, message):
    with pytest.raises(InputError, match=f"s2.CSV: {message}"):
        load(folder(change))


def test_real_exports(data_dir):
    files = sorted(data_dir.glob("eem_exports/*.csv"))
    if not files:
        pytest.skip("needs eem_exports")
    expected = [np.genfromtxt(file, delimiter=",")[1:, 1:] for file in files]
    np.testing.assert_array_equal(load(data_dir / "eem_exports"), expected)


ENTRIES = "1 1 1 1.5\n2 3 1 -2e0\n"


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (ENTRIES, (2, 3, 1)),
        ("\ufeff# title\r\n\r\n1\t1\t1\t1.5 # note\r\n# more\r\n 2.0 3 1 -2", (2, 3, 1)),
        ("0 0 0 1.5\n1 2 0 -2\n", (2, 3, 1)),
        ("1 1 0 1.5\n2 3 0 -2\n", (2, 3, 1)),
        ("1 1 1 1\n2 3 1 -2\n1 1 1 0.5\n", (2, 3, 1)),
        ("sptensor\n3\n4 5 6\n2\n" + ENTRIES, (4, 5, 6)),
        ("3 2\n4 5 6\n" + ENTRIES, (4, 5, 6)),
    ],
)
def test_tns(write, text, shape):
    data = load(write(text, "x.tns")).data
    assert (type(data), data.shape, data.data.tolist()) == (coo_array, shape, [1.5, -2])
    assert np.transpose(data.coords).tolist() == [[0, 0, 0], [1, 2, 0]]


@given(x=TENSORS)
def test_gzipped_tns_round_trip(tmp_path, x):
    with gzip.open(tmp_path / "x.TNS.GZ", "wt") as file:
        for index, value in np.ndenumerate(x):
            print(*np.add(index, 1), value, file=file)
    np.testing.assert_array_equal(load(tmp_path / "x.TNS.GZ").data.toarray(), x)


@pytest.mark.parametrize("name", ["x.sptensor.txt", "x.txt", "x.dat"])
@pytest.mark.parametrize("header", ["sptensor\n3\n4 5 6\n2\n", "# counts\n3 2\n4 5 6\n"])
def test_a_sparse_header_counts_for_more_than_the_extension(write, name, header):
    x = np.asarray(load(write(header + ENTRIES, name)))
    assert (x.shape, x.sum(), x[1, 2, 0]) == ((4, 5, 6), -0.5, -2)


@pytest.mark.parametrize("name", ["x.tns", "x.txt"])
def test_the_tensor_toolboxs_dense_text(write, name):
    values = "\n".join(str(X[i, j, k]) for k, j, i in np.ndindex(4, 3, 2))
    np.testing.assert_array_equal(load(write(f"tensor\n3\n2 3 4\n{values}\n", name)), X)


def test_tns_is_never_densified(write):
    data = load(write(ENTRIES + "9000000000 9000000000 9000000000 1\n", "x.tns")).data
    assert (data.shape, data.nnz) == ((9 * 10**9,) * 3, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# only a comment\n", "no entries"),
        ("# note\n" + ENTRIES + "2 2", "line 4 is '2 2'"),
        (ENTRIES + "2 2 2 1,5\n", "line 3 .* decimal points"),
        (ENTRIES + "2 2.5 2 1\n", "entry 3 .* whole"),
        (ENTRIES + "2 -1 2 1\n", "entry 3 has the index -1"),
        ("sptensor\n3\n4 5 6\n3\n" + ENTRIES, "promises 3 entries but 2"),
        ("sptensor\n3\n4 2 6\n2\n" + ENTRIES, "reach 2x3x1, but its shape is 4x2x6"),
        ("sptensor\n3\n", "not a whole sptensor header"),
        ("tensor\n3\n1 1 2\n5\n", "promises a 1x1x2 tensor but 1 values"),
        ("tensor\n3\n9999999 9999999 9999999\n5\n", "promises a 9999999x"),
        ("tensor\n3\n1 1 2\n5\n1,5\n", "line 5 is '1,5'"),
        ("ktensor\n3\n1 1 2\n1\n", "fitted model"),
    ],
)
def test_tns_faults(write, text, message):
    with pytest.raises(InputError, match=message):
        load(write(text, "x.tns"))


@pytest.mark.parametrize("header", ["site,day,x1,x2", "site,day,wave 1,wave 2"])
def test_a_long_table_may_number_its_last_columns(write, header):
    values = np.arange(24).reshape(2, 3, 4) + 0.5
    rows = [f"{'ab'[i]},{j},{k},{v}" for (i, j, k), v in np.ndenumerate(values)]
    np.testing.assert_equal(load(write("\n".join([header, *rows]))).data, values)
