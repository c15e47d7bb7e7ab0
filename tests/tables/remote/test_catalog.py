"""table: and sql:, on a Hive metastore whose table PySpark has made."""

import numpy as np
import pytest

import mlsubmit
from mlsubmit import UsageError
from tests.support import write
from tests.tables.remote.pyspark import pyspark

pytestmark = [pytest.mark.jvm, pytest.mark.systemds, pytest.mark.integration]
VISITS = (
    "CREATE TABLE shop.visits USING parquet AS SELECT concat('v', id) AS visit, id AS n, "
    "cast(id / 4 AS decimal(9, 2)) AS spent, nullif(id % 3, 0) AS kind FROM range(0, 1500, 1, 3)"
)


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
    external = (
        "CREATE TABLE shop.outside (visit string, a double, b double) USING parquet "
        f"LOCATION '{workdir}/outside' TBLPROPERTIES ('team' = 'risk')"
    )
    by_kind = "CREATE TABLE shop.kinds (a double, b double) PARTITIONED BY (kind int) STORED AS orc"
    stale = "INSERT INTO shop.kinds PARTITION (kind = 9) VALUES (0, 0)"
    pyspark(conf, "CREATE DATABASE shop", VISITS, external, by_kind, stale)
    script = write("s.dml", "X = read($X)\ny = read($y)\nY = cbind(X, y)\nwrite(Y, $Y)")
    with mlsubmit.Session(conf=conf, driver_memory="1g") as session:

        def run(source, target, **options):
            inputs, outputs = {"X": source, "y": source}, {"Y": target}
            return session.submit(script, inputs=inputs, outputs=outputs, **options)

        # Evaluated twice, this query would give its two inputs different numbers.
        unseeded = "double(java_method('java.lang.Math', 'random'))"
        query = f"sql:SELECT n, {unseeded} AS r FROM shop.visits ORDER BY n DESC"
        found = run(query, None).outputs["Y"]
        assert found[:, 0].tolist() == list(range(1499, -1, -1))
        assert found[:, :2].tolist() == found[:, 2:].tolist()

        chosen = {"columns": {"X": "spent", "y": "n"}, "keep": {"Y": "X.visit"}}
        run("table:shop.visits", "table:shop.scores", **chosen)
        with pytest.raises(UsageError, match=r"(?s)table exists.*--overwrite"):
            run("table:shop.visits", "table:shop.scores", **chosen)
        run("table:shop.visits", "table:shop.outside", overwrite=True, **chosen)
        by_kinds = chosen | {"keep": {"Y": "X.kind"}}
        run("table:shop.visits", "table:shop.kinds", overwrite=True, **by_kinds)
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
    tables, kinds, outside, team, *results = pyspark(
        conf,
        "SHOW TABLES IN shop",
        "SELECT kind, count(*) FROM shop.kinds GROUP BY kind ORDER BY kind",
        f"SELECT count(visit), sum(b) FROM parquet.`{workdir}/outside`",
        "SHOW TBLPROPERTIES shop.outside ('team')",
        rows.format("shop.scores"),
        rows.format(f"orc.`{workdir}/scores.orc`"),
    )
    assert [name for _, name, _ in tables] == ["kinds", "outside", "scores", "visits"]
    assert kinds == [[None, 500], [1, 500], [2, 500]]
    assert (outside, team) == ([[1500, sum(range(1500))]], [["team", "risk"]])
    assert results == [[[f"v{n}", n / 4, n % 3] for n in range(1500)]] * 2
    assert mlsubmit.peek("table:shop.visits", conf=conf, drop="kind")["columns"] == [
        {"name": "visit", "type": "text"},
        {"name": "n", "type": "integer"},
        {"name": "spent", "type": "decimal"},
    ]
