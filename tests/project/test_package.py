"""The wheel as a user gets it: elsewhere, not activated, and read-only."""

import os
import re
import subprocess
import sys
import sysconfig
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from tests.support import ROOT, write


@pytest.mark.jvm
@pytest.mark.needs("unshare")
@pytest.mark.integration
def test_the_wheel_runs_read_only_for_a_user_without_a_home(workdir, tempdir):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", workdir]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(workdir.glob("*.whl"))) as wheel:
        wheel.extractall("site")
        names = wheel.namelist()
    tracked = [
        path for path in (ROOT / "src").rglob("*.*") if path.is_file() and path.suffix != ".pyc"
    ]
    assert {str(path.relative_to(ROOT / "src")) for path in tracked} <= set(names)
    assert any(name.endswith("/licenses/LICENSE") for name in names)
    # -S keeps the clone's editable install out of sight; the dependencies stay in.
    path = os.pathsep.join([str(workdir / "site"), sysconfig.get_path("purelib")])
    env = {name: value for name, value in os.environ.items() if not name.startswith(("XDG", "MLS"))}
    env |= {"PYTHONPATH": path, "HOME": str(workdir / "site"), "TMPDIR": str(tempdir)}
    # In namespaces of its own: the install is mounted read-only, and then root is given up.
    inside = 'for each in "$1" "$2"; do mount --bind -o ro "$each" "$each"; done; shift 2; "$@"'
    command = ["unshare", "-rm", "sh", "-ec", inside, "sh", *path.split(os.pathsep)]
    command += ["unshare", "--map-user=1000", "--map-group=1000", sys.executable, "-S"]
    command += ["-m", "mlsubmit", "-f", "demo", "--launcher", "spark-submit"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, "test_r2=0.99" in done.stdout) == (0, True), done.stderr
    assert re.fullmatch("mlsubmit: warning: .* so this job leaves no record\n", done.stderr)
    assert [each.name for each in tempdir.iterdir()] == ["mlsubmit-cache-1000"]


def test_importing_and_planning_need_no_linux_only_call(workdir):
    code = (
        "import os, select, sys\n"
        "for name in ('sched_getaffinity', 'pidfd_open', 'memfd_create', 'getxattr', 'pipe2'):\n"
        "    vars(os).pop(name, None)\n"
        "del select.epoll\n"
        "import mlsubmit, subprocess, tempfile\n"
        "sys.platform = 'darwin'\n"
        "print(mlsubmit.plan('demo').env['LC_ALL'])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("en_US.UTF-8\n", "")


def test_without_posix_a_job_is_planned_and_then_refused(workdir):
    write("mlsubmit.yaml", "profiles: {default: {retries: 1}}")
    code = (
        "import os, select, signal, subprocess, sys, tempfile, yaml, click\n"
        "for name in ('fork', 'getuid', 'killpg', 'mkfifo', 'sysconf', 'uname'):\n"
        "    delattr(os, name)\n"
        "del select.poll, signal.SIGHUP, signal.SIGKILL, signal.SIGPIPE\n"
        "sys.modules.update(fcntl=None, pwd=None)\n"
        "sys.platform = 'unknown'\n"
        "from mlsubmit.cli.main import run_command\n"
        "print(run_command(['-f', 'demo', '--dry-run']), run_command(['-f', 'demo']))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout[-4:], "use WSL" in done.stderr) == ("0 3\n", True), done.stderr


def test_modules_live_in_folders_and_have_names_of_their_own():
    package = ROOT / "src/mlsubmit"
    loose = {path.name for path in package.glob("*.py")}
    assert loose == {"__init__.py", "__main__.py", "errors.py", "airflow.py", "ipython.py"}
    names = Counter(path.name for path in package.rglob("*.py"))
    assert [name for name, count in names.items() if count > 1] == ["__init__.py"]


@pytest.mark.jvm
def test_an_edge_node_needs_neither_the_pyspark_nor_the_systemds_package(workdir):
    """The site's Spark and runtime are ordinary folders, which Python cannot import."""
    packages, site = Path(sysconfig.get_path("purelib")), workdir / "site"
    site.mkdir()
    for path in packages.iterdir():
        if not path.name.startswith(("pyspark", "py4j", "systemds")):
            (site / path.name).symlink_to(path)
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), str(site)])}
    command = [sys.executable, "-S", "-m", "mlsubmit", "--dml", "print(sum(read($X)))"]
    command += ["--in", f"X={write('x.csv', '1,2')}"]
    bare = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (bare.returncode, "SPARK_HOME" in bare.stderr) == (3, True), bare.stderr
    env |= {"SPARK_HOME": f"{packages}/pyspark", "SYSTEMDS_ROOT": f"{packages}/systemds"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "3.0\n", "")
