"""The wheel as a user gets it: elsewhere, not activated, and read-only."""

import os
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.support import ROOT


@pytest.mark.jvm
def test_the_wheel_holds_all_that_a_job_needs(workdir):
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
    command = [sys.executable, "-S", "-m", "mlsubmit", "-f", "demo", "--launcher", "spark-submit"]
    done = subprocess.run(
        command, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr, "test_r2=0.99" in done.stdout) == (0, "", True)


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
