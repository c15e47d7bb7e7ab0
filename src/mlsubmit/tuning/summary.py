"""A study's progress and outcome as lines of text."""

from mlsubmit.tuning.result import StudyResult
from mlsubmit.tuning.space import as_text, describe
from mlsubmit.tuning.store import Trial


def progress_line(done: int, total: int, trial: Trial, best: Trial | None) -> str:
    value = "failed" if trial.value is None else f"{trial.value:.6g}"
    record = f"{best.value:.6g}" if best else "-"
    line = (
        f"[{done:>{len(str(total))}}/{total}] {value:>11} {'*' if trial is best else ' '} "
        f"best {record:<11} {trial.elapsed:5.1f} s  {describe(trial.params)}"
    )
    return f"{line}\n    {trial.cause.splitlines()[0]}" if trial.cause else line


def summary(result: StudyResult) -> str:
    failed = sum(trial.value is None for trial in result.trials)
    count = f"{len(result.trials)} run" + (f", {failed} failed" if failed else "")
    lines = []
    if result.best:
        params = result.best.params
        width = max(map(len, params))
        lines.append(f"Best {result.target}: {result.best.value:.10g} (trial {result.best.number})")
        lines += [f"  {name:<{width}} = {as_text(value)}" for name, value in params.items()]
        lines.append(f"Rerun:  {result.rerun}")
    lines.append(f"Trials: {count}{'; no untried point is left' if result.exhausted else ''}")
    return "\n".join([*lines, f"CSV:    {result.csv}", f"Report: {result.report}"])
