"""The docs' examples and the samples in conf/ are run, and generated files are current."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from mlsubmit import get_job, home, plan, submit
from mlsubmit.cli.group import VERBS, group
from mlsubmit.config.layers import keyword_layer, resolve
from mlsubmit.config.sources import gather
from tests.support import ROOT, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
jvm = pytest.mark.jvm


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


@pytest.fixture
def shell(workdir, monkeypatch):
    """Runs a docs example, as bash -e would, in a folder that has the samples."""
    shutil.copytree(ROOT / "conf", "conf")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(example):
        done = subprocess.run(
            ["bash", "-e", write("example.sh", example)], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_generated_files_are_current():
    # In a process of its own, since click remembers how other tests have called a command.
    check = [sys.executable, "-m", "tools.generate", "--check"]
    done = subprocess.run(check, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("verb", VERBS)
def test_each_commands_help_holds_an_example(verb):
    assert "mlsubmit " in group.get_command(None, verb).help


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()


def test_the_sample_profiles_and_the_docs_job_file_load(workdir, monkeypatch):
    write(home.config_file(), (ROOT / "conf/config.yaml").read_text())
    assert "WarmDriver" in plan("demo", profile="interactive").argv
    monkeypatch.setenv("DB_PASSWORD", "x")
    job = write("job.yaml", blocks("docs/options.md", "yaml")[0])
    layers = gather(keyword_layer({}, workdir), job, "cluster")
    spec = resolve(layers, {"job.id": "i", "job.dir": "/d"}).spec
    assert (spec.deploy_mode, spec.timeout, spec.nvargs["checkpoints"].text) == (
        "cluster",
        7200,
        "/d",
    )


@jvm
def test_the_logging_sample_takes_effect(monkeypatch, workdir):
    shutil.copy(ROOT / "conf/log4j2.properties", workdir)
    monkeypatch.setenv("SPARK_CONF_DIR", str(workdir))
    assert "[WARN] " in submit("demo").log_path.read_text()


@jvm
@pytest.mark.parametrize("page", ["docs/jobs.md", "docs/migrating.md"])
def test_shell_examples(page, shell):
    assert "test_r2=0.99" in shell(blocks(page, "sh")[0])


@jvm
def test_the_readme_trains_and_predicts(shell):
    output = shell(next(block for block in blocks("README.md", "sh") if "predict" in block))
    assert float(re.search(r"(?m)^r2=(.*)", output)[1]) > 0.99


@jvm
def test_the_python_example(workdir, capsys):
    exec(blocks("docs/python.md", "python")[0], {})
    printed = capsys.readouterr().out
    assert (printed.count("test_r2=0.99"), "rows must be at least 20" in printed) == (4, True)


@jvm
def test_the_cron_line_is_silent_in_crons_environment(workdir):
    line = blocks("docs/scheduling.md", "crontab")[0].replace(
        "/opt/mlsubmit/bin", str(Path(sys.executable).parent)
    )
    argv = shlex.split(line.replace("/opt/mlsubmit", str(ROOT)))[5:-1]
    bare = {
        "PATH": "/usr/bin:/bin",
        **{k: v for k, v in os.environ.items() if k.startswith(("XDG", "MLS"))},
    }
    done = subprocess.run(argv, env=bare, capture_output=True)
    assert (done.returncode, done.stderr, get_job("nightly-demo").state) == (0, b"", "SUCCEEDED")


@jvm
@pytest.mark.needs("make")
def test_the_makefile(shell):
    x = np.random.default_rng(0).random((30, 2))
    np.savetxt("features.csv", x, delimiter=",")
    np.savetxt("target.csv", x @ [2, 3] + 1)
    write("Makefile", blocks("docs/scheduling.md", "make")[0])
    shell("make predictions.csv")
    assert np.loadtxt("predictions.csv") == pytest.approx(x @ [2, 3] + 1, abs=1e-4)


@jvm
def test_the_airflow_task(workdir, monkeypatch):
    """Airflow's two decorators are stood in for, so that the task's own code runs."""
    sdk = types.SimpleNamespace(
        dag=lambda schedule: lambda function: function, task=lambda function: function
    )
    monkeypatch.setitem(sys.modules, "airflow.sdk", sdk)
    exec(blocks("docs/scheduling.md", "python")[0], {})
    assert get_job("nightly").state == "SUCCEEDED"
