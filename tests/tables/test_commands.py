"""`peek` and the options for columns, as a user gives them."""

import json
import shutil

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import mlsubmit
from mlsubmit import UsageError, get_job, plan
from mlsubmit.cli.main import run_command
from mlsubmit.options.spec import OPTIONS
from mlsubmit.tables import grid, peek
from tests.support import cli, write

pytestmark = pytest.mark.usefixtures("workdir")

SALES = "Sales\n\nid;town;area;price\n007;Köln;1,5;4\n008;Oslo;2,5;6\n009;Rome;4;9\n"
DOUBLE = "X = read($X)\nY = X * 2\nwrite(Y, $Y)\n"


def test_peek(capfd):
    write("sales.csv", SALES)
    assert run_command(["peek", "sales.csv", "--json"]) == 0
    types = {"id": "text", "town": "text", "area": "double", "price": "integer"}
    columns = [{"name": name, "type": kind} for name, kind in types.items()]
    columns[2]["decimal"] = "comma"
    lines = {"header_line": 3, "first_data_line": 4, "totals_line": None}
    assert json.loads(capfd.readouterr().out) == {
        "format": "csv",
        "rows": 3,
        "dialect": {"encoding": "utf-8", "delimiter": ";", **lines},
        "columns": columns,
        "guesses": [
            "The delimiter is semicolon.",
            "Line 3 has the names.",
            "The data begins below line 3.",
            "The decimal mark is the comma.",
        ],
    }
    assert run_command(["peek", "sales.csv", "--drop", "1-3", "--csv", "X.footer=1"]) == 0
    assert capfd.readouterr().out.startswith("csv, 2 rows, 1 column\n  price  integer\n")


def test_peek_reads_only_the_start(monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_BYTES", 100)
    monkeypatch.setattr(peek, "_CELLS", 10)
    assert mlsubmit.peek(write("x.csv", "1,2\n" * 2000 + "3\n"))["rows"] is None
    parquet.write_table(pa.table({"on": pa.array(range(50), "int32").cast("date32")}), "x.parquet")
    found = mlsubmit.peek("x.parquet")
    assert (found["rows"], found["columns"]) == (50, [{"name": "on", "type": "date"}])
    shutil.copy("x.parquet", "y.parquet")
    assert mlsubmit.peek("*.parquet")["rows"] == 100


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("x.csv", {}, "may have a decimal mark .*\n.*--csv decimal=point"),
        ("x.csv", {"columns": ["a", "bb"]}, "did you mean b"),
        ("x.csv", {"csv": {"heder": "no"}}, "did you mean header"),
        ("absent.csv", {}, "No such file"),
    ],
)
def test_peek_refuses_what_a_job_would(source, options, message):
    write("x.csv", "a;b\n1;1.234\n")
    with pytest.raises(UsageError, match=message):
        mlsubmit.peek(source, **options)


@pytest.mark.slow
def test_peek_at_a_pipe_with_no_java():
    done = cli("peek", "-", input="a,b\n.5,.5\n", env={"JAVA_HOME": "/none", "PATH": ""})
    assert (done.returncode, done.stderr) == (0, "")
    assert "Line 1 has the names." in done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"Z": "a"}}, "--columns: there is no input Z"),
        ({"keep": {"Z": "X.a"}}, "--keep: there is no output Z"),
        ({"keep": {"Y": "id"}}, "'id' names no input"),
        ({"drop": ["id"]}, "write X=id,price"),
        ({"columns": {"X": "a"}, "csv": {"X.columns": "b"}}, "the same setting"),
        ({"keep": {"Y": "X.a"}, "outputs": {"Y": "y.npy"}}, "only numbers"),
        ({"keep": {"Y": "X.a"}, "outputs": {"Y": "hdfs:///y.h5"}}, "the runtime itself writes"),
        ({"outputs": {"Y": "hdfs:///y.xlsx"}}, r"\.xlsx files are not written to a URI"),
        ({"outputs": {"Y": "hdfs:///y.parquet.gz"}}, "Spark does not write such a file"),
        ({"inputs": {"X": "table:a b"}}, "names no table"),
        ({"outputs": {"Y": "sql:select 1"}}, "names no table"),
    ],
)
def test_a_dry_run_refuses_what_cannot_be_honoured(options, message):
    given = {"inputs": {"X": "x.csv"}, "outputs": {"Y": "y.csv"}} | options
    with pytest.raises(UsageError, match=message):
        plan(write("s.dml", DOUBLE), **given)


def test_a_dry_run_shows_the_choices():
    planned = plan(write("s.dml", DOUBLE), inputs={"X": "x.csv"}, outputs=["Y"], drop={"X": "id"})
    assert '# tables: {"drop": {"X": "id"}}' in str(planned)


def test_lists_of_columns(workdir):
    kind = OPTIONS["drop"].kind
    assert kind.parse({"X": ["a, b", "2020", 3, "4-5"]}, workdir) == {"X": '"a, b","2020",3,4-5'}
    assert kind.parse(["X=a", "y=b", "X=c"], workdir) == {"X": "a,c", "y": "b"}
    assert kind.merge({"X": "a", "y": "b"}, {"X": "c"}) == {"X": "c", "y": "b"}


@pytest.mark.jvm
def test_a_detached_job_carries_its_keys(workdir):
    write("parts/a.csv", SALES)
    words = ["--in", "X=parts/*.csv", "--drop", "X=id,town", "--out", "Y=y.parquet"]
    started = cli("-f", write("s.dml", DOUBLE), *words, "--keep", "Y=X.id", "--detach")
    assert (started.returncode, started.stderr) == (0, "")
    write("parts/a.csv", "changed")
    get_job("last").wait()
    expected = {"id": ["007", "008", "009"], "C1": [3, 5, 8], "C2": [8, 12, 18]}
    assert parquet.read_table("y.parquet").to_pydict() == expected


@pytest.mark.jvm
def test_outputs_as_dataframes(run):
    table = pa.table({"id": ["a", "b"], "x": [1, 2]})
    script = DOUBLE + "write(Y, $Z)\ns = sum(Y)\nwrite(s, $s)"
    options = {"inputs": {"X": table}, "columns": {"X": ["x"]}, "outputs": ["Y", "Z", "s"]}
    job = run(script, keep={"Y": "X.id"}, **options)
    assert job.outputs["Y"].to_dict("list") == {"id": ["a", "b"], "C1": [2, 4]}
    assert job.outputs["Z"].tolist() == job.dataframe("Z").to_numpy().tolist() == [[2], [4]]
    assert job.dataframe("s").to_dict("list") == {"C1": [6]}
    assert not (job.log_path.parent / "keys").exists()
    with pytest.raises(UsageError, match="no output z\n  hint: did you mean Z"):
        job.dataframe("z")

    job = run(script, keep={"s": "X.id"}, check=False, **options)
    assert (job.returncode, job.outputs["s"]) == (1, 6)
    assert "the input has 2 rows, but the output 1" in job.cause


def test_peek_gives_the_statistics_of_all_rows(workdir, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK_BYTES", 2000)
    rows = range(3000)
    table = pd.DataFrame(
        {
            "n": [None if n % 7 == 0 else n % 500 - 2.5 for n in rows],
            "town": [None if n % 9 == 0 else f"t{n % 40}" for n in rows],
            "late": [str(n % 3) if n < 2990 else "x" for n in rows],
        }
    )
    expected = [
        [name, column.isna().sum(), column.nunique(), column.dropna().min(), column.dropna().max()]
        for name, column in table.items()
    ]
    table.to_parquet("t.parquet")
    table.to_csv("t.csv", index=False, na_rep="NA")
    for name in ("t.parquet", "t.csv"):
        found = mlsubmit.peek(name, stats=True)
        keys = ("name", "nulls", "distinct", "min", "max")
        assert [[column[key] for key in keys] for column in found["columns"]] == expected
        assert found["rows"] == 3000
