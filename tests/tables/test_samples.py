"""A file is read right or refused. remote/test_contract.py asks the same of the executors."""

import csv
import datetime
import io
import os
import random

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

import mlsubmit
from mlsubmit.errors import UsageError
from mlsubmit.tables import grid, keys
from tests.support import write
from tests.tables.helpers import converted, stage, stage_all
from tests.tables.samples import SAMPLE_BYTES, SAMPLES


@pytest.mark.parametrize("name", SAMPLES)
def test_samples(tmp_path, monkeypatch, name):
    monkeypatch.setattr(grid, "CHUNK_BYTES", SAMPLE_BYTES)
    content, expected, settings, kind = SAMPLES[name]
    if isinstance(expected, str):
        with pytest.raises(UsageError, match=expected):
            stage(tmp_path, content, kind, **settings)
    else:
        assert getattr(stage(tmp_path, content, kind, **settings), kind) == expected


def test_peek_shows_types_and_units(workdir):
    rows = ["a,b,c,d,e", "$1.50,12%,24.03.2024,True,1700000000000000001", "$2,5%,1.4.2024,,5"]
    assert mlsubmit.peek(write("x.csv", "\n".join(rows)))["columns"] == [
        {"name": "a", "type": "double", "unit": "$"},
        {"name": "b", "type": "double", "unit": "%"},
        {"name": "c", "type": "date", "dates": "dmy"},
        {"name": "d", "type": "boolean"},
        {"name": "e", "type": "integer"},
    ]
    mixed = write("x.csv", "a,b\n1700000000000000001,1\n5,2\n6,3\nlost,4\n")
    assert mlsubmit.peek(mixed)["columns"][0]["type"] == "text"


def test_a_script_that_asks_for_text_gets_it_as_written(tmp_path):
    staged = stage(tmp_path, "a,b,n\n$1,01/02/2024,1\n€2,x,2\n", "frame", read={"schema": "*"})
    assert staged.frame == {"a": ["$1", "€2"], "b": ["01/02/2024", "x"], "n": ["1", "2"]}


def test_keys_are_as_in_the_file(tmp_path):
    source = write(tmp_path / "x.csv", 'a,b,c,d,x\n" 7",1,1.0,$1,1\n8,2.5,0.25,$2,2\n')
    staged = stage_all(tmp_path, {"X": source}, columns={"X": "x"}, keep={"Y": "X.a,b,c,d"})
    found = keys.load(staged["X"].path.parents[1] / "keys/Y").to_pydict()
    assert found == {"a": [" 7", "8"], "b": ["1", "2.5"], "c": [1, 0.25], "d": ["$1", "$2"]}


def test_the_last_day_that_a_warehouse_knows(tmp_path):
    table = pa.table({"until": [datetime.datetime(9999, 12, 31)]})
    parquet.write_table(table, path := tmp_path / "x", use_deprecated_int96_timestamps=True)
    assert stage(tmp_path, path, "frame").frame == {"until": ["9999-12-31 00:00:00"]}


def test_the_first_visible_sheet_with_data_and_its_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active["B2"].number_format, book.active["C3"] = "0.00", " "
    for state in ("hidden", "veryHidden"):
        book.create_sheet(state).append([9, 9])
        book[state].sheet_state = state
    sheet = book.create_sheet("data")
    for row in (["year", "x"], [2024, 1], [None, 2], [2025, 3]):
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    book.save(path := tmp_path / "x.xlsx")
    staged = stage(tmp_path, path)
    assert (staged.matrix, staged.warnings) == ([[2024, 1], [2024, 2], [2025, 3]], [])
    assert stage(tmp_path, path, sheet="hidden").matrix == [[9, 9]]


def test_formulas_need_saved_values(tmp_path):
    def by_xlsxwriter(value):
        with xlsxwriter.Workbook(path := tmp_path / f"{value}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write("A1", 4)
            sheet.write_formula("B1", "=A1*2", None, value)
        return path

    book = openpyxl.Workbook()
    book.active.append([4, "=A1*2"])
    book.save(tmp_path / "x.xlsx")
    for path in (tmp_path / "x.xlsx", by_xlsxwriter(0)):
        with pytest.raises(UsageError, match="the formula in B1 has no saved value"):
            stage(tmp_path, path)
    assert stage(tmp_path, by_xlsxwriter(8)).matrix == [[4, 8]]


@pytest.mark.parametrize("seed", range(60))
def test_what_is_written_as_a_matrix_reads_back(tmp_path, seed):
    chance = np.random.default_rng(seed)
    width = chance.integers(1, 4)
    firsts = (np.arange(width), 2000 + 5 * np.arange(width), np.full(width, np.nan))
    rows = np.vstack([firsts[seed % 3], chance.choice([0, 1, 234, 0.5, 1.234, np.nan], (3, width))])
    written = converted(stage(tmp_path, rows).path, ("x.csv", "x.tsv")[seed % 2])
    np.testing.assert_array_equal(stage(tmp_path, written).array, rows)


@pytest.mark.parametrize(
    "columns",
    [
        {"t": [" 7", None, "a,b"], "n": [1, None, 3]},
        {"C1": ["x", "z", "x"], "C2": ["y", "y", "w"]},
        {"C1": [0, 5], "C2": [1, 6]},
    ],
)
def test_what_is_written_as_a_frame_reads_back(tmp_path, columns):
    written = converted(stage(tmp_path, pa.table(columns), "frame").path, "x.csv")
    assert stage(tmp_path, written, "frame").frame == columns


WORDS = ["ann", "Köln", "a b", " a", "x,y", "p;q", 'say "hi"', "two\nlines", "A7", "3-4", "é"]
DAYS = ("%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%Y/%m/%d", "%d %b %Y", "%Y-%m-%d")


def random_column(chance, rows, kind, marks):
    """Its values, and its cells."""
    style = chance.choice(
        ["whole", "fraction", "tiny", "money", "share", "day", "word"][: 5 + 2 * (kind == "frame")]
    )
    if style == "word":
        return [[chance.choice(WORDS) for _ in range(rows)]] * 2
    if style == "day":
        days = [
            datetime.date(2024, 1, 1) + datetime.timedelta(chance.randrange(400))
            for _ in range(rows)
        ]
        pattern = chance.choice(DAYS)
        return [day.isoformat() for day in days], [day.strftime(pattern) for day in days]
    digits = {"whole": 0, "money": 2}.get(style, chance.randint(1, 4))
    numbers = [chance.gauss(0, 10 ** chance.randint(0, 5)) for _ in range(rows)]
    form = ".3e" if style == "tiny" else f"{chance.choice(['', ','])}.{digits}f"
    cells = [format(number, form) for number in numbers]
    values = [float(cell.replace(",", "") + "e-2" * (style == "share")) for cell in cells]
    around = {"money": chance.choice(["{} €", "EUR {}"]), "share": "{}%"}.get(style, "{}")
    return values, [around.format(cell.translate(str.maketrans(".,", marks))) for cell in cells]


def saved_somehow(chance, delimiter, names, rows):
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    if any(cell.startswith(" ") for row in rows for cell in row):
        quoting = csv.QUOTE_ALL
    end, text = chance.choice(["\n", "\r\n"]), io.StringIO(newline="")
    text.write(chance.choice(["", "", f"Results{end}{end}"]) if len(names) > 1 else "")
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=end)
    writer.writerows([names, *rows] if names else rows)
    return text.getvalue().encode(chance.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))


@pytest.mark.slow
def test_a_random_table_in_a_random_dialect_gives_its_values_or_a_refusal(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_BYTES", 256)
    rounds, read = int(os.environ.get("MLSUBMIT_FUZZ_ROUNDS", 300)), 0
    for seed in range(rounds):
        chance = random.Random(seed)
        kind, rows, width = (
            chance.choice(["matrix", "frame"]),
            chance.randint(2, 14),
            chance.randint(1, 5),
        )
        delimiter, *marks = chance.choice(
            [",.,", ",.,", "\t.,", ";,.", ";, ", ";.'", "|.,", "\t, "]
        )
        if width == 1:  # with no semicolon in sight, 1.234 is a fraction
            marks[1] = marks[1].replace(".", " ")
        values, cells = zip(
            *(random_column(chance, rows, kind, "".join(marks)) for _ in range(width)), strict=True
        )
        # Without a name, one column cannot be told from two, nor text from a header.
        is_named = chance.random() < 0.7 or width == 1 or kind == "frame"
        names = [f"col {letter}" for letter in "abcde"[:width]] * is_named
        content = saved_somehow(chance, delimiter, names, [*zip(*cells, strict=True)])
        try:
            staged = stage(tmp_path, content, kind)
        except UsageError as refusal:
            assert refusal.hint
            continue
        read += 1
        if kind == "matrix":
            assert staged.array.T.tolist() == [*values], (seed, content)
        else:
            assert staged.frame == dict(zip(names, values, strict=True)), (seed, content)
    assert read > 0.85 * rounds
