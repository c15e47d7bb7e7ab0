"""Builds the JVM's class archive (AppCDS) in the background, after a job has run without one."""

import contextlib
import os
import sys
import time
from pathlib import Path

from mlsubmit.host import artifacts, folders, locks, processes
from mlsubmit.host.blas import automatic_blas
from mlsubmit.host.files import cache_key, identity, write_atomically
from mlsubmit.host.installation import Installation
from mlsubmit.host.java import Java
from mlsubmit.host.runtime import find_runtime
from mlsubmit.host.spark import find_spark
from mlsubmit.jvm import hadoop_defaults, probe
from mlsubmit.jvm.build import DRIVER, driver_jar
from mlsubmit.jvm.classpath import LOCAL_SPARK, LOCAL_SPARK_ENV, helper_command, runtime_jar
from mlsubmit.jvm.protocol import encode, own_request

_TRAINING = Path(__file__).with_name("training.dml")
_SECONDS_BETWEEN_TRIES = 3600
_SECONDS_TO_BUILD = 900


def class_archive(installation: Installation) -> Path:
    """The path of the class-data archive. Use it only if `artifacts.is_sound`."""
    spark, _, java = installation
    driver = driver_jar(installation).path
    copies = runtime_jar(installation), hadoop_defaults.jar(spark)
    inputs = (driver, _TRAINING, *copies, spark.jars_folder, java.executable)
    key = cache_key(java.version, [identity(path) for path in inputs if path.exists()])
    return folders.cache_folder() / f"classes-{key}.jsa"


def look_after(installation: Installation, *, has_run: bool) -> None:
    """Builds or drops the archive in the background. It never waits and never fails."""
    spark, runtime, java = installation
    archive = class_archive(installation)
    if not has_run:
        artifacts.discard(archive)
    elif not artifacts.is_sound(archive) and _is_worth_trying(archive):
        places = map(str, (spark.home, runtime.jar, java.home))
        with contextlib.suppress(OSError):
            processes.spawn_python(__name__, *places, java.version)


def build(installation: Installation, *, wait: bool = False) -> None:
    probe.prepare(installation)
    archive = class_archive(installation)
    try:
        artifacts.build_once(archive, lambda folder: _dump(installation, folder), wait=wait)
    except OSError as error:
        write_atomically(_failure_mark(archive), f"{error}\n".encode())
        raise


def _is_worth_trying(archive: Path) -> bool:
    with contextlib.suppress(OSError):
        if time.time() - _failure_mark(archive).stat().st_mtime < _SECONDS_BETWEEN_TRIES:
            return False
    return not locks.is_held(Path(f"{archive}.lock"))


def _failure_mark(archive: Path) -> Path:
    return Path(f"{archive}.failed")


def _dump(installation: Installation, folder: Path) -> Path:
    """Runs a script that does a bit of everything, and archives the classes that it loaded."""
    blas = automatic_blas()[0]
    request = own_request(_TRAINING.read_text(), installation.runtime, "-stats", "10", blas=blas)
    write_atomically(folder / "request", encode(request, installation.runtime))
    write_atomically(folder / "input.csv", b"1,2\n3,4\n")
    write_atomically(folder / "input.csv.mtd", b'{"data_type": "matrix", "rows": 2, "cols": 2}')
    train = ["-XX:DumpLoadedClassList=classes.txt", "-XX:TieredStopAtLevel=1"]
    train += [*LOCAL_SPARK, DRIVER, "."]
    dump = ["-Xshare:dump", "-XX:SharedClassListFile=classes.txt", "-XX:SharedArchiveFile=new.jsa"]
    for step in (train, dump):
        argv = [*helper_command(installation), *step]
        done = processes.run(argv, timeout=_SECONDS_TO_BUILD, env=LOCAL_SPARK_ENV, cwd=folder)
        if done.returncode != 0:
            raise ChildProcessError(os.fsdecode(done.stdout + done.stderr))
    return folder / "new.jsa"


if __name__ == "__main__":
    os.nice(15)
    spark_home, jar, java_home, version = sys.argv[1:]
    found = find_spark(spark_home), find_runtime(jar), Java(Path(java_home), version, "the job")
    build(Installation(*found))
