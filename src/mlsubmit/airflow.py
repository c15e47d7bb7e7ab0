"""`MlsubmitOperator`, for Airflow 3."""

import codecs
import inspect
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any, TypeVar

from airflow.sdk import BaseOperator, Context, Variable

from mlsubmit.api.submission import Submission, end_application, keywords
from mlsubmit.errors import JobFailed
from mlsubmit.host.cancel import Cancel, Cancelled, killed_on_request
from mlsubmit.host.streams import Streams
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.values import Bare

_Init = TypeVar("_Init", bound=Callable[..., None])

# Airflow has arguments of these names, so the job's own begin with job_.
_TAKEN = ("retries", "retry_delay", "queue")
_KEYWORDS = {
    **{f"job_{name}" if name in _TAKEN else name: name for name in OPTIONS if name != "detach"},
    **{name: name for name in ("job", "profile")},
}


def _with_job_keywords(init: _Init) -> _Init:
    """Airflow goes by the signature, for `default_args` and for mapped tasks."""
    own, *_, others = inspect.signature(init).parameters.values()
    named = [inspect.Parameter(name, own.KEYWORD_ONLY, default=None) for name in _KEYWORDS]
    init.__signature__ = inspect.Signature([own, *named, others])  # type: ignore[attr-defined]
    return init


class MlsubmitOperator(BaseOperator):
    """Runs one job. Each job option is a keyword, and a templated field.

    `retries`, `retry_delay` and `queue` are Airflow's; the job's are `job_retries`,
    `job_retry_delay` and `job_queue`. XCom gets `job_id`, `app_id` and `metrics`.
    """

    template_fields = tuple(_KEYWORDS)
    template_fields_renderers = {"nvargs": "json", "inputs": "json", "outputs": "json"}  # noqa: RUF012

    @_with_job_keywords
    def __init__(self, **given: Any) -> None:
        options = {name: given.pop(name, None) for name in _KEYWORDS}
        super().__init__(**given)
        for name, value in options.items():
            setattr(self, name, value)
        nvargs = options["nvargs"] if isinstance(options["nvargs"], Mapping) else {}
        self._templated = [n for n, v in nvargs.items() if isinstance(v, str) and "{{" in v]
        self._cancel: Cancel | None = None

    def execute(self, context: Context) -> dict[str, Any]:
        cancel = self._cancel = Cancel()
        task, options = context["ti"], self._options()
        files, profile = options.pop("job", None), options.pop("profile", None)
        submission = Submission.of(keywords(options), files, profile, below=self._defaults())
        # A try on any worker finds there the application that an earlier one may have left.
        place = ascii((task.dag_id, task.run_id, task.task_id, task.map_index))
        variable = f"mlsubmit_{sha256(place.encode()).hexdigest()[:24]}"
        if earlier := Variable.get(variable, default=None):
            self.log.info("ExitStatus what an earlier try may have left on the cluster")
            end_application(earlier)
            Variable.delete(variable)
        streams = _TaskLog(self.log, lambda handle: Variable.set(variable, handle, place))
        self.log.info("Job %s", submission.id)
        task.xcom_push("job_id", submission.id)
        job = submission.run(streams, cancel)
        streams.flush()
        if streams.has_application and not job.may_be_running:
            Variable.delete(variable)
        result = {"job_id": job.id, "app_id": job.app_id, "metrics": job.metrics}
        for key in ("app_id", "metrics"):
            task.xcom_push(key, result[key])
        if job.returncode:
            raise JobFailed(job)
        return result

    def on_kill(self) -> None:
        """If Airflow kills this process before the job has ended, `orphan="kill"` completes it."""
        if self._cancel:
            self._cancel.set(Cancelled(killed_on_request().returncode, "Airflow stopped the task"))

    def _defaults(self) -> dict[str, object]:
        return {"name": f"{self.dag_id}.{self.task_id}", "orphan": "kill"}

    def _options(self) -> dict[str, Any]:
        given = {option: getattr(self, name) for name, option in _KEYWORDS.items()}
        options = {name: value for name, value in given.items() if value is not None}
        # A template gives text, which is typed as on the command line.
        for name in self._templated:
            if isinstance(options["nvargs"][name], str):
                options["nvargs"] = {**options["nvargs"], name: Bare(options["nvargs"][name])}
        return options


class _TaskLog(Streams):
    def __init__(self, log: Any, keep_handle: Callable[[str], None]) -> None:
        self.has_application = False
        self._log, self._keep_handle = log, keep_handle
        self._unfinished = {"out": "", "err": ""}
        self._decoders = {
            name: codecs.getincrementaldecoder("utf-8")("replace") for name in self._unfinished
        }

    def out(self, data: bytes, cancel: Cancel) -> None:
        self._write("out", data)

    def err(self, data: bytes, cancel: Cancel) -> None:
        self._write("err", data)

    def warn(self, message: str) -> None:
        self._log.warning("%s", message)

    def note(self, message: str) -> None:
        self._log.info("%s", message)

    def submitting(self, handle: str) -> None:
        self.has_application = True
        self._keep_handle(handle)

    def flush(self) -> None:
        for stream in (name for name, text in self._unfinished.items() if text):
            self._write(stream, b"\n")

    def _write(self, stream: str, data: bytes) -> None:
        text = self._unfinished[stream] + self._decoders[stream].decode(data)
        *lines, self._unfinished[stream] = text.split("\n")
        for line in lines:
            self._log.info("%s", line)
