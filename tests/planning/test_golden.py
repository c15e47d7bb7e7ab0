"""The whole dry run of each master and deploy mode, against a text file in golden/.

After an intended change, MLSUBMIT_UPDATE_GOLDEN=1 rewrites the files; read their diff.
"""

import json
import os
import re
import runpy
import signal
import sys
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

import pytest

from tests.support import write

GOLDEN = Path(__file__).with_name("golden")
SECRET = "hunter2"

JOB = [
    *("-f", "train.dml", "--in", "X=x.csv", "--out", "B=b.csv", "-nvargs", "reg=0.1", "label=a b"),
    *("--conf", "spark.locality.wait=0", f"spark.hadoop.fs.s3a.secret.key={SECRET}"),
    *("--conf", "spark.driver.extraJavaOptions=-Dteam=ml"),
    *("--env", "REGION=west", f"API_TOKEN={SECRET}"),
    *("-stats", "5", "--set", "sysds.optlevel=3", "--blas", "java"),
]
MEMORY = ["--driver-memory", "1100m"]
FILES = [*MEMORY, "--files", "lookup.csv#table.csv", "--jars", "udf.jar"]
SIZES = [*FILES, "--num-executors", "3", "--executor-memory", "2g", "--executor-cores", "2"]
YARN = [*SIZES, "--master", "yarn", "--queue", "research"]
STANDALONE = [*SIZES, "--master", "spark://127.0.0.1:7077"]
KUBERNETES = [*SIZES, "--master", "k8s://https://127.0.0.1:6443", "--namespace", "research"]
KUBERNETES += ["--image", "example.invalid/spark:3.5"]
UPLOADS = ["--conf", "spark.kubernetes.file.upload.path=s3a://bucket/uploads"]
STAGING = ["--conf", "spark.mlsubmit.stagingDir=hdfs:///staging"]
CLUSTER = ["--deploy-mode", "cluster", "--driver-cores", "2"]

CASES = {
    "local-direct": [],
    "local-spark-submit": [*FILES, "--master", "local[2]", "--launcher", "spark-submit"],
    "local-warm": [*MEMORY, "--warm"],
    "local-gpu": [*MEMORY, "-gpu", "force", "--gpus", "2", "--gpu-memory", "10g"],
    "yarn-client": YARN,
    "yarn-cluster": [*YARN, *CLUSTER],
    "yarn-cluster-gpu": [*YARN, *CLUSTER, "--gpus", "2"],
    "standalone-client": STANDALONE,
    "standalone-cluster": [*STANDALONE, *CLUSTER],
    "standalone-cluster-staging": [*STANDALONE, *CLUSTER, *STAGING],
    "standalone-cluster-gpu": [*STANDALONE, *CLUSTER, "--gpus", "2"],
    "kubernetes-client": KUBERNETES,
    "kubernetes-cluster": [*KUBERNETES, *CLUSTER, *UPLOADS],
    "kubernetes-cluster-gpu": [*KUBERNETES, *CLUSTER, *UPLOADS, "--gpus", "2"],
}


@pytest.fixture
def project(workdir, tmp_path, monkeypatch):
    """A user's folder, with nothing of this machine's Spark, Hadoop or Java settings."""
    for name in list(os.environ):
        if re.match(r"SPARK_|SYSTEM(DS|ML)_|HADOOP_|KUBECONFIG|CUDA_|_?(JDK_)?JAVA_.*OPT", name):
            monkeypatch.delenv(name)
    # An empty cache has no class archive.
    for name, folder in {"MLSUBMIT_CACHE": "cache", "TMPDIR": "tmp"}.items():
        (tmp_path / folder).mkdir(mode=0o700)
        monkeypatch.setenv(name, str(tmp_path / folder))
    for name in ("LOGNAME", "USER"):
        monkeypatch.setenv(name, "alice")
    site = write(tmp_path / "hadoop/yarn-site.xml", "<configuration/>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(site.parent))
    write("train.dml", "X = read($X)\nprint($label)\nB = X * $reg\nwrite(B, $B)\n")
    for name in ("x.csv", "lookup.csv", "udf.jar"):
        write(name, "1,2\n3,4\n")


@pytest.fixture
def dry_run(project, monkeypatch, capfd):
    """The command line in this process, which gets its signal handlers back."""

    def run(words):
        monkeypatch.setattr(sys, "argv", ["mlsubmit", *words, "--dry-run", "--json"])
        with pytest.raises(SystemExit) as ending:
            runpy.run_module("mlsubmit", run_name="__main__")
        out, err = capfd.readouterr()
        assert not ending.value.code, err
        return out, err

    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    yield run
    for number, handler in handlers.items():
        if signal.getsignal(number) != handler:
            signal.signal(number, handler)


def neutral(text, tmp_path, home):
    """Without what differs from one machine or run to the next."""
    places = {
        **{Path(find_spec(name).origin).parent: name for name in ("pyspark", "systemds")},
        Path(find_spec("mlsubmit").origin).parent: "mlsubmit",
        **{tmp_path / name: name for name in ("work", "cache", "tmp", "hadoop")},
        home: "home",
    }
    for path, name in places.items():
        text = text.replace(str(path.resolve()), f"<{name}>").replace(str(path), f"<{name}>")
    for pattern, placeholder in {
        r'"[^"]*/bin/java"': '"<java>/bin/java"',
        r'(?<="JAVA_HOME": ")[^"]*': "<java>",
        r"\b(C|en_US)\.UTF-8": "<locale>",
        r"(?<![0-9a-f])[0-9a-f]{16}(?![0-9a-f])": "<key>",
        r"(?<![0-9a-f])[0-9a-f]{12}(?![0-9a-f])": "<id>",
        r"(?<=-)\d+(\.\d+)+(?=[\w-]*\.jar)": "<version>",
        r'(?<="java": ")\d[^"]*': "<version>",
        r"(?<=-Xmx)(?!1100m)\d+[mg]|(?<=spark\.driver\.memory=)(?!1100m)\d+[mg]": "<default>",
        r"(?<=<mlsubmit>/)(\w+/)+": ".../",
        r'(?<="PATH": ")[^"]*': "<path>",
        rf"(?<=/warm/){re.escape(os.uname().nodename)}\b": "<host>",
    }.items():
        text = re.sub(pattern, placeholder, text)
    return text


def pieces(word):
    """A class path, a list of files or a string of Java options, cut after each separator."""
    parts = re.split(r"(?<=\.jar:)|(?<=,)(?=<|file:)|(?= -)", word)
    for folder, run in groupby(parts, lambda part: re.findall(r"^<\w+>/(?:jars|lib)/", part)):
        jars = list(run)
        yield from [f"{folder[0]}(many)"] if folder and len(jars) > 20 else jars


def lines(value, indent=""):
    """One word a line. A line that starts with + continues the word above."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{indent}{key}:"
            yield from lines(item, indent + "  ")
    elif isinstance(value, list):
        for item in value:
            yield from lines(item, indent)
    else:
        first, *rest = pieces(value if isinstance(value, str) and value else json.dumps(value))
        yield indent + first
        yield from (f"{indent}  +{piece}" for piece in rest)


@pytest.mark.parametrize("case", CASES)
def test_the_dry_run_is_as_recorded(case, dry_run, tmp_path, own_home):
    out, err = dry_run([*JOB, *CASES[case]])
    assert SECRET not in out + err
    shown = "\n".join(lines(json.loads(neutral(out, tmp_path, own_home)))) + "\n"
    golden = GOLDEN / f"{case}.txt"
    if os.environ.get("MLSUBMIT_UPDATE_GOLDEN") == "1":
        write(golden, shown)
    assert shown == golden.read_text(encoding="utf-8")


def test_every_golden_file_has_its_case():
    assert {path.stem for path in GOLDEN.iterdir()} == set(CASES)
