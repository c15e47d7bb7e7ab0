"""What a site may bring: settings that must not change a result, and a store that is down."""

import gzip
import json
import socket

import pytest

from mlsubmit import plan, submit
from mlsubmit.host.installation import find_installation
from tests.support import cli, write

pytestmark = pytest.mark.usefixtures("workdir")
DOUBLE = "X = read($X)\nY = 2 * X\nwrite(Y, $Y)"


@pytest.mark.jvm
def test_a_site_that_compresses_its_outputs(workdir):
    (workdir / "x").mkdir()
    for n in range(9):
        (workdir / f"x/part-0000{n}.gz").write_bytes(gzip.compress(b"%d,1\n" % n))
    write("x.mtd", json.dumps({"data_type": "matrix", "format": "csv", "rows": 9, "cols": 2}))
    conf = {"spark.hadoop.mapreduce.output.fileoutputformat.compress": "true"}
    job = submit(write("s.dml", DOUBLE), inputs={"X": "x"}, outputs=["Y"], exec="spark", conf=conf)
    assert job.outputs["Y"].tolist() == [[2 * n, 2] for n in range(9)]


@pytest.mark.jvm
@pytest.mark.systemds
def test_a_store_that_is_down_is_named_before_the_script_runs(workdir):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        words = ["--out", f"X=hdfs://127.0.0.1:{port}/x.parquet", "--retry-delay", "0.1"]
        done = cli("--dml", 'print("ran"); X = seq(1, 2); write(X, $X)', *words, "--retries", "1")
    assert (done.returncode, done.stdout) == (3, "")
    assert done.stderr.count(f":{port}: Connection refused") == 2
    assert "check the URI" in done.stderr


def test_a_cluster_master_takes_the_spark_on_the_path(workdir, monkeypatch):
    embedded, home = find_installation(None, None).spark.home, workdir / "site-spark"
    write(home / "bin/spark-submit", "").chmod(0o755)
    (home / "jars").symlink_to(embedded / "jars")
    monkeypatch.delenv("SPARK_HOME", raising=False)
    monkeypatch.setenv("PATH", f"{home}/bin", prepend=":")
    assert plan("demo", master="spark://host:7077").argv[0] == f"{home}/bin/spark-submit"
    assert str(home) not in " ".join(plan("demo").argv)
