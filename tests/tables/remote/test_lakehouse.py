"""Delta Lake, Iceberg and JDBC tables, against the deltalake package and PySpark."""

import json
import re
import subprocess

import deltalake
import numpy as np
import pandas as pd
import pytest

import mlsubmit
from mlsubmit import JobFailed, MlsubmitWarning, SetupError, UsageError
from mlsubmit.run.supervisor import Supervisor
from tests.cluster.downloads import cache_folder
from tests.support import COMMAND
from tests.tables.remote.pyspark import pyspark

pytestmark = [pytest.mark.jvm, pytest.mark.systemds, pytest.mark.integration]
SUM = "X = read($X)\nprint(sum(X))"
COPY = "X = read($X)\nwrite(X, $Y)"
FIT = ("--target", "price", "--columns", "size", "--model", "m.json", "--json")
ICEBERG = {
    "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
    "spark.sql.catalog.lake.type": "hadoop",
}


def sales():
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"id": range(600), "size": rng.normal(size=600).round(3)})
    return table.assign(
        shop=table.id % 3, price=(2 * table["size"] + rng.normal(size=600)).round(3)
    )


def fitted(table):
    return np.polyval(np.polyfit(table["size"], table["price"], 1), table["size"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lake")


@pytest.fixture(scope="module")
def conf(folder):
    """With the packages that the errors name, which Spark fetches from Maven Central."""
    conf = ICEBERG | {
        "spark.sql.catalog.lake.warehouse": str(folder / "iceberg"),
        "spark.sql.catalog.db": (
            "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog"
        ),
        "spark.sql.catalog.db.url": f"jdbc:derby:{folder}/derby;create=true",
        "spark.sql.catalog.db.driver": "org.apache.derby.jdbc.EmbeddedDriver",
        "spark.sql.catalogImplementation": "in-memory",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.hadoop.fs.viewfs.mounttable.t.link./d": folder.as_uri(),
        "spark.jars.ivy": str(cache_folder() / "ivy"),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    deltalake.write_deltalake(folder / "first", sales())
    packages = []
    with mlsubmit.Session(conf=conf, driver_memory="1g") as session:
        for source in (folder / "first", "table:lake.shop.sales"):
            with pytest.raises(SetupError, match="has no library for") as caught:
                session.submit(dml=SUM, inputs={"X": source})
            packages += re.findall(r"--packages (\S+)", caught.value.hint)
    return conf | {"spark.jars.packages": ",".join(packages)}


@pytest.fixture(scope="module")
def options(conf):
    packages = conf["spark.jars.packages"].split(",")
    own = {key: value for key, value in conf.items() if key != "spark.jars.packages"}
    return {"conf": own, "packages": packages, "driver_memory": "1g"}


@pytest.fixture(scope="module")
def session(options):
    with mlsubmit.Session(**options) as running:
        yield running


@pytest.fixture
def command(options):
    """Runs mlsubmit, and gives its stdout."""

    def run(*words):
        conf = [word for pair in options["conf"].items() for word in ("--conf", "=".join(pair))]
        argv = [*COMMAND, *map(str, words), *conf, "--packages", ",".join(options["packages"])]
        done = subprocess.run(argv, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.extended
def test_a_model_of_a_delta_table_is_that_of_its_live_rows(command, folder, workdir):
    place, scores = folder / "sales", folder / "scores"
    deltalake.write_deltalake(place, sales(), partition_by=["shop"])
    deltalake.DeltaTable(place).delete("id % 5 = 0")
    live = sales().query("id % 5 != 0")
    live.to_parquet("live.parquet", index=False)
    found = json.loads(command("fit", "linreg", place, *FIT))
    expected = mlsubmit.fit("linreg", "live.parquet", target="price", columns="size")
    assert found["metrics"]["train"] == pytest.approx(expected.metrics["train"])
    command("predict", "m.json", place, "--keep", "id", "--to", f"table:delta.`{scores}`")
    assert sorted(path.name for path in workdir.iterdir()) == ["live.parquet", "m.json"]
    written = deltalake.DeltaTable(scores).to_pyarrow_table().to_pandas().sort_values("id")
    np.testing.assert_allclose(written, np.c_[live.id, fitted(live)], atol=1e-6)


def test_a_delta_table_gives_its_live_rows_and_is_replaced_in_one_commit(session, folder):
    place, copy = folder / "the sales", folder / "copy"
    deltalake.write_deltalake(place, sales(), partition_by=["shop"])
    deltalake.DeltaTable(place).delete("id % 5 = 0")
    live = sales().query("id % 5 != 0")[["price", "shop", "id"]].reset_index(drop=True)
    old = pd.DataFrame({"price": [0.5], "shop": [9], "id": [-1]})
    kept = {"delta.logRetentionDuration": "interval 60 days"}
    deltalake.write_deltalake(copy, old, configuration=kept, partition_by=["shop"])
    job = {"inputs": {"X": place}, "columns": {"X": "price"}, "keep": {"Y": ["X.id", "X.shop"]}}
    with pytest.raises(UsageError, match=r"(?s)table exists.*--overwrite"):
        session.submit(dml=COPY, outputs={"Y": copy}, **job)
    for version, target in enumerate((copy, "viewfs://t/d/copy"), 1):
        session.submit(dml=COPY, outputs={"Y": target}, overwrite=True, **job)
        table = deltalake.DeltaTable(copy)
        assert (table.version(), table.metadata().configuration) == (version, kept)
        assert table.metadata().partition_columns == ["shop"]
        assert (
            table.to_pyarrow_table().to_pandas().sort_values("id", ignore_index=True).equals(live)
        )
    assert deltalake.DeltaTable(copy, version=0).to_pyarrow_table().to_pandas().equals(old)
    assert not list(folder.glob(".mlsubmit*"))


def test_a_job_keeps_to_one_version_and_a_rerun_tells_of_another(session, folder, monkeypatch):
    place = folder / "growing"
    deltalake.write_deltalake(place, pd.DataFrame({"n": [1, 2]}))
    attempt = Supervisor._attempt

    def lost_once(self, *given):
        ended = attempt(self, *given)
        if len(self.recorder.record.attempts) > 1:
            return ended
        deltalake.write_deltalake(place, pd.DataFrame({"n": [40]}), mode="append")
        return ended._replace(state=mlsubmit.State.FAILED, returncode=1, transient=True)

    query = f"sql:WITH t AS (SELECT n FROM delta.`{place}` d)\nSELECT sum(n) AS n FROM t"
    with monkeypatch.context() as patch, pytest.warns(MlsubmitWarning, match="trying again"):
        patch.setattr(Supervisor, "_attempt", lost_once)
        job = session.submit(dml=SUM, inputs={"X": query}, retries=1, retry_delay=0.1)
    assert (job.stdout.split()[-1], len(job.attempts)) == ("3.0", 2)
    assert job.status()["inputs"]["X"]["fingerprint"] == "version:0"
    with pytest.warns(MlsubmitWarning, match="has changed since .* version 0"):
        assert job.rerun().stdout == "43.0\n"
    older = f"sql:SELECT * FROM delta.`{place}` VERSION AS OF 0"
    assert session.submit(dml=SUM, inputs={"X": older}).stdout == "3.0\n"
    assert session.submit(dml=SUM, inputs={"X": "viewfs://t/d/growing"}).stdout == "43.0\n"


def test_an_output_that_does_not_fit_leaves_the_table_as_it_was(session, folder):
    place = folder / "counts"
    deltalake.write_deltalake(place, pd.DataFrame({"n": [7]}))

    def write(values, target=place):
        session.submit(dml=COPY, inputs={"X": values}, outputs={"Y": target}, overwrite=True)

    with pytest.raises(JobFailed, match=r"column n is bigint, which cannot hold 1\.5"):
        write(np.array([1, 1.5]))
    with pytest.raises(JobFailed, match="has the columns n, and the output C1, C2"):
        write(np.ones((2, 2)))
    assert deltalake.DeltaTable(place).version() == 0
    write(np.array([1.0, 2.0]))
    assert sorted(deltalake.DeltaTable(place).to_pyarrow_table().to_pandas().n) == [1, 2]
    write(np.array([3.0]), f"table:delta.`{folder}/new`")
    assert deltalake.DeltaTable(folder / "new").to_pyarrow_table().to_pandas().C1.tolist() == [3]


@pytest.mark.extended
def test_iceberg_and_jdbc_tables_are_replaced_in_place(conf, options, command, workdir):
    sales().to_parquet("sales.parquet", index=False)
    extension = "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions"
    pyspark(
        conf | {"spark.sql.extensions": extension},
        "CREATE TABLE lake.shop.sales USING iceberg PARTITIONED BY (shop) "
        "TBLPROPERTIES ('write.delete.mode' = 'merge-on-read') "
        f"AS SELECT *, 1 AS gone FROM parquet.`{workdir}/sales.parquet`",
        "DELETE FROM lake.shop.sales WHERE id % 5 = 0",
        "ALTER TABLE lake.shop.sales DROP COLUMN gone",
        "CREATE TABLE lake.shop.scores USING iceberg PARTITIONED BY (shop) "
        "TBLPROPERTIES ('team' = 'risk') AS SELECT 9L AS shop, -1L AS id, 0D AS prediction",
        "CREATE TABLE db.APP.SCORES (ID bigint, PREDICTION double)",
        "INSERT INTO db.APP.SCORES VALUES (-1, 0)",
    )
    live, source = sales().query("id % 5 != 0"), "table:lake.shop.sales"
    job = mlsubmit.submit(dml=SUM, inputs={"X": source}, **options)
    assert float(job.stdout) == pytest.approx(live.to_numpy().sum())
    command("fit", "linreg", source, *FIT)
    targets = {"lake.shop.scores": "id,shop", "db.APP.SCORES": "id", "lake.shop.fresh": "id"}
    for target, keep in targets.items():
        command(
            "predict", "m.json", source, "--keep", keep, "--to", f"table:{target}", "--overwrite"
        )
    rows = "SELECT id, prediction FROM {} ORDER BY id".format
    *written, [[snapshot]], history, partitions, team = pyspark(
        conf,
        *map(rows, targets),
        "SELECT snapshot_id FROM lake.shop.sales.refs",
        "SELECT operation FROM lake.shop.scores.snapshots ORDER BY committed_at",
        "SELECT partition.shop FROM lake.shop.scores.partitions ORDER BY 1",
        "SHOW TBLPROPERTIES lake.shop.scores ('team')",
    )
    for found in written:
        np.testing.assert_allclose(found, np.c_[live.id, fitted(live)], atol=1e-6)
    assert job.status()["inputs"]["X"]["fingerprint"] == f"version:{snapshot}"
    assert (history, partitions) == ([["append"], ["overwrite"]], [[0], [1], [2]])
    assert team == [["team", "risk"]]
