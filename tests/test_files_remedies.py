"""Each refusal of a sample's file names a remedy, and the remedy works."""

import re

import numpy as np
import pytest
from test_files_samples import EM, EX, LAYOUTS, NAMES, X, as_text, check, grid, pairs

from gpucorcon.errors import InputError
from gpucorcon.files import load


def rows_of(layout):
    return lambda m: LAYOUTS[layout][0]("w", m)


def changed(layout, line, place, cell):
    def rows(m):
        found = rows_of(layout)(m)
        found[line - 1][place] = cell
        return found

    return rows


def save(folder, rows, names=NAMES, suffix=".csv"):
    for name, matrix in zip(names, X, strict=False):
        (folder / f"{name}{suffix}").write_text(as_text(rows(matrix), ";"))
    return folder


def refusal(path, message, **options):
    with pytest.raises(InputError, match=message) as caught:
        load(path, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("rows", "options", "remedy"),
    [
        (changed("plain", 1, 2, 240.0), {}, {"axes": "rows"}),
        (changed("plain", 1, 2, 240.0), {"header": 1}, {"axes": "rows"}),
        (changed("named columns", 1, 2, "Fz"), {"header": 1}, {"axes": "rows"}),
        (changed("ranges", 1, 1, 400), {}, {"axes": "none"}),
        (lambda m: [["Lamp", 5, 9, 7, 8], *rows_of("plain")(m)], {}, {"header": 2}),
        (lambda m: [["Lamp", 5, 9, 7, 8], *grid(m)], {"axes": "rows"}, {"header": 1}),
        (lambda m: [[], *rows_of("plain")(m)], {"header": 1}, {"header": 2}),
        (lambda m: [["", 240, 245, 250, "1,255"], *grid(m)], {}, {"decimal": "."}),
    ],
)
def test_the_named_option_reads_the_file(tmp_path, rows, options, remedy):
    ((name, value),) = remedy.items()
    message = refusal(save(tmp_path, rows), f"--{name}", **options)
    assert re.search(rf"--{name}( {value})?\)", message)
    np.testing.assert_array_equal(load(tmp_path, **options | remedy), X)


@pytest.mark.parametrize(
    ("layout", "line", "place", "cell", "options"),
    [
        ("plain", 1, 2, "", {}),
        ("plain", 3, 2, "over", {}),
        ("plain", 3, 2, "1e999", {}),
        ("plain", 3, 2, "1,5", {}),
        ("plain", 3, 0, "2B2.5", {}),
        ("plain", 3, 0, 280, {}),
        ("plain", 7, 0, "#REF!", {}),
        ("plain", 3, slice(4, 5), [], {}),
        ("plain", 3, slice(0, 5), ["#REF!"] * 5, {}),
        ("named", 3, slice(1, 5), ["over"] * 4, {}),
        ("rows only", 1, 0, "#REF!", {"axes": "rows"}),
        ("cary pairs", 4, 0, 283, {}),
        ("stacked scans", 9, 0, 280, {}),
        ("triples", 4, 1, 280, {}),
    ],
)
def test_the_named_line_is_the_one_to_correct(tmp_path, layout, line, place, cell, options):
    refusal(save(tmp_path, changed(layout, line, place, cell)), rf"line {line}\b", **options)


def test_every_choice_of_axes_reads_the_file(tmp_path):
    save(tmp_path, lambda m: np.sort(np.sort(m, 0), 1).tolist(), ["a"])
    message = refusal(tmp_path, "--axes")
    for axes, shape in {"both": (5, 3), "columns": (5, 4), "rows": (6, 3), "none": (6, 4)}.items():
        assert axes in message
        assert load(tmp_path, axes=axes).shape[1:] == shape


def test_a_header_among_the_values_is_named(tmp_path):
    save(tmp_path, lambda m: [["Slit", 5, 5, 5, 5], ["day", *EX], *grid(m, "abcdef")])
    refusal(tmp_path, "row 2 of the values is the same.*--axes")
    assert load(tmp_path, axes="rows").shape == (3, 8, 4)


def test_three_columns_of_values(tmp_path):
    values = np.array([[1, 1, 5], [1, 2, 6], [2, 1, 7], [2, 2, 8], [1, 1, 9], [2, 2, 3]])
    refusal(save(tmp_path, lambda m: values.tolist(), ["a"]), "line 5 repeats.*--axes none")
    np.testing.assert_array_equal(load(tmp_path, axes="none"), [values])


@pytest.mark.parametrize(
    "rows",
    [
        lambda m: [["Notes"], ["lamp", "new"]],
        lambda m: [["", *EX[:3]], *grid(m[:, :3])],
        lambda m: grid(m[:, :1]),
        lambda m: [["", 240, 0, 250, 255], *grid(m)],
    ],
)
def test_a_pattern_leaves_out_the_named_file(tmp_path, rows):
    save(tmp_path, rows_of("plain"))
    refusal(save(tmp_path, rows, ["odd"]), r"odd\.csv.*pattern")
    check(load(tmp_path / "w*"))


def test_a_slip_in_one_header_is_named(tmp_path):
    save(tmp_path, rows_of("plain"))
    save(tmp_path, changed("plain", 1, 2, 0), ["a"])
    refusal(tmp_path, "line 1 of a.csv has 0 in place of 245;")


def test_a_spectrum_needs_its_wavelengths_first(tmp_path):
    refusal(save(tmp_path, lambda m: zip(m[:, 0], EM, strict=True)), "put the wavelengths there")
    refusal(save(tmp_path, lambda m: zip(["n/a", *EM[1:]], m[:, 0], strict=True)), "line 1 has")
    save(tmp_path, lambda m: [["nm", "Abs"], ["-", "-"], *zip(EM, m[:, 0], strict=True)])
    np.testing.assert_array_equal(load(tmp_path), X[:, :, 0])


@pytest.mark.parametrize("pattern", ["", "w*"])
def test_text_under_another_extension(tmp_path, pattern):
    refusal(save(tmp_path, rows_of("plain"), suffix=".prn") / pattern, r"the extension \.txt")
    for file in list(tmp_path.iterdir()):
        file.rename(file.with_suffix(".txt"))
    check(load(tmp_path / pattern))


@pytest.mark.parametrize("pattern", ["", "w*"])
def test_a_file_for_each_scan(tmp_path, pattern):
    save(tmp_path, lambda m: [["PE FL SPECTRUM ASCII"], *grid(m[:, :1])], suffix="#01.sp")
    refusal(tmp_path / pattern, r"file for each scan is not supported.*\.csv")
    check(load(save(tmp_path, rows_of("plain")) / pattern))


@pytest.mark.parametrize("layout", ["plain", "cary z axis", "edinburgh", "aqualog waterfall"])
def test_one_matrix_is_told_from_a_table(tmp_path, layout):
    log = [[], *([f"setting {n}", "on", "off"] for n in range(12))]
    save(tmp_path, lambda m: [*rows_of(layout)(m), *log])
    refusal(tmp_path / "w1.csv", "give the folder.*--axes both")
    check(load(tmp_path / "w1.csv", axes="both"), data=X[:1], names=["w1"])
    check(load(tmp_path))


def test_a_workbook_for_each_sample_with_several_sheets(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    for title, matrix in zip(("raw", "corrected"), X, strict=False):
        sheet = book.create_sheet(title)
        for row in rows_of("plain")(matrix):
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    refusal(tmp_path, "raw, corrected.*--sheet")
    check(load(tmp_path, sheet="corrected"), data=X[1:2], names=["a"])


def test_two_samples_never_share_a_name(tmp_path):
    def run(*samples):
        names = [cell for sample in samples for ex in EX for cell in (f"{sample}_EX_{ex}", "")]
        return lambda m: [names, *pairs(np.hstack([m, -m]))]

    save(tmp_path, run("pond", "007"), ["mon"])
    assert load(tmp_path).axes[0].values.tolist() == ["pond", "007"]
    save(tmp_path, run("pond", "1E2"), ["tue"])
    assert load(tmp_path).axes[0].values.tolist() == ["mon/pond", "mon/007", "tue/pond", "tue/1E2"]
    twice = load([tmp_path / "mon.csv", tmp_path / ".." / tmp_path.name / "mon.csv"])
    assert twice.axes[0].values[::2].tolist() == ["mon.csv/pond", "mon.csv/pond (2)"]


@pytest.mark.parametrize("label", ["Em1 {ex}nm", "Ex1 {ex}nm", "Em{n}"])
@pytest.mark.parametrize("modes", [["emission", "excitation"], ["excitation", "emission"]])
def test_an_edinburgh_scan_is_what_its_type_says(tmp_path, label, modes):
    settings = [
        ["Labels", *(label.format(n=n + 1, ex=ex) for n, ex in enumerate(EX))],
        ["Type", *[f"{modes[0].title()} Scan"] * 4],
        ["Fixed/Offset", *EX],
        ["Temp", 25.1, 25.2, 25.3, 25.4],
    ]
    x = load(save(tmp_path, lambda m: [*settings, [], *grid(m)]))
    check(x)
    assert [axis.name for axis in x.axes[1:]] == modes
