"""Trials that run any program, which finds its parameters in MLSUBMIT_HYPER_CONFIG."""

import json
import math
import shlex
import threading
import time
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from mlsubmit.errors import SetupError, UsageError
from mlsubmit.host import processes
from mlsubmit.host.workspace import Workspace
from mlsubmit.options.jobfile import table_layer
from mlsubmit.options.layers import resolve
from mlsubmit.options.redaction import Scrubber, Secrets
from mlsubmit.options.yamlfile import Items, Table
from mlsubmit.tuning.space import Params
from mlsubmit.tuning.study import Study
from mlsubmit.tuning.trials import Trial, digest, measure

VARIABLE = "MLSUBMIT_HYPER_CONFIG"

_KEYS = ("command", "env", "timeout", "version")
_SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1", "&>"}
_GRACE_SECONDS = 3
_PROGRAM_SUFFIXES = (".py", ".sh", ".R", ".r", ".jl", ".dml")
_POLL_SECONDS = 0.005
_LONGEST_LINE = 1 << 16


class CommandRunner:
    """Each trial is a process group, started in the study file's folder and ended as a whole."""

    def __init__(self, study: Study) -> None:
        hint = "a study runs a script, a job or a command; a command takes env and timeout"
        study.work.check_keys(_KEYS, hint)
        self._study = study
        self._cwd = study.path.parent
        self._where = study.work.place("command")
        self._argv = _words(study.work)
        options = resolve([table_layer(study.work, self._cwd, ("command", "version"))], {})
        self._env, self._timeout = options.spec.env, options.spec.timeout or math.inf
        study.work.check_locale("command", *self._argv)
        study.work.check_locale("env", *self._env, *self._env.values())
        self._templates = options.templates
        self._secrets = Secrets(options.templates).of(options.spec)
        self._closed = threading.Event()
        named = (self._cwd / word for word in self._argv if word.endswith(_PROGRAM_SUFFIXES))
        programs = [path.read_bytes() for path in named if path.is_file()]
        work = digest(self._argv, study.work.get("env"), programs)
        self.setup = f"{digest(study.work)}-{work}"

    def run(self, number: int, params: Params, folder: Path) -> Trial:
        try:
            return self._run(number, params, folder)
        finally:
            for log in folder.glob("std*.log") if self._secrets else ():
                with suppress(OSError):
                    Scrubber(self._secrets).rewrite(log)

    def _run(self, number: int, params: Params, folder: Path) -> Trial:
        with closing(Workspace(folder / ".running")) as workspace:
            process = self._start(params, folder)
            workspace.guard(process.pid)
            started, elapsed = time.monotonic(), 0.0
            try:
                while (code := process.poll()) is None and elapsed < self._timeout:
                    if self._closed.wait(_POLL_SECONDS):
                        raise CancelledError
                    elapsed = time.monotonic() - started
            finally:
                processes.end(process, _GRACE_SECONDS)
        value: float | None = None
        if code is None:
            cause: str | None = f"timed out after {self._timeout:g} s"
        elif code:
            ending = f"exit code {code}" if code > 0 else f"killed by signal {-code}"
            cause = ": ".join([ending, *_last_line(folder / "stderr.log")])
        else:
            with (folder / "stdout.log").open(encoding="utf-8", errors="replace") as stdout:
                lines = iter(partial(stdout.readline, _LONGEST_LINE), "")
                value, cause = measure(self._study.target, lines, elapsed)
        cause = cause and Scrubber(self._secrets).text(cause)[:300]
        return Trial(number, params, value, round(elapsed, 3), cause)

    def wind_down(self) -> None:
        """Nothing is held between trials."""

    def close(self) -> None:
        self._closed.set()

    def rerun_command(self, trial: Trial) -> str:
        folder = self._study.folder / "rerun"
        with suppress(OSError):
            folder.mkdir(exist_ok=True)
        # What is secret, or came from the environment, is left for the user's shell to supply.
        env = {
            name: value
            for name, value in self._env.items()
            if value not in self._secrets and value not in self._templates
        }
        needed = [f'{name}="${{{name}:?}}"' for name in self._env if name not in env]
        env[VARIABLE] = _config(trial.params, folder)
        settings = [f"{name}={shlex.quote(value)}" for name, value in env.items()]
        words = [*needed, *settings, shlex.join(self._argv)]
        return f"(cd {shlex.quote(str(self._cwd))} && {' '.join(words)})"

    def _start(self, params: Params, folder: Path) -> processes.Process:
        env = {**self._env, VARIABLE: _config(params, folder)}
        try:
            with (
                (folder / "stdout.log").open("wb") as stdout,
                (folder / "stderr.log").open("wb") as stderr,
            ):
                return processes.spawn(
                    self._argv, env=env, cwd=self._cwd, stdout=stdout, stderr=stderr
                )
        except OSError as error:
            if error.filename != self._argv[0]:
                raise SetupError(f"cannot start a trial: {error}", "free some resources") from None
            raise UsageError(
                f"{self._where}: cannot run {self._argv[0]}: {error.strerror}",
                "name a program on PATH, or its interpreter first, as in `python3 train.py`",
            ) from None


def _config(params: Params, folder: Path) -> str:
    return json.dumps({"params": params, "summary_dir": str(folder)})


def _words(work: Table) -> list[str]:
    where = work.place("command")
    hint = "for the shell's features write `command: [sh, -c, '...']`; set variables under `env:`"
    if isinstance(work["command"], Items):
        words = list(map(str, work.scalars("command", "[python3, train.py]")))
    else:
        line = work.text("command", "python3 train.py")
        try:
            # A backslash at the end of a line continues it, as in a shell.
            words = shlex.split(line.replace("\\\n", ""))
        except ValueError as error:
            raise UsageError(f"{where}: command: {error}", "check its quotes") from None
        if not words:
            raise work.wrong("command", "a program and its arguments", "python3 train.py")
        for word in [*_SHELL_WORDS.intersection(line.split(), words), *words[:1]]:
            if word in _SHELL_WORDS or ("=" in word and word.partition("=")[0].isidentifier()):
                shown = word.partition("=")[0]
                raise UsageError(f"{where}: {shown} needs a shell, and none is used", hint)
    if any("\0" in word for word in words):
        raise UsageError(f"{where}: command holds a NUL character", "remove it")
    return words


def _last_line(path: Path) -> list[str]:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LONGEST_LINE, 0))
        return file.read().decode(errors="replace").strip().splitlines()[-1:]
