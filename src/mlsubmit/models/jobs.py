"""The job behind a model's command: its options, and its messages in that command's words."""

import re
from collections.abc import Mapping
from typing import Any

from mlsubmit import __version__
from mlsubmit.api.job import Job
from mlsubmit.api.submission import JobFiles, Submission, layers_of
from mlsubmit.errors import JobFailed, UsageError
from mlsubmit.host.installation import find_installation
from mlsubmit.host.streams import Streams
from mlsubmit.options.layers import Layer, resolve
from mlsubmit.options.spec import OPTIONS
from mlsubmit.options.wording import Wording

_OURS = (
    *("script", "dml", "function", "inputs", "outputs", "args"),
    *("columns", "drop", "keep", "sheet"),
)
_NULLS = ("nulls_in_matrix", "nulls_in_frame")
# `fit` counts the missing values in its report.
FOR_FIT = Wording(
    names_inputs=False,
    text_remedy="--categorical COLUMN takes it as text",
    warnings=dict.fromkeys((*_NULLS, "line_breaks"), ""),
    is_own_script=True,
)
FOR_APPLYING = FOR_FIT._replace(
    text_remedy="the model has that column as numbers",
    warnings={
        **FOR_FIT.warnings,
        **dict.fromkeys(_NULLS, "{cells}, taken as missing values; the first is at {place}"),
    },
    own_inputs=("known", "known_labels", "names"),
)


class Options:
    """What the user gave for the job, from flags or keywords, job files and profiles."""

    def __init__(self, top: Layer, job: JobFiles = None, profile: str | None = None) -> None:
        self.base = top.base
        self.layers = layers_of(top, job, profile)
        self.spec, origins, _ = resolve(self.layers, {"job.id": "none", "job.dir": "/none"})
        for name in _OURS:
            if getattr(self.spec, name):
                message = (
                    f"{origins[name]}: {OPTIONS[name].flag} does not go with a model's commands"
                )
                raise UsageError(message, "they bind their own script and files; leave it out")
        for key in self.spec.csv:
            if "." in key:
                raise UsageError(f"--csv {key} names an input", f"write {key.rpartition('.')[2]}=")

    def versions(self) -> dict[str, str]:
        spec = self.spec
        installation = find_installation(spec.spark_home, spec.runtime_home, spec.master)
        if installation.runtime.is_systemml:
            raise UsageError("models need SystemDS, not SystemML", "unset SYSTEMML_HOME")
        return {"mlsubmit": __version__, **installation.versions()}

    def with_own(self, name: str, values: Mapping[str, Any], wording: Wording) -> list[Layer]:
        own = {"name": self.spec.name or name, **{k: v for k, v in values.items() if v}}
        return [*self.layers, Layer(own, self.base, lambda name, key: key or name, wording=wording)]


def run(submission: Submission, streams: Streams) -> Job:
    """Runs a model's job. Raises `JobFailed` unless it has succeeded, or runs on detached."""
    job = submission.run(streams, load_outputs=True)
    if not submission.is_handed_over(job) and job.returncode:
        raise JobFailed(job)
    return job


def names_for_messages(names: list[str]) -> str:
    """Column names as one argument for `name` in columns.dml."""
    return "|".join(re.sub(r"[|\u00b0\u00b7\u00b6\u2021]", "?", name) for name in names) + "|-"
