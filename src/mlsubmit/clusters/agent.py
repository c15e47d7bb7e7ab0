"""A small JVM that answers questions about a cluster: the Python end of java/Agent.java.

It uses the client libraries inside Spark, so high availability, Kerberos, proxy users and
kubeconfig files work as they do for spark-submit, and no `yarn` or `kubectl` is needed.
"""

import contextlib
import json
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from mlsubmit.host import folders, javaopts
from mlsubmit.host.installation import Installation
from mlsubmit.host.site import format_properties
from mlsubmit.jvm.build import AGENT, agent_jar

# "ask" names a public method of the Java class; the rest are its arguments.
Question = Mapping[str, Any]

START_SECONDS = 90
ANSWER_SECONDS = 20
_MARK = b"mlsubmit-agent "
_QUICK_JVM = javaopts.join(javaopts.SHORT_LIVED)


class AgentError(Exception):
    """No answer came. `causes` runs from Java's outermost exception to its deepest."""

    def __init__(self, *causes: str) -> None:
        super().__init__(causes[-1].strip().partition("\n")[0])
        self.causes = causes

    def mentions(self, *words: str) -> bool:
        return any(word in cause for word in words for cause in self.causes)


class Agent:
    """Starts on the first question, and again if it has died. It ends when its stdin closes."""

    def __init__(
        self,
        java_class: str,
        installation: Installation,
        conf: Mapping[str, str],
        args: Sequence[str],
        env: Mapping[str, str | None],
    ) -> None:
        """`env` is laid over our own environment; None removes a variable."""
        self._java_class = java_class
        self._installation = installation
        self._conf = conf
        self._args = args
        self._env = env
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._log: deque[str] = deque(maxlen=60)
        self._asked = 0
        self._lock = threading.RLock()

    def ask(self, question: Question, seconds: float, checkpoint: Callable[[], None]) -> Any:
        """Raises `AgentError`, or whatever `checkpoint` raises."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start(checkpoint)
            return self._exchange(question, seconds, checkpoint)

    def close(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        assert process.stdin
        with contextlib.suppress(OSError):
            process.stdin.close()
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def _start(self, checkpoint: Callable[[], None]) -> None:
        self.close()
        spark, _, java = self._installation
        jar = agent_jar(self._java_class.removesuffix("Agent").lower(), spark, java)
        jar.ensure()
        # Nothing in here is needed once the agent answers, so no crash can leave it behind then.
        folder = Path(tempfile.mkdtemp(prefix="mlsubmit-agent-", dir=folders.temp_folder()))
        try:
            self._spawn(jar.path, folder)
            downloads = "spark.jars.packages" in self._conf
            self._exchange({"ask": "ready"}, START_SECONDS * (10 if downloads else 1), checkpoint)
        except BaseException:
            self.close()
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _spawn(self, jar: Path, folder: Path) -> None:
        spark = self._installation.spark
        (folder / "properties").write_bytes(format_properties(dict(self._conf)))
        (folder / "agent.jar").symlink_to(jar)
        argv = [str(spark.submit), "--master", "local", "--deploy-mode", "client", *self._args]
        argv += ["--driver-memory", "512m", "--properties-file", str(folder / "properties")]
        argv += ["--class", AGENT, (folder / "agent.jar").as_uri(), self._java_class]
        merged = {
            **os.environ,
            "SPARK_HOME": str(spark.home),
            "JAVA_HOME": str(self._installation.java.home),
            **self._env,
        }
        env = {name: value for name, value in merged.items() if value is not None}
        env["SPARK_LAUNCHER_OPTS"] = f"{_QUICK_JVM} {env.get('SPARK_LAUNCHER_OPTS', '')}"
        own_temp = f'{_QUICK_JVM} "-Djava.io.tmpdir={folder}"'
        env["JAVA_TOOL_OPTIONS"] = f"{env.get('JAVA_TOOL_OPTIONS', '')} {own_temp}"
        try:
            # Its own session: Ctrl-C must not reach it, since it is what kills the application.
            self._process = subprocess.Popen(
                argv,
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise AgentError(f"cannot start {spark.submit}: {error.strerror}") from None
        self._replies = queue.SimpleQueue()
        self._log.clear()
        logger = threading.Thread(target=self._keep_log, args=(self._process.stderr,), daemon=True)
        logger.start()
        listening = (self._process.stdout, self._replies, logger)
        threading.Thread(target=_listen, args=listening, daemon=True).start()

    def _keep_log(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                if not line.startswith((b"\t", b"Picked up ")) and b" INFO " not in line:
                    self._log.append(line.decode(errors="replace").rstrip())

    def _exchange(self, question: Question, seconds: float, checkpoint: Callable[[], None]) -> Any:
        assert self._process and self._process.stdin
        self._asked += 1
        line = json.dumps({**question, "number": self._asked}) + "\n"
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(line.encode())
            self._process.stdin.flush()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                reply = self._replies.get(timeout=0.1)
            except queue.Empty:
                checkpoint()
                continue
            if reply is None:
                self.close()
                raise AgentError(*self._last_words())
            # An earlier question may have been abandoned at a checkpoint.
            if reply["number"] == self._asked:
                if "causes" in reply:
                    raise AgentError(*reply["causes"])
                return reply["answer"]
        self.close()
        raise AgentError(f"timed out: no answer in {seconds:.0f} s")

    def _last_words(self) -> list[str]:
        said = [line for line in self._log if line]
        errors = [
            line for line in said if line.startswith(("Exception", "Caused by", "Error", "ERROR"))
        ]
        return errors or said[-1:] or ["spark-submit ended without a word"]


def _listen(
    stream: IO[bytes], replies: "queue.SimpleQueue[dict[str, Any] | None]", logger: threading.Thread
) -> None:
    with stream:
        for line in stream:
            if line.startswith(_MARK) and line.endswith(b"\n"):
                replies.put(json.loads(line[len(_MARK) :]))
    logger.join(1)
    replies.put(None)
