"""Excel workbooks, through openpyxl, which runs no macro and computes no formula."""

from __future__ import annotations

import bisect
import datetime
import fnmatch
import posixpath
import re
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from gpucorcon.errors import InputError
from gpucorcon.files.common import check_fits, listing, option, require
from gpucorcon.files.request import COUNT
from gpucorcon.files.text import Sheet, is_number

SUFFIXES = (".xlsx", ".xlsm")

_Cells = dict[str, dict[int, list[Any]]]  # the values in each sheet's rows that are not empty


def sheets(
    path: Path, wanted: str | None, decimal: str | None, is_log: bool = False
) -> dict[str, Sheet]:
    """The sheets that `wanted` names, or else the visible ones, if they have numbers or a log."""
    cells, formulas = _cells(path, wanted, computed=False)
    if formulas:
        cells, unsaved = _cells(path, wanted, computed=True)
        if lost := formulas & unsaved:
            name, row, _ = min(lost)
            raise InputError(
                f"line {row} of the sheet {name!r} has a formula but not its result; open the "
                "workbook in a spreadsheet program and save it"
            )
    found = {name: _as_text(rows, decimal) for name, rows in cells.items()}
    is_data = _has_labels if is_log else _has_values
    tables = {name: sheet for name, sheet in found.items() if any(map(is_data, sheet.rows))}
    if not tables:
        raise InputError(
            f"has no rows of numbers in its sheets {listing(list(found))}"
            + f"; if each row is one event, give {COUNT}" * (not is_log)
        )
    return tables


def unmerged(path: Path, name: str, sheet: Sheet) -> Sheet:
    """The sheet with each cell that is merged over several rows given to all of them."""
    if all(map(all, sheet.rows)):
        return sheet
    sheet = replace(sheet, rows=list(sheet.rows))
    for span in _merged(path, name):
        left, top, _, bottom = require("openpyxl").utils.range_boundaries(span.decode())
        first, end = bisect.bisect_left(sheet.lines, top), bisect.bisect(sheet.lines, bottom)
        if first < end and sheet.lines[first] == top:
            label = sheet.rows[first][left - 1 : left]
            for at, row in enumerate(sheet.rows[first:end], first):
                sheet.rows[at] = row[: left - 1] + label + row[left:]
    return sheet


def _merged(path: Path, name: str) -> list[bytes]:
    """openpyxl's streaming reader lists no merged cells, and its other makes each an object."""
    with zipfile.ZipFile(path) as book:
        part = next(n for n in book.namelist() if n.endswith("workbook.xml"))
        folder = posixpath.dirname(part)
        sheet = next(s for s in _tags(book, part, "sheet") if s["name"] == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        links = _tags(book, posixpath.join(folder, "_rels/workbook.xml.rels"), "Relationship")
        target = next(one["Target"] for one in links if one["Id"] == link)
        source = book.read(posixpath.normpath(posixpath.join(folder, target)).lstrip("/"))
    return re.findall(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""", source)


def _tags(book: zipfile.ZipFile, part: str, tag: str) -> list[dict[str, str]]:
    return [one.attrib for one in ElementTree.XML(book.read(part)).iterfind(f".//{{*}}{tag}")]


def _has_labels(row: tuple[str, ...]) -> bool:
    return len(row) - row.count("") > 1


def _has_values(row: tuple[str, ...]) -> bool:
    return len(row) - row.count("") > 2 and any(map(is_number, row))


def _cells(
    path: Path, wanted: str | None, computed: bool
) -> tuple[_Cells, set[tuple[str, int, int]]]:
    """The cells, and where the formulas are or, if `computed`, where no result was saved."""
    found: _Cells = {}
    marked = set()
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about styles and extensions that it skips
        book = require("openpyxl").load_workbook(file, read_only=True, data_only=computed)
        for sheet in _pick(book.worksheets, wanted):
            sheet.reset_dimensions()  # the declared size may be wrong, or the whole sheet
            rows = found[sheet.title] = {}
            for number, row in enumerate(sheet.iter_rows(), 1):
                values = [cell.value for cell in row]
                for at, cell in enumerate(row):
                    unsaved = computed and cell.value is None and cell.data_type == "n"
                    if unsaved or cell.data_type == "f":
                        marked.add((sheet.title, number, at))
                while values and values[-1] is None:
                    values.pop()
                if values:
                    rows[number] = values
    return found, marked


def _pick(worksheets: list[Any], wanted: str | None) -> list[Any]:
    if wanted is None:
        return [sheet for sheet in worksheets if sheet.sheet_state == "visible"]
    titles = {sheet.title: sheet for sheet in worksheets}
    picked: dict[str, Any] = {}
    for pattern in [wanted] if wanted in titles else map(str.strip, wanted.split(",")):
        names = [name for name in titles if fnmatch.fnmatchcase(name.lower(), pattern.lower())]
        if not names:
            raise InputError(
                f"has no sheet {pattern!r}; give {option('sheet')} any of {listing(list(titles))}"
            )
        picked |= {name: titles[name] for name in names}
    return list(picked.values())


def _as_text(rows: dict[int, list[Any]], decimal: str | None) -> Sheet:
    """The cells as a text file would have them, with the decimal mark of numbers typed as text."""
    sheet = Sheet([], [], decimal, separator=",")
    typed = [(v.strip(), line) for line, row in rows.items() for v in row if isinstance(v, str)]
    typed = [(cell, line) for cell, line in typed if is_number(cell)]
    sheet.numbers([cell for cell, _ in typed], [line for _, line in typed])
    mark = sheet.decimal = sheet.decimal or "."

    def spell(value: Any) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", mark)
        if isinstance(value, datetime.datetime):
            return str(value).removesuffix(" 00:00:00")
        return "" if value is None else str(value).strip()

    width = max(map(len, rows.values()), default=0)
    check_fits((len(rows), width))
    for line, row in rows.items():
        if any(cells := tuple(map(spell, row))):
            sheet.rows.append(cells + ("",) * (width - len(cells)))
            sheet.lines.append(line)
    return sheet
