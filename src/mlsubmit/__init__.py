"""Run Apache SystemDS scripts on Spark and report what really happened."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from mlsubmit.api import Session, get_job, list_jobs, plan, submit
    from mlsubmit.errors import JobFailed, MlsubmitError, MlsubmitWarning, SetupError, UsageError
    from mlsubmit.job import Job
    from mlsubmit.jobs.record import State
    from mlsubmit.plans import Plan
    from mlsubmit.tuning.result import StudyFailed, StudyResult
    from mlsubmit.tuning.run import tune
    from mlsubmit.tuning.trials import Trial

__all__ = [
    "Job",
    "JobFailed",
    "MlsubmitError",
    "MlsubmitWarning",
    "Plan",
    "Session",
    "SetupError",
    "State",
    "StudyFailed",
    "StudyResult",
    "Trial",
    "UsageError",
    "get_job",
    "list_jobs",
    "plan",
    "submit",
    "tune",
]

# Each name is imported on first use, so that the command line starts quickly.
_MODULES = {
    "api": ("Session", "get_job", "list_jobs", "plan", "submit"),
    "errors": ("JobFailed", "MlsubmitError", "MlsubmitWarning", "SetupError", "UsageError"),
    "job": ("Job",),
    "jobs.record": ("State",),
    "plans": ("Plan",),
    "tuning.result": ("StudyFailed", "StudyResult"),
    "tuning.run": ("tune",),
    "tuning.trials": ("Trial",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
