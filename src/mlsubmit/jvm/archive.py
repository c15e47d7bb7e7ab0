"""Builds the JVM's class archive (AppCDS) in the background, after a job has run without one."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from mlsubmit.host import artifacts, folders, javaopts, locks
from mlsubmit.host.installation import Installation
from mlsubmit.host.processes import spawn_python
from mlsubmit.launch import direct

_SECONDS_BETWEEN_TRIES = 3600
_SECONDS_TO_BUILD = 900


def look_after(installation: Installation, driver: Path, *, has_run: bool) -> None:
    """Never waits and never fails. A JVM that could not even start casts doubt on the archive."""
    archive = direct.class_archive(installation, driver)
    if not has_run:
        artifacts.discard(archive)
    elif not artifacts.is_sound(archive) and _is_worth_trying(archive):
        import pickle

        with contextlib.suppress(OSError):
            builder = spawn_python(__name__, stdin=-1)
            assert builder.stdin
            with builder.stdin:
                pickle.dump((installation, driver), builder.stdin)


def build(installation: Installation, driver: Path, *, wait: bool = False) -> None:
    archive = direct.class_archive(installation, driver)
    try:
        artifacts.build_once(archive, lambda folder: _dump(installation, driver, folder), wait=wait)
    except (OSError, subprocess.SubprocessError):
        _failure_mark(archive).touch()
        raise


def _is_worth_trying(archive: Path) -> bool:
    with contextlib.suppress(OSError):
        if time.time() - _failure_mark(archive).stat().st_mtime < _SECONDS_BETWEEN_TRIES:
            return False
    return not locks.is_held(Path(f"{archive}.lock"))


def _failure_mark(archive: Path) -> Path:
    return Path(f"{archive}.failed")


def _dump(installation: Installation, driver: Path, folder: Path) -> Path:
    """Runs a script that does a bit of everything, and archives the classes that it loaded."""
    from mlsubmit.launch.request import encode

    script = (folders.PACKAGE / "driver" / "training.dml").read_text()
    prefix = installation.runtime.prefix
    request = {
        "package": [installation.runtime.package],
        "name": ["training.dml"],
        "script": [script],
        "flag": ["-exec", "hybrid", "-stats", "10"],
        "setting": [f"{prefix}.scratch", "scratch", f"{prefix}.localtmpdir", "local"],
    }
    (folder / "input.csv").write_text("1,2\n3,4\n")
    (folder / "input.csv.mtd").write_text('{"data_type": "matrix", "rows": 2, "cols": 2}')
    (folder / "request").write_bytes(encode(request))
    java = [
        str(installation.java.executable),
        *("-Xmx1g", "-XX:-UsePerfData", "-Djava.io.tmpdir=."),
        *direct.own_options("WARN"),
        *javaopts.runtime_options(installation),
        *("-cp", os.pathsep.join(direct.class_path(installation, driver))),
    ]
    spark = ("master=local[2]", "app.name=training", "ui.enabled=false", "driver.host=localhost")
    train = ["-XX:DumpLoadedClassList=classes.txt", "-XX:TieredStopAtLevel=1"]
    train += [*(f"-Dspark.{each}" for each in spark), "Driver", "."]
    dump = ["-Xshare:dump", "-XX:SharedClassListFile=classes.txt", "-XX:SharedArchiveFile=new.jsa"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("SPARK_")}
    for step in (train, dump):
        subprocess.run(
            [*java, *step],
            cwd=folder,
            env=env,
            capture_output=True,
            timeout=_SECONDS_TO_BUILD,
            check=True,
        )
    return folder / "new.jsa"


if __name__ == "__main__":
    import pickle

    os.nice(15)
    build(*pickle.load(sys.stdin.buffer))
