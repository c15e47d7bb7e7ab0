"""Run Apache SystemDS scripts on Spark and report what really happened."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from mlsubmit.advice.advise import advise
    from mlsubmit.api.asynchronous import submit_async
    from mlsubmit.api.cache import clean_cache
    from mlsubmit.api.calling import call
    from mlsubmit.api.checking import check
    from mlsubmit.api.comparing import diff
    from mlsubmit.api.diagnostics import (
        doctor,
        effective_options,
        list_gpus,
        list_params,
        list_scripts,
        list_warm_jvms,
        stop_warm_jvms,
    )
    from mlsubmit.api.dryrun import Plan
    from mlsubmit.api.job import Job, clean_jobs, get_job, list_jobs
    from mlsubmit.api.session import Session
    from mlsubmit.api.submission import plan, rerun, submit
    from mlsubmit.api.tables import peek
    from mlsubmit.errors import JobFailed, MlsubmitError, MlsubmitWarning, SetupError, UsageError
    from mlsubmit.models.model import Model, fit, load_model
    from mlsubmit.options.jobfile import job_schema
    from mlsubmit.run.record import State
    from mlsubmit.tuning.result import StudyFailed, StudyResult
    from mlsubmit.tuning.trials import Trial
    from mlsubmit.tuning.tune import tune

__all__ = [
    "Job",
    "JobFailed",
    "MlsubmitError",
    "MlsubmitWarning",
    "Model",
    "Plan",
    "Session",
    "SetupError",
    "State",
    "StudyFailed",
    "StudyResult",
    "Trial",
    "UsageError",
    "advise",
    "call",
    "check",
    "clean_cache",
    "clean_jobs",
    "diff",
    "doctor",
    "effective_options",
    "fit",
    "get_job",
    "job_schema",
    "list_gpus",
    "list_jobs",
    "list_params",
    "list_scripts",
    "list_warm_jvms",
    "load_model",
    "peek",
    "plan",
    "rerun",
    "stop_warm_jvms",
    "submit",
    "submit_async",
    "tune",
]

# Each name is imported on first use, so that the command line starts quickly.
_MODULES = {
    "advice.advise": ("advise",),
    "api.asynchronous": ("submit_async",),
    "api.cache": ("clean_cache",),
    "api.calling": ("call",),
    "api.checking": ("check",),
    "api.comparing": ("diff",),
    "api.diagnostics": (
        *("doctor", "effective_options", "list_gpus", "list_params", "list_scripts"),
        *("list_warm_jvms", "stop_warm_jvms"),
    ),
    "api.dryrun": ("Plan",),
    "api.job": ("Job", "clean_jobs", "get_job", "list_jobs"),
    "api.session": ("Session",),
    "api.submission": ("plan", "rerun", "submit"),
    "api.tables": ("peek",),
    "errors": ("JobFailed", "MlsubmitError", "MlsubmitWarning", "SetupError", "UsageError"),
    "models.model": ("Model", "fit", "load_model"),
    "options.jobfile": ("job_schema",),
    "run.record": ("State",),
    "tuning.result": ("StudyFailed", "StudyResult"),
    "tuning.trials": ("Trial",),
    "tuning.tune": ("tune",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext mlsubmit`."""
    magic = import_module(f"{__name__}.ipython").Magic(shell)
    shell.register_magic_function(magic.dml, "cell", "dml")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
