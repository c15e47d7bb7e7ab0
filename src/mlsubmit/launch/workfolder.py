"""One job's temporary folder. Names that a cluster shares come from `clusters.names`."""

from pathlib import Path
from typing import NamedTuple

from mlsubmit.clusters.names import INPUTS, OUTPUTS, SCRATCH
from mlsubmit.host import folders


class WorkFolder(NamedTuple):
    path: Path

    @classmethod
    def of(cls, job_id: str) -> "WorkFolder":
        return cls(folders.temp_folder() / f"mlsubmit-{job_id}")

    @property
    def inputs(self) -> Path:
        return self.path / INPUTS

    @property
    def outputs(self) -> Path:
        return self.path / OUTPUTS

    @property
    def scratch(self) -> Path:
        return self.path / SCRATCH


def jvm_temp(folder: Path) -> Path:
    """java.io.tmpdir of the JVM that owns `folder`: a job's, or a warm JVM's own."""
    return folder / "tmp"
