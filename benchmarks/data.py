"""Time and memory to stage an input, at a tenth of the size and at full size.

python -m benchmarks data [--megabytes 1000]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MOST_MEGABYTES = 500
MOST_GROWTH = 1.5  # of the time per megabyte, from the small file to the large one
COLUMNS = 20
CASES = ("clean", "european", "npy", "frame", "pandas")


def _generate(case: str, path: Path, size: int) -> int:
    """Returns the number of rows."""
    import numpy as np

    block = np.random.default_rng(1).normal(0, 100, (5000, COLUMNS))
    if case == "npy":
        repeats = max(1, size // block.nbytes)
        shape = (len(block) * repeats, COLUMNS)
        with path.open("wb") as out:
            header = {"descr": block.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(out, header)
            out.writelines(block.tobytes() for _ in range(repeats))
        return shape[0]
    cells = [[f"{value:.6f}" for value in row] for row in block]
    if case == "european":
        for row in cells[::10]:
            row[3] = ""
    if case == "frame":
        for number, row in enumerate(cells):
            row[0] = f"town {number % 50}"
    head = ",".join(f"x{i}" for i in range(COLUMNS)) + "\n"
    body = "".join(",".join(row) + "\n" for row in cells)
    if case == "european":
        head, body = (text.translate(str.maketrans(",.", ";,")) for text in (head, body))
    repeats = max(1, size // len(body))
    with path.open("w") as out:
        out.write(head)
        out.writelines(body for _ in range(repeats))
    return len(block) * repeats


def _work(case: str, path: Path) -> None:
    """Runs in a process of its own, so that its peak memory is its own."""
    if case == "pandas":
        import pandas as pd

        rows, linked = len(pd.read_csv(path, float_precision="round_trip")), False
    else:
        from mlsubmit.data import inputs, sidecar

        kind = "frame" if case == "frame" else "matrix"
        bound = inputs.stage(
            "X", str(path), path.parent, kind=kind, csv={}, warn=len, progress=None
        )
        rows, linked = sidecar.read(Path(bound))["rows"], Path(bound).is_symlink()
    status = Path("/proc/self/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    print(json.dumps({"rows": rows, "linked": linked, "peak": peak, "cpu": sum(os.times()[:2])}))


def _measure(case: str, megabytes: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "source"
        rows = _generate(case, path, megabytes * 10**6)
        began = time.perf_counter()
        argv = [sys.executable, "-m", "benchmarks", "data", "--work", case, str(path)]
        found = json.loads(subprocess.check_output(argv))
        found["wall"] = time.perf_counter() - began
    if found["rows"] != rows or found["linked"] != (case == "clean"):
        raise SystemExit(f"{case}: {rows} rows were written, but staging gave {found}")
    return found


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks data", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    if options.work:
        _work(options.work[0], Path(options.work[1]))
        return 0
    met = True
    print(f"{'case':10}{'wall s':>8}{'CPU s':>8}{'peak MiB':>10}{'CPU per MB, large/small':>25}")
    for case in options.cases:
        small, large = (
            _measure(case, size) for size in (options.megabytes // 10, options.megabytes)
        )
        growth = large["cpu"] / small["cpu"] / 10
        print(
            f"{case:10}{large['wall']:8.1f}{large['cpu']:8.1f}{large['peak']:10.0f}{growth:25.2f}",
            flush=True,
        )
        met &= case == "pandas" or (large["peak"] < MOST_MEGABYTES and growth < MOST_GROWTH)
    return 0 if met else 1
