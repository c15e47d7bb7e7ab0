"""Spark 4 beside the default: a short case for ordinary CI. The matrix runs the rest on it."""

import pytest

from tests.backends.clusters.site import Site, on_clusters
from tests.cluster import control
from tests.matrix.rows import SPARK_4, pyspark

pytestmark = pytest.mark.cluster


@pytest.fixture
def site_of_spark_4(clusters, tmp_path, monkeypatch):
    """The launcher finds the default Spark, until it is given `pyspark(SPARK_4)`."""
    clusters.stop()
    with monkeypatch.context() as patch:
        patch.setenv("SPARK_HOME", pyspark(SPARK_4)["PYTHONPATH"].split(":")[0] + "/pyspark")
        variables = control.start(["standalone"])
    yield Site("standalone", variables, tmp_path)
    control.stop("standalone")


def test_another_spark_is_refused_with_the_command_that_makes_it_work(site_of_spark_4):
    site = site_of_spark_4
    site.write("x.csv", "a,b\n1,2\n3,4\n")
    script = "X = read($X)\nY = rowcumsum(t(X) %*% X)\nwrite(Y, $Y)"
    words = ["--dml", script, "-exec", "spark", "--in", "X=x.csv", "--out", "Y=-"]
    port = site.env["MLSUBMIT_TEST_UI"].rpartition(":")[2]
    words += [*site.on("client"), "--conf", f"spark.master.ui.port={port}"]
    refused = site.run(*words)
    assert refused.returncode == 3 and f"pip install pyspark=={SPARK_4}" in refused.stderr, (
        refused.stderr
    )
    site.env |= pyspark(SPARK_4)
    done = site.run(*words)
    assert (done.returncode, done.stdout.split()) == (0, ["10,24", "14,34"]), done.stderr
    assert site.status()["versions"]["spark"] == SPARK_4


@on_clusters("kubernetes")
@pytest.mark.parametrize(("mode", "version"), [("cluster", "3.5."), ("client", "VERSION")])
def test_an_image_with_another_spark_is_refused(site, mode, version):
    site.env |= pyspark(SPARK_4)
    words = ["--dml", "print(sum(seq(1, 3) * 2))", "-exec", "spark", *site.on(mode)]
    done = site.run(*words, "--conf", "spark.executor.maxNumFailures=1")
    assert done.returncode == 3 and f"pip install pyspark=={version}" in done.stderr, done.stderr
