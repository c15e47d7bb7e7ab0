"""Every example in the docs is run. Only a `text` block, which shows output, is not."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlsubmit
from mlsubmit.advice import rulebook
from tests.integrations.airflow_site import Airflow
from tests.support import PAGES, ROOT, write

TRAIN = """
X = ifdef($X, "")
password = ifdef($password, "")
checkpoints = ifdef($checkpoints, "")
solver = ifdef($solver, "cg")
reg = ifdef($reg, 1)
k = ifdef($k, 3)
print("rmse=" + ((reg - 1) ^ 2 + k))
"""
# What a page's examples print between them. Those that name a cluster or a GPU are dry runs.
PRINTS = {
    "README.md": r"(?ms)^  r2 +0\.9.*--master yarn",
    "advice.md": "Advice for train(?s:.*)stage 1",
    "algorithms.md": "model=linreg",
    "checking.md": r"input X: 30 x 4(?s:.*)test_r2=0\.99",
    "clusters.md": "--master yarn(?s:.*)--master spark://(?s:.*)--master k8s://",
    "data.md": r"(?m)^r2=1\.0",
    "dml.md": r"(?s)large=\d.*rank=2.*3 passed",
    "benchmarks.md": r"\A[0-9.E-]+\n\Z",
    "exit-codes.md": "failed with 1",
    "gpus.md": "-gpu force",
    "jobs.md": r"test_r2=0\.99",
    "migrating.md": r"test_r2=0\.99",
    "models.md": r"town +category +encoded as 3 categories",
    "remote.md": "--master yarn(?s:.*)hadoop-aws",
    "install.md": "ok +java",
    "options.md": "--master yarn",
    "python.md": r"test_r2=0\.99(?s:.*)rows must be at least 20(?s:.*)trace=6",
    "scheduling.md": r"(?m)^r2=1\.0(?s:.*)test_r2=0\.99",
    "speed.md": r"test_r2=0\.99",
    "tuning.md": "Best rmse",
    "tutorial.md": r"(?s)ok +java.*r2 +0\.9.*per_room=.*Best rmse.*--master yarn",
}
DRY_RUNS = ("clusters.md", "gpus.md", "remote.md")
# `doctor` has no dry run, and that of a model opens its table. With --help, their flags are parsed.
DRY = """mlsubmit() {
    case "$*" in gpus*) last=;; doctor* | *lake*) last=--help;; *) last=--dry-run;; esac
    command mlsubmit "$@" $last
}
"""
BY_NAME = {page.name: page for page in PAGES}


def examples(name):
    blocks = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", BY_NAME[name].read_text())
    return [(language, text) for language, text in blocks if language != "text"]


class Reader:
    """Follows a page from top to bottom, with the files and names that it takes for granted."""

    def __init__(self, is_dry):
        self.is_dry = is_dry
        shutil.copytree(ROOT / "conf", "conf", ignore=shutil.ignore_patterns("studies"))
        shutil.copy(ROOT / "tests/advice/samples/spark-4.3-skew.jsonl", "event-log")
        write("train.dml", TRAIN)
        x = np.random.default_rng(0).random((30, 2))
        for name, matrix in {"features": x, "new": x, "target": x @ [2, 3] + 1}.items():
            np.savetxt(f"{name}.csv", matrix, delimiter=",")
        sales = pd.DataFrame({"id": range(30), "a": x[:, 0], "b": x[:, 1], "price": x @ [2, 3]})
        Path("sales/year=2025").mkdir(parents=True)
        for name in ("sales.parquet", "sales/year=2025/part-0.parquet"):
            sales.to_parquet(name)
        sales.drop(columns="price").to_excel("new.xlsx", sheet_name="March", index=False)
        model = types.SimpleNamespace(rmse=1, save=lambda path: path.write_text("model"))
        self.names = {"mlsubmit": mlsubmit, "submit": mlsubmit.submit, "train": lambda k: model}
        self.names |= {"frame": pd.DataFrame(x), "array": x @ [2, 3], "json": json, "os": os}
        self.names["Path"] = Path

    def sh(self, text):
        if text.startswith("pip "):
            pass  # tests/project/test_package.py runs a job without those two packages
        elif text.startswith("bin/"):
            # The README's two commands would start these tests again, so CI itself runs them.
            for line in text.splitlines():
                assert line.partition("#")[0].strip() in (ROOT / ".ci/run").read_text()
        else:
            is_dry = self.is_dry or "--master yarn" in text
            script = write("example.sh", DRY * is_dry + text.replace("/etc/hadoop/", ""))
            subprocess.run(["bash", "-eo", "pipefail", script], check=True)

    def python(self, text):
        if "airflow" in text:
            print(Airflow(Path("airflow").absolute(), text).run("dags", "test", "nightly"))
        elif name := re.match(r"# (test_\w+\.py)", text):
            subprocess.run([sys.executable, "-m", "pytest", "-q", write(name[1], text)], check=True)
        elif text.startswith("%"):
            cells = ["import numpy as np; X = np.eye(2)", *re.split(r"\n\n(?=%%)", text)]
            code = f"for cell in {cells!r}: get_ipython().run_cell(cell).raise_error()"
            subprocess.run(
                [sys.executable, "-m", "IPython", "--quick", "--ipython-dir=.", "-c", code],
                check=True,
            )
        else:
            exec(text, self.names)

    def yaml(self, text):
        if "rules:" in text:
            assert rulebook.load(write("rules.yaml", text)) != rulebook.load()
        elif "parameters:" in text:
            name = "other.yaml" if Path("study.yaml").exists() else "study.yaml"
            assert mlsubmit.tune(write(name, text), iter=1).best
        else:
            print(mlsubmit.plan(job=write("job.yaml", text)))

    def crontab(self, text):
        line = text.replace("/opt/mlsubmit/bin", str(Path(sys.executable).parent))
        argv = shlex.split(line.replace("/opt/mlsubmit", str(ROOT)))[5:-1]
        ours = {k: v for k, v in os.environ.items() if k.startswith(("XDG", "MLSUBMIT"))}
        done = subprocess.run(argv, env={"PATH": "/usr/bin:/bin", **ours}, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")

    def make(self, text):
        write("Makefile", text)
        subprocess.run(["make", "predictions.csv"], check=True)
        assert np.loadtxt("predictions.csv") == pytest.approx(np.loadtxt("target.csv"), abs=1e-4)

    def r(self, text):
        if name := re.match(r"# (\w+\.dml)", text):
            write(name[1], text)
        else:
            print(mlsubmit.submit(write("small.dml", text.replace("6000", "60"))).stdout, end="")


def test_every_page_with_an_example_is_followed():
    """The probe runs those of runtime.md."""
    followed = {*PRINTS, "CONTRIBUTING.md", "runtime.md"}
    assert {name for name in BY_NAME if examples(name)} == followed


@pytest.mark.jvm
@pytest.mark.needs("make")
@pytest.mark.parametrize("page", PRINTS)
@pytest.mark.integration
def test_a_pages_examples(page, workdir, monkeypatch, capfd):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("DB_PASSWORD", "example")
    trial = {"params": {"k": 1}, "summary_dir": str(workdir)}
    monkeypatch.setenv("MLSUBMIT_HYPER_CONFIG", json.dumps(trial))
    if page in ("README.md", "options.md", "remote.md", "tutorial.md"):
        monkeypatch.setenv("HADOOP_CONF_DIR", str(workdir))
    reader = Reader(page in DRY_RUNS)
    # A page may show a file after the command that reads it.
    first = sorted(examples(page), key=lambda example: example[0] != "yaml")
    for language, text in examples(page) if page in ("models.md", "tutorial.md") else first:
        getattr(reader, language)(text)
    printed = capfd.readouterr().out
    assert re.search(PRINTS[page], printed)
    if page == "python.md":
        assert printed.count("test_r2=0.99") == 4
    if page == "scheduling.md":
        assert mlsubmit.get_job("nightly-demo").state == "SUCCEEDED"  # cron's
        assert mlsubmit.get_job("nightly.train").state == "SUCCEEDED"  # Airflow's


@pytest.mark.cluster
@pytest.mark.extended
def test_the_example_that_starts_a_cluster(tmp_path):
    (text,) = (text for _, text in examples("CONTRIBUTING.md") if "tests/cluster/start" in text)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "MLSUBMIT_TEST_STATE": str(tmp_path)}
    script = write(tmp_path / "example.sh", text)
    # Without -e, so that the last line stops the cluster whatever happens.
    done = subprocess.run(["bash", script], cwd=ROOT, env=env, capture_output=True, text=True)
    assert (done.returncode, "test_r2=0.99" in done.stdout) == (0, True), done.stderr
