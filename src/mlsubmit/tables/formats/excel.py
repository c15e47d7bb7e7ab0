"""Excel workbooks. A sheet is read as the CSV that it would be, titles and all."""

import csv
import io
import posixpath
import re
import sys
import zipfile
from dataclasses import replace
from datetime import date, time
from functools import reduce
from itertools import islice
from typing import Any, BinaryIO
from xml.etree import ElementTree

from mlsubmit.errors import did_you_mean
from mlsubmit.options import limits
from mlsubmit.tables import printing
from mlsubmit.tables.context import ReadContext
from mlsubmit.tables.formats.delimited import Delimited
from mlsubmit.tables.input_file import File, scratch_file
from mlsubmit.tables.results import Result
from mlsubmit.tables.table import EXACT_INTEGERS, Table

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1 << 20, 1 << 14, 32_767
_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"')
_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?')
# The python-calamine for Python 3.10 always loads merged cells, and has no such keyword.
_WITH_MERGES = {"load_merged_cells": True} if sys.version_info >= (3, 11) else {}
# A workbook has only doubles, so 2019 would be 2019.0. Text is in quotes, and is passed over.
_WHOLE = re.compile(r'("[^"]*")|\.0(?=[,\n])')


def read(file: File) -> Table:
    from python_calamine import CalamineWorkbook

    context, copy = file.context, scratch_file(file.context)
    with context.decoding("an Excel workbook", "save it again"), file.path.open("rb") as stream:
        _check_sizes(file)
        sheet = _sheet(CalamineWorkbook.from_filelike(stream), context)
        _check_formulas(file, sheet.name)
        rows = iter(_unmerged(sheet))
        with copy.open("w", encoding="utf-8", newline="") as out:
            while some := list(islice(rows, 1000)):
                text = io.StringIO()
                csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(some)
                out.write(_WHOLE.sub(r"\1", text.getvalue()))
                context.tick(f"sheet {sheet.name}")
    settings = context.settings._replace(delimiter=",", encoding="utf-8")
    table = Delimited(File(copy, replace(context, settings=settings)))
    table.format = "xlsx"
    if not context.sheet:
        table.guesses.insert(0, f"The sheet is {sheet.name!r}.")
    return table


def _unmerged(sheet: Any) -> list[list[Any]]:
    """The sheet's rows, with a merged cell's value in each row that it covers."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _check_formulas(file: File, sheet: str) -> None:
    """Refuses formulas with no saved value, or the 0 that libraries put there."""
    with zipfile.ZipFile(file.path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == sheet)
        link = next(each for each in links if each.get("Id") in entry.attrib.values())
        content = archive.read(posixpath.join("/xl", link.attrib["Target"]).removeprefix("/"))
    formulas = _FORMULA.findall(content) if b"<f" in content else []
    is_stale = book.find(".//{*}calcPr[@fullCalcOnLoad='1']") is not None
    is_stale &= all(value in (b"", b"0") for _, _, value in formulas)
    for cell, attributes, value in formulas:
        if is_stale or not (value or b't="str"' in attributes):
            hint = "open the workbook in a spreadsheet program and save it, which calculates them"
            raise file.context.error(f"the formula in {cell.decode()} has no saved value", hint)


def _check_sizes(file: File) -> None:
    """Refuses a sheet so large that the library would abort the process."""
    with zipfile.ZipFile(file.path) as archive:
        for name in file.members:
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as sheet:
                    found = _LAST_CELL.search(sheet.read(4096))
                if found:
                    columns = reduce(lambda n, letter: 26 * n + letter - ord("A") + 1, found[1], 0)
                    corner = b"".join(found.groups()).decode()
                    subject = f"{file.context.subject}: a sheet that ends at {corner}"
                    limits.SHEET.check(columns * int(found[2]), subject)


def _sheet(book: Any, context: ReadContext) -> Any:
    names, wanted = book.sheet_names, context.sheet
    listed = ", ".join(map(repr, names))
    if wanted in names:
        return book.get_sheet_by_name(wanted, **_WITH_MERGES)
    if wanted and re.fullmatch("[0-9]{1,4}", wanted) and 1 <= int(wanted) <= len(names):
        return book.get_sheet_by_index(int(wanted) - 1, **_WITH_MERGES)
    if wanted:
        hint = did_you_mean(wanted, names) or f"the sheets are {listed}"
        raise context.error(f"there is no sheet {wanted!r}", hint)
    from python_calamine import SheetVisibleEnum

    visible = (
        each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible
    )
    filled = filter(_has_data, (book.get_sheet_by_name(name, **_WITH_MERGES) for name in visible))
    first = next(filled, None)
    if first is None:
        raise context.error("no visible sheet has data", f"the sheets are {listed}")
    if any(filled):
        option = context.flag("sheet", "NAME")
        context.warn(f"of the sheets {listed}, {first.name!r} was read; {option} names another")
    return first


def _has_data(sheet: Any) -> bool:
    return bool(sheet.height) and any(
        str(cell).strip() for row in sheet.iter_rows() for cell in row
    )


class _Exact(float):
    """A float that prints with all its digits. XlsxWriter would print 16, and 17 may count."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def write(result: Result, out: BinaryIO) -> None:
    from xlsxwriter import Workbook

    if result.rows >= _MOST_ROWS or result.width > _MOST_COLUMNS:
        fault = f"a sheet holds {_MOST_ROWS - 1:,} rows and {_MOST_COLUMNS:,} columns"
        raise result.refusal(f"it is {result.rows} x {result.width}, and {fault}")
    result.warn_of_lost_encoding()
    options = {"constant_memory": True, "tmpdir": str(result.scratch), "use_zip64": True}
    # After a failed write the library leaves its archive open, which later prints a traceback.
    packed = io.BytesIO()
    with Workbook(packed, options) as book:
        sheet = book.add_worksheet()
        dates = {
            "date": book.add_format({"num_format": "yyyy-mm-dd"}),
            "datetime": book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            "time": book.add_format({"num_format": "hh:mm:ss"}),
        }
        row = 0
        for batch in result.batches():
            head = [batch.schema.names] if result.is_named and not row else []
            for values in (*head, *zip(*map(_values, batch.columns), strict=True)):
                for column, value in enumerate(values):  # the library has no other way in
                    if isinstance(value, str) and len(value) > _MOST_CHARACTERS:
                        raise result.refusal(f"a text in row {row + 1} is too long for a cell")
                    _write_cell(sheet, (row, column), value, dates)
                row += 1
    out.write(packed.getbuffer())


def _values(column: Any) -> Any:
    from pyarrow import types

    kind = column.type
    is_naive = types.is_timestamp(kind) and not kind.tz and kind.unit != "ns"
    if is_naive or types.is_date(kind) or types.is_boolean(kind):
        return column.to_pylist()
    is_number = types.is_integer(kind) or types.is_floating(kind)
    return (column if is_number else printing.spell_column(column)).to_pylist()


def _write_cell(sheet: Any, place: tuple[int, int], value: Any, dates: dict[str, Any]) -> None:
    if value is None or value != value:
        return
    if isinstance(value, bool):
        sheet.write_boolean(*place, value)
    elif isinstance(value, date | time) and getattr(value, "year", 1901) > 1900:
        sheet.write_datetime(*place, value, dates[type(value).__name__])
    elif isinstance(value, float) and abs(value) != float("inf"):
        sheet.write_number(*place, _Exact(value))
    elif isinstance(value, int) and abs(value) <= EXACT_INTEGERS:
        sheet.write_number(*place, value)
    else:
        sheet.write_string(*place, str(value))  # never as a formula or a link
