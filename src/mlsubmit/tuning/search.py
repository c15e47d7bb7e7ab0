"""The study's loop: keep the workers busy with new points, and record each trial as it ends."""

import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import TypeAlias

import numpy as np

from mlsubmit.errors import MlsubmitWarning
from mlsubmit.tuning.result import StudyResult, as_csv, as_html, best_of
from mlsubmit.tuning.samplers import suggest
from mlsubmit.tuning.space import History, Params
from mlsubmit.tuning.study import Study
from mlsubmit.tuning.trials import Entry, Runner, Store, Trial, is_same_work

OnTrial: TypeAlias = Callable[[Trial, Trial | None], object]


class Search:
    """One sitting of a study. The caller holds the store's lock."""

    def __init__(
        self, study: Study, store: Store, runner: Runner, seed: int | None, on_trial: OnTrial | None
    ) -> None:
        self.study, self.store, self.runner = study, store, runner
        self.seed, self.on_trial = seed, on_trial
        self.trials = _resume(study, store.load(), runner.setup)
        self.running: dict[Future[Trial], Params] = {}
        self.exhausted = self.gave_up = False

    def run(self, count: int, parallel: int, max_failures: int) -> None:
        failures = 0
        # Closing the runner first ends the trials for which the pool would wait.
        with ThreadPoolExecutor(parallel, "mlsubmit-trial") as pool, closing(self.runner):
            while True:
                before, is_last_chance = count, 0 < failures == max_failures - 1
                while count and len(self.running) < parallel and self._start(pool, is_last_chance):
                    count -= 1
                if not self.running:
                    return
                if count == before:
                    self.runner.wind_down()
                for future in self._next_finished():
                    del self.running[future]
                    trial = future.result()
                    failures = failures + 1 if trial.value is None else 0
                    if failures >= max_failures:
                        self.gave_up, count = True, 0
                    self._record(trial)

    def _next_finished(self) -> set[Future[Trial]]:
        # Not one long wait: a signal that reaches another thread would not wake this one.
        while not (done := wait(self.running, 0.2, FIRST_COMPLETED).done):
            pass
        return done

    def publish(self) -> StudyResult:
        """Writes the CSV and the report."""
        study = self.study
        best = best_of(self.trials, study.target)
        result = StudyResult(
            target=study.target.name,
            best=best,
            trials=tuple(sorted(self.trials, key=lambda trial: trial.number)),
            rerun=self.runner.rerun_command(best) if best else None,
            csv=study.folder / "trials.csv",
            report=study.folder / "report.html",
            exhausted=self.exhausted,
        )
        self.store.write(result.csv, as_csv(result.trials, study.space.names))
        self.store.write(result.report, as_html(study, result))
        return result

    def _start(self, pool: ThreadPoolExecutor, is_last_chance: bool) -> bool:
        study = self.study
        history = History(
            succeeded=[t.params for t in self.trials if t.value is not None],
            losses=[study.target.loss(t.value) for t in self.trials if t.value is not None],
            failed=[t.params for t in self.trials if t.value is None],
            running=list(self.running.values()),
            is_last_chance=is_last_chance,
        )
        # Seeded by position, so that a resumed study goes on as an unbroken one would.
        rng = np.random.default_rng(None if self.seed is None else [self.seed, len(history.points)])
        params = suggest(study.tuner, study.space, history, rng)
        if params is None:
            self.exhausted = True
            return False
        number = self.store.begin()
        self.running[pool.submit(self._run_trial, number, params)] = params
        return True

    def _run_trial(self, number: int, params: Params) -> Trial:
        # Saved here, so that a finished trial is safe while the main thread is still modelling.
        trial = self.runner.run(number, params, self.store.folder_of(number))
        self.store.save(Entry(trial, self.study.target.identity, self.runner.setup))
        return trial

    def _record(self, trial: Trial) -> None:
        self.trials.append(trial)
        if self.on_trial:
            self.on_trial(trial, best_of(self.trials, self.study.target))


def _resume(study: Study, entries: list[Entry], setup: str) -> list[Trial]:
    """The earlier trials that still fit. The others stay on disk, should the file change back."""
    kept = [
        entry
        for entry in entries
        if entry.target == study.target.identity
        and entry.trial.params in study.space
        and is_same_work(entry.setup, setup)
    ]
    if len(kept) < len(entries):
        _warn(
            f"set aside {len(entries) - len(kept)} of {len(entries)} earlier trials, which no "
            "longer fit the parameters, the target, or the script and what it is given"
        )
    return [entry.trial for entry in kept]


def _warn(message: str) -> None:
    warnings.warn(message, MlsubmitWarning, stacklevel=2)
