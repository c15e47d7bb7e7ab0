"""First and repeat submissions to YARN, beside plain spark-submit, on the test cluster."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mlsubmit.host import javaopts
from mlsubmit.host.installation import find_installation
from mlsubmit.host.site import site_properties
from tests.cluster import control

SCRIPT = "print(sum(seq(1, 1000) * 2))\n"
RESULT = "1001000.0"


def plain_command(script: Path, mode: str) -> list[str]:
    installation = find_installation(None, None)
    runtime, site = installation.runtime, site_properties(installation.spark, None)
    options = javaopts.join(javaopts.runtime_options(installation))
    argv = [str(installation.spark.submit), "--master", "yarn", "--deploy-mode", mode]
    for key in ("spark.driver.extraJavaOptions", "spark.executor.extraJavaOptions"):
        argv += ["--conf", f"{key}={options} {site.get(key, '')}"]
    argv += [
        "--files",
        str(script),
        "--class",
        f"{runtime.package}.api.DMLScript",
        str(runtime.jar),
    ]
    return [*argv, "-f", script.name, "-exec", "spark"]


def timed(argv: list[str], folder: Path, *, prints: bool) -> float:
    began = time.perf_counter()
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    if done.returncode or (prints and RESULT not in done.stdout):
        raise SystemExit(f"{argv[0]} failed:\n{done.stdout[-1000:]}{done.stderr[-2000:]}")
    return seconds


def measure(folder: Path, mode: str, rounds: int) -> dict[str, list[float]]:
    script = folder / "sum.dml"
    script.write_text(SCRIPT)
    ours = [sys.executable, "-m", "mlsubmit", "-f", str(script), "-exec", "spark"]
    ours += ["--master", "yarn", "--deploy-mode", mode]
    times: dict[str, list[float]] = {"spark-submit": [], "first": [], "repeat": []}
    for _ in range(rounds):
        # A new staging folder is an empty cache.
        fresh = ["--conf", f"spark.mlsubmit.stagingDir=mlsubmit-benchmark/{os.urandom(4).hex()}"]
        times["first"].append(timed([*ours, *fresh], folder, prints=True))
        # In cluster mode, spark-submit leaves the script's output on the cluster.
        times["spark-submit"].append(
            timed(plain_command(script, mode), folder, prints=mode == "client")
        )
        times["repeat"].append(timed([*ours, *fresh], folder, prints=True))
    return times


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks clusters", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--deploy-mode", choices=("client", "cluster"), default="client")
    options = parser.parse_args(argv)
    os.environ.update(control.start(["yarn"]))
    try:
        with tempfile.TemporaryDirectory() as folder:
            times = measure(Path(folder), options.deploy_mode, options.rounds)
    finally:
        control.stop("yarn")
    print(f"{options.deploy_mode} mode    seconds  range        ratio to spark-submit")
    for name, taken in times.items():
        ratio = statistics.median(a / b for a, b in zip(taken, times["spark-submit"], strict=True))
        spread = f"{min(taken):4.1f} - {max(taken):4.1f}"
        print(f"{name:14}{statistics.median(taken):7.1f}  {spread}  {ratio:5.2f}")
    return 0
