"""What makes a job quick must not change what it does. The times are in the benchmark."""

import os
import re
import signal
import subprocess
import sys
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest

from mlsubmit import Session, SetupError, plan, submit
from mlsubmit.host import artifacts, blas, folders
from mlsubmit.host.installation import find_installation
from mlsubmit.jvm import archive, hadoop_defaults
from tests.support import FOREVER, cli, cli_json, eventually, jvms_under, start, write

pytestmark = pytest.mark.usefixtures("workdir")
jvm = pytest.mark.jvm


@pytest.mark.parametrize(
    "options",
    [
        {"launcher": "spark-submit"},
        {"packages": ["g:a:1"]},
        {"spark_arg": ["--verbose"]},
        {"conf": {"spark.driver.extraClassPath": "/x"}},
    ],
)
def test_what_only_spark_submit_can_do_goes_through_it(options):
    assert plan("demo").argv[0].endswith("/java")
    assert plan("demo", **options).argv[0].endswith("/spark-submit")


@jvm
def test_a_sites_environment_script_keeps_its_effect(workdir, monkeypatch):
    write(
        "site/spark-env.sh", "echo 'noise \xff'; printf '\\377\\n' >&2\nSPARK_DRIVER_MEMORY=700m\n"
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(workdir / "site"))
    done = cli("-v", "-f", write("s.dml", "print(1)"), text=False)
    assert (done.stdout, b"\xff\n" in done.stderr) == (b"1\n", True)
    assert 600e6 < cli_json("status", "last")["stats"]["max_heap_bytes"] < 750e6


def test_hadoops_short_defaults_hold_every_setting():
    def settings(jar, name):
        properties = ElementTree.fromstring(jar.read(name)).iter("property")
        return [[(x.tag, x.text) for x in each if x.tag != "description"] for each in properties]

    spark = find_installation(None, None).spark
    hadoop_defaults.ensure(spark)
    original = next(spark.jars_folder.glob("hadoop-client-api-*.jar"))
    with ZipFile(hadoop_defaults.jar(spark)) as short, ZipFile(original) as hadoop:
        for name in ("core-default.xml", "mapred-default.xml", "yarn-default.xml"):
            assert settings(short, name) == settings(hadoop, name)
            assert len(short.read(name)) < len(hadoop.read(name)) / 2


def test_a_dry_run_imports_nothing_heavy():
    code = (
        "import sys; from mlsubmit.cli.main import run_command\n"
        "assert run_command(['-f', 'demo', '--dry-run']) == 0; print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {"click", "yaml", "numpy", "pyspark", "systemds"}.isdisjoint(done.stderr.split())


@jvm
@pytest.mark.extended
def test_the_optimiser_sees_the_same_cluster_without_a_spark_context(capfd):
    script = write("s.dml", "R = matrix(0, 4, 1)\nparfor (i in 1:4) R[i, 1] = i\nprint(sum(R))")
    quick = submit(script, master="local[3]", explain=True)
    plain = submit(script, master="local[3]", explain=True, conf={"spark.memory.fraction": "0.6"})
    assert (quick.stats["spark_context"], plain.stats["spark_context"]) == (False, True)
    assert quick.stdout == plain.stdout == "10.0\n"
    script = write("s.dml", "print(sum(rand(rows=9, cols=9)) > 0)")
    capfd.readouterr()
    for conf in ({}, {"spark.memory.fraction": "0.6"}):
        submit(script, master="local[3]", explain=True, exec="spark", conf=conf)
    budgets = re.findall(r"# (?:Memory Budget|Degree of Parallelism).*", capfd.readouterr().err)
    assert len(budgets) == 4
    assert budgets[:2] == budgets[2:]


@jvm
def test_the_class_archive_is_built_and_used():
    installation = find_installation(None, None)
    submit("demo")
    archive.build(installation, wait=True)
    log = "spark.driver.extraJavaOptions=-Xlog:class+load:file=classes.txt"
    assert cli("-f", "demo", "--conf", log).returncode == 0
    with open("classes.txt") as loaded:  # noqa: PTH123
        assert any("api.DMLScript source: shared objects file" in line for line in loaded)


@jvm
@pytest.mark.extended
def test_damaged_caches_heal(workdir, monkeypatch):
    monkeypatch.setenv("MLSUBMIT_CACHE", str(workdir / "cache"))
    monkeypatch.setattr(archive, "look_after", lambda *args, **keywords: None)
    expected = submit("demo").stdout
    installation = find_installation(None, None)
    write(archive.class_archive(installation), "not an archive")
    for path in filter(os.path.isfile, folders.cache_folder().iterdir()):
        path.write_bytes(b"damage")
    assert submit("demo").stdout == expected


def test_racing_builders_build_once(tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    builds = []

    def build(folder):
        builds.append(folder)
        return write(folder / "out", "whole")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: artifacts.build_once(tmp_path / "thing", build), range(8)))
    assert (len(builds), artifacts.is_sound(tmp_path / "thing")) == (1, True)
    write(tmp_path / "thing", "wholE")
    assert not artifacts.is_sound(tmp_path / "thing")


@jvm
def test_a_warm_jvm_is_private_reused_replaced_when_dead_and_leaves_when_idle(tempdir):
    words = ("--warm", "--warm-idle", "4s", "-f", write("s.dml", "print(1)"))
    assert [cli(*words).stdout for _ in range(2)] == ["1\n", "1\n"]
    (status,) = cli_json("warm", "status")
    assert (status["jobs"], status["state"], [status["pid"]]) == (2, "idle", jvms_under(tempdir))
    assert [path.stat().st_mode & 0o077 for path in tempdir.iterdir()] == [0]
    assert listening_ports(status["pid"]) == []
    os.kill(status["pid"], signal.SIGKILL)
    assert cli(*words).stdout == "1\n"
    eventually(lambda: not jvms_under(tempdir))
    assert (cli_json("warm", "status"), list(tempdir.iterdir())) == ([], [])


@jvm
def test_a_busy_warm_jvm_is_not_shared(tempdir):
    with start("--warm", "-f", write("forever.dml", FOREVER)) as first:
        assert first.stdout.readline() == "ready\n"
        assert cli("--warm", "-f", write("s.dml", "print(1)")).stdout == "1\n"
        assert sorted(each["state"] for each in cli_json("warm", "status")) == ["busy", "idle"]
        assert len(cli_json("warm", "stop")["stopped"]) == 2
        assert first.wait() != 0
    assert jvms_under(tempdir) == []


def listening_ports(pid):
    descriptors = f"/proc/{pid}/fd"
    held = {os.readlink(f"{descriptors}/{name}") for name in os.listdir(descriptors)}  # noqa: PTH115, PTH208
    ports = []
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table) as rows:  # noqa: PTH123
            ports += [
                r[1] for r in map(str.split, rows) if r[3] == "0A" and f"socket:[{r[9]}]" in held
            ]
    return ports


_PRODUCTS = """
X = rand(rows=400, cols=30, seed=1)
y = rand(rows=400, cols=1, seed=2)
W = rand(rows=30, cols=30, seed=3)
show = function(matrix[double] M) {
  print(sum(M * matrix(seq(1, nrow(M) * ncol(M)), nrow(M), ncol(M))))
}
show(X %*% W)
show(t(X) %*% X)
show(X %*% t(X))
show(t(y) %*% y)
show(t(X) %*% y)
show(lm(X=X, y=y, verbose=FALSE))
show(lmCG(X=X, y=y, maxi=2, verbose=FALSE))
show(dist(X[1:20, ]) ^ 2)
[P, V] = pca(X=X, K=2)
show(abs(P))
F = rand(rows=2, cols=4, seed=4)
show(conv2d(X, F, SHAPES))
D = rand(rows=400, cols=40, seed=5)
show(conv2d_backward_filter(X, D, SHAPES))
show(conv2d_backward_data(F, D, SHAPES))
""".replace(
    "SHAPES", "input_shape=[400,1,5,6], filter_shape=[2,1,2,2], stride=[1,1], padding=[0,0]"
)


@jvm
@pytest.mark.parametrize(
    "options",
    [{}, {"launcher": "spark-submit", "exec": "spark"}, {"set": {"sysds.codegen.enabled": True}}],
)
@pytest.mark.needs("openblas")
def test_native_blas_agrees_with_java(options):
    script = write("s.dml", _PRODUCTS)
    jobs = [submit(script, blas=name, **options) for name in ("java", "openblas")]
    assert [job.stats["blas"] for job in jobs] == ["java", "openblas"]
    java, native = ([float(line) for line in job.stdout.split()] for job in jobs)
    assert len(java) == 12
    assert native == pytest.approx(java, rel=1e-9)


@jvm
def test_a_named_blas_that_does_not_load_is_an_error(workdir, monkeypatch):
    monkeypatch.setattr(blas, "_SYSTEM_FOLDERS", ())
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    with pytest.raises(SetupError, match=r"(?s)libmkl_rt.so was not found.*install"):
        plan("demo", blas="mkl")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(write(workdir / "libmkl_rt.so", "junk").parent))
    job = submit("demo", blas="mkl", check=False)
    assert (job.returncode, "could not load mkl" in job.cause) == (3, True)
    write("libopenblas.so.0", "junk")
    assert blas.automatic_blas() == (None, f"{workdir}/libopenblas.so.0 does not load")


@jvm
@pytest.mark.needs("openblas")
def test_auto_leaves_a_parfor_to_java_in_the_same_warm_jvm(tempdir):
    product = "A = rand(rows=50, cols=50)\nprint(sum((A %*% A) ^ 2))"
    plain, loop = write("a.dml", product), write("b.dml", f"parfor (i in 1:2) {{\n{product}\n}}")
    with Session() as session:
        used, jvms = [], set()
        for script in (loop, plain, loop, plain):
            used.append(session.submit(script).stats["blas"])
            jvms.update(jvms_under(tempdir))
    native = "openblas" if blas.automatic_blas()[0] else "java"
    assert (used, len(jvms)) == (["java", native, "java", native], 1)
