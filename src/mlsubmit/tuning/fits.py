"""Trials that are a `fit`, judged by a cross-validated metric."""

import re
from dataclasses import replace

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.host.streams import Capture
from mlsubmit.models import algorithms, fitting, jobs
from mlsubmit.models.source import Source
from mlsubmit.options import kinds
from mlsubmit.options.layers import Layer, expand
from mlsubmit.options.values import parse_argument
from mlsubmit.options.yamlfile import Table
from mlsubmit.tuning.scripts import ScriptRunner, option_of
from mlsubmit.tuning.space import TOP, Choice
from mlsubmit.tuning.study import Study
from mlsubmit.tuning.trials import Trial, digest

_LISTS = ("columns", "drop", "categorical")
_KEYS = (*fitting.Request._fields[:-1], "data", "sheet")
_BETTER_HIGH = (
    *("accuracy", "auc", "f1", "precision", "recall", "average_precision"),
    *("r2", "variance_ratio"),
)
_BETTER_LOW = ("log_loss", "rmse", "mae", "deviance", "inertia")


class FitRunner(ScriptRunner):
    def __init__(self, study: Study, table: Table, parallel: int) -> None:
        table.check_keys(_KEYS)
        self._table, target = table, study.target
        if not (target.timed or target.pattern):
            _check_goal(study)
            study = replace(study, target=replace(target, name=f"cv_{_metric(study)}"))
        super().__init__(study, parallel)

    def rerun_command(self, trial: Trial) -> str:
        return f"mlsubmit rerun {trial.job_id} --out model={self._study.path.stem}.json"

    def _complete(self, layers: list[Layer]) -> list[Layer]:
        table, study, base = self._table, self._study, self._study.path.parent
        for key in ("algorithm", "data", "cv"):
            table.text(key, {"algorithm": "logreg", "data": "train.csv", "cv": "5"}[key])
        told = {key: self._value(key) for key in table}
        data = kinds.Source().parse(expand(told.pop("data"), {}, {}), base)
        if data == "-":
            raise table.error("data", "trials cannot share stdin", "name a file, not -")
        sheet, options = (
            told.pop("sheet", None),
            jobs.Options(layers[-1], layers[:-1], self._profile),
        )
        request = fitting.Request(**told)  # type: ignore[arg-type]
        fitting.check(request, options)
        for p in study.space.parameters:
            if option_of(p.name) == "nvargs":
                for value in (
                    p.values if isinstance(p, Choice) else (p.value_at(0), p.value_at(TOP))
                ):
                    algorithms.check_settings(request.algorithm, {p.name: parse_argument(value)})
        return fitting.layers(request, Source(data, None, sheet, options, Capture()), options)

    def _identity(self, given: list[Layer], script: bytes | None) -> str:
        return digest([layer.values for layer in given], self._table)

    def _value(self, key: str) -> object:
        if key in _LISTS and isinstance(self._table[key], list):
            return [
                str(each) if each.quoted or not each.isdigit() else int(each)
                for each in self._table.scalars(key, "[a, b]")
            ]
        return str(self._table.text(key, "NAME"))


def _metric(study: Study) -> str:
    return re.sub(r"^cv[._]", "", study.target.name)


def _check_goal(study: Study) -> None:
    name, known = _metric(study), (*_BETTER_HIGH, *_BETTER_LOW)
    if name not in known:
        hint = did_you_mean(name, known) or f"use one of {', '.join(known)}"
        raise UsageError(f"{study.path}: a fit has no metric {name}", hint)
    if study.target.maximize != (name in _BETTER_HIGH):
        goal = "maximize" if name in _BETTER_HIGH else "minimize"
        raise UsageError(f"{study.path}: that goal seeks the worst {name}", f"write `goal: {goal}`")
