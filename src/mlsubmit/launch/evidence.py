"""What -stats and --advise switch on, so that there is something to give advice from."""

from mlsubmit.launch.prepared import Prepared
from mlsubmit.spec import JobSpec

_HEAVY_HITTERS_FOR_ADVICE = 25


def heavy_hitters(spec: JobSpec) -> int | None:
    return spec.stats or (_HEAVY_HITTERS_FOR_ADVICE if spec.advise else None)


def event_log_conf(job: Prepared) -> dict[str, str]:
    """Whatever the site or the user has said about event logs stands."""
    said = {**job.site, **job.spec.conf}
    if not heavy_hitters(job.spec) or "spark.eventLog.enabled" in said:
        return {}
    # A warm JVM's log would span many jobs, and a remote driver cannot reach the job's folder.
    if "spark.eventLog.dir" in said and not job.spec.warm:
        return {"spark.eventLog.enabled": "true"}
    if job.spec.warm or job.is_remote_driver:
        return {}
    return {"spark.eventLog.enabled": "true", "spark.eventLog.dir": own_event_folder(job)}


def own_event_folder(job: Prepared) -> str:
    return (job.folder / "events").as_uri()


def event_log_dir(job: Prepared) -> str | None:
    """Where Spark will write this job's event log, if it writes one."""
    conf = {**job.site, **job.spec.conf, **event_log_conf(job)}
    if conf.get("spark.eventLog.enabled", "").lower() != "true":
        return None
    return conf.get("spark.eventLog.dir", "file:///tmp/spark-events")
