"""Every format gives the same table, and `--columns` and `--drop` work on each."""

import bz2
import datetime
import decimal
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import feather, orc, parquet
from xopen import xopen

from mlsubmit.errors import UsageError
from mlsubmit.host.cancel import Cancel, Cancelled
from mlsubmit.options import limits
from mlsubmit.tables import blocks, context, grid, sources
from mlsubmit.tables.context import Progress
from mlsubmit.tables.formats import jsonlines
from tests.support import ROOT
from tests.tables.helpers import stage, stage_all

COLUMNS = {
    "town": ["Köln", "007", None],
    "n": [1, 2, 3],
    "x": [0.1, None, -2.5],
    "ok": [True, False, True],
}
TABLE = pa.table(COLUMNS)
NUMBERS = [[1, 0.1, 1], [2, None, 0], [3, -2.5, 1]]
CSV = "town,n,x,ok\nKöln,1,0.1,true\n007,2,,false\n,3,-2.5,true\n".encode()


def written(write, *given, **options):
    write(*given, out := io.BytesIO(), **options)
    return out.getvalue()


def stream(table, out):
    with pa.ipc.new_stream(out, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


def workbook(sheets, out):
    with xlsxwriter.Workbook(out, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)


def zipped(members, out):
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def zstd(content, out):
    with xopen(out, "wb", format="zst", threads=0) as packed:
        packed.write(content)


def as_parquet(**columns):
    return written(parquet.write_table, pa.table(columns))


SHEET = [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]
PARQUET = written(parquet.write_table, TABLE, row_group_size=2)
FILES = {
    "csv": lambda: CSV,
    "parquet": lambda: PARQUET,
    "orc": lambda: written(orc.write_table, TABLE),
    "feather": lambda: written(feather.write_feather, TABLE),
    "arrow stream": lambda: written(stream, TABLE),
    "jsonl": lambda: "".join(json.dumps(row) + "\r\n\n" for row in TABLE.to_pylist()),
    "xlsx": lambda: written(workbook, {"empty": [], "data": [["Towns"], [], *SHEET]}),
    "gzip": lambda: gzip.compress(CSV),
    "bz2": lambda: bz2.compress(CSV),
    "xz": lambda: lzma.compress(CSV),
    "zstd": lambda: written(zstd, CSV),
    "zip": lambda: written(zipped, {"d/t.csv": CSV, "__MACOSX/d/._t.csv": "x"}),
    "gzip of parquet": lambda: gzip.compress(PARQUET),
    "zip of xlsx": lambda: written(zipped, {"t.xlsx": written(workbook, {"s": SHEET})}),
    "pyarrow": lambda: TABLE,
    "reader": TABLE.to_reader,
    "pandas": TABLE.to_pandas,
    "polars": lambda: __import__("polars").DataFrame(COLUMNS),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(tmp_path, name):
    make = FILES[name]
    staged = stage(tmp_path, make(), "frame")
    assert (staged.frame, staged.fields["schema"]) == (COLUMNS, "STRING,INT,DOUBLE,BOOLEAN")
    staged = stage(tmp_path, make(), drop="town")
    assert staged.matrix == NUMBERS
    assert ["1 empty or NA cell read as NaN" in each for each in staged.warnings] == [True]
    assert stage(tmp_path, make(), columns="ok,2,n").matrix == [[1, 1, 1], [0, 2, 2], [1, 3, 3]]
    with pytest.raises(UsageError, match="column 'town'") as refusal:
        stage(tmp_path, make())
    assert "--drop X=town" in refusal.value.hint
    with pytest.raises(UsageError, match="no column 'twon'\n  hint: did you mean town"):
        stage(tmp_path, make(), drop="twon")


@pytest.mark.parametrize("name", [name for name in FILES if name not in ("csv", "jsonl")][:12])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    content = FILES[name]()
    with pytest.raises(UsageError, match=r"x\.csv\): cannot be read as") as refusal:
        stage(tmp_path, content[: len(content) * 2 // 3], "frame")
    assert "again" in refusal.value.hint


def encrypted_zip():
    content = bytearray(written(zipped, {"t.csv": CSV}))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (encrypted_zip, "encrypted"),
        (lambda: b"PARE" + PARQUET[4:-4] + b"PARE", "encrypted Parquet"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted Excel"),
        (lambda: written(zipped, {"a.csv": CSV, "b.csv": CSV}), "several files"),
        (lambda: '[{"a": 1}]', "JSON Lines"),
        (lambda: '# note\n{"a": 1}\n', "line 1: cannot be read as JSON Lines"),
        (lambda: '{"a": 1}\n\n{"a": "x"}\n', "line 3: .*changed from number to string"),
        (lambda: '{"a": 1}\n{"a": \n', "line 2: cannot be read as JSON Lines"),
        (lambda: as_parquet(day=[datetime.date(2024, 1, 2)]), "column 'day' .* but date"),
        (lambda: as_parquet(n=["1"]), "column 'n' .* but text"),
        (lambda: as_parquet(n=pa.array([], "int64")), "no rows"),
    ],
)
def test_refusals(tmp_path, make, message):
    with pytest.raises(UsageError, match=message):
        stage(tmp_path, make())


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: written(zipped, {"a": content})])
def test_an_archive_may_not_grow_without_end(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "UNPACKED", limits.UNPACKED._replace(most=1_000_000))
    assert stage(tmp_path, pack(b"5,5\n" * 1000)).fields["rows"] == 1000
    with pytest.raises(UsageError, match="unpacks to more than 1 MB and 500 times its size"):
        stage(tmp_path, pack(b"5,5\n" * 1_000_000))


def test_a_name_that_promises_another_format(tmp_path):
    (tmp_path / "x.parquet").write_text("1,2\n")
    (tmp_path / "x.csv.gz").write_text("1,2\n")
    assert "its name says parquet" in stage(tmp_path, tmp_path / "x.parquet").warnings[0]
    assert stage(tmp_path, tmp_path / "x.csv.gz").matrix == [[1, 2]]


def test_types_of_arrow(tmp_path):
    content = as_parquet(
        price=[decimal.Decimal("0.07"), decimal.Decimal("1.10")],
        exact=[decimal.Decimal("1234567890.1234567891"), None],
        id=[2**53 + 1, 1],
        at=pa.array([datetime.datetime(2024, 1, 2, 3, 4, 5), None], pa.timestamp("ns")),
        kind=pa.array(["a", "b"]).dictionary_encode(),
        small=pa.array([0.5, 2], pa.float32()),
        tags=[[1], []],
    )
    assert stage(tmp_path, content, "frame", drop="tags").frame == {
        "price": [0.07, 1.1],
        "exact": ["1234567890.1234567891", None],
        "id": [str(2**53 + 1), "1"],
        "at": ["2024-01-02 03:04:05", None],
        "kind": ["a", "b"],
        "small": [0.5, 2],
    }
    staged = stage(tmp_path, content, columns="price,id")
    assert staged.matrix == [[0.07, 2**53], [1.1, 1]]
    assert "2**53 in column 'id'" in staged.warnings[0]
    with pytest.raises(UsageError, match=r"(?s)column 'tags' .* but list.*--drop X=id,tags"):
        stage(tmp_path, content, "frame", drop="id")


@pytest.mark.parametrize(
    "content",
    ["a b,n,t\nx,1,y\n", as_parquet(**{"a b": ["x"], "n": [1], "t": ["y"]})],
    ids=["csv", "parquet"],
)
def test_the_hint_drops_every_column_of_text(tmp_path, content):
    with pytest.raises(UsageError, match="--drop 'X=a b,t'"):
        stage(tmp_path, content)


def test_the_index_that_pandas_saved_is_no_feature(tmp_path):
    frame = TABLE.select(["n"]).to_pandas().iloc[[2, 0, 1]]
    staged = stage(tmp_path, frame.to_parquet())
    assert (staged.matrix, "index of a pandas frame" in staged.warnings[0]) == (
        [[3], [1], [2]],
        True,
    )


def test_a_frame_gets_the_other_types_of_pandas_as_pandas_shows_them(tmp_path):
    import pandas as pd

    columns = {"c": pd.Categorical([1, 2]), "m": ["a", 1], "t": pd.to_timedelta([1, None], "D")}
    expected = {"c": ["1", "2"], "m": ["a", "1"], "t": ["1 days 00:00:00", None]}
    assert stage(tmp_path, pd.DataFrame(columns), "frame").frame == expected
    assert stage(tmp_path, pd.DataFrame(columns), columns="c").matrix == [[1], [2]]


def test_json_keys_and_types_may_come_late(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonlines, "_CHUNK_BYTES", 20)
    rows = [{"a": 1, "day": "2024-01-02"}] * 3 + [{"b": "x", "a": 1.5, "day": "2024-01-02T03:04"}]
    staged = stage(tmp_path, "\n".join(map(json.dumps, rows)), "frame")
    assert staged.frame == {key: [row.get(key) for row in rows] for key in ("a", "day", "b")}


def test_json_as_python_writes_it(tmp_path):
    rows = [{"t": "NaN", "x": np.nan}, {"t": '"Infinity', "x": -np.inf}]
    found = stage(tmp_path, "\n".join(map(json.dumps, rows)), "frame").frame
    assert found == {"t": ["NaN", '"Infinity'], "x": [None, -np.inf]}


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        sheet = book.add_worksheet()
        for cell in ("A1", "XFD20000"):
            sheet.write(cell, 1)
    with pytest.raises(UsageError, match="ends at XFD20000 has more than 200,000,000 cells"):
        stage(tmp_path, tmp_path / "x.xlsx")


def test_sheets(tmp_path):
    day = datetime.date(2024, 1, 2)
    content = written(workbook, {"North": [["a"], [1]], "2024": [["v", "on"], ["1.0,", day]]})
    staged = stage(tmp_path, content)
    assert (staged.matrix, "--sheet X=NAME" in staged.warnings[0]) == ([[1]], True)
    assert stage(tmp_path, content, sheet="North").warnings == []
    for sheet in ("2024", "2"):
        found = stage(tmp_path, content, "frame", sheet=sheet, header="yes").frame
        assert found == {"v": ["1.0,"], "on": ["2024-01-02"]}
    with pytest.raises(UsageError, match="did you mean North"):
        stage(tmp_path, content, sheet="Nrth")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (PARQUET, {"skip": "1"}, "--csv X.skip=1 does not apply to the format parquet"),
        (CSV, {"sheet": "a"}, "--sheet X=a does not apply"),
        (CSV, {"drop": "1-"}, "no column is left"),
        (CSV, {"columns": "a,,b"}, "is not valid"),
        (CSV, {"columns": "9"}, "numbered 1 to 4"),
        ("1 1 5\n", {"columns": "1", "read": {"format": "text"}}, 'reads it with format="text"'),
        ("5", {"columns": "1", "kind": "scalar"}, "--columns X cannot be applied"),
    ],
)
def test_no_option_is_ignored(tmp_path, content, options, message):
    with pytest.raises(UsageError, match=message):
        stage(tmp_path, content, **options)


def test_a_setting_for_all_inputs(tmp_path):
    staged = stage_all(tmp_path, {"X": TABLE, "B": np.eye(2)}, csv={"columns": "n"})
    assert (staged["X"].matrix, staged["B"].fields["cols"]) == ([[1], [2], [3]], 2)
    assert "not applied to an array" in staged["B"].warnings[0]
    assert "no effect" in stage_all(tmp_path, {"B": np.eye(2)}, csv={"skip": "1"})["B"].warnings[0]


def test_numbers_are_positions_and_quotes_make_names(tmp_path):
    content = as_parquet(**{"2": [1], "a, b": [2], "2020": [3], "x.y": [4]})
    staged = stage(tmp_path, content, columns="2")
    assert (staged.matrix, "taken as a position" in staged.warnings[0]) == ([[2]], True)
    staged = stage(tmp_path, content, columns='"2", "a, b",2020,x.y,3-')
    assert (staged.matrix, staged.warnings) == ([[1, 2, 3, 4, 3, 4]], [])


def test_columns_of_arrays_and_of_the_runtimes_own_files(tmp_path):
    from scipy import sparse

    matrix = np.array([[1.0, 0, 3], [0, 5, 0]])
    sources = [matrix, sparse.csr_matrix(matrix)]
    sources += [stage(tmp_path, each).path for each in sources]
    sources += [
        stage(tmp_path, matrix, read={"format": each}).path for each in ("text", "mm", "csv")
    ]
    for source in sources:
        assert stage(tmp_path, source, columns="3,C1").matrix == [[3, 1], [0, 0]]
        assert stage(tmp_path, source, "frame", drop="1-2").frame == {"C1": [3, 0]}
    frame = stage(tmp_path, TABLE, "frame").path
    assert stage(tmp_path, frame, drop="town").matrix == NUMBERS


def test_a_file_that_feeds_several_inputs_is_read_once(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(sources, "File", lambda *a, real=sources.File: opened.append(a) or real(*a))
    (path := tmp_path / "t.csv").write_bytes(CSV)
    given, reads = dict.fromkeys("XyF", path), {"F": {"data_type": "frame"}}
    staged = stage_all(tmp_path, given, reads, drop={"X": "town,n"}, columns={"y": "n"})
    assert staged["X"].matrix == [row[1:] for row in NUMBERS]
    assert (staged["y"].matrix, staged["F"].frame, len(opened)) == ([[1], [2], [3]], COLUMNS, 1)


@pytest.mark.parametrize("shape", [(1, 1), (1000, 1000), (2003, 3), (3, 2001), (1001, 1002)])
def test_blocks_come_out_whole_however_the_rows_arrive(tmp_path, shape):
    matrix = np.random.default_rng(1).random(shape)
    staged = stage(tmp_path, matrix)
    np.testing.assert_array_equal(staged.array, matrix)
    sizes = [block.size for block in blocks.index(staged.path, 1000)]
    assert sum(sizes) == matrix.nbytes


def test_progress_and_cancelling(tmp_path, monkeypatch):
    monkeypatch.setattr(context, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(grid, "CHUNK_BYTES", 39)
    (path := tmp_path / "x.csv").write_text("1,2\n" * 100)
    cancel, seen = Cancel(), []

    def report(text):
        seen.append(text)
        if len(seen) == 4:  # the first two chunks are short
            cancel.set(Cancelled(124, "enough"))

    with pytest.raises(Cancelled):
        stage_all(tmp_path, {"X": path}, watching=Progress(cancel, print, report))
    assert seen[2:] == ["reading input X: 12 rows", "reading input X: 22 rows"]


@pytest.mark.slow
def test_only_the_library_that_is_needed_is_loaded(tmp_path):
    (tmp_path / "x.csv").write_text("t;a;b\nx;1,5;NA\n")
    (tmp_path / "x.parquet").write_bytes(PARQUET)
    code = """
import sys, pathlib
from mlsubmit.tables import export
from mlsubmit.tables import options
def loaded(): print(*sorted({"numpy", "pyarrow", "pandas", "scipy"} & set(sys.modules)), sep="+")
export.check_target("Y", "y.parquet")
options.Choices({"skip": "1"}, keep={"Y": "X.a"}).check({"X": "x.csv"}, {"Y": "y.csv"})
loaded()
from tests.tables.helpers import converted, stage
folder = pathlib.Path(sys.argv[1])
converted(stage(folder, [[1.0]]).path, "y.npy")
loaded()
for name in ("x.csv", "x.parquet"):
    for kind in ("matrix", "frame"):
        staged = stage(folder, folder / name, kind, **{"drop": "1"} if kind == "matrix" else {})
        for target in ("y.csv", "y.parquet", "y.jsonl"):
            converted(staged.path, target)
loaded()
"""
    argv = [sys.executable, "-c", code, tmp_path]
    assert subprocess.check_output(argv, cwd=ROOT, text=True) == "\nnumpy\nnumpy+pyarrow\n"
