"""A job that has passed every check that needs no JVM."""

import os
from pathlib import Path
from typing import NamedTuple

from mlsubmit.clusters.base import Cluster, Context
from mlsubmit.clusters.choose import cluster_for
from mlsubmit.dml.parameters import check_parameters
from mlsubmit.dml.script import Script, load_script
from mlsubmit.errors import SetupError, UsageError
from mlsubmit.host.installation import Installation, find_installation
from mlsubmit.host.machine import default_driver_memory
from mlsubmit.host.site import site_properties, site_script
from mlsubmit.host.spark import Spark
from mlsubmit.launch import checks
from mlsubmit.launch.settings import Settings, runtime_settings
from mlsubmit.launch.workfolder import WorkFolder
from mlsubmit.options.layers import Resolved
from mlsubmit.options.redaction import Secrets
from mlsubmit.options.spec import JobSpec
from mlsubmit.options.values import Argument


class Prepared(NamedTuple):
    id: str
    # With master, deploy mode, name and driver memory filled in.
    spec: JobSpec
    secrets: Secrets
    cwd: Path
    # Temporary files of this job; removed when it ends.
    work: WorkFolder
    # The job's own folder, which lasts, and the place in it for Spark's event log.
    folder: Path
    events: Path
    installation: Installation
    site: dict[str, str]
    cluster: Cluster
    script: Script
    settings: Settings
    warnings: list[str]

    @property
    def is_local(self) -> bool:
        return self.cluster.manager == "local"

    @property
    def is_remote_driver(self) -> bool:
        return self.spec.deploy_mode == "cluster"

    def context(self, attempt: int, folder: Path | None = None) -> Context:
        tag = f"mlsubmit-{self.id}-{attempt}"
        return Context(self.spec, self.installation, self.site, tag, folder or self.work.path)


def arguments(spec: JobSpec) -> dict[str, Argument]:
    return {**{str(place): value for place, value in enumerate(spec.args, 1)}, **spec.nvargs}


def prepare(resolved: Resolved, job_id: str, cwd: Path, folder: Path, events: Path) -> Prepared:
    """Starts no JVM. Raises `UsageError` or `SetupError`."""
    spec = resolved.spec
    if spec.script is None:
        raise UsageError("no script was given", "add -f SCRIPT, or `script:` in the job file")
    checks.check_options(spec)
    installation = find_installation(spec.spark_home, spec.runtime_home)
    site = site_properties(installation.spark, spec.properties_file)
    script = load_script(spec.script, installation.runtime, cwd)
    spec = with_defaults(spec, site, installation.spark)._replace(name=spec.name or script.name)
    checks.check_against_runtime(spec, installation.runtime, arguments(spec))
    warnings = check_parameters(script, [*arguments(spec), *spec.inputs, *spec.outputs])
    cluster = cluster_for(str(spec.master), str(spec.deploy_mode))
    if installation.spark.release >= (4, 0) and cluster.manager != "local":
        raise SetupError(
            f"on Spark {installation.spark.version} the runtime works with a local master only",
            "set SPARK_HOME to a Spark 3.5, or unset it to use the embedded one",
        )
    settings = runtime_settings(spec, installation.runtime, cwd, warnings)
    job = Prepared(
        id=job_id,
        spec=spec,
        secrets=Secrets(resolved.templates),
        cwd=cwd,
        work=WorkFolder.of(job_id),
        folder=folder,
        events=events,
        installation=installation,
        site=site,
        cluster=cluster,
        script=script,
        settings=settings,
        warnings=warnings,
    )
    cluster.check(job.context(1))
    return job


def with_defaults(spec: JobSpec, site: dict[str, str], spark: Spark) -> JobSpec:
    """The last two layers of precedence: the site's settings, then our defaults."""
    master = spec.master or site.get("spark.master") or "local[*]"
    deploy_mode = spec.deploy_mode
    if master in ("yarn-client", "yarn-cluster"):
        master, deploy_mode = "yarn", deploy_mode or master.removeprefix("yarn-")
    # The site's cluster mode is meant for the site's cluster, not for a run on this machine.
    site_mode = None if master.startswith("local") else site.get("spark.submit.deployMode")
    memory = (
        spec.driver_memory
        or site.get("spark.driver.memory")
        or os.environ.get("SPARK_DRIVER_MEMORY")
    )
    if not memory and not _sets_driver_memory(site_script(spark)):
        memory = default_driver_memory()
    return spec._replace(
        master=master,
        deploy_mode=deploy_mode or site_mode or "client",
        # A remote driver is not ours to keep.
        warm=spec.warm and (deploy_mode or site_mode) != "cluster",
        driver_memory=memory and checks.normal_driver_memory(memory),
    )


def _sets_driver_memory(shell_script: str) -> bool:
    return any(
        "SPARK_DRIVER_MEMORY=" in line.partition("#")[0] for line in shell_script.split("\n")
    )
