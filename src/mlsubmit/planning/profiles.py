"""Gathers the layers under a job's own flags or keywords: profiles, then the job file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.host import folders
from mlsubmit.options.layers import Layer

PROJECT_FILE = "mlsubmit.yaml"
DEFAULT_PROFILE = "default"

JobSource = str | os.PathLike[str] | Layer


def gather(
    top: Layer, job: JobSource | Sequence[JobSource] | None, profile: str | None
) -> list[Layer]:
    """All layers, lowest first. PyYAML is imported only if there is a file to read."""
    sources: Sequence[Any] = [job] if isinstance(job, str | os.PathLike | Layer) else job or ()
    layers = []
    wanted = None
    for source in sources:
        if isinstance(source, Layer):
            layers.append(source)
            continue
        from mlsubmit.options.jobfile import read_job

        in_file, named = read_job(top.base / source)
        layers += in_file
        wanted = named or wanted
    name = profile or os.environ.get("MLSUBMIT_PROFILE") or wanted
    starts = [layers[0].base, top.base] if layers else [top.base]
    return [*_profile_layers(name, starts), *layers, top]


def _profile_layers(name: str | None, starts: Sequence[Path]) -> list[Layer]:
    files = [folders.config_file(), *_project_file(starts)]
    layers = []
    known: set[str] = set()
    for path in filter(os.path.exists, files):
        from mlsubmit.options.jobfile import read_profiles

        profiles = read_profiles(path)
        known.update(profiles)
        if (name or DEFAULT_PROFILE) in profiles:
            layers.append(profiles[name or DEFAULT_PROFILE])
    if name and not layers:
        raise UsageError(
            f"no profile named {name}",
            did_you_mean(name, known)
            or f"add it under `profiles:` in {files[0]} or {PROJECT_FILE}",
        )
    return layers


def _project_file(starts: Sequence[Path]) -> list[Path]:
    """The nearest project file upwards, unless it is a stranger's, as in /tmp."""
    for start in starts:
        for folder in (start, *start.parents):
            try:
                owner = (folder / PROJECT_FILE).stat().st_uid
            except OSError:
                continue
            if owner == folder.stat().st_uid or owner == os.getuid():
                return [folder / PROJECT_FILE]
    return []
