"""What the study's loop needs from whatever runs its trials."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from mlsubmit.tuning.space import Params
from mlsubmit.tuning.store import Trial
from mlsubmit.tuning.target import NoValue, Target


class Runner(Protocol):
    # A `digest` of what trials run, to notice that earlier ones ran something else.
    setup: str

    def run(self, number: int, params: Params, folder: Path) -> Trial:
        """Runs one trial; several threads may call at once. Raising ends the study."""

    def wind_down(self) -> None:
        """No more trials will be added: frees executors and GPUs for those still waiting."""

    def close(self) -> None:
        """Ends running trials and refuses new ones. Idempotent, and safe from any thread."""

    def rerun_command(self, trial: Trial) -> str:
        """A line for the user's shell that runs the trial's parameters again."""


def digest(*parts: object) -> str:
    """Too short to give away a secret among the parts."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:4]


def measure(
    target: Target, stdout: Iterable[str], elapsed: float
) -> tuple[float, None] | tuple[None, str]:
    """The (value, cause of failure) of a run that ended well."""
    try:
        return round(elapsed, 3) if target.timed else target.read(stdout), None
    except NoValue as problem:
        return None, str(problem)
