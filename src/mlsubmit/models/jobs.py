"""The job behind a model's command: its options, and its messages in that command's words."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from mlsubmit import __version__
from mlsubmit.api.job import Job
from mlsubmit.api.submission import JobFiles, Submission, layers_of
from mlsubmit.errors import JobFailed, MlsubmitError, UsageError
from mlsubmit.host.cancel import Cancel, Cancelled
from mlsubmit.host.installation import find_installation
from mlsubmit.host.streams import Streams
from mlsubmit.options.layers import Layer, resolve
from mlsubmit.options.spec import OPTIONS

_OURS = ("script", "dml", "inputs", "outputs", "args", "columns", "drop", "keep", "sheet")
_INPUTS = "numbers|texts|dates|target|labels|weight|group|time|moment"
_REWORDINGS = (
    (rf"input (?:{_INPUTS}) \((.*?)\)(?=[:, ])", r"\1"),
    (rf"(--(?:drop|columns|sheet) '?)(?:{_INPUTS})=", r"\1"),
    (rf"--csv (?:{_INPUTS})\.", "--csv "),
    (r"(?:output |--keep )predictions|output model", "the result"),
    (r"(?:; |, and )?a script takes text.*", "; to fit, --categorical COLUMN takes it as text"),
    (r"(cells?) (?:read as NaN|left missing)", r"\1, taken as gaps"),
    (r'.*(?:Invalid format: |Cannot parse )"(.*?)\??".*', r"a column of dates holds '\1'"),
    (r"\bX has only", "the table has only"),
    (r"(rows|columns) of X\b", r"\1 of the encoded table"),
)
_WARNING = "mlsubmit: warning: "


class Options:
    """What the user gave for the job, from flags or keywords, job files and profiles."""

    def __init__(self, top: Layer, job: JobFiles = None, profile: str | None = None) -> None:
        self.base = top.base
        self.layers = layers_of(top, job, profile)
        self.spec, origins, _ = resolve(self.layers, {"job.id": "none", "job.dir": "/none"})
        for name in (name for name in _OURS if getattr(self.spec, name)):
            message = f"{origins[name]}: {OPTIONS[name].flag} does not go with a model's commands"
            raise UsageError(message, "they bind their own script and files; leave it out")
        for key in (key for key in self.spec.csv if "." in key):
            raise UsageError(f"--csv {key} names an input", f"write {key.rpartition('.')[2]}=")

    def versions(self) -> dict[str, str]:
        spec = self.spec
        installation = find_installation(spec.spark_home, spec.runtime_home, spec.master)
        if installation.runtime.is_systemml:
            raise UsageError("models need SystemDS, not SystemML", "unset SYSTEMML_HOME")
        return {"mlsubmit": __version__, **installation.versions()}

    def with_own(self, name: str, values: Mapping[str, Any]) -> list[Layer]:
        own = {"name": self.spec.name or name, **{k: v for k, v in values.items() if v}}
        return [*self.layers, Layer(own, self.base, lambda name, key: key or name)]


class Reworded(Streams):
    """The script's prints are for programs, and its warnings are passed on after its end."""

    def __init__(self, inner: Streams, reports_gaps: bool, shows_stdout: bool) -> None:
        self._inner, self._reports_gaps, self._shows_stdout = inner, reports_gaps, shows_stdout
        self.has_stdout = inner.has_stdout
        self._said: set[str] = set()
        self._printed = bytearray()

    def out(self, data: bytes, cancel: Cancel) -> None:
        if self._shows_stdout:
            self._inner.out(data, cancel)
        else:
            self._printed += data

    def captured(self) -> bytes:
        return bytes(self._printed)

    def err(self, data: bytes, cancel: Cancel) -> None:
        self._inner.err(data, cancel)

    def warn(self, message: str) -> None:
        is_own = message.startswith(("input known ", "input names ")) or "line breaks in" in message
        if is_own or (" empty or NA cell" in message and not self._reports_gaps):
            return
        if (message := reworded(message)) not in self._said:
            self._said.add(message)
            self._inner.warn(message)

    def note(self, message: str) -> None:
        self._inner.note(message)

    def progress(self, message: str) -> None:
        self._inner.progress(message)

    def reader_gone(self) -> Cancelled | None:
        return self._inner.reader_gone()


def run(submission: Submission, streams: Streams, *, reports_gaps: bool) -> Job:
    """Raises `JobFailed` unless the job has succeeded, or runs on detached."""
    # The prints then go to stderr as they come.
    is_piped = "-" in submission.spec.outputs.values()
    quiet = Reworded(streams, reports_gaps, is_piped)
    job = submission.run(quiet, load_outputs=True)
    if submission.is_handed_over(job):
        return job
    for warning in () if is_piped else warnings_of(job):
        quiet.warn(warning)
    if job.returncode:
        failure = JobFailed(job)
        failure.message = reworded(re.sub(r"\n  at .*", "", failure.message))
        raise failure
    return job


def warnings_of(job: Job) -> list[str]:
    """Those that the script has printed."""
    lines = job.stdout.splitlines()
    return [line.removeprefix(_WARNING) for line in lines if line.startswith(_WARNING)]


def reworded(text: str) -> str:
    """These commands have one table, so their options name no input."""
    for pattern, replacement in _REWORDINGS:
        text = re.sub(pattern, replacement, text)
    return text


@contextlib.contextmanager
def in_own_words() -> Iterator[None]:
    try:
        yield
    except JobFailed:
        raise
    except MlsubmitError as error:
        error.message, error.hint = reworded(error.message), error.hint and reworded(error.hint)
        error.args = error.message, error.hint
        raise


def names_for_messages(names: list[str]) -> str:
    """As `name` in columns.dml takes them, less what the runtime's instructions cannot carry."""
    return "|".join(re.sub(r"[|\u00b0\u00b7\u00b6\u2021]", "?", name) for name in names) + "|-"
