"""A local folder is read only if its files are the table, and a table with a log stays whole."""

from pathlib import Path

import pytest

from mlsubmit import JobFailed, Session, UsageError, peek, plan
from tests.support import write
from tests.tables.logged import FOLDERS, PLAIN, ROWS

pytestmark = pytest.mark.usefixtures("workdir")


def make(names):
    return [write(name, ROWS.decode()) for name in names]


@pytest.mark.parametrize(("names", "source", "message"), FOLDERS.values(), ids=FOLDERS)
def test_files_that_are_not_the_table_are_refused(names, source, message):
    make(names)
    with pytest.raises(UsageError, match=message):
        peek(source)


def test_a_plain_folder_and_a_file_that_is_named_are_read():
    make([*PLAIN, "d/_delta_log/0.json", "d/part-00000.csv", "s/a.csv", "s/_SUCCESS"])
    Path("s/_temporary/0").mkdir(parents=True)
    assert [peek(source)["rows"] for source in ("t/data", "d/part-00000.csv", "s")] == [1, 1, 1]


def test_out_does_not_replace_a_file_of_a_table():
    make(["t/_delta_log/0.json", "t/k=1/part-00000.csv"])
    options = {"dml": "X = seq(1, 2); write(X, $Y)", "outputs": {"Y": "t/k=1/part-00000.csv"}}
    with pytest.raises(UsageError, match=r"(?s)a file of the Delta Lake table.*--overwrite"):
        plan(**options)
    assert plan(**options, overwrite=True)


@pytest.mark.jvm
def test_write_replaces_neither_a_table_with_a_log_nor_a_part_of_one():
    files = make(["t/_delta_log/0.json", "t/part-00000", "t/k=1/part-00000", "i/data/part-00000"])
    files += make(["i/metadata/v1.metadata.json"])
    with Session() as session:
        for target in ("t", "t/k=1", "t/part-00000", "i/data"):
            with pytest.raises(JobFailed, match=r"files of the (Delta Lake|Iceberg) table"):
                session.submit(dml="X = seq(1, 2); write(X, $Y)", nvargs={"Y": target})
    assert sorted(path for path in Path().rglob("*") if path.is_file()) == sorted(files)
    assert {file.read_bytes() for file in files} == {ROWS}
