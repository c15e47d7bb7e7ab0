"""Staging and writing, each against pyarrow's own streaming read or bare write of the same data.

python -m benchmarks data [--megabytes 200] [--large 2000] [--rounds 5] [--cases ...]
"""

import argparse
import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import measure

MOST_RATIO = 1.5
MOST_MEGABYTES = 500
MOST_GROWTH = 1.5  # of the time per megabyte, from a tenth of the size to the whole
READS = ("clean", "european", "parquet", "frame")
WRITES = ("to-csv", "to-parquet", "to-arrow")
SCALES = {"large": 20, "wide": 100_000}
CASES = (*READS, *WRITES, *SCALES)

STAGE = """
import sys
from pathlib import Path
from mlsubmit.tables import inputs
from mlsubmit.tables.stage import stage
from mlsubmit.tables.options import Choices
from mlsubmit.tables.context import Progress
from mlsubmit.host.cancel import Cancel

source, folder, kind = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
given = {"X": inputs.Input(source, {"data_type": kind})}
reader = inputs.Reader("org.apache.sysds", "3.4.0")
path = stage(given, folder, folder, Choices(), reader, Progress(Cancel(), len))["X"]
print(Path(path + ".mtd").read_text())
"""
READ = """
import sys
source, case = sys.argv[1:]
if case == "parquet":
    from pyarrow import parquet
    batches = parquet.ParquetFile(source).iter_batches()
else:
    from pyarrow import csv
    delimiter, mark = ";," if case == "european" else ",."
    options = csv.ParseOptions(delimiter=delimiter), csv.ConvertOptions(decimal_point=mark)
    batches = csv.open_csv(source, None, *options)
print('{"rows": %d}' % sum(map(len, batches)))
"""
CONVERT = """
import sys
from pathlib import Path
from mlsubmit.tables import export
from mlsubmit.tables.context import Progress
from mlsubmit.host.cancel import Cancel

with open(sys.argv[2], "wb") as out:
    export.convert(Path(sys.argv[1]), out, Path(sys.argv[2]), None, Progress(Cancel(), print))
"""
# From a mapped Arrow file, which costs nothing to read.
WRITE = """
import sys
import pyarrow as pa

table, target = pa.ipc.open_file(pa.memory_map(sys.argv[1])).read_all(), sys.argv[2]
if target.endswith("csv"):
    from pyarrow import csv
    csv.write_csv(table, target)
elif target.endswith("parquet"):
    from pyarrow import parquet
    parquet.write_table(table, target)
else:
    with pa.ipc.new_file(target, table.schema) as writer:
        writer.write_table(table)
"""


def _python(code: str, *words: object, fresh: Path) -> measure.Sample:
    """What an earlier round left is removed outside the timing."""
    shutil.rmtree(fresh, ignore_errors=True)
    fresh.mkdir()
    return measure.run([sys.executable, "-c", code, *words])


def _numbers(rows: int, columns: int) -> np.ndarray:
    return np.random.default_rng(1).normal(0, 100, (rows, columns)).round(6)


def _arrow_table(megabytes: int):
    """As many rows as a CSV of that size has."""
    import pyarrow as pa

    columns = _numbers(20, megabytes * 10**6 // 215)
    return pa.table({f"x{i}": column for i, column in enumerate(columns)})


def _write_csv(case: str, path: Path, megabytes: int, columns: int = 20) -> int:
    """Returns the number of rows."""
    cells = [[f"{value:.6f}" for value in row] for row in _numbers(100_000 // columns, columns)]
    for number, row in enumerate(cells):
        if case == "european" and number % 10 == 0:
            row[3] = ""
        if case == "frame":
            row[0] = f"town {number % 50}"
    head = ",".join(f"x{i}" for i in range(columns)) + "\n"
    body = "".join(",".join(row) + "\n" for row in cells)
    if case == "european":
        head, body = (text.translate(str.maketrans(",.", ";,")) for text in (head, body))
    repeats = max(1, megabytes * 10**6 // len(body))
    with path.open("w") as out:
        out.write(head)
        out.writelines(body for _ in range(repeats))
    return len(cells) * repeats


def _prepare(case: str, folder: Path, megabytes: int) -> None:
    """Runs in a process of its own: a child's peak memory starts at its parent's."""
    import pyarrow as pa
    from pyarrow import parquet

    if case in ("clean", "european", "frame"):
        _write_csv(case, folder / "source", megabytes)
        return
    table = _arrow_table(megabytes)
    parquet.write_table(table, folder / "source")
    with pa.ipc.new_file(folder / "table", table.schema) as writer:
        writer.write_table(table)


def _compare(case: str, folder: Path, options: argparse.Namespace) -> bool:
    prepare = ["-m", "benchmarks", "data", "--megabytes", options.megabytes, "--prepare"]
    measure.run([sys.executable, *prepare, case, folder])
    source, out = folder / "source", folder / "out"
    run = partial(_python, fresh=out)
    if case in READS:
        ours = partial(run, STAGE, source, out, "frame" if case == "frame" else "matrix")
        theirs = partial(run, READ, source, case)
    else:
        _python(STAGE, source, folder / "blocks", "matrix", fresh=folder / "blocks")
        target = out / f"x.{case.removeprefix('to-')}"
        ours = partial(run, CONVERT, folder / "blocks/X/data", target)
        theirs = partial(run, WRITE, folder / "table", target)
    ours(), theirs()
    found = measure.interleave({"ours": ours, "theirs": theirs}, options.rounds)
    counts = {json.loads(each[0].stdout or "{}").get("rows") for each in found.values()}
    if len(counts) > 1:
        raise SystemExit(f"{case}: the two disagree on the number of rows: {counts}")
    seconds = " against ".join(f"{measure.median(each):.2f} s" for each in found.values())
    return measure.judge(f"{case}: {seconds}", measure.ratios(*found.values()), MOST_RATIO)


def _scale(case: str, folder: Path, options: argparse.Namespace) -> bool:
    source, out, samples = folder / "source", folder / "out", []
    for megabytes in (options.large // 10, options.large):
        rows = _write_csv("clean", source, megabytes, SCALES[case])
        samples.append(_python(STAGE, source, out, "matrix", fresh=out))
        if json.loads(samples[-1].stdout)["rows"] != rows:
            raise SystemExit(f"{case}: {rows} rows were written, but not staged")
    small, large = samples
    label = f"{case}: {large.seconds:.1f} s"
    is_linear = measure.judge(f"{label}, growth", [large.seconds / small.seconds / 10], MOST_GROWTH)
    return measure.judge(f"{label}, peak MB", [large.peak_megabytes], MOST_MEGABYTES) and is_linear


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks data", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--large", type=int, default=2000, help="megabytes for large and wide")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--prepare", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args(argv)
    if options.prepare:
        _prepare(options.prepare[0], Path(options.prepare[1]), options.megabytes)
        return 0
    print(f"{measure.hardware()}; whole processes, mlsubmit against pyarrow")
    met = True
    for case in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            met &= (_scale if case in SCALES else _compare)(case, Path(folder), options)
    return 0 if met else 1
