"""First and repeat submissions to YARN, beside plain spark-submit, on the test cluster."""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import measure
from benchmarks.peers import MLSUBMIT
from mlsubmit.host import javaopts
from mlsubmit.host.installation import find_installation
from mlsubmit.host.site import site_properties
from tests.cluster import control

SCRIPT = "print(sum(seq(1, 1000) * 2))\n"
RESULT = "1001000.0"
TARGETS = {"first": 1.0, "repeat": 0.6}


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


def _run(argv: list[str], *, prints: bool = True) -> measure.Sample:
    sample = measure.run(argv)
    if prints and RESULT not in sample.stdout:
        raise SystemExit(f"{argv[0]} printed {sample.stdout[-1000:]!r}")
    return sample


def _compare(mode: str, rounds: int) -> bool:
    script = Path("sum.dml").absolute()
    script.write_text(SCRIPT)
    ours = [
        MLSUBMIT,
        "-f",
        str(script),
        "-exec",
        "spark",
        "--master",
        "yarn",
        "--deploy-mode",
        mode,
    ]

    def with_empty_cache() -> measure.Sample:
        return _run([*ours, "--conf", f"spark.mlsubmit.stagingDir=benchmark/{os.urandom(4).hex()}"])

    contenders = {
        # In cluster mode, spark-submit leaves the script's output on the cluster.
        "spark-submit": partial(_run, plain_command(script, mode), prints=mode == "client"),
        "first": with_empty_cache,
        "repeat": partial(_run, ours),
    }
    # It fills the cache, and nobody pays for the first application of a new cluster.
    contenders["repeat"]()
    found = measure.interleave(contenders, rounds)
    print(", ".join(f"{name} {measure.median(each):.1f} s" for name, each in found.items()))
    met = [
        measure.judge(name, measure.ratios(found[name], found["spark-submit"]), most)
        for name, most in TARGETS.items()
    ]
    return all(met)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks clusters", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--deploy-mode", choices=("client", "cluster"), default="client")
    options = parser.parse_args(argv)
    os.environ.update(control.start(["yarn"]))
    try:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            return 0 if _compare(options.deploy_mode, options.rounds) else 1
    finally:
        control.stop("yarn")
