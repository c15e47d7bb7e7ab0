import gzip
import io
import json

import numpy as np
import pytest

from mlsubmit.errors import UsageError
from mlsubmit.tables import inputs
from mlsubmit.tables.options import Choices
from mlsubmit.tables.stage import stage as stage_inputs
from tests.tables.helpers import READER, progress, stage, stage_all


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def described(folder, content, **fields):
    path = folder / "_x[1],y.csv"
    path.write_text(content)
    (folder / (path.name + ".mtd")).write_text(json.dumps({"format": "csv"} | fields))
    return path


def test_a_remote_input_is_not_staged(tmp_path):
    given = {"X": inputs.Input("hdfs://namenode/x.csv", {})}
    bound = stage_inputs(given, tmp_path, tmp_path, Choices(), READER, progress())
    assert (bound, list(tmp_path.iterdir())) == ({"X": "hdfs://namenode/x.csv"}, [])


def test_a_missing_file(tmp_path):
    with pytest.raises(UsageError, match=r"absent\.csv.*No such file"):
        stage(tmp_path, tmp_path / "absent.csv")


def test_a_sidecar_is_believed_when_it_fits(tmp_path):
    path = described(tmp_path, "1|2\n3|\n\n", rows=1, cols=2, header=True, sep="|")
    assert stage(tmp_path, path).matrix == [[3, None]]


def test_the_runtimes_own_sidecar_makes_an_empty_cell_zero(tmp_path):
    staged = stage(tmp_path, described(tmp_path, ",\n,3\n,\n", rows=3, cols=2, nnz=1))
    assert (staged.matrix, staged.warnings) == ([[0, 0], [0, 3], [0, 0]], [])


@pytest.mark.parametrize(
    ("content", "fields", "message"),
    [
        ("1,2\n3,4\n5,6\n", {"rows": 2, "cols": 2}, "line 3, column 1: .*says 2 rows.* has 3"),
        ("1,2,3\n", {"rows": 1, "cols": 2}, "line 1, column 3: .*says 2 columns"),
        ("1,2\n3,4\n", {"rows": 2, "cols": 2, "header": True}, "says 2 rows.* has 1"),
        ("a,b\n3,4\n", {"rows": 2, "cols": 2}, "(?s)line 1, column 1: .*if that is stale"),
        ("1 3 5\n", {"format": "text", "rows": 2, "cols": 2}, "line 1, column 2: .*outside"),
        ("1 1 5\n", {"format": "text", "rows": 2, "cols": 2, "nnz": 0}, "says 0 non-zeros"),
        ("1,2\n", {"format": "text", "rows": 1, "cols": 2}, "promises row-column-value"),
        ("1,2\n", {"format": "binary", "rows": 1, "cols": 2}, "does not fit"),
        ("1,2\n", {"rows": "many"}, "cannot be read"),
        ("1,2\n", {"sep": "\ud800"}, "cannot be read"),
    ],
)
def test_a_stale_sidecar_is_refused(tmp_path, content, fields, message):
    with pytest.raises(UsageError, match=message):
        stage(tmp_path, described(tmp_path, content, **fields))


def test_a_stale_sidecar_of_blocks_or_part_files(tmp_path):
    blocks = stage(tmp_path, np.ones((3, 2)))
    assert stage(tmp_path, blocks.path).path.is_symlink()
    blocks.path.with_suffix(".mtd").write_text(json.dumps(blocks.fields | {"rows": 4}))
    with pytest.raises(UsageError, match="not a 4 x 2 matrix"):
        stage(tmp_path, blocks.path)
    (tmp_path / "parts").mkdir()
    for name, text in {"part-00000": "1,2\n", "part-00001": "3,4\n", "_SUCCESS": ""}.items():
        (tmp_path / "parts" / name).write_text(text)
    (tmp_path / "parts.mtd").write_text('{"format": "csv", "rows": 3, "cols": 2}')
    with pytest.raises(UsageError, match=r"says 3 rows.* has 2"):
        stage(tmp_path, tmp_path / "parts")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (np.arange(3), [[0], [1], [2]]),
        (np.asfortranarray([[1, 2], [3, 4]], dtype=">f4"), [[1, 2], [3, 4]]),
        (np.array([[True, False]]), [[1, 0]]),
        (np.ma.masked_equal([[1, 2]], 2), [[1, np.nan]]),
        ([[1, 2.5], [3, 4]], [[1, 2.5], [3, 4]]),
        (7, [[7]]),
        (npy(np.eye(2)), [[1, 0], [0, 1]]),
        (gzip.compress(npy(np.eye(2)), mtime=0), [[1, 0], [0, 1]]),
    ],
)
@pytest.mark.parametrize("read", [{}, {"format": "csv", "header": "TRUE"}])
def test_arrays(tmp_path, source, expected, read):
    np.testing.assert_array_equal(stage(tmp_path, source, read=read).array, expected)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros((2, 2, 2)), "3 dimensions"),
        (np.zeros((0, 2)), "empty"),
        (np.array([1j]), "complex"),
        ([[1, 2], [3]], "differ in length"),
        ({"a": 1}, "cannot be an input"),
        (npy(np.array([{}], dtype=object)), "cannot be read as .npy"),
        (npy(np.eye(9))[:-8], "cannot be read as .npy"),
    ],
)
def test_what_is_no_matrix(tmp_path, source, message):
    with pytest.raises(UsageError, match=message):
        stage(tmp_path, source)


def test_large_integers_are_reported(tmp_path):
    assert "2**53" in stage(tmp_path, np.array([2**53 + 1])).warnings[0]


@pytest.mark.slow
def test_pandas_as_a_matrix(tmp_path):
    import pandas as pd

    frame = pd.DataFrame({"a": pd.array([1, None], dtype="Int64"), "b": [True, False]})
    staged = stage(tmp_path, frame)
    np.testing.assert_array_equal(staged.array, [[1, 1], [np.nan, 0]])
    assert "1 empty or NA cell read as NaN; the first is at row 2, column 'a'" in staged.warnings[0]
    with pytest.raises(UsageError, match="column 'c' does not hold"):
        stage(tmp_path, frame.assign(c=["x", "y"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "coordinate real general\n% note\n2 2 3\n1 1 1\n1 2 2\n2 1 2\n",
        "coordinate integer symmetric\n2 2 2\n1  1  1\n2 1 2\n\n",
        "array real general\n2 2\n1\n2\n2\n0\n",
    ],
)
def test_matrix_market(tmp_path, text):
    text = "%%MatrixMarket matrix " + text
    for content in (text, gzip.compress(text.encode()), text.encode("utf-16")):
        staged = stage(tmp_path, content)
        np.testing.assert_array_equal(staged.array, [[1, 2], [2, 0]])
    with pytest.raises(UsageError, match="Matrix Market"):
        stage(tmp_path, text.rstrip().rpartition("\n")[0] + "\n")


def test_frames_keep_text_and_type_the_rest(tmp_path):
    content = 'Towns\nname;zip;rain;n;wet\n"Köln, West";01234;1,5;3;true\nNA;99999;;4;FALSE\n'
    staged = stage(tmp_path, content.encode("cp1252"), "frame")
    assert staged.fields["schema"] == "STRING,STRING,DOUBLE,INT,BOOLEAN"
    assert staged.lines == [
        "name,zip,rain,n,wet",
        '"Köln, West",01234,1.5,3,true',
        "NA,99999,NaN,4,false",
    ]
    assert ["Windows-1252" in staged.warnings[0], "1 empty" in staged.warnings[1]] == [True, True]


@pytest.mark.parametrize(
    ("content", "rows", "warning"),
    [
        ("ann,1\nbob,2\n", 2, None),
        ("name,n\nann,1\n", 1, None),
        ("name,town\nann,Oslo\n", 1, "every column is text"),
        ("t,n\n,mm\na,1\nb,2\nc,3\n", 3, "line 2 was skipped"),
        ("t,n\nz,lost\na,1\nb,2\nc,3\n", 4, "read as text because of 'lost' at line 2"),
    ],
)
def test_headers_of_frames(tmp_path, content, rows, warning):
    staged = stage(tmp_path, content, "frame")
    assert staged.fields["rows"] == rows
    assert warning in staged.warnings[0] if warning else not staged.warnings


@pytest.mark.parametrize(("source", "value"), [("3\n", 3), ("a b", "a b"), (np.float64(0.1), 0.1)])
def test_scalars(tmp_path, source, value):
    staged = stage(tmp_path, source, "scalar")
    assert staged.lines == [str(value)]
    assert staged.fields["value_type"] == {int: "int", str: "string", float: "double"}[type(value)]


def test_a_sidecar_may_end_in_a_comma(tmp_path):
    path = described(tmp_path, "1,2\n")
    path.with_name(f"{path.name}.mtd").write_text('{"format": "csv", "rows": 1, "cols": 2,\n}')
    assert stage(tmp_path, path).matrix == [[1, 2]]


def test_a_frame_that_the_runtime_would_shift_is_refused(tmp_path):
    with pytest.raises(UsageError, match="row 2 begins with an empty cell"):
        stage(tmp_path, "a,b\nx,1\n,2\n", "frame", read={"sep": "\t"})


def test_a_sidecars_words_for_a_gap_as_the_runtime_joins_them(tmp_path):
    path = described(tmp_path, "1,gone\nlost,4\n", rows=2, cols=2, naStrings="gone·lost·")
    assert stage(tmp_path, path).matrix == [[1, None], [None, 4]]


def test_compressed_parts_with_a_sidecar(tmp_path):
    (tmp_path / "t").mkdir()
    (tmp_path / "t/part-00000.gz").write_bytes(gzip.compress(b"1,2\n3,4\n"))
    (tmp_path / "t.mtd").write_text('{"format": "csv", "rows": 2, "cols": 2}')
    assert stage(tmp_path, tmp_path / "t").path.is_symlink()
    assert stage(tmp_path, tmp_path / "t", columns="2").matrix == [[2], [4]]


def test_gaps_for_systemmls_encoder(tmp_path):
    (path := tmp_path / "x.csv").write_text("t;a\nx;1,5\ny;NA\n")
    given = {"F": inputs.Input(path, {"data_type": "frame"}, is_encoded=True)}
    reader, warnings = inputs.Reader("org.apache.sysml", "1.2.0"), []
    stage_inputs(given, tmp_path, tmp_path, Choices(), reader, progress(warnings.append))
    assert (tmp_path / "F/data").read_text() == "t,a\nx,1.5\ny,\n"
    assert "SystemML counts a missing value among numbers as 0" in warnings[-1]


def test_a_read_that_was_not_found_gets_the_form_of_the_file(tmp_path):
    (tmp_path / "x.csv").write_text("a;b\n1,5;2\n")
    staged = stage_all(tmp_path, {"X": tmp_path / "x.csv"}, {"X": None})["X"]
    assert staged.lines == ["C1;C2", "1.5;2"]
