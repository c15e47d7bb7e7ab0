"""A cluster job that the first release submitted is collected by this one."""

import base64
import getpass
import json
import platform
import subprocess
import sys
import tarfile
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.backends.clusters.site import Gate, Site
from tests.support import COMMAND, FORMATS, ROOT, eventually, restore_job

pytestmark = pytest.mark.cluster

RELEASE = "990aaa5"
SPARK = Path(find_spec("pyspark").origin).parent


def install_release(folder: Path) -> Path:
    """The folder to put on PYTHONPATH."""
    folder.mkdir()
    export = ["git", "-C", ROOT, "archive", "--output", folder / "source.tar", RELEASE]
    done = subprocess.run(export, capture_output=True, text=True)
    if done.returncode:
        pytest.fail(f"git has no commit {RELEASE}; run `git fetch --unshallow`\n{done.stderr}")
    with tarfile.open(folder / "source.tar") as source:
        source.extractall(folder / "source", filter="data")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=folder / "source", check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def assert_collected(site: Site, job: str, output: Path) -> None:
    waited = site.run("wait", job)
    assert waited.returncode == 0, waited.stderr
    assert site.run("logs", job).stdout == "first\nsecond\n"
    assert float(output.read_text()) == 7
    status = site.status(job)
    assert [attempt["state"] for attempt in status["attempts"]] == ["SUCCEEDED"]
    assert status["stats"]["execution_seconds"] > 0
    assert site.active() == []


@pytest.mark.extended
@pytest.mark.parametrize("kind", ["yarn"], indirect=True)
def test_a_job_that_the_release_left_running_is_collected(site, tmp_path):
    installed = install_release(tmp_path / "release")
    env = {**site.env, "PYTHONPATH": str(installed)}
    where = [sys.executable, "-c", "import mlsubmit; print(mlsubmit.__file__)"]
    assert subprocess.check_output(where, env=env, text=True).startswith(str(installed))

    gate = Gate(site.folder / "gate")
    script = f'print("first")\n{gate.dml}Y = as.matrix(7)\nwrite(Y, $Y)\nprint("second")\n'
    words = ["-f", site.write("gated.dml", script), "--out", "Y=y.csv", *site.on("cluster")]
    launcher = subprocess.Popen(
        [*COMMAND, *words], env=env, cwd=site.folder, stdout=subprocess.PIPE, text=True
    )
    site.started.append(launcher)
    assert launcher.stdout.readline() == "first\n"
    # The release notes how far it has read only after printing, and would repeat the line.
    [record] = Path(site.env["XDG_STATE_HOME"]).glob("mlsubmit/jobs/*/record.json")
    stream = f"{staging_folder(record.parent.name)}/stream"
    eventually(
        lambda: (
            json.loads(record.read_text())["cluster"].get("delivered")
            == len(site.hdfs("OPEN", stream))
        )
    )
    launcher.kill()
    launcher.wait()

    assert site.active()
    gate.open()
    assert_collected(site, "gated", site.folder / "y.csv")
    runs = site.hdfs_files(staging_folder(record.parent.name).rpartition("/")[0])
    assert not [path for path in runs if record.parent.name in path]


def staging_folder(job_id: str) -> str:
    return f"/user/{getpass.getuser()}/.mlsubmit/runs/mlsubmit-{job_id}-1-driver"


def replay(site: Site, tag: str, line: str) -> None:
    """Submits a driver that prints what the real one printed."""
    main = "public static void main(String[] words) { System.out.println(words[1]); }"
    source = site.write("Replay.java", f"public class Replay {{ {main} }}")
    subprocess.run(["javac", source], cwd=site.folder, check=True)
    with zipfile.ZipFile(site.folder / "replay.jar", "w") as jar:
        jar.write(site.folder / "Replay.class", "Replay.class")
    submit = [SPARK / "bin/spark-submit", *site.on("cluster"), "--driver-memory", "600m"]
    submit += ["--class", "Replay", site.folder / "replay.jar", tag, line]
    env = {**site.env, "SPARK_HOME": str(SPARK)}
    subprocess.run(submit, env=env, check=True, capture_output=True)


@pytest.mark.extended
@pytest.mark.needs("javac")
def test_a_handle_and_a_stream_of_format_1_are_collected(site, tmp_path):
    """The sample moves to this host and cluster. On YARN, its application has been forgotten."""
    sample, user = FORMATS / "in-flight-1" / site.kind, tmp_path / "user"
    folder = restore_job(sample, user, Path(site.env["XDG_STATE_HOME"]))
    record = json.loads((folder / "record.json").read_text())
    record["host"], handle = platform.node(), record["cluster"]
    handle["env"] = {name: site.env[name] for name in handle["env"]}
    handle["spark_home"] = str(SPARK)
    handle["master"] = record["options"]["master"] = site.master
    (folder / "record.json").write_text(json.dumps(record))
    stored = json.loads((sample / "stream.json").read_text())
    stream = stored["stream"].encode(stored["encoding"])

    if site.kind == "yarn":
        site.hdfs("CREATE", f"{staging_folder(record['id'])}/stream", stream, overwrite="true")
    else:
        replay(site, handle["tag"], f"mlsubmit-stream 0 {base64.b64encode(stream).decode()}")
    assert_collected(site, record["id"], user / "project/y.csv")
