"""A job gives on a cluster what it gives on this machine."""

import os
import shutil
import signal
import zipfile
from pathlib import Path

import pytest

from tests.backends.clusters.site import DRIVER, EXECUTOR, Site, on_clusters, words_of
from tests.cluster.daemons import descendants
from tests.support import cli, eventually, write

pytestmark = pytest.mark.cluster
both_modes = pytest.mark.parametrize("mode", ["client", "cluster"])

NUMBERS = """
X = matrix(seq(1, 60000) %% 17, rows=3000, cols=20) / 16
print(round(sum(t(X) %*% X)))
C = compress(round(X * 3))
print(sum(C))
F = as.frame(round(X[, 1:3] * 100))
while (FALSE) {}
print(sum(as.matrix(cbind(F, F))))
# The stock runtime gets these wrong: in the optimiser, and twice on executors.
w = X[, 1] * (seq(1, 3000) <= 1000)
counts = sum(0 < matrix(1, 2, 2)) + " " + sum(seq(1100, 1) ^ 0.5 > 0)
print(counts + " " + round(1e6 * cov(w, w ^ 2)))
"""
AFTER_THE_LOSS = "print(round(sum(X %*% t(X[1:10, ]))))\n"


@pytest.fixture(scope="session")
def local_numbers(tmp_path_factory) -> list[str]:
    folder = tmp_path_factory.mktemp("local")
    done = cli(
        "-f", write(folder / "numbers.dml", NUMBERS + AFTER_THE_LOSS), "--master", "local[2]"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def write_site_files(site: Site) -> None:
    conf = Path(shutil.copytree(site.env["SPARK_CONF_DIR"], site.folder / "conf"))
    site.env["SPARK_CONF_DIR"] = str(conf)
    defaults = conf / "spark-defaults.conf"
    defaults.write_text(
        defaults.read_text().replace("extraJavaOptions ", "extraJavaOptions -Dfrom.site=1 ")
        + "spark.driver.defaultJavaOptions -Dfrom.defaults=1\n"
        + "spark.executor.defaultJavaOptions -Dfrom.defaults=1\n"
    )
    # Only the site's script knows where Hadoop's configuration is.
    if hadoop := site.env.pop("HADOOP_CONF_DIR", None):
        with (conf / "spark-env.sh").open("a") as script:
            script.write(f"export HADOOP_CONF_DIR={hadoop}\n")


@both_modes
@on_clusters()
def test_everything_arrives_and_a_lost_executor_is_survived(site, mode, local_numbers):
    awkward = (
        f"`touch {site.folder}/ran` $(touch {site.folder}/ran) $HOME \\\\ \\n {{{{x}}}} }}}} \"é' "
    )
    gate = site.gate()
    write_site_files(site)
    site.write(
        "job/a/util.dml",
        'source("b/util.dml") as b\nf = function() return (int x) { x = b::f() + 1 }',
    )
    site.write("job/b/util.dml", "f = function() return (int x) { x = 41 }")
    site.write("my, data.csv", "1,2\n3,4\n")
    site.write("runtime.xml", "<root><sysds.defaultblocksize>700</sysds.defaultblocksize></root>")
    site.write("more.properties", "spark.executor.memory 600m\n")
    with zipfile.ZipFile(site.folder / "pack.zip", "w") as archive:
        archive.writestr("inside.txt", "packed")
    shipped = 'print(sum(read("table.csv", format="csv")))\n'
    script = 'source("a/util.dml") as a\nprint(a::f())\nprint($text)\n'
    script += shipped + NUMBERS + gate.dml + AFTER_THE_LOSS

    with (site.folder / "stderr").open("w") as stderr:
        job = site.start(
            *("-f", site.write("job/main.dml", script), *site.on(mode), "-exec", "spark"),
            *("-nvargs", f"text={awkward}", "--env", f"GREETING={awkward}"),
            *("-config", "runtime.xml", "-explain", "--properties-file", "more.properties"),
            *("--files", "my, data.csv#table.csv", "--archives", "pack.zip#pack"),
            *("--num-executors", "2", "--executor-cores", "1"),
            *(
                "--conf",
                *(
                    f"spark.{role}.extraJavaOptions=-Dfrom.user=1"
                    for role in ("driver", "executor")
                ),
            ),
            stderr=stderr,
        )
    printed = [job.stdout.readline().removesuffix("\n") for _ in range(7)]
    assert printed == ["42", awkward, "10.0", *local_numbers[:4]], (
        site.folder / "stderr"
    ).read_text()[-2000:]

    executors = eventually(lambda: len(found := site.jvms(EXECUTOR)) == 2 and found)
    if mode == "cluster":
        [driver] = site.jvms(DRIVER)
        assert Path(f"/proc/{driver}/cwd/pack/inside.txt").read_text() == "packed"
    else:
        [driver] = [
            pid
            for pid in descendants(job.pid)
            if "mlsubmit.driver.Driver" in words_of(pid, "cmdline")
        ]
    for pid in (driver, *executors):
        ours = "--add-modules=jdk.incubator.vector"
        assert {"-Dfrom.site=1", "-Dfrom.defaults=1", "-Dfrom.user=1", ours} <= set(
            words_of(pid, "cmdline")
        )
        assert f"GREETING={awkward}" in words_of(pid, "environ")
    assert "-Xmx600m" in {
        word.lower().replace("xmx", "Xmx") for word in words_of(executors[0], "cmdline")
    }
    assert site.status()["app_id"] in site.active()

    os.kill(executors[0], signal.SIGKILL)
    gate.open()
    assert (job.stdout.read().splitlines(), job.wait()) == (local_numbers[4:], 0)
    plan = (site.folder / "stderr").read_text()
    assert "SPARK seq" in plan and "SPARK compress" in plan and " 700 " in plan
    assert not (site.folder / "ran").exists()
    eventually(lambda: not site.active(), 20)


@both_modes
@pytest.mark.extended
def test_stop_fails_with_its_message(site, mode):
    script = site.write("stop.dml", 'print("before")\nwhile (FALSE) {}\nstop("no more data")\n')
    # On standalone, a staging folder takes the place of HTTP in both directions.
    staging = f"spark.mlsubmit.stagingDir={(site.folder / 'staging').as_uri()}"
    shared = ["--conf", staging] if site.kind == "standalone" else []
    done = site.run("-f", script, *site.on(mode), "--retries", "2", *shared)
    assert (done.returncode, done.stdout) == (1, "before\n"), done.stderr
    assert "no more data" in done.stderr
    assert not list(site.folder.glob("staging/*/.mlsubmit/runs/*"))
    assert len(done.stderr.splitlines()) < 8
    status = site.status()
    assert (status["state"], len(status["attempts"])) == ("FAILED", 1)
    if mode == "cluster":
        app = site.applications()[status["app_id"]]
        assert app.get("finalStatus", app["state"]) == "FAILED"


@pytest.mark.extended
def test_a_script_that_needs_no_spark_runs_once_and_a_terminal_sees_its_states(site):
    before = set(site.applications())
    # The names of the files tell runs apart, should there be two.
    script = f'print("once")\nM = as.matrix(1)\nwrite(M, "file:{site.folder}/run-" + time())\n'
    site.write("x.csv", "1,2\n3,4\n")
    script += "Y = read($X) * 2\nwrite(Y, $Y)\n"
    terminal, stderr = os.openpty()
    job = site.start(
        *("-f", site.write("tiny.dml", script), *site.on("cluster")),
        *("--in", "X=x.csv", "--out", "Y=y.csv"),
        stderr=stderr,
    )
    assert (job.stdout.read(), job.wait()) == ("once\n", 0)
    shown = os.read(terminal, 65536).decode()
    os.close(stderr)
    os.close(terminal)
    [app_id] = set(site.applications()) - before
    assert site.status()["app_id"] == app_id
    assert app_id in shown and "http://" in shown and "RUNNING" in shown
    assert len(list(site.folder.glob("run-*.mtd"))) == 1
    assert [
        [*map(float, row.split(","))] for row in (site.folder / "y.csv").read_text().split()
    ] == [[2, 4], [6, 8]]
    app = site.applications()[app_id]
    assert app.get("finalStatus", app["state"]) in ("SUCCEEDED", "FINISHED")


WORKBENCH = """scaled = function(Matrix[Double] X, Double by)
    return (Matrix[Double] Y, Double noise) {
  noise = sum(rand(rows=2, cols=2))
  Y = X * by
  print("noise=" + noise)
  if (by < 0) print(sum(Y[nrow(X) + 1, ]))
}
[Y, noise] = scaled(X, by)
"""


@on_clusters(in_ci="standalone")
def test_the_workbench_works_in_cluster_deploy_mode(site):
    site.write("x.csv", "1,2\n3,4\n")
    words = "-f", site.write("lib.dml", WORKBENCH), "--in", "X=x.csv", "--seed", "7", "-stats"
    words += ("--out", "Y=y.csv", "-nvargs")
    here = site.run(*words, "by=2", "--master", "local[1]")
    there = site.run(*words, "by=3", "--function", "scaled", *site.on("cluster"))
    assert there.stdout.splitlines()[0] == here.stdout.strip(), there.stderr
    assert (site.folder / "y.csv").read_text() == "3,6\n9,12\n"
    assert "lib.dml:3  noise = sum(rand" in there.stderr
    failed = site.run(*words, "by=-1", *site.on("cluster")).stderr.replace(f"{site.folder}/", "")
    assert "at lib.dml:6\n  with" in failed
    assert "X (2 x 2 matrix)\n  in scaled(), called from lib.dml:8\n" in failed
