"""Each input has a limit, and is refused past it without being read to its end."""

import json
import resource
from pathlib import Path

import pytest

from mlsubmit import UsageError, plan, submit, tune
from mlsubmit.options import limits
from tests.support import cli, write
from tests.tables.helpers import stage

pytestmark = pytest.mark.usefixtures("workdir")


@pytest.mark.parametrize("option", ["script", "job", "config", "properties_file"])
def test_an_endless_file(option):
    with pytest.raises(UsageError, match=r"/dev/zero is larger than \d+ MB"):
        plan(**{"script": "demo", option: "/dev/zero"})


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"env": {"A": "é" * 70_000}}, limits.OPTION_TEXT),
        ({"name": "x" * 140_000}, limits.OPTION_TEXT),
        ({"nvargs": {"rows": "x" * 16_000_001}}, limits.ARGUMENT),
        ({"args": range(10**12)}, limits.OPTION_ENTRIES),
        ({"nvargs": dict.fromkeys(range(100_001), 1)}, limits.OPTION_ENTRIES),
    ],
)
def test_options(options, limit):
    with pytest.raises(UsageError, match=limit.amount):
        plan("demo", **options)


@pytest.mark.jvm
def test_options_that_are_too_long_together():
    with pytest.raises(UsageError, match="longer than this system allows"):
        submit("demo", env={f"V{n}": "x" * 100_000 for n in range(100)})


@pytest.mark.jvm
def test_a_script_that_only_the_driver_can_read(workdir, monkeypatch):
    with Path("huge.dml").open("wb") as file:
        file.truncate(limits.SCRIPT.most + 1)
    link = f"<name>fs.viewfs.mounttable.default.link./far</name><value>{workdir.as_uri()}</value>"
    write("core-site.xml", f"<configuration><property>{link}</property></configuration>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(workdir))
    job = submit("viewfs:///far/huge.dml", check=False)
    assert (job.returncode, "larger than 16 MB" in job.cause) == (1, True)


@pytest.mark.parametrize(
    ("files", "size", "limit"),
    [(1001, 0, limits.SOURCED_FILES), (5, 15_000_000, limits.SOURCED_BYTES)],
)
def test_sourced_files(files, size, limit):
    for number in range(files):
        write(f"{number}.dml", "#" * size)
    script = write("s.dml", "".join(f'source("{n}.dml") as n{n}\n' for n in range(files)))
    with pytest.raises(UsageError, match=limit.amount):
        plan(script)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "size", "kind", "sidecar", "limit"),
    [
        (b"1,2\n" * 1_100_000, limits.DATA_LINE.most * 2, "matrix", None, limits.DATA_LINE),
        (b"1 1 1\n", limits.DATA_LINE.most * 2, "matrix", {"format": "text"}, limits.DATA_LINE),
        (b"a,b\n1," + b"x" * 140_000, 0, "frame", None, limits.CELL),
        (b"a,b\n" + b"1,x\n" * 2000 + b"1," + b"x" * 140_000, 0, "frame", None, limits.CELL),
        (b"1" * 4_200_000, limits.SCALAR.most * 2, "scalar", None, limits.SCALAR),
    ],
    ids=["line", "triple", "first cell", "later cell", "scalar"],
)
def test_inputs(workdir, start, size, kind, sidecar, limit):
    with Path("data").open("wb") as file:
        file.write(start)
        file.truncate(max(size, len(start)))
    if sidecar:
        write("data.mtd", json.dumps(sidecar))
    with pytest.raises(UsageError, match=limit.amount):
        stage(workdir, workdir / "data", kind)


def test_a_sidecar(workdir):
    write("data", "1\n")
    Path("data.mtd").symlink_to("/dev/zero")
    with pytest.raises(UsageError, match=limits.SIDECAR.amount):
        stage(workdir, workdir / "data")


@pytest.mark.slow
@pytest.mark.parametrize("item", ["*s", "{*s : 1}"])
@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("job.yaml", ["--job", "job.yaml", "--dry-run"]),
        ("mlsubmit.yaml", ["-f", "demo", "--dry-run"]),
        ("study.yaml", ["tune", "study.yaml"]),
        ("rules.yaml", ["advise", "events", "--rules", "rules.yaml"]),
    ],
)
def test_a_long_string_with_many_aliases(file, words, item):
    """Expanded, it would take 2 GB."""
    write(file, f"name: &s {'x' * 100_000}\nargs: [{', '.join([item] * 20_000)}]\n")
    done = cli(
        *words,
        # OpenBLAS reserves address space for each of its threads.
        env={"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
    )
    assert done.returncode == 2, done.stderr[-500:]
    assert f"{file}:1: with its aliases expanded" in done.stderr
    assert limits.YAML_TEXT.amount in done.stderr and "remove aliases" in done.stderr


def test_studies():
    parameters = "".join(f"  p{n}: {{choice: [1]}}\n" for n in range(1001))
    study = write("study.yaml", f"script: demo\ntarget: {{name: x}}\nparameters:\n{parameters}")
    with pytest.raises(UsageError, match=limits.STUDY_PARAMETERS.amount):
        tune(study)
    with pytest.raises(UsageError, match=limits.PARALLEL_TRIALS.amount):
        tune(study, parallel=10**6)
