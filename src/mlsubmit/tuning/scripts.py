"""Trials that are ordinary jobs, each worker's in a warm JVM of its own."""

import os
import shlex
import threading
import warnings
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from mlsubmit.api.diagnostics import list_params
from mlsubmit.api.session import Session
from mlsubmit.api.submission import Submission
from mlsubmit.dml.scan import Scan
from mlsubmit.errors import MlsubmitWarning, UsageError, did_you_mean
from mlsubmit.host.folders import working_folder
from mlsubmit.options.jobfile import read_job
from mlsubmit.options.layers import Layer
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import Bare, parse_argument
from mlsubmit.tuning.space import TOP, Choice, Params, as_text
from mlsubmit.tuning.study import Study
from mlsubmit.tuning.trials import Trial, digest, measure

_DECISIVE = (
    "args",
    "nvargs",
    "inputs",
    "columns",
    "drop",
    "sheet",
    "csv",
    "set",
    "config",
    "files",
)
_OPTION_BY_PREFIX = {"spark.": "conf", "sysds.": "set", "sysml.": "set"}


class ScriptRunner:
    def __init__(self, study: Study, parallel: int) -> None:
        self._study = study
        # Read once, so that editing the files does not change a study that is running.
        given, named = read_job(study.path)
        self._profile = os.environ.get("MLSUBMIT_PROFILE") or named
        self._layers = self._complete(given)
        job = self._check()
        self._is_named = any("name" in layer.values for layer in given)
        self._times_warm_runs = study.target.timed and job.spec.warm
        # A used JVM is faster, which would favour late trials; and it keeps its GPUs from others.
        is_timed_cold = study.target.timed and not job.spec.warm
        queues_for_gpus = job.spec.uses_gpu and job.spec.gpu_wait and parallel > 1
        self._reuses = not (is_timed_cold or queues_for_gpus)
        self._lock = threading.Lock()
        self._sessions: list[Session] = []
        self._idle: list[Session] = []
        self._is_closed = False
        self.setup = f"{self._identity(given, job.script)}-{self._work(given, job)}"

    def run(self, number: int, params: Params, folder: Path) -> Trial:
        options = _options(params)
        if not self._is_named:
            options["name"] = f"{self._study.path.stem}-{number}"
        session = self._take_session()
        job = session.submit(check=False, job=self._layers, profile=self._profile, **options)
        with self._lock:
            if is_kept := self._reuses:
                self._idle.append(session)
        if not is_kept:
            session.close()
        elapsed = round(job.elapsed, 3)
        if job.returncode != 0:
            if self._is_closed:
                raise CancelledError
            return Trial(number, params, None, elapsed, job.cause or str(job.state), job.id)
        # Only a warm JVM's first job pays for its start, so that must not count.
        seconds = job.stats.get("script_seconds", elapsed) if self._times_warm_runs else elapsed
        value, cause = measure(self._study.target, job.stdout.splitlines(), seconds)
        return Trial(number, params, value, elapsed, cause, job.id)

    def wind_down(self) -> None:
        with self._lock:
            self._reuses = False
            idle, self._idle = self._idle, []
        for session in idle:
            session.close()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for session in self._sessions:
            session.close()

    def rerun_command(self, trial: Trial) -> str:
        words = ["mlsubmit", "--job", str(self._study.path)]
        if self._profile:
            words += ["--profile", self._profile]
        for option, pairs in _options(trial.params).items():
            words.append(OPTIONS[option].flag)
            for name, value in pairs.items():
                argument = parse_argument(value)
                if option == "nvargs" and parse_argument(Bare(argument.text)) != argument:
                    # A command line would turn the text "3" into a number; the record does not.
                    return f"mlsubmit rerun {trial.job_id}"
                words.append(f"{name}={argument.text}")
        return shlex.join(words)

    def _complete(self, layers: list[Layer]) -> list[Layer]:
        """All that a trial runs with, from what the study's files give."""
        return layers

    def _identity(self, given: list[Layer], script: bytes | None) -> str:
        return digest([layer.values for layer in given], script)

    def _work(self, given: list[Layer], job: Submission) -> str:
        """Where a job runs decides only its time."""
        is_timed = self._study.target.timed
        values = (
            {k: v for k, v in each.values.items() if is_timed or k in _DECISIVE} for each in given
        )
        own = [text for key, text in job.sources.items() if not key.startswith("./mlsubmit/")]
        return digest(self._identity([], job.script), [*filter(None, values)], own)

    def _take_session(self) -> Session:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if not self._idle:
                self._sessions.append(Session())
                return self._sessions[-1]
            return self._idle.pop()

    def _check(self) -> Submission:
        """Finds now what would otherwise fail some trial, or make all of them equal."""
        study = self._study
        if not any({"script", "dml"} & layer.values.keys() for layer in self._layers):
            raise UsageError(
                f"{study.work.where}: the study does not say what to run",
                "add `script: train.dml`, `job: train.yaml`, `fit:` or `command: python3 train.py`",
            )
        for layer in self._layers:
            inputs = layer.values.get("inputs")
            sources = [*inputs.values()] if isinstance(inputs, dict) else []
            if "-" in (layer.values.get("script"), *sources):
                raise UsageError(f"{study.path}: trials cannot share stdin", "name a file, not -")
        first = {p.name: p.value_at(0) for p in study.space.parameters}
        job = self._prepare(first)
        known = _parameters_of(job)
        for p in study.space.parameters:
            if option_of(p.name) != "nvargs":
                for value in p.values[1:] if isinstance(p, Choice) else [p.value_at(TOP)]:
                    self._prepare({**first, p.name: value})
            elif job.script and p.name not in known:
                raise UsageError(
                    f"{study.parameters.place(p.name)}: the script does not use ${p.name}",
                    did_you_mean(p.name, known) or "`mlsubmit params SCRIPT` lists what it takes",
                )
        for name, path in job.spec.outputs.items():
            if path not in (None, "-", os.devnull) and job.id not in str(path):
                message = f"every trial overwrites the output {name}; put ${{job.id}} in its path"
                warnings.warn(message, MlsubmitWarning, stacklevel=1)
        return job

    def _prepare(self, params: Params) -> Submission:
        places = self._study.parameters
        top = Layer(_options(params), working_folder(), lambda _, name: places.place(name or ""))
        return Submission.of(top, self._layers, self._profile)


def _parameters_of(job: Submission) -> list[str]:
    if job.spec.dml is not None:
        tokens = (t for text in (job.spec.dml, *job.sources.values()) for t in Scan(text).tokens)
        return [token.text[1:] for token in tokens if token.kind == "parameter"]
    # Only the driver can read a script at a URI.
    found = job.script and list_params(str(job.spec.script), runtime_home=job.spec.runtime_home)
    return [parameter["name"] for parameter in found or ()]


def option_of(name: str) -> str:
    return next((o for prefix, o in _OPTION_BY_PREFIX.items() if name.startswith(prefix)), "nvargs")


def _options(params: Params) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in params.items():
        option = option_of(name)
        options.setdefault(option, {})[name] = value if option == "nvargs" else as_text(value)
    return options
