"""One matrix for each sample: instruments' layouts, missing axes, patterns and workbooks."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gpucorcon.cli import main
from gpucorcon.errors import InputError
from gpucorcon.files import load

X = np.random.default_rng(2).uniform(-5, 900, (3, 6, 4)).round(2)
NAMES = ["w1", "w2", "w10"]
EM, EX = [280.0, 282.5, 285.0, 287.5, 290.0, 292.5], [240.0, 245.0, 250.0, 255.0]
DAYS = [f"2024-05-{day}" for day in range(11, 17)]


def grid(matrix, labels=EM):
    return [[label, *row] for label, row in zip(labels, matrix.tolist(), strict=True)]


def pairs(matrix):
    return [[cell for value in row[1:] for cell in (row[0], value)] for row in grid(matrix)]


def cary(name, matrix):
    scans = [f"{name}_EX_{ex:.2f}" for ex in EX]
    log = [[scan] for scan in scans] + [["Ex. Slit (nm)   5"], ["<Current Wavelength>", 600]] * 20
    names = [cell for scan in scans for cell in (scan, "")]
    return [names, ["Wavelength (nm)", "Intensity (a.u.)"] * len(EX), *pairs(matrix), [], *log]


# Each gives a sample's rows of cells, and the axes that the file holds.
LAYOUTS = {
    "numbered under a title": (
        lambda name, m: [["Lake", "study", "in", "spring"], ["", 1, 2, 3, 4], *grid(m)],
        EM,
        [1, 2, 3, 4],
    ),
    "plain": (lambda name, m: [["", *EX], *grid(m)], EM, EX),
    "cary pairs": (cary, EM, EX),
    "pairs without names": (lambda name, m: pairs(m), EM, None),
    "cary z axis": (
        lambda name, m: [
            ["Wavelength (nm)", "Intensity (a.u.)", "Z Axis", ""],
            ["", *(f"2024-05-17 {name}_EX_{ex:.2f}" for ex in EX)],
            ["", 1, 2, 3, 4],
            *grid(m),
        ],
        EM,
        EX,
    ),
    "scan numbers first": (lambda name, m: [["Scan", 1, 2, 3, 4], ["Ex", *EX], *grid(m)], EM, EX),
    "numbered scan names": (
        lambda name, m: [["nm", *(f"S{n} {ex:g} nm" for n, ex in enumerate(EX))], *grid(m)],
        EM,
        EX,
    ),
    "edinburgh": (
        lambda name, m: [
            ["Labels", *(f"Ex1 {ex:.2f}nm" for ex in EX)],
            ["Type", *["Emission Scan"] * 4],
            ["Start", *EM[:4]],
            ["Stop", *[EM[-1]] * 4],
            ["Fixed/Offset", *EX],
            ["Temp", 20.1, 20.3, 20.4, 20.9],
            ["Dwell Time", *[0.1] * 4],
            [],
            *grid(m),
        ],
        EM,
        EX,
    ),
    "only start values": (
        lambda name, m: [["Start", *EM[:4]], ["Step", *[2] * 4], *grid(m)],
        EM,
        None,
    ),
    "a lone row of start values": (lambda name, m: [["Start", *EM[:4]], *grid(m)], EM, None),
    "only scan numbers": (
        lambda name, m: [["Wavelength", "Intensity", "Z Axis"], ["", 1, 2, 3, 4], *grid(m)],
        EM,
        None,
    ),
    "steps as rows": (lambda name, m: [["Run 7"], ["Step", *EX], *grid(m)], EM, EX),
    "aqualog waterfall": (
        lambda name, m: [
            ["Wavelength", *EX[::-1]],
            ["nm", *["uV"] * 4],
            ["Normalized by 61.125", "", "", "", ""],
            *grid(m[:, ::-1]),
        ],
        EM,
        EX,
    ),
    "settings and peaks": (
        lambda name, m: [
            ["Sample:", name],
            ["EX Start WL:", "240.0 nm"],
            ["No.", "EX/EM", "Height"],
            [1, "245/285", 12.5],
            ["Data Points"],
            ["", *EX],
            *grid(m),
            ["Mean", *m.mean(axis=0).round(2)],
        ],
        EM,
        EX,
    ),
    "triples": (
        lambda name, m: [
            ["Long Name", "Signal", "S/R"],
            ["nm", "nm", ""],
            *([EX[k], EM[j], m[j, k]] for k in (3, 2, 1, 0) for j in range(6)),
        ],
        EM,
        EX,
    ),
    "triples with the value first": (
        lambda name, m: [[m[j, k], EM[j], EX[k]] for k in range(4) for j in range(6)],
        EM,
        EX,
    ),
    "stacked scans": (
        lambda name, m: [[EM[j], m[j, k]] for k in range(4) for j in range(6)],
        EM,
        None,
    ),
    "worded": (
        lambda name, m: [["", *(f"X{ex:g}" for ex in EX)], *grid(m, [f"X{em:g}" for em in EM])],
        EM,
        EX,
    ),
    "worded with a corner": (
        lambda name, m: [["Em/Ex", *EX], *grid(m, [f"Em {em:g} nm" for em in EM])],
        EM,
        EX,
    ),
    "named": (
        lambda name, m: [["", "Fz", "Cz", "C3", "C4"], *grid(m, list("abcdef"))],
        list("abcdef"),
        ["Fz", "Cz", "C3", "C4"],
    ),
    "dated rows": (
        lambda name, m: [["day", *EX], *grid(m, DAYS)],
        DAYS,
        EX,
    ),
    "named columns": (
        lambda name, m: [["time", "Fz", "Cz", "C3", "C4"], *grid(m)],
        EM,
        ["Fz", "Cz", "C3", "C4"],
    ),
    "any number in the corner": (lambda name, m: [[999, *EX], *grid(m)], EM, EX),
    "rows only": (lambda name, m: grid(m), EM, None),
    "rows only from zero": (lambda name, m: grid(m, range(6)), list(range(6)), None),
    "columns only": (lambda name, m: [EX, *m.tolist()], None, EX),
    "worded columns only": (lambda name, m: [[f"X{ex:g}" for ex in EX], *m.tolist()], None, EX),
    "bare": (lambda name, m: m.tolist(), None, None),
    "bare under a title": (lambda name, m: [["Run 7"], [], *m.tolist()], None, None),
    "ranges": (
        lambda name, m: [
            [280, 292.5, 2.5, "; Emission(columns)"],
            [240, 255, 5, "; Excitation(rows)"],
            *m.tolist(),
        ],
        EM,
        EX,
    ),
}


def as_text(rows, separator=",", mark="."):
    text = "".join(separator.join(map(str, row)) + "\n" for row in rows)
    return re.sub(r"(?<=\d)\.(?=\d)", mark, text)


@pytest.fixture
def save(tmp_path):
    def save(rows_of, x=X, name="{}.csv", **dialect):
        for sample, matrix in zip(NAMES, x, strict=False):
            path = tmp_path / name.format(sample)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(as_text(rows_of(sample, matrix), **dialect))
        return tmp_path

    return save


def check(x, em=EM, ex=EX, data=X, names=NAMES):
    np.testing.assert_array_equal(x.data, data, strict=True)
    assert [None if a.values is None else a.values.tolist() for a in x.axes] == [names, em, ex]


PLAIN = LAYOUTS["plain"][0]


@pytest.mark.parametrize("dialect", [{}, {"separator": "\t", "mark": ","}], ids=["csv", "tabs"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(save, layout, dialect):
    rows_of, em, ex = LAYOUTS[layout]
    check(load(save(rows_of, **dialect)), em, ex)


# Where the value comes first, a gap looks like the empty corner of a header.
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if "value first" not in name])
@settings(max_examples=10)
@given(
    seed=st.integers(0, 10**6), share=st.sampled_from([0.1, 0.5]), gap=st.sampled_from(["", "NaN"])
)
@example(seed=2932, share=0.5, gap="")
def test_gaps_never_shift_values_or_axes(save, layout, seed, share, gap):
    """Scatter is masked in the same cells of every sample. A refusal is allowed, a misread not."""
    rows_of, em, ex = LAYOUTS[layout]
    mask = np.random.default_rng(seed).random(X.shape[1:]) < share
    mask[range(6), [0, 1, 2, 3, 0, 1]] = False  # without labels, an empty line is no row
    x = np.where(mask, np.nan, X)

    def with_gaps(name, matrix):
        return [[gap if cell != cell else cell for cell in row] for row in rows_of(name, matrix)]

    folder = save(with_gaps, x)
    try:
        found = load(folder)
    except InputError:
        if em and ex:
            raise
        found = load(folder, axes="rows" if em else "columns" if ex else "none")
    check(found, em, ex, x)


@pytest.mark.parametrize("layout", ["bare", "bare under a title"])
@pytest.mark.parametrize("axes", [None, "none"])
def test_a_first_row_with_one_value_is_no_title(save, layout, axes):
    x = X.copy()
    x[:, 0, 1:] = np.nan

    def with_gaps(name, matrix):
        return [["" if c != c else c for c in row] for row in LAYOUTS[layout][0](name, matrix)]

    check(load(save(with_gaps, x), axes=axes), None, None, x)


@pytest.mark.parametrize("layout", ["cary pairs", "cary z axis", "edinburgh", "ranges"])
def test_modes_take_the_names_that_the_file_gives(save, layout):
    x = load(save(LAYOUTS[layout][0]))
    assert [axis.name for axis in x.axes] == ["sample", "emission", "excitation"]


def test_a_run_of_several_samples_whose_scans_differ_in_length(tmp_path):
    columns, expected = [], X.copy()
    for k, i in np.ndindex(4, 3):
        expected[i, :k, k] = np.nan
        columns.append([f"{NAMES[i]}_EX_{EX[k]}", "Wavelength", *EM[k:], *[""] * k])
        columns.append(["", "Intensity", *X[i, k:, k], *[""] * k])
    (tmp_path / "run.csv").write_text(as_text(zip(*columns, strict=True)))
    check(load(tmp_path / "run.csv"), data=expected)


def test_a_matrix_whose_values_look_like_axes_needs_the_option(save):
    ramps = np.sort(np.sort(X, axis=1), axis=2)
    folder = save(LAYOUTS["bare"][0], ramps)
    with pytest.raises(InputError, match=r"w1.csv: the first row \(line 1\).*--axes"):
        load(folder)
    check(load(folder, axes="none"), None, None, ramps)


def test_an_axis_that_drifts_is_not_taken_for_values(save):
    folder = save(lambda name, m: grid(m, np.add(EM, len(name) + int(name[1:]) / 100)))
    with pytest.raises(InputError, match=r"first column \(line 1\) may be an axis"):
        load(folder)
    with pytest.raises(InputError, match="differ in the axis of their rows"):
        load(folder, axes="rows")


@pytest.mark.parametrize(
    ("layout", "axes"),
    [("plain", "both"), ("rows only", "rows"), ("columns only", "columns"), ("cary pairs", "both")],
)
def test_one_sample_alone(save, layout, axes):
    rows_of, em, ex = LAYOUTS[layout]
    folder = save(rows_of, X[:1])
    check(load(folder / "w1.csv", axes=axes), em, ex, X[:1], ["w1"])
    if em and ex:
        check(load(folder / "w*"), em, ex, X[:1], ["w1"])
    else:
        with pytest.raises(InputError, match="--axes"):
            load(folder)


def test_rival_header_rows_need_the_option(save):
    folder = save(lambda name, m: [["Elapsed", 5, 11, 18, 24], ["Lamp", *EX], *grid(m)])
    with pytest.raises(InputError, match=r"lines 1, 2 could each head.*--header"):
        load(folder)
    check(load(folder, header=2))


@pytest.mark.parametrize("gap", ["", "NaN"])
@pytest.mark.parametrize("above", [[], [["", *"abcd"]]])
def test_a_header_with_a_gap_is_not_taken_for_values(save, gap, above):
    with pytest.raises(InputError, match=r"line [12]"):
        load(save(lambda name, m: [*above, ["", 240, gap, 250, 255], *grid(m)], X[:1]))


@pytest.mark.parametrize("layout", ["plain", "edinburgh", "worded", "worded with a corner"])
def test_rows_of_statistics_are_skipped(save, layout):
    summary = [["Mean", 1, 2, 3, 4], ["SD", 4, 3, 2, 1]]
    check(load(save(lambda name, m: [*LAYOUTS[layout][0](name, m), *summary])))


def test_a_second_index_is_not_taken_for_values(save):
    folder = save(lambda name, m: [[n, *row] for n, row in enumerate(grid(m))])
    with pytest.raises(InputError, match=r"column 1 of the values is the same.*--axes"):
        load(folder)
    assert load(folder, axes="rows").shape == (3, 6, 5)


def test_a_faulty_header_can_be_done_without(save):
    folder = save(lambda name, m: [["nm", 240, "", 250, 255], *grid(m)])
    with pytest.raises(InputError, match=r"line 1 .*--axes rows"):
        load(folder)
    check(load(folder, axes="rows"), EM, None)


def test_a_range_that_does_not_fit_can_be_done_without(save):
    folder = save(lambda name, m: LAYOUTS["ranges"][0](name, m[:-1]))
    with pytest.raises(InputError, match=r"line 1 .*--axes none"):
        load(folder)
    check(load(folder, axes="none"), None, None, X[:, :-1])


@pytest.mark.parametrize(
    ("layout", "change", "message"),
    [
        ("stacked scans", lambda rows: rows[:-2], "line 22 breaks"),
        ("triples", lambda rows: [*rows, rows[5]], "line 27 repeats"),
        (
            "cary pairs",
            lambda rows: [*rows[:2], [281, *rows[2][1:]], *rows[3:]],
            "line 4 puts scan 2",
        ),
        ("worded", lambda rows: [*rows, rows[2]], "line 8 has the axis value '282.5'"),
    ],
)
def test_faults_give_their_line(save, layout, change, message):
    with pytest.raises(InputError, match=f"w1.csv: .*{message}"):
        load(save(lambda name, m: change(LAYOUTS[layout][0](name, m))))


@pytest.mark.parametrize("encoding", ["cp932", "cp1251"])
def test_only_text_that_is_used_must_decode(save, encoding):
    folder = save(LAYOUTS["named"][0])
    for file in folder.iterdir():
        file.write_bytes(f"Проба\n{file.read_text()}".encode(encoding))
    np.testing.assert_array_equal(load(folder), X)
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes().replace(b"Fz", "Лоб".encode(encoding)))
    with pytest.raises(InputError, match=r"line 2 .*--encoding"):
        load(folder)
    assert load(folder, encoding=encoding).axes[2].values[0] == "Лоб"


@pytest.mark.parametrize(
    "endings", [("PEM", "BEM"), (" (01) - Waterfall Plot Sample", " (01) - Waterfall Plot Blank")]
)
def test_blanks_are_not_taken_for_samples(save, endings):
    save(PLAIN, name=f"run [1]/{{}}{endings[0]}.dat")
    folder = save(PLAIN, 0 * X, name=f"run [1]/{{}}{endings[1]}.dat") / "run [1]"
    with pytest.raises(InputError, match="pick one kind") as caught:
        load(folder)
    names = [name + " (01)" * (endings[0] != "PEM") for name in NAMES]
    check(load(re.search("'(.*)'", str(caught.value))[1]), names=names)


def test_subfolders_and_lists(save):
    folder = save(PLAIN, name="day 2/{}.csv")
    check(load(folder))
    check(
        load([folder / "day 2/w10.csv", folder / "*/w?.csv"]),
        data=X[[2, 0, 1]],
        names=["w10", "w1", "w2"],
    )
    save(PLAIN, 2 * X[:1], name="day 10/more/{}.csv")
    save(PLAIN, name=".trash/{}.csv")
    names = [*(f"day 2/{name}" for name in NAMES), "day 10/more/w1"]
    check(load(folder), data=np.vstack([X, 2 * X[:1]]), names=names)
    save(PLAIN, -X)  # a folder's own files are its samples
    check(load(folder), data=-X)
    assert load(folder / "**/*.csv").shape == (7, 6, 4)
    with pytest.raises(InputError, match="matches this pattern"):
        load(folder / "*.dat")


@pytest.mark.parametrize("expanded", [False, True])
def test_patterns_on_the_command_line(save, capsys, expanded):
    folder = save(LAYOUTS["bare"][0], name="{}_eem.txt")
    save(PLAIN, name="{}_other.txt")
    files = sorted(map(str, folder.glob("*_eem.txt"))) if expanded else [f"{folder}/*_eem.txt"]
    line = [*files, "--axes", "none"]
    assert main(["tucker", *line, "--ranks", "1", "--hosvd", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["shape"] == list(X.shape)
    assert main(["rank", *line, "--csv", str(folder / "w2_eem.txt"), "--force"]) != 0
    assert "is also the input" in capsys.readouterr().err


@pytest.fixture
def workbook(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")

    def workbook(sheets, name="x.xlsx"):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append([None if cell == "" else cell for cell in row])
        book.save(tmp_path / name)
        return tmp_path / name

    return workbook


@pytest.mark.parametrize("layout", ["plain", "cary pairs", "rows only", "triples"])
def test_a_sheet_or_a_workbook_for_each_sample(workbook, tmp_path, layout):
    rows_of, em, ex = LAYOUTS[layout]
    sheets = {name: rows_of(name, matrix) for name, matrix in zip(NAMES, X, strict=True)}
    for name, rows in sheets.items():
        workbook({"Data": rows}, f"{name}.xlsx")
    check(load(tmp_path), em, ex)
    check(load(workbook({"Notes": [["Measured in", 2024]], **sheets})), em, ex)


def test_sheets_are_picked_by_name(workbook):
    sheets = {name: PLAIN(name, matrix) for name, matrix in zip(NAMES, X, strict=True)}
    frame = pd.Series(X.ravel(), pd.MultiIndex.from_product([NAMES, EM, EX])).reset_index()
    path = workbook({**sheets, "All": [["id", "em", "ex", "value"], *frame.to_numpy().tolist()]})
    with pytest.raises(InputError, match=r"sheet 'All'.*--sheet"):
        load(path)
    for sheet in ("w*", "w1, w2, W10", "All"):
        check(load(path, sheet=sheet))


def test_numbers_typed_as_text_and_formulas(workbook):
    def path(cell):
        return workbook({name: [["", 1, 2], [5, 1.234, cell], [6, 3, 4]] for name in "ab"})

    assert load(path("2,5")).data[0, 0].tolist() == [1.234, 2.5]
    with pytest.raises(InputError, match=r"line 2 has '2,500'.*--decimal"):
        load(path("2,500"))
    assert load(path("2,500"), decimal=",").data[0, 0].tolist() == [1.234, 2.5]
    with pytest.raises(InputError, match="line 2 of the sheet 'a' has a formula"):
        load(path("=1+1"))
    with pytest.raises(InputError, match="line 2 has '#DIV/0!'"):
        load(path("#DIV/0!"))


def test_shuffled_rows_under_a_corner_of_0_are_not_taken_for_values(tmp_path):
    order = [3, 0, 5, 1, 4, 2]
    rows = [[0, *EX], *grid(X[0][order], np.array(EM)[order])]
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",")
    with pytest.raises(InputError, match="may be an axis"):
        load(tmp_path)
    np.testing.assert_equal(load(tmp_path, axes="both").data, X[:1])
