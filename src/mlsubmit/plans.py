"""`Plan`: what a job would run, without running it."""

import shlex
from typing import NamedTuple

from mlsubmit.launch.command import render
from mlsubmit.launch.prepared import Prepared
from mlsubmit.launch.request import shown_arguments
from mlsubmit.launch.submission import build_submission


class Plan(NamedTuple):
    """The command, the variables laid over the environment, and the runtime's arguments.

    The arguments reach the driver in a file. Secrets are redacted or absent.
    """

    argv: list[str]
    env: dict[str, str]
    runtime_args: list[str]

    def __str__(self) -> str:
        assignments = [f"{name}={shlex.quote(value)}" for name, value in self.env.items()]
        command = " ".join([*assignments, shlex.join(self.argv)])
        return f"{command}\n# runtime arguments: {shlex.join(self.runtime_args)}"


def plan_of(job: Prepared) -> Plan:
    submission = build_submission(job, job.context(1))
    if job.spec.uses_gpu:
        from mlsubmit.jobs.devices import with_gpu_request

        submission = with_gpu_request(job, submission)
    command = render(job, submission, job.work.path)
    env = {name: job.secrets.shown(name, value) for name, value in command.env.items()}
    return Plan(command.argv, env, shown_arguments(job))
