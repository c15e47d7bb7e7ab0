"""The entry point: gathers the evidence about a job or an event log, and judges it."""

import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mlsubmit.advice import rulebook
from mlsubmit.advice.evidence import Evidence
from mlsubmit.advice.findings import Finding, find, flags
from mlsubmit.advice.gather import gather
from mlsubmit.advice.render import render_page, render_text
from mlsubmit.api.connection import connection_layers
from mlsubmit.api.job import Job


@dataclass(frozen=True, repr=False)
class Advice:
    """The findings, the most time at stake first."""

    findings: list[Finding]
    _evidence: Evidence
    _book: rulebook.Rulebook

    @property
    def missing(self) -> list[str]:
        """What could not be checked, and how to get the evidence for it."""
        return list(self._evidence.missing)

    @property
    def flags(self) -> list[str]:
        """The command-line words that apply the findings' solutions."""
        return flags(self.findings)

    @property
    def rerun(self) -> str | None:
        """The command that runs the job again with `flags`; None without flags or without a job."""
        if not self.flags or not self._evidence.job_id:
            return None
        return shlex.join(["mlsubmit", "rerun", self._evidence.job_id, *self.flags])

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        return {
            "findings": findings,
            "missing": self.missing,
            "flags": self.flags,
            "rerun": self.rerun,
        }

    def to_text(self) -> str:
        return render_text(self._evidence, self.findings, self._book, self._closing())

    def to_html(self) -> str:
        """One self-contained page."""
        return render_page(self._evidence, self.findings, self._book, self._closing())

    def __repr__(self) -> str:
        return self.to_text()

    def _closing(self) -> tuple[str, str] | None:
        if self.rerun:
            return self._book.say("rerun"), self.rerun
        return (self._book.say("flags"), shlex.join(self.flags)) if self.flags else None


def advise(
    target: Job | str | Path,
    *,
    rules: Path | str | None = None,
    stage: int | None = None,
    profile: str | None = None,
    **connection: Any,
) -> Advice:
    """Judges a job (or its id, name or `last`), or the Spark event log at a path or Hadoop URI.

    `rules` is a YAML file that overrides thresholds and wording. `stage` keeps to one Spark stage.
    For a log at a URI it takes a job's `profile`, `conf`, `properties_file`, `packages`, `jars`
    and `spark_home`.
    """
    book = rulebook.load(Path(rules) if rules else None)
    evidence = gather(target, book, stage, partial(connection_layers, profile, connection))
    return Advice(find(evidence, book), evidence, book)
