"""Runs the launcher's behaviour tests on each supported runtime.

python -m tests.matrix [ROW ...] [-- PYTEST OPTIONS]
"""

import os
import subprocess
import sys

from tests.matrix.rows import ROWS
from tests.support import ROOT


def main(words):
    split = words.index("--") if "--" in words else len(words)
    names, options = words[:split] or list(ROWS), words[split + 1 :]
    if unknown := set(names) - set(ROWS):
        sys.exit(f"no row {', '.join(unknown)}; the rows are {', '.join(ROWS)}")
    passed = {}
    for name in names:
        print(f"== {name}", flush=True)
        env = {**os.environ, **ROWS[name]()}
        tests = [
            "tests/launcher",
            *(["tests/matrix/systemml.py"] if "SYSTEMML_HOME" in env else []),
        ]
        command = [sys.executable, "-m", "pytest", "-q", "-n", "2", *tests, *options]
        passed[name] = subprocess.run(command, env=env, cwd=ROOT).returncode == 0
    for name, ok in passed.items():
        print(f"{name}: {'ok' if ok else 'FAILED'}")
    return 0 if all(passed.values()) else 1


sys.exit(main(sys.argv[1:]))
