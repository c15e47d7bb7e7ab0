"""A small JVM that answers questions about a cluster and its files: our end of Agent.java.

It uses the client libraries inside Spark, so high availability, Kerberos, proxy users and
kubeconfig files work as they do for spark-submit, and no `yarn` or `kubectl` is needed.
"""

import contextlib
import json
import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mlsubmit.errors import log
from mlsubmit.host import descriptors, javaopts, processes
from mlsubmit.host.cancel import Cancel
from mlsubmit.host.java import Java
from mlsubmit.host.machine import utf8_locale
from mlsubmit.host.site import format_properties
from mlsubmit.host.spark import Spark
from mlsubmit.jvm.build import AGENT, agent_jar

ANSWER_SECONDS = 20
_START_SECONDS = 90
_MARK = b"mlsubmit-agent "
_ONLY_FOR_JOBS = (
    *("spark.files", "spark.archives", "spark.master", "spark.submit.", "spark.plugins"),
    *("spark.eventLog.", "spark.extraListeners", "spark.driver.resource.", "spark.task.resource."),
)


class AgentError(Exception):
    """No answer came. `causes` runs from Java's outermost exception to its deepest."""

    def __init__(self, *causes: str) -> None:
        super().__init__(causes[-1].strip().partition("\n")[0])
        self.causes = causes

    def mentions(self, *words: str) -> bool:
        return any(word in cause for word in words for cause in self.causes)


def with_connectors(
    conf: Mapping[str, str], jars: Sequence[str], packages: Sequence[str]
) -> dict[str, str]:
    """The properties with the job's JARs and packages, which s3a:// and the like need."""
    joined = dict(conf)
    for key, more in (("spark.jars", jars), ("spark.jars.packages", packages)):
        if entries := [*filter(None, (*joined.pop(key, "").split(","), *more))]:
            joined[key] = ",".join(dict.fromkeys(entries))
    return joined


class Agent:
    """Starts on the first question, and again if it has died. It ends when its stdin closes."""

    def __init__(
        self,
        manager: str,
        spark: Spark,
        java: Java,
        conf: Mapping[str, str],
        args: Sequence[str],
        env: Mapping[str, str | None],
        temp: Path,
    ) -> None:
        """`conf` is a job's. `env` is laid over our own environment; None removes a variable."""
        self._manager = manager
        self._spark = spark
        self._java = java
        self._conf = {k: v for k, v in conf.items() if not k.startswith(_ONLY_FOR_JOBS)}
        # Properties find the KDC and trust stores; a debugger's port would clash.
        for key in (javaopts.DRIVER_OPTIONS, javaopts.SITE_DRIVER_OPTIONS):
            options = javaopts.split(conf.get(key, ""))
            self._conf[key] = javaopts.join(each for each in options if each.startswith("-D"))
        self._temp = temp
        self._args = args
        self._env = {"LC_ALL": utf8_locale(), **env}
        self._process: processes.Process | None = None
        self._stdin = self._stdout = self._stderr = -1
        self._replies = bytearray()
        self._log = b""
        self._asked = 0

    def ask(self, question: Mapping[str, Any], seconds: float, cancel: Cancel) -> Any:
        """Its "ask" names a public method of the Java class. Raises `AgentError`."""
        if self._process is None or self._process.poll() is not None:
            self._start(cancel)
        return self._exchange(question, seconds, cancel)

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            descriptors.close(self._stdin, self._stdout, self._stderr)
            if process.poll() is None:
                processes.end(process, patience=0)

    def _start(self, cancel: Cancel) -> None:
        self.close()
        jar = agent_jar(self._manager, self._spark, self._java)
        jar.ensure(cancel)
        folder = Path(tempfile.mkdtemp(prefix="agent-", dir=self._temp))
        try:
            self._spawn(jar.path, folder)
            downloads = "spark.jars.packages" in self._conf
            self._exchange({"ask": "ready"}, _START_SECONDS * (10 if downloads else 1), cancel)
        except BaseException:
            self.close()
            raise
        finally:
            (folder / "properties").unlink(missing_ok=True)  # it may hold secrets

    def _spawn(self, jar: Path, folder: Path) -> None:
        spark, quick = self._spark, javaopts.join(javaopts.SHORT_LIVED)
        (folder / "properties").write_bytes(format_properties(dict(self._conf)))
        (folder / "agent.jar").symlink_to(jar)
        argv = [str(spark.submit), "--master", "local", "--deploy-mode", "client", *self._args]
        argv += ["--driver-memory", "512m", "--properties-file", str(folder / "properties")]
        argv += ["--class", AGENT, (folder / "agent.jar").as_uri(), f"{self._manager.title()}Agent"]
        own_temp = f'{quick} "-Djava.io.tmpdir={folder}"'
        env = {
            **{"SPARK_HOME": str(spark.home), "JAVA_HOME": str(self._java.home), **self._env},
            "SPARK_LAUNCHER_OPTS": f"{quick} {os.environ.get('SPARK_LAUNCHER_OPTS', '')}",
            "JAVA_TOOL_OPTIONS": f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} {own_temp}",
        }
        (stdin, self._stdin), (self._stdout, stdout), (self._stderr, stderr) = (
            descriptors.pipe() for _ in range(3)
        )
        try:
            self._process = processes.spawn(
                argv, env=env, stdin=stdin, stdout=stdout, stderr=stderr
            )
        except OSError as error:
            descriptors.close(self._stdin, self._stdout, self._stderr)
            raise AgentError(f"cannot start {spark.submit}: {error.strerror}") from None
        finally:
            descriptors.close(stdin, stdout, stderr)
        self._replies, self._log = bytearray(), b""

    def _exchange(self, question: Mapping[str, Any], seconds: float, cancel: Cancel) -> Any:
        self._asked += 1
        log("asking %s: %s", self._manager, question["ask"])
        line = json.dumps({**question, "number": self._asked}) + "\n"
        with contextlib.suppress(BrokenPipeError):
            descriptors.write_all(self._stdin, line.encode(), cancel)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for reply in self._receive():
                # An earlier question may have been cancelled before its answer came.
                if reply["number"] == self._asked:
                    if "causes" in reply:
                        raise AgentError(*reply["causes"])
                    return reply["answer"]
            cancel.check()
        self.close()
        raise AgentError(f"timed out: no answer in {seconds:.0f} s")

    def _receive(self) -> list[dict[str, Any]]:
        ready = descriptors.readable([self._stdout, self._stderr])
        if self._stderr in ready and (said := os.read(self._stderr, descriptors.CHUNK_BYTES)):
            self._log = self._log[-descriptors.CHUNK_BYTES :] + said
        elif self._stdout in ready:
            if not (chunk := os.read(self._stdout, descriptors.CHUNK_BYTES)):
                self.close()
                raise AgentError(*self._last_words())
            self._replies += chunk
            if b"\n" in chunk:
                *lines, self._replies = self._replies.split(b"\n")
                return [json.loads(line[len(_MARK) :]) for line in lines if line.startswith(_MARK)]
        return []

    def _last_words(self) -> list[str]:
        lines = self._log.decode(errors="replace").splitlines()
        noise = ("\t", "Picked up ")
        said = [
            x.rstrip() for x in lines if x.strip() and not x.startswith(noise) and " INFO " not in x
        ]
        errors = [
            x for x in said[-60:] if x.startswith(("Exception", "Caused by", "Error", "ERROR"))
        ]
        return errors or said[-1:] or ["spark-submit ended without a word"]
