"""Runs a request in a JVM that is, or will stay, running."""

import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from mlsubmit.host.files import (
    cache_key,
    identity,
    open_private,
)
from mlsubmit.host.processes import forget
from mlsubmit.launch.cold import CHUNK_BYTES, Channel, start_process, wait_for
from mlsubmit.launch.command import Command
from mlsubmit.launch.pool import Slot
from mlsubmit.launch.prepared import Prepared
from mlsubmit.launch.submission import build_submission

# Variables that the JVM, Spark, Hadoop or a native library reads. DML itself can read none.
_STICKY_VARIABLES = (
    *("JAVA_", "JDK_", "_JAVA", "SPARK_", "HADOOP_", "YARN_", "KRB5", "LD_", "TZ", "TMPDIR"),
    *("OMP_", "OPENBLAS_", "MKL_", "CUDA_", "AWS_", "AZURE_", "GOOGLE_"),
)


def jvm_key(job: Prepared) -> str:
    """Jobs share a JVM only if they agree on all that sticks to one."""
    spec, (spark, runtime, java) = job.spec, job.installation
    anonymous = job.context(1, Path("/"))._replace(tag="warm")
    return cache_key(
        build_submission(job, anonymous),
        (str(spark.home), identity(runtime.jar), str(java.home), job.site),
        (spec.launcher, spec.runtime_arg, spec.blas, job.settings, bool(spec.lineage)),
        (spec.uses_gpu, spec.gpus, spec.gpu_ids, spec.gpu_memory),
        # The inode tells a folder from a new one of the same name.
        (str(job.cwd), job.cwd.stat().st_ino, _umask()),
        sorted(item for item in os.environ.items() if item[0].startswith(_STICKY_VARIABLES)),
    )


def start_jvm(
    slot: Slot, command: Command, temp: Path, cwd: Path, env: Mapping[str, str], fds: Sequence[int]
) -> "subprocess.Popen[bytes]":
    os.mkfifo(temp / "inbox", 0o600)
    with slot.life() as alive, open(slot.log, "ab", opener=open_private) as log:
        log.truncate(0)
        process = start_process(command, cwd, log, env, [*fds, alive])
    forget(process)
    slot.note(pid=process.pid, started=time.time(), jobs=0)
    return process


def run_warm(
    slot: Slot,
    folder: Path,
    channel: Channel,
    log: Callable[[bytes], None],
    checkpoint: Callable[[], None],
) -> None:
    """Returns when the JVM has finished the request in `folder`, or has died.

    The caller releases `channel` when the JVM has opened it.
    """
    with slot.log.open("r+b", buffering=0) as jvm_log:

        def follow() -> None:
            while chunk := jvm_log.read(CHUNK_BYTES):
                log(chunk)

        def tick() -> None:
            follow()
            if not slot.is_alive():
                channel.release()
            checkpoint()

        try:
            inbox = os.open(Path(slot.info()["temp"], "inbox"), os.O_RDWR)
        except (FileNotFoundError, KeyError):
            channel.release()
            return
        try:
            os.write(inbox, os.fsencode(folder) + b"\n")
            wait_for([channel.pump], [channel.pump], tick)
        finally:
            os.close(inbox)
            channel.release()
            follow()
            jvm_log.truncate(0)


def _umask() -> str:
    """Read without setting it, which would race with other threads."""
    try:
        return Path("/proc/self/status").read_text().partition("Umask:")[2].partition("\n")[0]
    except OSError:
        return ""
