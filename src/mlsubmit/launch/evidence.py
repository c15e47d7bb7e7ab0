"""What -stats and --advise switch on, so that there is something to give advice from."""

import os

from mlsubmit.launch.prepared import Prepared
from mlsubmit.options.spec import JobSpec
from mlsubmit.options.values import is_uri, local_path

_HEAVY_HITTERS_FOR_ADVICE = 25


def heavy_hitters(spec: JobSpec) -> int | None:
    return spec.stats or (_HEAVY_HITTERS_FOR_ADVICE if spec.advise else None)


def event_log_conf(job: Prepared) -> dict[str, str]:
    """Whatever the site or the user has said about event logs stands."""
    said = {**job.site, **job.spec.conf}
    if not heavy_hitters(job.spec) or "spark.eventLog.enabled" in said:
        return {}
    # A warm JVM's log would span many jobs, and a remote driver cannot reach the job's folder.
    if job.spec.warm or (job.is_remote_driver and not is_uri(said.get("spark.eventLog.dir", ""))):
        return {}
    if folder := said.get("spark.eventLog.dir"):
        # Spark refuses to start without the folder, and asking for statistics must not fail a job.
        path = local_path(folder)
        is_missing = path and not os.access(job.cwd / path, os.W_OK)
        return {} if is_missing else {"spark.eventLog.enabled": "true"}
    return {"spark.eventLog.enabled": "true", "spark.eventLog.dir": job.events.as_uri()}


def event_log_dir(job: Prepared) -> str | None:
    """Where Spark will write this job's event log, if it writes one."""
    conf = {**job.site, **job.spec.conf, **event_log_conf(job)}
    if conf.get("spark.eventLog.enabled", "").lower() != "true":
        return None
    folder = conf.get("spark.eventLog.dir", "/tmp/spark-events")
    return folder if is_uri(folder) else (job.cwd / folder).as_uri()
