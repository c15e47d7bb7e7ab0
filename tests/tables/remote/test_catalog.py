"""table: and sql:, on a Hive metastore whose table PySpark has made."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import mlsubmit
from mlsubmit import UsageError
from tests.support import write

pytestmark = [pytest.mark.jvm, pytest.mark.systemds]
PYSPARK = """
import json, sys
from pyspark.sql import SparkSession

builder = SparkSession.builder.master("local[1]").enableHiveSupport()
for key, value in json.loads(sys.argv[1]).items():
    builder = builder.config(key, value)
builder = builder.config("spark.driver.host", "localhost").config("spark.ui.enabled", False)
spark = builder.getOrCreate()
print(json.dumps([[list(row) for row in spark.sql(query).collect()] for query in sys.argv[2:]]))
"""
VISITS = (
    "CREATE TABLE shop.visits USING parquet AS SELECT concat('v', id) AS visit, id AS n, "
    "cast(id / 4 AS decimal(9, 2)) AS spent, nullif(id % 3, 0) AS kind FROM range(0, 1500, 1, 3)"
)


def pyspark(conf, *queries):
    argv = [sys.executable, "-c", PYSPARK, json.dumps(conf), *queries]
    env = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
    done = subprocess.run(argv, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_tables_and_queries_in_and_a_table_out(workdir, monkeypatch):
    """One test, since an embedded metastore takes one process at a time and starts slowly."""
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
    conf = {
        "spark.sql.warehouse.dir": str(workdir / "warehouse"),
        "spark.hadoop.javax.jdo.option.ConnectionURL": (
            f"jdbc:derby:;databaseName={workdir}/metastore;create=true"
        ),
        "spark.hadoop.fs.viewfs.mounttable.t.link./d": workdir.as_uri(),
    }
    pyspark(conf, "CREATE DATABASE shop", VISITS)
    script = write("s.dml", "X = read($X)\ny = read($y)\nY = cbind(X, y)\nwrite(Y, $Y)")
    with mlsubmit.Session(conf=conf, driver_memory="1g") as session:

        def run(source, target, **options):
            inputs, outputs = {"X": source, "y": source}, {"Y": target}
            return session.submit(script, inputs=inputs, outputs=outputs, **options)

        # Evaluated twice, this query would give its two inputs different numbers.
        unseeded = "java_method('java.lang.Math', 'random') + 0"
        query = f"sql:SELECT n, {unseeded} AS r FROM shop.visits ORDER BY n DESC"
        found = run(query, None).outputs["Y"]
        assert found[:, 0].tolist() == list(range(1499, -1, -1))
        assert found[:, :2].tolist() == found[:, 2:].tolist()

        chosen = {"columns": {"X": "spent", "y": "n"}, "keep": {"Y": "X.visit"}}
        run("table:shop.visits", "table:shop.scores", **chosen)
        with pytest.raises(UsageError, match=r"(?s)table exists.*--overwrite"):
            run("table:shop.visits", "table:shop.scores", **chosen)
        chosen["columns"]["y"] = "kind"
        with pytest.warns(mlsubmit.MlsubmitWarning, match="500 empty or NA cells"):
            run("table:shop.visits", "table:shop.scores", overwrite=True, **chosen)
            run("table:shop.visits", "viewfs://t/d/scores.orc", **chosen)

        shuffled = "sql:SELECT n FROM shop.visits DISTRIBUTE BY kind -- order by n"
        ordered = "sql:SELECT n FROM shop.visits ORDER BY n"
        for x, y in [
            ("table:shop.visits", shuffled),
            ("table:shop.visits", ordered),
            (np.arange(1500.0), shuffled),
        ]:
            columns = {"X": "n"} if isinstance(x, str) else {}
            with pytest.raises(UsageError, match=r"(?s)both have 1500 rows.*one query"):
                session.submit(script, inputs={"X": x, "y": y}, columns=columns, outputs=["Y"])
        job = session.submit(script, inputs={"X": np.arange(1500.0), "y": ordered}, outputs=["Y"])
        assert job.outputs["Y"].tolist() == [[n, n] for n in range(1500)]

        for source, message in {
            "table:shop.visit": "`shop`.`visit` cannot be found",
            "table:shop.visits": "--drop X=visit",
            "sql:DROP TABLE shop.visits": "give one SELECT",
        }.items():
            with pytest.raises(UsageError, match=message):
                run(source, None)

    rows = "SELECT visit, C1, nanvl(C2, 0) FROM {}"
    tables, *results = pyspark(
        conf,
        "SHOW TABLES IN shop",
        rows.format("shop.scores"),
        rows.format(f"orc.`{workdir}/scores.orc`"),
    )
    assert [name for _, name, _ in tables] == ["scores", "visits"]
    assert results == [[[f"v{n}", n / 4, n % 3] for n in range(1500)]] * 2
    assert mlsubmit.peek("table:shop.visits", conf=conf, drop="kind")["columns"] == [
        {"name": "visit", "type": "text"},
        {"name": "n", "type": "integer"},
        {"name": "spent", "type": "decimal"},
    ]
