"""Tables on HDFS and S3, read and written by a cluster's own executors."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.cluster import control
from tests.tables.remote.files import PARTS, sample, save
from tests.tables.remote.stores import S3, Hdfs

pytestmark = [pytest.mark.cluster, pytest.mark.parametrize("kind", ["yarn"], indirect=True)]
DOUBLE = "X = read($X)\nY = 2 * X\nwrite(Y, $Y)"


@pytest.fixture
def hdfs(site):
    return Hdfs(site.env).renew()


def double_the_prices(site, store, uri, *words):
    frame = sample()
    for name, rows in PARTS.items():
        save(frame.iloc[rows], site.folder / f"x/{name}.parquet")
    store.upload(site.folder / "x")
    done = site.run(
        *("-f", site.write("s.dml", DOUBLE), "--in", f"X={uri}/x", "--columns", "X=price"),
        *("--out", f"Y={uri}/y.parquet", "--keep", "Y=X.id", *words),
    )
    assert done.returncode == 0, done.stderr
    assert "2 empty or NA cells" in done.stderr
    found = pd.read_parquet(store.download("y.parquet", site.folder))
    assert found["id"].tolist() == frame["id"].tolist()
    np.testing.assert_array_equal(found["C1"], 2 * frame["price"])


@pytest.mark.parametrize("mode", [pytest.param("client", marks=pytest.mark.extended), "cluster"])
def test_parquet_in_and_out_on_hdfs(site, hdfs, mode):
    double_the_prices(site, hdfs, f"hdfs:///{hdfs.folder}", *site.on(mode))


@pytest.mark.extended
def test_data_and_staging_on_s3_with_a_connector_that_the_job_brings(site):
    try:
        bucket = S3(control.start(["s3"])).renew()
        conf = bucket.options["conf"] | {"spark.mlsubmit.stagingDir": f"{bucket.uri}/staging"}
        words = ["--conf", *map("=".join, conf.items()), "--jars", *bucket.options["jars"]]
        words += ["--env", "AWS_EC2_METADATA_DISABLED=true", *site.on("cluster")]
        double_the_prices(site, bucket, bucket.uri, *words)
    finally:
        control.stop("s3")


@pytest.mark.extended
def test_the_guard_holds_in_a_remote_parfor(site, hdfs):
    hdfs.put("out2/thesis.tex", b"mine")
    script = """
        parfor (i in 1:2, mode=REMOTE_SPARK, opt=CONSTRAINED, check=0) {
            X = matrix(i, 1, 1)
            write(X, $prefix + i, format="csv")
        }
    """
    words = ["-nvargs", f"prefix={hdfs.uri}/out", "--conf", "spark.task.maxFailures=1"]
    done = site.run("-f", site.write("s.dml", script), *site.on("client"), *words)
    assert done.returncode == 1 and "holds thesis.tex" in done.stderr, done.stderr
    assert hdfs.get("out2/thesis.tex") == b"mine"
    assert site.status()["app_id"]


def test_a_hadoop_configuration_in_spark_env_leaves_local_files_local(site, hdfs):
    conf = shutil.copytree(site.env["SPARK_CONF_DIR"], site.folder / "conf")
    with (conf / "spark-env.sh").open("a") as script:
        script.write(f"export HADOOP_CONF_DIR={site.env.pop('HADOOP_CONF_DIR')}\n")
    site.env["SPARK_CONF_DIR"] = str(conf)
    hdfs.put("z.csv", b"10\n")
    script = site.write("s.dml", "Y = read($X) + read($Z)\nwrite(Y, $Y)")
    inputs = f"X={site.write('x.csv', '1')}", f"Z=hdfs:///{hdfs.folder}/z.csv"
    done = site.run("-f", script, "--in", *inputs, "--out", "Y=-")
    assert (done.returncode, done.stdout) == (0, "11\n"), done.stderr


@pytest.mark.extended
def test_a_config_on_hdfs_leaves_the_event_log_whole(site, hdfs):
    hdfs.put("logs/.keep", b"")
    hdfs.put("c.xml", b"<root><sysds.optlevel>2</sysds.optlevel></root>")
    done = site.run(
        *("-f", site.write("s.dml", "print(sum(seq(1, 4) * 2))"), *site.on("cluster")),
        *("-exec", "spark", "-config", f"{hdfs.uri}/c.xml"),
        *("--conf", "spark.eventLog.enabled=true", f"spark.eventLog.dir={hdfs.uri}/logs"),
        *("--conf", "spark.eventLog.compress=false", "spark.eventLog.rolling.enabled=false"),
    )
    assert (done.returncode, done.stdout) == (0, "20.0\n"), done.stderr
    [log] = (name for name in hdfs.names() if "application" in name)
    assert json.loads(hdfs.get(log).splitlines()[-1])["Event"] == "SparkListenerApplicationEnd"


@pytest.mark.extended
def test_a_queue_below_a_parent_is_left_to_the_scheduler(site):
    """This scheduler makes no queues, so its own refusal shows that the job was submitted."""
    script = site.write("s.dml", "print(1)")
    done = site.run("-f", script, *site.on("cluster"), "--queue", "root.fresh")
    assert done.returncode != 0 and "unknown queue: root.fresh" in done.stderr, done.stderr
