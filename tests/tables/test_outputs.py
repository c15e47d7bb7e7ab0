import datetime
import gzip
import io
import json

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import csv as arrow_csv
from pyarrow import json as arrow_json
from pyarrow import parquet
from xopen import xopen

from mlsubmit.errors import MlsubmitError, UsageError
from mlsubmit.options.values import java_spelling
from mlsubmit.tables import export, output_text, printing
from tests.tables.helpers import converted, stage, stage_all

PLAIN = "1,0\n0,1e-05\n0.30000000000000004,NaN\n"


@pytest.fixture
def written(tmp_path):
    def write(content, name="B", **fields):
        path = tmp_path / "private" / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, dict):
            path.mkdir()
            for part, text in content.items():
                (path / part).write_text(text)
        else:
            path.write_text(content)
        defaults = {"data_type": "matrix", "format": "csv", "rows": 3, "cols": 2}
        path.with_suffix(".mtd").write_text(json.dumps(defaults | fields))
        return path

    return write


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("C1;C2\n1.0;\n;1.0E-5\n0.30000000000000004;NaN\n", {"header": True, "sep": ";"}),
        ("3 2 NaN\n1 1 1.0\n3 1 0.30000000000000004\n2 2 1.0E-5\n", {"format": "text"}),
        (
            {"part-100000": PLAIN[4:], "part-99999": PLAIN[:4], "_SUCCESS": "", ".a.crc": "x"},
            {},
        ),
    ],
)
def test_every_form_becomes_the_same_csv(written, content, fields):
    assert converted(written(content, **fields)).decode() == PLAIN


@pytest.mark.parametrize("form", ["binary", "text", "csv"])
def test_a_folder_whose_parts_stayed_on_the_executors_is_no_matrix_of_zeros(written, form):
    with pytest.raises(MlsubmitError, match="executors"):
        converted(written({"_SUCCESS": ""}, format=form, nnz=4))


def test_the_suffix_chooses_the_format(written, tmp_path):
    source = written(PLAIN)
    for name in ("b.npy", "b.TSV", "b.csv.gz", "b"):
        (tmp_path / name).write_bytes(converted(source, name))
    expected = np.loadtxt(io.StringIO(PLAIN), delimiter=",")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), expected)
    assert (tmp_path / "b.TSV").read_text() == PLAIN.replace(",", "\t")
    assert gzip.decompress((tmp_path / "b.csv.gz").read_bytes()).decode() == PLAIN
    assert (tmp_path / "b").read_text() == PLAIN


def test_a_matrix_too_large_to_be_dense_is_refused(written, tmp_path):
    source = written("1 1 1\n", format="text", rows=10**9, cols=10**9)
    with pytest.raises(MlsubmitError, match="no space for a dense"):
        converted(source)


def test_a_frame_is_quoted(written):
    fields = {"data_type": "frame", "schema": "STRING,INT64,", "header": True, "sep": "\x1f"}
    content = converted(written('t\x1fn\na, b\x1f1\n"q""r"\x1f2\n\x1f3\n', **fields))
    assert content == b't,n\n"a, b",1\n"q""r",2\n,3\n'


@pytest.mark.parametrize(
    ("target", "message"),
    [("", "is a folder"), ("new/", "is a folder"), ("no/b.csv", "no folder"), ("b.orc", "orc")],
)
def test_bad_targets_are_refused_before_launch(tmp_path, target, message):
    with pytest.raises(UsageError, match=message):
        export.check_target("B", f"{tmp_path}/{target}")


READERS = {
    "b.csv": lambda content: arrow_csv.read_csv(content, None, None, NULL_TEXTS),
    "b.parquet": parquet.read_table,
    "b.arrow": lambda content: pa.ipc.open_file(content).read_all(),
    "b.jsonl": arrow_json.read_json,
    "b.xlsx": lambda content: sheet_as_table(openpyxl.load_workbook(content).active),
}
NULL_TEXTS = arrow_csv.ConvertOptions(strings_can_be_null=True)


def sheet_as_table(sheet):
    assert {cell.data_type for row in sheet for cell in row} <= {"n", "s", "b", "d"}
    return pa.table(
        {column[0].value: [cell.value for cell in column[1:]] for column in sheet.columns}
    )


@pytest.mark.parametrize("target", READERS)
def test_a_frame_keeps_its_names_and_values(tmp_path, target):
    columns = {
        "the text": ["=1+1", 'a, "b"\\', "é\t😀\n", None],
        "x": [0.1 + 0.2, None, 1e-7, 2.0],
        "n": [1, 2, 3, 2**50],
        "ok": [True, False, True, False],
    }
    content = converted(stage(tmp_path, pa.table(columns), "frame").path, target)
    assert READERS[target](io.BytesIO(content)).to_pydict() == columns


@pytest.mark.parametrize("target", READERS)
def test_keys_go_in_front_with_their_types(tmp_path, target):
    keys = {"id": [2**53 - 1, 2], "code": ["a7", None], "C1": [1.5, 2.5]}
    source = pa.table(keys | {"x": [0.25, 3.0]})
    staged = stage_all(tmp_path, {"X": source}, columns={"X": "x"}, keep={"Y": "X.id,X.2-3"})["X"]
    warnings = []
    content = converted(staged.path, target, staged.path.parents[1] / "keys/Y", warnings.append)
    assert READERS[target](io.BytesIO(content)).to_pydict() == keys | {"C1_2": [0.25, 3]}
    assert "two columns 'C1'" in warnings[0]


def test_keys_of_a_csv_stay_as_they_were_written(tmp_path):
    rows = 'id,zip,price,on,x\n9007199254740993,007,1.50,"a,b",1\n2,12,2,NA,2\n'
    (tmp_path / "x.csv").write_text(rows)
    sources, keep = {"X": tmp_path / "x.csv"}, {"Y": "X.id,zip,price,on"}
    staged = stage_all(tmp_path, sources, columns={"X": "x"}, keep=keep)["X"]
    keys = staged.path.parents[1] / "keys/Y"
    assert converted(staged.path, keys=keys).decode() == rows.replace(",x", ",C1")
    found = parquet.read_table(io.BytesIO(converted(staged.path, "y.parquet", keys)))
    assert [str(kind) for kind in found.schema.types] == ["int64", *["string"] * 3, "double"]
    with pytest.raises(MlsubmitError, match="--keep Y: the input has 2 rows, but the output 3"):
        converted(stage(tmp_path, np.ones(3)).path, keys=keys)


def test_keys_of_any_type(tmp_path):
    keys = {"on": [datetime.date(2024, 1, 2)], "tags": [[1, 2]], "raw": [b"\xff"]}
    source = pa.table(keys | {"x": [5]})
    staged = stage_all(tmp_path, {"X": source}, columns={"X": "x"}, keep={"Y": "X.1-3"})["X"]
    results = {
        name: converted(staged.path, name, staged.path.parents[1] / "keys/Y") for name in READERS
    }
    assert parquet.read_table(io.BytesIO(results["b.parquet"])).to_pydict() == keys | {"C1": [5]}
    assert results["b.csv"] == b'on,tags,raw,C1\n2024-01-02,"[1, 2]",ff,5\n'
    assert json.loads(results["b.jsonl"]) == {
        "on": "2024-01-02",
        "tags": [1, 2],
        "raw": "ff",
        "C1": 5,
    }


@pytest.mark.parametrize("suffix", [".gz", ".zst", ".bz2", ".xz"])
def test_compression(written, tmp_path, suffix):
    (target := tmp_path / f"b.tsv{suffix}").write_bytes(converted(written(PLAIN), target))
    with xopen(target, threads=0) as packed:
        assert packed.read() == PLAIN.replace(",", "\t")


def test_numbers_are_spelled_as_python_spells_them():
    chance = np.random.default_rng(1)
    scales = 10.0 ** np.arange(-12, 24)
    values = [
        np.outer(chance.normal(size=40).round(digits), scales).ravel() for digits in (0, 2, 17)
    ]
    values = np.concatenate([*values, scales, [np.nan, np.inf, -np.inf, 5e-324, -0.0]])
    expected = [java_spelling(repr(value)) for value in values.tolist()]
    assert printing.spell(values, points=True).to_pylist() == expected
    assert printing.spell(values).to_pylist() == [each.removesuffix(".0") for each in expected]


def test_a_schema_that_lags_behind_the_values(written, monkeypatch):
    monkeypatch.setattr(output_text, "_CHUNK_BYTES", 1)
    source = written("1,1\n2,2\n2.5,x\n", data_type="frame", schema="INT64,FP64")
    found = parquet.read_table(io.BytesIO(converted(source, "b.parquet")))
    assert found.to_pydict() == {"C1": [1, 2, 2.5], "C2": ["1", "2", "x"]}


@pytest.mark.parametrize("target", ["b.csv", "b.parquet", "b.npy", "b.mtx", "b.xlsx"])
def test_an_output_with_no_rows(written, tmp_path, target):
    content = converted(written("", format="text", rows=0), target)
    if target == "b.parquet":
        assert parquet.read_table(io.BytesIO(content)).shape == (0, 2)
    assert bool(content) == (target != "b.csv")


def test_what_a_format_cannot_hold(written, tmp_path):
    with pytest.raises(MlsubmitError, match="a sheet holds"):
        converted(written("1 1 1\n", format="text", rows=2**20), "b.xlsx")
    with pytest.raises(MlsubmitError, match="take numbers"):
        converted(stage(tmp_path, "t,n\na,1\n", "frame").path, "b.npz")
