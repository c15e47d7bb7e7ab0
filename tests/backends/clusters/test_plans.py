"""What each manager adds to the command, and what it refuses, with no cluster in sight."""

import urllib.error
import urllib.request

import pytest

from mlsubmit import plan
from mlsubmit.backends import kubernetes
from mlsubmit.backends.fileserver import FileServer
from mlsubmit.backends.jarcache import digest
from mlsubmit.errors import SetupError, UsageError
from tests.support import write

STANDALONE = "spark://127.0.0.1:7077"
KUBERNETES = "k8s://https://127.0.0.1:6443"


@pytest.fixture
def planned(workdir, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(workdir))
    monkeypatch.setenv("SPARK_CONF_DIR", str(workdir))
    write("s.dml", "print(1)")
    write("a/x.csv", "1")
    write("b/x.csv", "2")
    return lambda **options: plan("s.dml", **options)


def test_yarn_needs_a_hadoop_configuration_from_somewhere(planned, monkeypatch):
    monkeypatch.delenv("HADOOP_CONF_DIR")
    write("spark-env.sh", "# HADOOP_CONF_DIR, to point Spark towards Hadoop\n")
    with pytest.raises(SetupError, match="HADOOP_CONF_DIR"):
        planned(master="yarn")
    write("spark-env.sh", "export HADOOP_CONF_DIR=/etc/hadoop/conf\n")
    assert "yarn" in planned(master="yarn").argv


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"master": "local", "deploy_mode": "cluster"}, "no cluster deploy mode"),
        ({"master": "mesos://127.0.0.1:5050"}, "not a master URL"),
        ({"master": "spark://127.0.0.1"}, "spark://HOST:7077"),
        ({"master": STANDALONE, "queue": "q"}, "--queue has no meaning"),
        ({"master": "yarn", "namespace": "n"}, "--namespace has no meaning"),
        ({"master": "yarn", "files": ["a/x.csv", "b/x.csv"]}, "two shipped files"),
        ({"master": "yarn", "files": ["a/x.csv#`id`"]}, "a shell reads it"),
        ({"master": "yarn", "principal": "alice"}, "go together"),
        ({"master": KUBERNETES}, "--image"),
        ({"master": KUBERNETES, "image": "i", "namespace": "../x"}, "cannot be a namespace"),
    ],
)
def test_refusals(planned, options, said):
    with pytest.raises(UsageError, match=said):
        planned(**options)


def test_a_driver_pod_needs_a_shared_folder(planned):
    with pytest.raises(SetupError, match=r"file\.upload\.path"):
        planned(master=KUBERNETES, image="i", deploy_mode="cluster")


def test_an_image_selects_the_docker_runtime_and_the_sites_tags_stay(planned):
    write("spark-defaults.conf", "spark.yarn.tags team\n")
    argv = planned(master="yarn", image="example.invalid/spark:1").argv
    for prefix in ("spark.yarn.appMasterEnv", "spark.executorEnv"):
        assert f"{prefix}.YARN_CONTAINER_RUNTIME_TYPE=docker" in argv
        assert f"{prefix}.YARN_CONTAINER_RUNTIME_DOCKER_IMAGE=example.invalid/spark:1" in argv
    assert any(word.startswith("spark.yarn.tags=team,mlsubmit-") for word in argv)


def test_num_executors_outranks_the_sites_core_limit_but_not_the_users(planned):
    write("spark-defaults.conf", "spark.executor.cores 4\nspark.cores.max 100\n")
    assert "spark.cores.max=12" in planned(master=STANDALONE, num_executors=3).argv
    own = planned(master=STANDALONE, num_executors=3, conf={"spark.cores.max": "5"})
    assert "spark.cores.max=5" in own.argv


@pytest.mark.parametrize("master", ["yarn", STANDALONE, KUBERNETES])
def test_a_secret_variable_is_in_no_argument(planned, monkeypatch, master):
    monkeypatch.setenv("DB_PASSWORD", "a$b`c")
    image = {"image": "i"} if master == KUBERNETES else {}
    write("job.yaml", "env:\n  API_TOKEN: hunter2\n  DB: ${env:DB_PASSWORD}\n")
    shown = str(planned(master=master, job="job.yaml", **image))
    assert "hunter2" not in shown and "`c" not in shown


def test_the_cache_key_follows_content_and_not_place(workdir):
    one, copy = write("a/lib.jar", "one").absolute(), write("b/lib.jar", "one").absolute()
    before = digest([one])
    assert digest([copy]) == before
    write(one, "other")
    assert digest([one]) != before


def test_the_file_server_serves_only_what_was_offered(workdir):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    server = FileServer(("127.0.0.1", 7077), None)
    try:
        assert server.server_address[0] == "127.0.0.1"
        url = server.offer(write("offered", "content").absolute(), "offered")
        with direct.open(url) as reply:
            assert reply.read() == b"content"
        with pytest.raises(urllib.error.HTTPError, match="404"):
            direct.open(url.rsplit("/", 2)[0] + "/offered")
    finally:
        server.stop()


@pytest.mark.parametrize("key", ["spark.authenticate", "spark.network.crypto.enabled"])
def test_a_secured_standalone_cluster_gets_nothing_over_plain_http(planned, key):
    remote = {"master": STANDALONE, "deploy_mode": "cluster"}
    with pytest.raises(SetupError, match=rf"(?s){key} is on.*spark.mlsubmit.stagingDir"):
        planned(conf={key: "true"}, **remote)
    assert planned(conf={key: "true", "spark.mlsubmit.stagingDir": "hdfs://n/stage"}, **remote)
    assert planned(conf={key: "true"}, master=STANDALONE)


def test_tokens_are_asked_for_each_name_node_of_the_job(planned):
    key = "spark.kerberos.access.hadoopFileSystems"
    tables = {"inputs": {"X": "hdfs://b:8020/x.csv"}, "outputs": {"Y": "hdfs://c/y.csv"}}
    write("s.dml", "X = read($X)\nwrite(X, $Y)")
    found = planned(master="spark://m:7077", conf={key: "hdfs://a"}, **tables)
    assert f"{key}=hdfs://a,hdfs://b:8020,hdfs://c" in found.argv


@pytest.mark.parametrize("quantity", ["1288490188800m", "1258292Ki", "1.2Gi", "1289M", "1.289e9"])
def test_a_nodes_memory_in_each_of_its_spellings(quantity):
    assert kubernetes._mebibytes(quantity) in (1228, 1229)
