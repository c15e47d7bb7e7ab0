"""A plain run loads the core alone."""

import subprocess
import sys

import pytest

from tests.support import write

CLIENTS = ("models", "tuning", "advice", "report", "airflow", "ipython")
HEAVY = {"click", "yaml", "logging", "numpy", "pyarrow", "pyspark", "systemds"}
PROGRAM = """
import sys
from mlsubmit.cli.main import run_command
assert run_command(sys.argv[1:]) == 0
print(*sys.modules, file=sys.stderr)
"""


@pytest.mark.parametrize("more", [["--dry-run"], pytest.param([], marks=pytest.mark.jvm)])
def test_a_run_imports_no_client_and_nothing_heavy(workdir, more):
    argv = [sys.executable, "-c", PROGRAM, "-f", write("s.dml", "print(1)"), *more]
    subprocess.run(argv, capture_output=True)  # the first job of all reads the table of defects
    loaded = set(subprocess.run(argv, capture_output=True, text=True, check=True).stderr.split())
    assert "mlsubmit.run.supervisor" in loaded
    assert loaded.isdisjoint(HEAVY | {f"mlsubmit.{name}" for name in CLIENTS})
