"""`--in` means the same at a URI as on this machine."""

import json

import numpy as np
import pandas as pd
import pytest

from mlsubmit import UsageError
from tests.support import write
from tests.tables.remote.files import PARTS, sample, save, shared_files

pytestmark = [pytest.mark.systemds, pytest.mark.integration]
COPY = "X = read($X)\nwrite(X, $Y)"
FRAME = 'X = read($X, data_type="frame")\nwrite(X, $Y)'


def copied(run, source, script=COPY, **options):
    return run(script, inputs={"X": source}, outputs=["Y"], **options).outputs["Y"]


def test_the_shared_files_give_the_matrices_that_they_give_locally(store, run, tmp_path):
    names, folder = shared_files(tmp_path / "files"), tmp_path / "files"
    uri = store.upload(folder)
    names.append("parts_parquet/part-*.parquet")
    numbers = range(len(names))
    script = "".join(f"X{n} = read($X{n})\nwrite(X{n}, $Y{n})\n" for n in numbers)
    wanted = sample()[["price", "count", "sold"]].to_numpy(float)
    for place in (folder, uri):
        job = run(
            script,
            inputs={f"X{n}": f"{place}/{names[n]}" for n in numbers},
            columns={f"X{n}": "price,count,sold" for n in numbers},
            outputs=[f"Y{n}" for n in numbers],
        )
        for n in numbers:
            np.testing.assert_array_equal(job.outputs[f"Y{n}"], wanted, f"{place}/{names[n]}")
        assert sum("2 empty or NA cells" in each for each in job.status()["warnings"]) == len(names)


@pytest.mark.parametrize("name", ["parts_parquet", "european.csv", "parts_jsonl"])
def test_a_frame_has_the_names_types_and_text_of_a_local_one(store, run, tmp_path, name):
    shared_files(tmp_path / "files")
    local = tmp_path / "files" / name
    found = copied(run, store.upload(local), FRAME)
    pd.testing.assert_frame_equal(found, copied(run, local, FRAME))
    assert found[["id", "town"]].values.tolist() == sample()[["id", "town"]].values.tolist()


def test_two_inputs_and_a_key_line_up_across_partitions(store, run, tmp_path):
    frame = sample()
    for year, rows in enumerate(PARTS.values(), 2023):
        save(frame.iloc[rows], tmp_path / f"sales/year={year}/part-0.parquet")
    uri = store.upload(tmp_path / "sales")
    job = run(
        "X = read($X)\ny = read($y)\nY = cbind(X, y)\nwrite(Y, $Y)",
        inputs={"X": uri, "y": uri},
        drop={"X": "id,town,price,sold"},
        columns={"y": "count"},
        outputs=["Y"],
        keep={"Y": "X.id"},
    )
    found = job.outputs["Y"]
    assert found["id"].tolist() == frame["id"].tolist()
    assert found["C1"].tolist() == found["C3"].tolist() == frame["count"].tolist()
    assert found["C2"].tolist() == [2023] * 10 + [2024] * 2000 + [2025] * 490


def test_csv_settings_reach_a_uri(store, run):
    store.put("all.csv", b"1,2,3,9\n4,-999,6,9\n")
    found = copied(run, f"{store.uri}/all.csv", csv={"X.columns": "1-3", "X.na": "-999"})
    np.testing.assert_array_equal(found, [[1, 2, 3], [4, np.nan, 6]])
    assert copied(run, f"{store.uri}/all.csv", csv={"X.footer": 1}).tolist() == [[1, 2, 3, 9]]


def test_a_footer_is_dropped_wherever_spark_cuts_the_file(store, run):
    counts = range(20, 36, 2)
    for rows in counts:
        lines = "a,b\n" + "1,2\n" * rows + "\n7,3\n,\n9,12345678901234567890\n\n"
        store.put(f"{rows}.csv", lines.encode())
    job = run(
        "".join(f"X{rows} = read($X{rows})\nprint(sum(X{rows}))\n" for rows in counts),
        inputs={f"X{rows}": f"{store.uri}/{rows}.csv" for rows in counts},
        csv={"footer": 2},
        conf={"spark.sql.files.maxPartitionBytes": 64},
    )
    assert [*map(float, job.stdout.split())] == [3 * rows for rows in counts]


def test_data_with_a_sidecar_is_read_as_before_and_takes_columns(store, run):
    store.put("x.csv", b"1,2\n3,\n")
    fields = {"data_type": "matrix", "format": "csv", "rows": 2, "cols": 2, "nnz": 3}
    store.put("x.csv.mtd", json.dumps(fields).encode())
    assert copied(run, f"{store.uri}/x.csv").tolist() == [[1, 2], [3, 0]]
    assert copied(run, f"{store.uri}/x.csv", columns={"X": 2}).tolist() == [[2], [0]]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, {}, "there is no such file or folder"),
        ({"x": b"a,b\n1,2\n"}, {"columns": {"X": "c"}}, "there is no column 'c'"),
        (
            {"x": b"a,b\n" + b"1,2\n" * 200_000 + b"1,x\n"},
            {},
            r"line 200002, column 2: 'x' is not a number",
        ),
        (
            {"x": b"a,b\n" + b"1,2\n" * 200_000 + b"1\n"},
            {},
            r"line 200002, column 2: the row has 1 cell",
        ),
        ({"x/1.csv": b"a,b\n1,2\n", "x/2.csv": b"a,c\n1,2\n"}, {}, "column 'b'"),
        ({"x": b"PAR1\0\0\0damaged"}, {}, "cannot be read as Parquet"),
    ],
    ids=["missing", "column", "text", "ragged", "mismatched", "damaged"],
)
def test_bad_input_is_refused_with_its_place(store, run, files, options, message):
    for name, content in files.items():
        store.put(name, content)
    with pytest.raises(UsageError, match=message):
        copied(run, f"{store.uri}/x", **options)


def test_text_and_nanoseconds_in_parquet(store, run, tmp_path):
    when = pd.to_datetime(["2025-01-02 03:04:05.000006", None]).as_unit("ns")
    frame = pd.DataFrame({"when": when, "x": [1.5, 2.5]})
    frame.to_parquet(tmp_path / "x.parquet", version="2.6")
    uri = store.upload(tmp_path / "x.parquet")
    with pytest.raises(UsageError, match="--drop X=when"):
        copied(run, uri)
    found = copied(run, uri, drop={"X": "when"}, keep={"Y": "X.when"})
    assert found["when"].tolist() == frame["when"].tolist()


def test_the_runtimes_xml_is_read_from_a_uri(store, run, tmp_path):
    xml = write(
        tmp_path / "c.xml", "<root><sysds.defaultblocksize>7</sysds.defaultblocksize></root>"
    )
    script = 'X = matrix(1, 9, 1)\nwrite(X, $Y, format="binary")'
    run(script, config=store.upload(xml), outputs={"Y": f"{store.uri}/y"})
    assert json.loads(store.get("y.mtd"))["rows_in_block"] == 7
