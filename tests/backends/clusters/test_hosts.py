"""On hosts that share no disk, and whose links can be cut."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from tests.backends.clusters.site import DRIVER, words_of
from tests.cluster.daemons import Daemons, descendants, state_root
from tests.cluster.hosts import MASTER_PORT, WORKERS, Hosts
from tests.support import COMMAND, ROOT, eventually

pytestmark = pytest.mark.cluster
DOUBLED = "X = read($X)\nY = X * 2\nwrite(Y, $Y)\nprint(sum(Y))"
HELD_BY_SPARK = 'X = seq(1, 3000) * 2\nwrite(X, $to, format="csv")'
# The port on which a node reports to its manager.
HEARTBEATS = {"standalone": MASTER_PORT, "yarn": 8031}
extended = pytest.mark.extended


class Edge:
    """A user on the edge host. `folder` is their working directory, as this machine sees it."""

    def __init__(self, manager, variables):
        self.manager, self.variables = manager, variables
        self.hosts = Hosts(Daemons(state_root() / manager))
        self.folder = Path(tempfile.mkdtemp(dir=self.hosts.disk_of("edge")))
        self.cwd = self.hosts.disk / self.folder.name
        self.hdfs = f"{variables['MLSUBMIT_TEST_HDFS']}/user/{self.folder.name}"
        self.started = []

    def start(self, *words):
        own = [f"--chdir={self.cwd}", f"XDG_STATE_HOME={self.cwd}/state"]
        argv = [*self.hosts.on("edge"), "env", *own, *COMMAND, *words]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(
            subprocess.Popen(argv, env=os.environ | self.variables, text=True, **pipes)
        )
        return self.started[-1]

    def run(self, *words):
        process = self.start(*words)
        out, err = process.communicate(timeout=400)
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def on(self, mode):
        return ["--master", self.variables["MLSUBMIT_TEST_MASTER"], "--deploy-mode", mode]

    def staging(self):
        return ["--conf", f"spark.mlsubmit.stagingDir={self.hdfs}/staging"]

    def status(self):
        return json.loads(self.run("status", "last", "--json").stdout)

    def drivers(self):
        """The host of each remote driver that is alive."""
        nodes = {host: self.hosts.daemons.pid(f"{host}-node") for host in WORKERS}
        commands = (
            (h, words_of(pid, "cmdline")) for h, node in nodes.items() for pid in descendants(node)
        )
        return [host for host, words in commands if DRIVER in words and words[0].endswith("java")]


@pytest.fixture(scope="session", params=["standalone", pytest.param("yarn", marks=extended)])
def manager(request):
    return request.param


@pytest.fixture
def edge(manager, clusters):
    user = Edge(manager, clusters.use([manager, "--hosts"]))
    yield user
    user.hosts.mend()
    for process in user.started:
        process.terminate()
        process.wait()


def table(edge, rows=3000):
    X = np.random.default_rng(1).integers(0, 9, (rows, 3))
    np.savetxt(edge.folder / "x.csv", X, "%d", ",", header="a,b,c", comments="")
    return X


@pytest.mark.parametrize("mode", ["client", pytest.param("cluster", marks=extended)])
def test_executors_read_and_write_a_laptops_files_with_no_setting(edge, mode):
    X, words = table(edge), ["--in", "X=x.csv", "--out", "Y=y.csv", "-exec", "spark"]
    done = edge.run("--dml", DOUBLED, *words, *edge.on(mode))
    assert (done.returncode, done.stdout) == (0, f"{2 * X.sum()}.0\n"), done.stderr
    np.testing.assert_array_equal(np.loadtxt(edge.folder / "y.csv", delimiter=","), 2 * X)
    assert edge.status()["stats"]["spark_instructions"] > 0


@extended
def test_a_staging_folder_that_is_not_shared_does_no_harm(edge):
    X, words = table(edge), ["--in", "X=x.csv", "--out", "Y=y.csv", "-exec", "spark"]
    staging = ["--conf", f"spark.mlsubmit.stagingDir=file://{edge.cwd}/staging"]
    done = edge.run("--dml", DOUBLED, *words, *edge.on("client"), *staging)
    assert (done.returncode, done.stdout) == (0, f"{2 * X.sum()}.0\n"), done.stderr


@extended
def test_a_table_on_hdfs_needs_no_staging_folder(edge):
    X, uri = table(edge), f"{edge.hdfs}/x.parquet"
    copy = 'X = read($X, data_type="frame")\nwrite(X, $Y)'
    assert edge.run("--dml", copy, "--in", "X=x.csv", "--out", f"Y={uri}").returncode == 0
    done = edge.run("fit", "linreg", uri, "--target", "c", "--json", *edge.on("client"))
    assert done.returncode == 0, done.stderr
    design = np.c_[X[:, :2], np.ones(len(X))]
    residual = np.linalg.lstsq(design, X[:, 2], rcond=None)[1][0]
    assert json.loads(done.stdout)["metrics"]["train"]["rmse"] == pytest.approx(
        (residual / len(X)) ** 0.5
    )


def test_executors_leave_no_result_on_their_own_disks(edge):
    words = ["-nvargs", f"to=file:{edge.cwd}/out", "-exec", "spark", *edge.on("client")]
    done = edge.run("--dml", HELD_BY_SPARK, *words)
    assert done.returncode == 1 and "on its own disk" in done.stderr and "--out" in done.stderr, (
        done.stderr
    )
    assert not [part for host in WORKERS for part in edge.hosts.disk_of(host).rglob("part-*")]


@extended
def test_a_table_whose_folder_the_executors_do_not_share_is_refused(edge):
    words = ["--dml", "X = seq(1, 3)\nwrite(X, $Y)", "--out", "Y=table:t", *edge.on("client")]
    done = edge.run(*words, "--conf", f"spark.sql.warehouse.dir=file:{edge.cwd}/warehouse")
    assert done.returncode == 1 and "do not share" in done.stderr, done.stderr
    assert not [part for host in WORKERS for part in edge.hosts.disk_of(host).rglob("part-*")]


@extended
def test_a_remote_driver_leaves_no_result_on_its_own_disk(edge):
    def written_to(path, *more):
        script = f'print("begun")\nX = seq(1, 3)\nwrite(X, "{path}")'
        return edge.run("--dml", script, *edge.on("cluster"), *more)

    if edge.manager == "standalone":
        done = written_to("own.csv")
        assert (done.returncode, done.stdout) == (1, "") and "--out" in done.stderr, done.stderr
    path = f"file:{edge.cwd}/own.csv"
    done = written_to(path)
    assert done.returncode == 1 and "disk of the driver's node" in done.stderr, done.stderr
    assert written_to(path, "--conf", f"spark.mlsubmit.sharedFolders={edge.cwd}").returncode == 0


@extended
def test_the_doctor_starts_an_executor(edge):
    def checks(*more):
        done = edge.run("doctor", "--json", *edge.on("client")[:2], *more)
        return done.returncode, {each["name"]: each for each in json.loads(done.stdout)["checks"]}

    code, found = checks(*edge.staging())
    assert code == 0, found
    assert "on worker" in found["executor"]["detail"] and "Java 17" in found["executor"]["detail"]
    assert "10.77.0.1:" in found["network"]["detail"] and "sees too" in found["staging"]["detail"]
    if edge.manager == "standalone":
        code, found = checks(
            "--conf", "spark.driver.host=edge", "--conf", "spark.mlsubmit.checkupSeconds=15"
        )
        assert code == 3 and "spark.driver.host" in found["executor"]["fix"], found


@extended
def test_the_back_end_contract_holds(edge):
    tests = [str(ROOT / "tests/backends/test_contract.py"), "-m", "cluster", "-k", edge.manager]
    argv = [*edge.hosts.on("edge"), sys.executable, "-m", "pytest", "-q", "--tb=short", *tests]
    env = os.environ | edge.variables | {"MLSUBMIT_TEST_STATE": str(state_root())}
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and "8 passed" in done.stdout, done.stdout


@extended
@pytest.mark.parametrize("phase", ["staging", "running", "delivery"])
@pytest.mark.parametrize("cut", ["worker from manager", "worker from all", "edge from all"])
def test_whenever_a_link_is_cut_the_result_is_the_last_attempts(edge, cut, phase):
    X, number = table(edge, rows=200_000), f"{edge.folder.name}.number"
    for host in WORKERS:
        (edge.hosts.disk_of(host) / number).write_text(host[-1])
    script = (
        f'n = read("file:{edge.hosts.disk / number}", data_type="scalar", value_type="int")\n'
        'print("running")\nX = read($X)\nx = 0\nfor (i in 1:300) x = x + sum(X * i)\n'
        "Y = X * 0 + n\nwrite(Y, $Y)\nwrite(Y, $Z)\n"
        'while (FALSE) {}\nprint("delivery " + n + " " + x)'
    )
    words = ["--in", "X=x.csv", "--out", f"Y={edge.hdfs}/y.csv", "Z=z.csv", *edge.staging()]
    retry = ["--retries", "2", "--retry-delay", "0.1"]
    job = edge.start("--dml", script, *words, *retry, *edge.on("cluster"))
    [host], lines = eventually(edge.drivers, 120), [""]
    while phase != "staging" and not lines[-1].startswith(phase):
        lines.append(job.stdout.readline() or pytest.fail(job.stderr.read()))
    if cut == "worker from manager":
        edge.hosts.block(host, HEARTBEATS[edge.manager])
    else:
        edge.hosts.unplug("edge" if cut == "edge from all" else host)
    if cut == "edge from all":
        time.sleep(25)
        edge.hosts.mend()
    lines += job.stdout.readlines()
    assert job.wait() == 0, job.stderr.read()
    edge.hosts.mend()
    eventually(lambda: not edge.drivers(), 180)
    last = int(lines[-1].split()[1])
    assert (np.loadtxt(edge.folder / "z.csv", delimiter=",") == np.full(X.shape, last)).all()
    total = "Y = read($Y)\nprint(sum(Y) / 1000)"
    found = edge.run("--dml", total, "--in", f"Y={edge.hdfs}/y.csv")
    assert float(found.stdout) == last * X.size / 1000, found.stderr


def gated(edge):
    """Each attempt waits for a file on its own node, and then writes the number that is in it."""
    gate = edge.hosts.disk / f"{edge.folder.name}.gate"
    for host in WORKERS:
        os.mkfifo(edge.hosts.disk_of(host) / gate.name)
    return (
        'print("first")\nwhile (FALSE) {}\n'
        f'Y = as.matrix(read("file:{gate}", data_type="scalar", value_type="int"))\n'
        'write(Y, $Y, format="csv")\nwrite(Y, $Z, format="csv")'
    )


def let_go(edge, host, number):
    """False if no driver is waiting there."""
    try:
        pipe = os.open(
            edge.hosts.disk_of(host) / f"{edge.folder.name}.gate", os.O_WRONLY | os.O_NONBLOCK
        )
    except OSError:
        return False
    os.write(pipe, b"%d\n" % number)
    os.close(pipe)
    return True


@extended
@pytest.mark.parametrize("cut", ["from the manager", "from all"])
def test_an_attempt_that_was_given_up_replaces_nothing(edge, cut):
    targets = ["--out", f"Y={edge.hdfs}/y.csv", "-nvargs", f"Z={edge.hdfs}/z.csv"]
    retry = ["--retries", "1", "--retry-delay", "0.1", *edge.staging()]
    job = edge.start("--dml", gated(edge), *targets, *edge.on("cluster"), *retry)
    assert job.stdout.readline() == "first\n"
    [first] = edge.drivers()
    [second] = set(WORKERS) - {first}
    if cut == "from all":
        edge.hosts.unplug(first)
    else:
        edge.hosts.block(first, HEARTBEATS[edge.manager])
    assert job.stdout.readline() == "first\n"
    eventually(lambda: let_go(edge, second, 2))
    assert job.wait() == 0, job.stderr.read()
    let_go(edge, first, 1)
    edge.hosts.mend()
    eventually(lambda: not edge.drivers(), 180)
    both = ["-nvargs", f"Y={edge.hdfs}/y.csv", f"Z={edge.hdfs}/z.csv"]
    assert edge.run("--dml", "print(sum(read($Y)) + 10 * sum(read($Z)))", *both).stdout == "22.0\n"


@extended
@pytest.mark.parametrize("manager", ["standalone"], indirect=True)
def test_without_a_staging_folder_a_driver_that_is_lost_is_not_run_twice(edge):
    targets = ["-nvargs", f"Y={edge.hdfs}/y.csv", f"Z={edge.hdfs}/z.csv", "--retries", "1"]
    job = edge.start("--dml", gated(edge), *targets, *edge.on("cluster"))
    assert job.stdout.readline() == "first\n"
    [host] = edge.drivers()
    edge.hosts.block(host, MASTER_PORT)
    assert job.wait() == 1 and "may still be running" in job.stderr.read()
    assert len(edge.status()["attempts"]) == 1
    let_go(edge, host, 1)
    eventually(lambda: not edge.drivers())


@extended
def test_status_and_kill_tell_when_the_cluster_is_out_of_reach(edge):
    targets = ["-nvargs", f"Y={edge.hdfs}/y.csv", f"Z={edge.hdfs}/z.csv"]
    job = edge.start("--dml", gated(edge), *targets, *edge.on("cluster"), *edge.staging())
    assert job.stdout.readline() == "first\n"
    assert edge.status()["last_contact"] is None
    edge.hosts.unplug("edge")
    cut = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time() + 1))
    assert eventually(lambda: edge.status()["last_contact"], 120) <= cut
    assert "last contact" in edge.run("status", "last").stdout
    killed = edge.run("kill", "last")
    assert killed.returncode == 1 and "has not confirmed" in killed.stderr, killed.stderr
    assert edge.status()["state"] == "LOST" and edge.drivers()
    edge.hosts.mend()
    assert edge.run("kill", "last").returncode == 0
    assert edge.status()["state"] == "KILLED"
    eventually(lambda: not edge.drivers())
