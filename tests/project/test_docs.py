"""The docs' links hold, the samples in conf/ work, and generated files are current."""

import re
import shutil
import subprocess
import sys

import pytest

from mlsubmit import plan, submit
from mlsubmit.cli.group import VERBS, group
from mlsubmit.host import folders
from mlsubmit.options.layers import keyword_layer, resolve
from mlsubmit.planning.profiles import gather
from tests.support import PAGES, ROOT, write

jvm = pytest.mark.jvm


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
    assert page.name == "README.md" or f"({page.relative_to(ROOT)})" in PAGES[0].read_text()


def test_the_sample_profiles_and_the_docs_job_file_load(workdir, monkeypatch):
    write(folders.config_file(), (ROOT / "conf/config.yaml").read_text())
    assert "mlsubmit.driver.WarmDriver" in plan("demo", profile="interactive").argv
    monkeypatch.setenv("DB_PASSWORD", "x")
    example = re.search(r"(?ms)^```yaml\n(.*?)^```", (ROOT / "docs/options.md").read_text())[1]
    layers = gather(keyword_layer({}, workdir), write("job.yaml", example), "cluster")
    spec = resolve(layers, {"job.id": "i", "job.dir": "/d"}).spec
    assert (spec.deploy_mode, spec.timeout) == ("cluster", 7200)
    assert spec.nvargs["checkpoints"].text == "/d"


@jvm
def test_the_logging_sample_takes_effect(monkeypatch, workdir):
    shutil.copy(ROOT / "conf/log4j2.properties", workdir)
    monkeypatch.setenv("SPARK_CONF_DIR", str(workdir))
    assert "[WARN] " in submit("demo").log_path.read_text()
