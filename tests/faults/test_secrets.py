"""A secret, however it is spelt, is in nothing that mlsubmit or its Spark writes."""

import re
import zipfile
from xml.etree import ElementTree

import pytest

from mlsubmit.cli.main import run_command
from mlsubmit.host import folders
from mlsubmit.host.spark import find_spark
from mlsubmit.options.redaction import Secrets
from tests.faults.secrets import MARK, PASSWORD, WORDS, files_with_the_mark
from tests.support import eventually, processes_naming, start, write

pytestmark = pytest.mark.usefixtures("workdir")


@pytest.mark.parametrize("master", ["local", "yarn", "spark://host:7077"])
def test_a_dry_run_shows_none(master, capfd, monkeypatch, workdir):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(workdir))
    words = ["--dml", "print($password)", "--master", master, *WORDS]
    assert run_command(["run", *words, "--dry-run"]) == run_command(["config", *words]) == 0
    shown = "".join(capfd.readouterr())
    assert "spark.x.oracle" in shown and MARK not in shown


def test_hadoops_own_list_is_covered():
    [jar] = (jar for jar in find_spark(None).jars() if "/hadoop-client-api-" in jar)
    with zipfile.ZipFile(jar) as archive:
        defaults = ElementTree.fromstring(archive.read("core-default.xml"))
    patterns = defaults.findtext("property[name='hadoop.security.sensitive-config-keys']/value")
    keys = [re.sub(r"\.?\*", ".x", each).rstrip("$") for each in patterns.split()]
    assert len(keys) > 15
    assert [key for key in keys if not Secrets({}).hides(f"spark.hadoop.{key}", "value")] == []


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("X", "hdfs://namenode:8020/mail/a@b.csv"),
        ("X", "file:///mail/a@b.csv"),
        ("X", "abfss://box@account.dfs.core.windows.net/x"),
        ("pass", "2"),
        ("first_pass", "TRUE"),
        ("filter", "low pass"),
        ("passengers", "1000"),
        ("spark.io.encryption.keySizeBits", "1024"),
        ("sigma", "0.125"),
    ],
)
def test_look_alikes_are_not_secret(key, value):
    assert not Secrets({}).hides(key, value)


@pytest.mark.parametrize(
    "words",
    [
        f"--master spark://user:{MARK}@localhost:bad",
        f"--master nothing://user:{MARK}@localhost",
        f"--conf spark.password:{MARK}",
        f"--conf spark.password:{MARK}==",
        f"-nvargs password=half {MARK}",
        f"-nvargs password:{MARK}==",
        *(f"--job {name}.yaml" for name in ("alias", "tag", "percent")),
    ],
)
def test_an_error_about_a_malformed_value_does_not_repeat_it(words, capfd):
    for name, sign in {"alias": "*", "tag": "!", "percent": "!a!"}.items():
        write(f"{name}.yaml", f"nvargs:\n  password: {sign}{MARK}\n")
    assert run_command(["--dml", "print(1)", *words.split()]) == 2
    error = capfd.readouterr().err
    assert "error" in error and MARK not in error


@pytest.mark.jvm
@pytest.mark.parametrize("launcher", ["auto", "spark-submit"])
def test_a_failed_job_with_an_event_log_leaves_none(launcher, tempdir, workdir):
    script = 'print(sum(seq(1, 3)))\nprint($password)\nwhile (FALSE) {}\nstop("no " + $password)'
    words = ["-f", write("s.dml", script), "-exec", "spark", "--launcher", launcher, "--advise"]
    with start(*words, *WORDS) as job:
        jvm = eventually(lambda: processes_naming(f"-Djava.io.tmpdir={tempdir}"))
        stdout, stderr = job.communicate()
    assert (job.returncode, stdout) == (1, f"6.0\n{PASSWORD}\n")
    assert MARK not in stderr + str(jvm)
    [log] = folders.jobs_folder().glob("*/events/*")
    assert b"spark.x.oracle" in log.read_bytes()
    assert files_with_the_mark(folders.jobs_folder(), tempdir, workdir) == []
