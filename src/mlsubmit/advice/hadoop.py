"""Reads a log through Spark's own classes: from a Hadoop file system, or in a JVM-only codec."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any

from mlsubmit.errors import SetupError, UsageError
from mlsubmit.host import javaopts, processes
from mlsubmit.host.installation import find_installation
from mlsubmit.host.machine import utf8_locale
from mlsubmit.jvm.build import LOG_READER, log_reader_jar

# Left alone, Hadoop tries a name node that is down for a quarter of an hour.
_GIVE_UP_SOON = {
    "ipc.client.connect.timeout": "5000",
    "ipc.client.connect.max.retries": "2",
    "ipc.client.connect.max.retries.on.timeouts": "2",
    "ipc.client.rpc-timeout.ms": "30000",
    "dfs.client.failover.max.attempts": "4",
}
_SECONDS_TO_EXIT = 30


@contextmanager
def open_log(
    location: str,
    app_id: str | None,
    options: Mapping[str, Any],
    pick: Callable[[list[str]], list[str]],
) -> Iterator[IO[bytes]]:
    """The decoded content of the files that `pick` takes from the listing of `location`."""
    settings = [word for pair in _GIVE_UP_SOON.items() for word in pair]
    command = [*_java(options), LOG_READER, location, app_id or "", *settings]
    env, pipe = {"LC_ALL": utf8_locale()}, processes.PIPE
    with (
        tempfile.TemporaryFile() as errors,
        processes.spawn(command, env=env, stdin=pipe, stdout=pipe, stderr=errors) as jvm,
    ):
        assert jvm.stdin and jvm.stdout
        try:
            listing = []
            while (line := jvm.stdout.readline()).strip():
                listing.append(line.decode(errors="replace").strip())
            if line:
                with suppress(BrokenPipeError), jvm.stdin:
                    jvm.stdin.write("".join(f"{uri}\n" for uri in pick(listing)).encode())
                yield jvm.stdout
            if processes.exit_code(jvm, _SECONDS_TO_EXIT) != 0:
                raise _failure(location, errors)
        finally:
            jvm.kill()


def _java(options: Mapping[str, Any]) -> list[str]:
    installation = find_installation(options.get("spark_home"), options.get("runtime_home"))
    jar = log_reader_jar(installation.spark, installation.java)
    jar.ensure()
    sites = ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_DIST_CLASSPATH")
    class_path = [
        str(jar.path),
        f"{installation.spark.jars_folder}/*",
        str(installation.spark.conf_folder),
        *filter(None, map(os.environ.get, sites)),
    ]
    small = ["-Xmx128m", "-Xmn16m", *javaopts.SHORT_LIVED]
    return [str(installation.java.executable), *small, "-cp", os.pathsep.join(class_path)]


def _failure(location: str, errors: IO[bytes]) -> UsageError | SetupError:
    errors.seek(0)
    last = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
    message = f"cannot read {location}: {last.removeprefix('error: ')}"
    if "does not exist" in last:
        return UsageError(message, "check the path")
    return SetupError(message, "check the URI, your permissions and HADOOP_CONF_DIR")
