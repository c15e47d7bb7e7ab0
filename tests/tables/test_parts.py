"""Folders and globs of part files."""

import gzip

import pytest

from mlsubmit.errors import UsageError
from tests.tables.helpers import stage
from tests.tables.test_tables import as_parquet


def folder(root, files):
    for name, content in files.items():
        (root / "t" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "t" / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root / "t"


def test_rows_come_in_the_order_of_the_names_and_columns_by_name(tmp_path):
    files = {
        "part-10.csv": "b,a\n6,5\n",
        "part-2.csv.gz": gzip.compress(b"a;b\n3;4,5\n"),
        "part-1.csv": "a,b\n" + "1,2\n" * 50,
        "part-0.csv": "a,b\n",
        "part-3.csv": "",
        "_SUCCESS": "x",
        ".part-1.csv.crc": "x",
    }
    staged = stage(tmp_path, folder(tmp_path, files))
    assert (staged.matrix, staged.warnings) == ([[1, 2]] * 50 + [[3, 4.5], [5, 6]], [])
    assert stage(tmp_path, tmp_path / "t/part-[2-9]*", columns="b").matrix == [[4.5]]


def test_partitions_are_columns(tmp_path):
    files = {
        "month=10/town=K%C3%B6ln/p.parquet": as_parquet(x=[3.5]),
        "month=2/town=__HIVE_DEFAULT_PARTITION__/p.parquet": as_parquet(x=[1, 2]),
    }
    root = folder(tmp_path, files)
    columns = {"x": [1, 2, 3.5], "month": [2, 2, 10], "town": [None, None, "Köln"]}
    for source in (root, root / "*/*/*.parquet", root / "**", root / "month=*"):
        assert stage(tmp_path, source, "frame").frame == columns
    staged = stage(tmp_path, root, columns="month")
    assert (staged.matrix, staged.warnings) == ([[2], [2], [10]], [])
    assert stage(tmp_path, root, columns="month,x").matrix == [[2, 1], [2, 2], [10, 3.5]]
    with pytest.raises(UsageError, match=r"(?s)column 'town'.*--drop X=town"):
        stage(tmp_path, root)


def test_a_column_is_text_if_it_is_in_any_part(tmp_path):
    root = folder(tmp_path, {"a": "id,n\n1.50,1\n", "b": "id,n\nx7,2\n"})
    assert stage(tmp_path, root, "frame").frame == {"id": ["1.50", "x7"], "n": [1, 2]}


def test_parts_without_a_header(tmp_path):
    assert stage(tmp_path, folder(tmp_path, {"a": "1,2\n", "b": "3,4\n"})).matrix == [
        [1, 2],
        [3, 4],
    ]
    staged = stage(tmp_path, folder(tmp_path, {"a": "x,y\n1,2\n"}))
    assert (staged.matrix, "by position" in staged.warnings[0]) == ([[1, 2], [3, 4]], True)


def test_parts_of_libsvm_are_one_sparse_matrix(tmp_path):
    root = folder(tmp_path, {"a": "1 1:5\n", "b": "0 2:6 2000000000:7\n"})
    assert stage(tmp_path, root, columns="label,1,2,2").matrix == [[1, 5, 0, 0], [0, 0, 6, 6]]
    assert stage(tmp_path, root, drop="label").lines == ["1 1 5", "2 2 6", "2 2000000000 7"]


def test_a_path_that_exists_is_no_glob(tmp_path):
    root = folder(tmp_path, {"[ab]": "1\n", "a": "2\n"})
    assert stage(tmp_path, root / "[ab]").matrix == [[1]]
    with pytest.raises(UsageError, match="no file matches"):
        stage(tmp_path, root / "*.csv")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": "x,y\n1,2\n", "b": "x,z\n1,2\n"}, r"t/b\): there is no column 'y'"),
        ({"a": "x,y\n1,2\n", "b": "x,y,z\n1,2,3\n"}, r"t/b\): column 'z' is not among"),
        ({"a": "1,2\n", "b": "1,2,3\n"}, r"t/b\): it has 3 columns"),
        ({"a": "1,2\n", "b": "x,y\n1,2\n"}, r"t/b\): it is csv with names"),
        ({"a": "x\n1\n", "b": as_parquet(x=[1])}, r"t/b\): it is parquet"),
        ({"a": "x,y\n1,2\n", "b": "x,y\n1,2\n3,oops\n"}, r"t/b\), line 3, column 2"),
        ({"a": "1\n", "k=1/b": "1\n"}, "not partitioned as"),
        ({"a": as_parquet(x=[1]), "_delta_log/0.json": "{}"}, "Delta Lake"),
        ({"_SUCCESS": ""}, "holds no data"),
        ({"a": "x,y\n"}, "no rows"),
    ],
)
def test_parts_that_do_not_fit(tmp_path, files, message):
    with pytest.raises(UsageError, match=message):
        stage(tmp_path, folder(tmp_path, files))
