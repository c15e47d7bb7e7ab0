"""`mlsubmit.tune`."""

import os
import warnings
from contextlib import closing, suppress

from mlsubmit.errors import MlsubmitError, MlsubmitWarning, UsageError
from mlsubmit.host.folders import working_folder
from mlsubmit.options import limits
from mlsubmit.tuning.programs import CommandRunner
from mlsubmit.tuning.result import StudyFailed, StudyResult
from mlsubmit.tuning.search import OnTrial, Search
from mlsubmit.tuning.study import Study, load_study
from mlsubmit.tuning.trials import Runner, Store


def tune(
    study: str | os.PathLike[str],
    *,
    iter: int = 30,
    parallel: int = 1,
    seed: int | None = None,
    max_failures: int = 3,
    on_trial: OnTrial | None = None,
) -> StudyResult:
    """Adds `iter` trials to the study that a YAML file describes, and returns the whole study.

    `on_trial(trial, best)` is called in this thread after each trial is saved. Raises
    `UsageError` or `SetupError` if the study cannot run, and `StudyFailed` after `max_failures`
    failures in a row or if no trial has succeeded. However it ends, finished trials are kept.
    """
    _check_count("iter", iter, 0)
    _check_count("parallel", parallel, 1)
    limits.PARALLEL_TRIALS.check(parallel, "parallel")
    _check_count("max_failures", max_failures, 1)
    _check_count("seed", 0 if seed is None else seed, 0)
    loaded = load_study(working_folder() / study)
    loaded.tuner.check_installed()
    store = Store(loaded.folder)
    with closing(_runner(loaded, parallel)) as runner, store.locked():
        if loaded.target.timed and parallel > 1:
            warnings.warn("parallel trials distort each other's elapsed time", MlsubmitWarning, 2)
        search = Search(loaded, store, runner, seed, on_trial)
        try:
            search.run(iter, parallel, max_failures)
        except BaseException:
            with suppress(MlsubmitError):
                search.publish()
            raise
        result = search.publish()
    if search.gave_up or (result.trials and result.best is None):
        raise _failure(result, store, max_failures if search.gave_up else None)
    return result


def _runner(study: Study, parallel: int) -> Runner:
    if study.fit is not None:
        from mlsubmit.tuning.fits import FitRunner

        return FitRunner(study, study.fit, parallel)
    if "command" in study.work:
        return CommandRunner(study)
    from mlsubmit.tuning.scripts import ScriptRunner

    return ScriptRunner(study, parallel)


def _failure(result: StudyResult, store: Store, in_a_row: int | None) -> StudyFailed:
    last = next(trial for trial in reversed(result.trials) if trial.value is None)
    what = f"stopped after {in_a_row} failed in a row" if in_a_row else "no trial has succeeded"
    folder = store.folder_of(last.number)
    output = f"run `mlsubmit logs {last.job_id}`" if last.job_id else f"see the logs in {folder}"
    failure = StudyFailed(
        f"{what}; trial {last.number}: {last.cause}",
        f"{output}. If failures are expected, raise --max-failures. To try a failed point again, "
        f"delete its record, such as {folder}.json",
    )
    failure.result = result
    return failure


def _check_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise UsageError(f"{name} cannot be {value!r}", f"give a whole number, {least} or more")
