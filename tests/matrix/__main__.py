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
        row = ROWS[name]()
        command = [row.python, "-m", "pytest", "-q", "-n", "2", *row.tests, *options]
        done = subprocess.run(command, env={**os.environ, **row.env}, cwd=ROOT)
        passed[name] = done.returncode == 0
    for name, ok in passed.items():
        print(f"{name}: {'ok' if ok else 'FAILED'}")
    return 0 if all(passed.values()) else 1


sys.exit(main(sys.argv[1:]))
